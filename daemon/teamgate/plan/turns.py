"""Which tasks must take turns, because they could change the same file."""

import re
from collections import defaultdict

from teamgate.plan.model import EVERYTHING, unique
from teamgate_gates.manifests import beside
from teamgate_gates.paths import is_glob, matches, overlap

_WILDCARD = re.compile(r"[*?[]")


def shared(ours: tuple[str, ...], theirs: tuple[str, ...]) -> list[str]:
    """Those of our patterns that make us take turns with them."""
    theirs = _with_manifests(theirs)
    return [each for each in ours if each in theirs or overlap(_with_manifests((each,)), theirs)]


class Owners:
    """The latest owner of each pattern, filed by folder so that only neighbours are compared."""

    def __init__(self) -> None:
        self.latest: dict[str, str] = {}
        # Folder, to the patterns in it or below it, to the text that all their matches start with.
        self.at: dict[str, dict[str, str]] = defaultdict(dict)
        self.below: dict[str, dict[str, str]] = defaultdict(dict)

    def take(self, id: str, files: tuple[str, ...]) -> tuple[str, ...]:
        """Make `id` the owner of `files`, and return those who had them last."""
        if files == EVERYTHING:
            earlier = unique(self.latest.values())
            for index in (self.latest, self.at, self.below):
                index.clear()
            self.latest["**"], self.at[""]["**"] = id, ""
            return earlier
        places = {pattern: _place(pattern) for pattern in _with_manifests(files)}
        rivals = [(each, other) for each, place in places.items() for other in self._rivals(each, *place)]
        earlier = unique(self.latest[other] for _, other in rivals)
        for pattern, other in rivals:
            if other != pattern and other in self.latest and not is_glob(other) and matches([pattern], other):
                self._forget(other)
        for pattern, (head, folders) in places.items():
            self.latest[pattern] = id
            self.at[folders[-1]][pattern] = head
            for folder in folders[:-1]:
                self.below[folder][pattern] = head
        return earlier

    def _rivals(self, pattern: str, head: str, folders: list[str]) -> list[str]:
        shelves = [*map(self.at.get, folders), self.below.get(folders[-1])]
        return [
            other
            for shelf in shelves
            if shelf
            for other, start in shelf.items()
            if (head.startswith(start) or start.startswith(head))
            and (other in (pattern, "**") or overlap([pattern], [other]))
        ]

    def _forget(self, pattern: str) -> None:
        *above, home = _place(pattern)[1]
        del self.latest[pattern], self.at[home][pattern]
        for folder in above:
            del self.below[folder][pattern]


def _with_manifests(files: tuple[str, ...]) -> tuple[str, ...]:
    """A manifest brings its lock file, so whoever names the lock file meets the manifest's owner."""
    return files + tuple(manifest for path in files for manifest in beside(path))


def _place(pattern: str) -> tuple[str, list[str]]:
    """How all its matches start, and the paths from the root down to the deepest that holds them all."""
    head = home = pattern.rstrip("/")
    if is_glob(pattern):
        head = _WILDCARD.split(head)[0] if "/" in head else ""
        home = head.rpartition("/")[0]
    folders = [""]
    for part in home.split("/") if home else ():
        folders.append(f"{folders[-1]}{part}/")
    return head, folders
