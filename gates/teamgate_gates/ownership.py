"""A task changes only the files that it owns."""

from collections.abc import Iterable, Iterator, Sequence

from teamgate_gates import manifests
from teamgate_gates.change import Change, FileChange, Finding
from teamgate_gates.paths import is_test_path, matches


def check(change: Change) -> Iterator[Finding]:
    for path, blob_id in change.permissions.frozen.items():
        blob = change.after(path)
        if blob is None or blob.id != blob_id:
            yield Finding(path, "This test is frozen. Restore it as the tester wrote it, and make it pass.")
    owned = (*change.permissions.files, *change.permissions.granted)
    changed = [file.path for file in change.files if manifests.is_manifest(file.path)]
    for file in change.files:
        if objection := _objection(change, file, owns(owned, file.path, changed)):
            yield Finding(file.path, objection)


def owns(patterns: Sequence[str], path: str, changed_manifests: Iterable[str] = ()) -> bool:
    """A manifest brings its lock file."""
    if matches(patterns, path):
        return True
    named = (pattern.removeprefix("./") for pattern in patterns)
    near = (each for each in (*changed_manifests, *manifests.beside(path)) if matches(patterns, each))
    return any(manifests.locks(path, manifest) for manifest in (*named, *near))


def _objection(change: Change, file: FileChange, is_owned: bool) -> str | None:
    if matches(change.permissions.restricted, file.path):
        return "The plan restricts this file. Undo your change to it."
    if not is_owned:
        return (
            "This task does not own this file. Undo your change, or ask for it under `files` in your reply."
        )
    if change.permissions.tests_only and not is_test_path(file.path):
        return "A tester changes only tests and their fixtures. Undo your change to this file."
    return None
