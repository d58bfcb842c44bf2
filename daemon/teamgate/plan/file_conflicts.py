"""Which tasks must take turns, because they could change the same file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from teamgate.plan.model import EVERYTHING, unique
from teamgate_gates.manifests import beside
from teamgate_gates.paths import is_glob, matches, overlap

_WILDCARD = re.compile(r"[*?[]")
_NOT_LITERAL = re.compile(r"[]*?/\\ ]")
_EXTENSION = re.compile(r"\.\w+$")


def exclusive(files: tuple[str, ...], append_only: Sequence[str]) -> tuple[str, ...]:
    """Those that only one task at a time may hold."""
    return tuple(each for each in files if not matches(append_only, each)) if append_only else files


def shared(ours: tuple[str, ...], theirs: tuple[str, ...]) -> list[str]:
    """Those of our patterns that make us take turns with them."""
    theirs = _with_manifests(theirs)
    return [each for each in ours if each in theirs or overlap(_with_manifests((each,)), theirs)]


class _Shape(NamedTuple):
    """What rules out most pairs of patterns with no matching."""

    head: str  # how all its matches start
    folders: list[str]  # from the root down to the deepest that holds them all
    file: str = ""  # the path, if it names one file
    tail: str = ""  # of a glob: text that all its matches hold
    family: str = ""  # of a glob: those of one family overlap each other, and the same other globs


class Owners:
    """The latest owner of each pattern, filed by folder so that only neighbours are compared."""

    def __init__(self, append_only: Sequence[str] = ()) -> None:
        self._append_only = append_only
        self.latest: dict[str, str] = {}
        # Folder, to the patterns in it or below it, oldest first.
        self.at: dict[str, dict[str, _Shape]] = defaultdict(dict)
        self.below: dict[str, dict[str, _Shape]] = defaultdict(dict)

    def take(self, id: str, files: tuple[str, ...]) -> tuple[str, ...]:
        """Make `id` the owner of `files`, and return those who had them last."""
        shapes = {
            pattern: _shape(pattern) for pattern in _with_manifests(exclusive(files, self._append_only))
        }
        if files == EVERYTHING:
            rivals = [("**", other) for other in self.latest]
        else:
            rivals = [(each, other) for each, shape in shapes.items() for other in self._rivals(each, shape)]
        earlier = unique(self.latest[other] for _, other in rivals)
        for pattern, other in rivals:
            if pattern in (other, "**") or (not is_glob(other) and matches([pattern], other)):
                self._forget(other)
        for pattern, shape in shapes.items():
            self._forget(pattern)  # so that it is filed as the newest
            self.latest[pattern] = id
            for shelf in self._shelves(shape):
                shelf[pattern] = shape
        return earlier

    def _rivals(self, pattern: str, shape: _Shape) -> list[str]:
        head, folders, file, tail, family = shape
        # A glob need only follow the latest of a family, which follows the rest.
        near = {
            (family and its.family) or other: other
            for shelf in filter(None, [*map(self.at.get, folders), self.below.get(folders[-1])])
            for other, its in shelf.items()
            if (not file or its.tail in file)
            and (not its.file or tail in its.file)
            and (head.startswith(its.head) or its.head.startswith(head))
        }
        return [other for other in near.values() if other in (pattern, "**") or overlap([pattern], [other])]

    def _shelves(self, shape: _Shape) -> list[dict[str, _Shape]]:
        return [self.at[shape.folders[-1]], *(self.below[folder] for folder in shape.folders[:-1])]

    def _forget(self, pattern: str) -> None:
        if self.latest.pop(pattern, None):
            for shelf in self._shelves(_shape(pattern)):
                del shelf[pattern]


def _with_manifests(files: tuple[str, ...]) -> tuple[str, ...]:
    """A manifest brings its lock file, so whoever names the lock file meets the manifest's owner."""
    return files + tuple(manifest for path in files for manifest in beside(path))


def _shape(pattern: str) -> _Shape:
    path = pattern.rstrip("/")
    if not is_glob(pattern):
        return _Shape(path, _folders(path), pattern if "." in pattern.rpartition("/")[2].lstrip(".") else "")
    head = _WILDCARD.split(path)[0] if "/" in path else ""
    tail = _NOT_LITERAL.split(path)[-1]
    extension = _EXTENSION.search(pattern)
    family = f"{head}\0{extension[0] if extension else ''}"
    return _Shape(head, _folders(head.rpartition("/")[0]), tail=tail, family=family)


def _folders(path: str) -> list[str]:
    return list(accumulate((f"{part}/" for part in path.split("/") if path), initial=""))
