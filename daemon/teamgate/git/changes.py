"""A diff between two trees, as the built-in gates take it."""

from functools import partial

from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate_gates.change import Blob, Change, FileChange, Permissions


def change(
    repo: Repo, old: str, new: str, changed: list[trees.Difference], permissions: Permissions
) -> Change:
    def blob(entry: trees.Entry | None) -> Blob | None:
        if entry is None or entry.mode == trees.FOLDER:
            return None
        if entry.mode == trees.SUBMODULE:
            return Blob(entry.id, entry.mode, 0, bytes)
        return Blob(entry.id, entry.mode, repo.size(entry.id), partial(repo.blob, entry.id))

    return Change(
        files=tuple(FileChange(each.path, blob(each.old), blob(each.new)) for each in changed),
        permissions=permissions,
        before=lambda path: blob(trees.entry(repo, old, path)),
        after=lambda path: blob(trees.entry(repo, new, path)),
    )
