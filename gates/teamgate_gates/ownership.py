"""A task changes only the files that it owns."""

from collections.abc import Iterator

from teamgate_gates import manifests
from teamgate_gates.change import Change, FileChange, Finding
from teamgate_gates.paths import is_test_path, matches


def check(change: Change) -> Iterator[Finding]:
    for path, blob_id in change.permissions.frozen.items():
        blob = change.after(path)
        if blob is None or blob.id != blob_id:
            yield Finding(path, "This test is frozen. Restore it as the tester wrote it, and make it pass.")
    manifests_owned = [
        file.path for file in change.files if manifests.is_manifest(file.path) and _owns(change, file.path)
    ]
    for file in change.files:
        if objection := _objection(change, file, manifests_owned):
            yield Finding(file.path, objection)


def _objection(change: Change, file: FileChange, manifests_owned: list[str]) -> str | None:
    if matches(change.permissions.restricted, file.path):
        return "The plan restricts this file. Undo your change to it."
    if not _owns(change, file.path) and not _is_owned_lock(change, file.path, manifests_owned):
        return (
            "This task does not own this file. Undo your change, or ask for it under `files` in your reply."
        )
    if change.permissions.tests_only and not is_test_path(file.path):
        return "A tester changes only tests and their fixtures. Undo your change to this file."
    return None


def _owns(change: Change, path: str) -> bool:
    return matches(change.permissions.files, path) or matches(change.permissions.granted, path)


def _is_owned_lock(change: Change, lock: str, manifests_owned: list[str]) -> bool:
    named = (name.removeprefix("./") for name in (*change.permissions.files, *change.permissions.granted))
    candidates = (*manifests_owned, *named, *(path for path in manifests.beside(lock) if _owns(change, path)))
    return any(manifests.locks(lock, manifest) for manifest in candidates)
