"""A diff between two trees, as the built-in gates take it."""

from collections.abc import Callable
from functools import partial

from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate_gates.change import Blob, Change, FileChange, Permissions


def change(
    repo: Repo, old: str, new: str, changed: list[trees.Difference], permissions: Permissions
) -> Change:
    files = tuple(FileChange(path, _blob(repo, was), _blob(repo, now)) for path, was, now in changed)
    return Change(files, permissions, before=lookup(repo, old), after=lookup(repo, new))


def lookup(repo: Repo, tree: str) -> Callable[[str], Blob | None]:
    return lambda path: _blob(repo, trees.entry(repo, tree, path))


def _blob(repo: Repo, entry: trees.Entry | None) -> Blob | None:
    if entry is None or entry.mode == trees.FOLDER:
        return None
    if entry.mode == trees.SUBMODULE:
        return Blob(entry.id, entry.mode, 0, bytes)
    return Blob(entry.id, entry.mode, repo.size(entry.id), partial(repo.blob, entry.id))
