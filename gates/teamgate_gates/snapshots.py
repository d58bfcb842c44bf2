"""The files in which a test keeps the output that it expects."""

import posixpath
import re

# jest, vitest, syrupy, insta, ava, go-snaps and Playwright; and Go's golden files.
_FOLDER = re.compile(r"(?:^|/)(__(?:\w+_)?snapshots__|snapshots|[^/]+-snapshots|testdata(?=/.*\.golden$))/")


def is_snapshot(path: str) -> bool:
    return bool(_FOLDER.search(path))


def belongs_to(path: str, test: str) -> bool:
    """Whether `path` is a snapshot beside `test`, and named after it."""
    found = _FOLDER.search(path)
    folder, name = posixpath.split(test)
    if not found or path[: found.start()] != folder:
        return False
    if found[1] == "testdata":  # golden files are named after functions
        return name.endswith("_test.go")
    stem = name.partition(".")[0]
    stem = posixpath.basename(folder) if stem in ("mod", "lib", "main") and name.endswith(".rs") else stem
    return stem in re.split(r"[/.]|__", path[found.start(1) :])


def likely_test(path: str) -> str:
    """The test file that a snapshot's name points at, for a task that owns tests by a glob."""
    if not (found := _FOLDER.search(path)):
        return ""
    name = found[1] if found[1].endswith("-snapshots") else path[found.end() :].partition("/")[0]
    name = re.sub(r"\.ambr$", ".py", re.sub(r"(-snapshots|\.snap)$", "", name))
    return posixpath.join(path[: found.start()], name)
