"""Files to which anyone may add lines, such as a changelog."""

import re
from collections.abc import Iterable

from teamgate_gates.change import SUBMODULE, SYMLINK, FileChange, content
from teamgate_gates.paths import matches

_CHANGELOG = re.compile(
    r"(change[-_]?log|changes|history|news|release[-_]?notes|releases)(\.(md|markdown|rst|txt|adoc))?", re.I
)


def changelogs(paths: Iterable[str]) -> list[str]:
    """Those at the root."""
    return [path for path in paths if _CHANGELOG.fullmatch(path)]


def added_lines(old: bytes, new: bytes) -> list[bytes] | None:
    """None if `new` does more than add lines to `old`."""
    kept, position, added = old.splitlines(), 0, []
    for line in new.splitlines():
        if position < len(kept) and line == kept[position]:
            position += 1
        else:
            added.append(line)
    return added if position == len(kept) and b"\0" not in new else None


def is_appended(append_only: Iterable[str], file: FileChange) -> bool:
    old, new = file.old, file.new
    if not new or new.mode in (SYMLINK, SUBMODULE) or (old and old.mode != new.mode):
        return False
    return matches(append_only, file.path) and added_lines(content(old), content(new)) is not None
