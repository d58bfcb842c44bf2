"""What never belongs in a commit: conflict markers, huge files, escaping links, clashing names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from unicodedata import normalize

from teamgate_gates import links
from teamgate_gates.change import SUBMODULE, SYMLINK, Change, FileChange, Finding, content
from teamgate_gates.manifests import is_manifest

MAX_BYTES = 5_000_000
# A row of "=" proves nothing: it may underline a heading. Git labels the other markers.
_MARKER = re.compile(rb"^(?:<{7,}|\|{7}|>{7,}) [^\s<>|][^\r\n<>|]*\r?$", re.MULTILINE)


def check(change: Change) -> Iterator[Finding]:
    yield from _same_but_for_case(change)
    for file in change.files:
        if file.new is None:
            continue
        if file.new.mode == SUBMODULE:
            if not (file.old and file.old.mode == SUBMODULE) and not _is_declared(change, file.path):
                remedy = "Delete its .git, run `git rm --cached` on it, and add its files."
                yield Finding(file.path, f"This is a nested repository, whose files would not land. {remedy}")
        elif file.new.mode == SYMLINK:
            if links.resolve(change.after, file.path) is None:
                yield Finding(
                    file.path, "This link leaves the repository, loops or points into .git. Remove it."
                )
        elif file.new.size > MAX_BYTES and not _may_be_huge(file):
            size = f"This file has {file.new.size:,} bytes and the limit is {MAX_BYTES:,}."
            yield Finding(file.path, f"{size} Generate or fetch it instead of committing it.")
        elif line := _added_marker(change, file, file.new.read()):
            yield Finding(file.path, "A conflict marker is left here. Finish the merge and remove it.", line)


def _same_but_for_case(change: Change) -> Iterator[Finding]:
    """On macOS and Windows, one of two such files would overwrite the other."""
    added = defaultdict(set)
    for path in (file.path for file in change.files if not file.old):
        while path:
            path, name = posixpath.split(path)
            added[path].add(name)
    for folder, names in added.items():
        spellings = defaultdict(list)
        for name in change.names_in(folder):
            spellings[normalize("NFC", name).casefold()].append(posixpath.join(folder, name))
        for paths in (paths for paths in spellings.values() if len(paths) > 1):
            new = [
                path for path in paths if posixpath.basename(path) in names and not _was_there(change, path)
            ]
            if new:
                other = next(path for path in paths if path != new[0])
                yield Finding(new[0], f"This differs from {other} only in letter case. Use one spelling.")


def _was_there(change: Change, path: str) -> bool:
    return any(each == path or each.startswith(f"{path}/") for each in change.all_paths())


def _is_declared(change: Change, submodule: str) -> bool:
    declared = content(change.after(".gitmodules")).decode(errors="replace")
    return submodule in re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', declared)


def _may_be_huge(file: FileChange) -> bool:
    return is_manifest(file.path) or (file.old is not None and file.old.size > MAX_BYTES)


def _added_marker(change: Change, file: FileChange, data: bytes) -> int | None:
    if not any(sign * 7 in data for sign in (b"<", b"|", b">")):
        return None
    origins = (other.old for other in change.files if other is file or other.new is None)
    known = [line for old in origins for line in _MARKER.findall(content(old))]
    for marker in _MARKER.finditer(data):
        if marker[0] not in known:
            return data.count(b"\n", 0, marker.start()) + 1
        known.remove(marker[0])
    return None
