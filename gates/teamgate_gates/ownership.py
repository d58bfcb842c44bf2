"""A file outside the task is an exception. A restricted or a frozen one is a failure."""

from collections.abc import Iterable, Iterator, Sequence

from teamgate_gates import additions, links, manifests, snapshots
from teamgate_gates.change import Change, FileChange, Finding
from teamgate_gates.paths import is_glob, is_test_path, matches


def check(change: Change) -> Iterator[Finding]:
    permissions = change.permissions
    for path, blob_id in permissions.frozen.items():
        blob = change.after(path)
        if blob is None or blob.id != blob_id:
            yield Finding(path, "This test is frozen. Restore it as the tester wrote it, and make it pass.")
    restricted = with_meant_paths(change, permissions.restricted)
    unowned = _unowned(change)
    for file in change.files:
        if matches(restricted, file.path):
            yield Finding(file.path, "The plan restricts this file. Undo your change to it.")
        elif permissions.tests_only and not is_test_path(file.path):
            yield Finding(
                file.path, "A tester changes only tests and their fixtures. Undo your change to this file."
            )
        elif file.path in unowned:
            yield Finding(file.path, f"{_what_happens(file)}, which is not one of its own", kind="unowned")


def unlisted(change: Change) -> list[str]:
    """The changed files that the task was not given, and that not everyone may change so."""
    permissions = change.permissions
    listed = (*permissions.files, *permissions.granted)
    return [
        file.path
        for file in change.files
        if not matches(listed, file.path) and not additions.is_appended(permissions.append_only, file)
    ]


def _unowned(change: Change) -> set[str]:
    if not (paths := unlisted(change)):
        return set()
    permissions = change.permissions
    patterns = with_meant_paths(change, (*permissions.files, *permissions.granted, *permissions.mentioned))
    owned = [file.path for file in change.files if matches(patterns, file.path)]
    return {path for path in paths if not owns(patterns, path, owned)}


def owns(patterns: Sequence[str], path: str, also: Iterable[str] = ()) -> bool:
    """A manifest brings its lock file, and a test its snapshots. `also` are more files that are owned."""
    if matches(patterns, path):
        return True
    if not manifests.is_manifest(path) and not snapshots.is_snapshot(path):
        return False
    near = (
        each for each in (*manifests.beside(path), snapshots.likely_test(path)) if matches(patterns, each)
    )
    files = (*(pattern.removeprefix("./") for pattern in patterns), *also, *near)
    return any(manifests.locks(path, each) or snapshots.belongs_to(path, each) for each in files)


def with_meant_paths(change: Change, patterns: Sequence[str], *, new_too: bool = True) -> tuple[str, ...]:
    """With what a plain path plainly stands for: a link's target, or the one path that ends so."""
    new = [file.path for file in change.files] if new_too else []
    meant = []
    for name in (pattern.removeprefix("./").strip("/") for pattern in patterns if not is_glob(pattern)):
        ending = f"/{name}/"
        if (target := links.resolve(change.before, name)) and target != name:
            meant.append(target)
        elif any(ending in f"{file.path}/" for file in change.files):
            paths = (f"/{path}/" for path in (*change.all_paths(), *new))
            places = {path[1 : path.rindex(ending) + len(ending) - 1] for path in paths if ending in path}
            meant += places if len(places) == 1 else ()
    return (*patterns, *meant)


def _what_happens(file: FileChange) -> str:
    return f"The task {'deletes' if not file.new else 'changes' if file.old else 'adds'} this file"
