"""A diff between two trees: as the built-in gates take it, and as a verdict is bound to it."""

import hashlib
import os
from collections.abc import Callable, Collection
from functools import cache, partial

from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate_gates.additions import added_lines, is_appended
from teamgate_gates.change import Blob, Change, FileChange, Permissions, content


def change(
    repo: Repo, old: str, new: str, changed: list[trees.Difference], permissions: Permissions
) -> Change:
    files = tuple(FileChange(path, _blob(repo, was), _blob(repo, now)) for path, was, now in changed)
    return Change(
        files,
        permissions,
        before=lookup(repo, old),
        after=lookup(repo, new),
        all_paths=cache(partial(trees.all_paths, repo, old)),
        search=cache(partial(trees.search, repo, old)),
        names_in=partial(trees.names_in, repo, new),
    )


def change_id(repo: Repo, changed: list[trees.Difference], appended: Collection[str] = ()) -> str:
    """It stays the same when the change moves to another parent.

    An `appended` file counts by the lines that it gains, since other tasks add to it at the same time.
    """
    digest = hashlib.sha256()
    for path, old, new in changed:
        words = [f"{side.mode:o} {side.id}" if side else "-" for side in (old, new)]
        if path in appended and is_appended(
            [path], file := FileChange(path, _blob(repo, old), _blob(repo, new))
        ):
            lines = added_lines(content(file.old), content(file.new)) or []
            words = ["+", hashlib.sha256(b"\n".join(lines)).hexdigest()]
        digest.update(os.fsencode("\0".join((path, *words, ""))))
    return digest.hexdigest()


def lookup(repo: Repo, tree: str) -> Callable[[str], Blob | None]:
    return lambda path: _blob(repo, trees.entry(repo, tree, path))


def _blob(repo: Repo, entry: trees.Entry | None) -> Blob | None:
    if entry is None or entry.mode == trees.FOLDER:
        return None
    if entry.mode == trees.SUBMODULE:
        return Blob(entry.id, entry.mode, 0, bytes)
    return Blob(entry.id, entry.mode, repo.size(entry.id), partial(repo.blob, entry.id))
