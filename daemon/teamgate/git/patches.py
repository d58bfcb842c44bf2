"""A change as text, for reviewers and for the report."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import pygit2
from pathspec import GitIgnoreSpec
from pygit2.enums import DiffOption

from teamgate import hosts
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.git.trees import SUBMODULE, Difference, Entry
from teamgate.text import one_line
from teamgate_gates import lock_files
from teamgate_gates.manifests import is_lock_file

PART = 200_000  # characters of diff that one review reads
LONGEST_LINE = 20_000  # bytes
SHORT, LONG = 1500, 50_000  # characters of a patch: not worth a summary; too long, even with none to be had
MOST_SOURCES = 20
_GENERATED = re.compile(r"(?m)^([^#\s!]\S*)[ \t](?:.*[ \t])?([-!]?)linguist-generated(=false)?\b")


def by_file(repo: Repo, changed: list[Difference], base: str = "") -> Iterator[tuple[str, str]]:
    """(path, patch) for each file. One that only moved is named, not shown twice.

    With a `base`, lock files and the files that it marks as generated are summarised.
    """
    removed = {each.old: each.path for each in changed if not each.new}
    moves = {each.path: removed.pop(each.new) for each in changed if not each.old and each.new in removed}
    sources = set(moves.values())
    for path, old, new in changed:
        if path in moves:
            yield path, f"diff {one_line(path)}\nmoved here unchanged from {one_line(moves[path])}\n"
        elif path not in sources:
            modes = " -> ".join(f"{side.mode:o}" if side else "absent" for side in (old, new))
            header = f"diff {one_line(path)}" + (
                f" ({modes})" if not old or not new or old.mode != new.mode else ""
            )
            before, after = _content(repo, old), _content(repo, new)
            hunks = _hunks(before, after)
            if base and len(hunks) > SHORT and (summary := _summary(repo, base, path, before, after, hunks)):
                hunks = f"summarised, {' -> '.join(side.id for side in (old, new) if side)}: {summary}"
            yield path, f"{header}\n{hunks}"


def _summary(repo: Repo, base: str, path: str, old: bytes, new: bytes, hunks: str) -> str:
    if is_lock_file(path) and (packages := lock_files.summary(path, old, new)):
        return f"a lock file\n{packages}"
    size = f"{hunks.count(chr(10) + '+'):,} lines added and {hunks.count(chr(10) + '-'):,} removed"
    if not is_lock_file(path):
        return f"generated, as .gitattributes says; {size}\n" if _is_generated(repo, base, path) else ""
    if len(hunks) <= LONG:
        return ""
    added = hosts.in_text(new.decode(errors="replace")) - hosts.in_text(old.decode(errors="replace"))
    sources = "".join(f"new source: {host}\n" for host in sorted(added)[:MOST_SOURCES])
    return f"a lock file of no known form; {size}\n{sources}it begins:\n{hunks[:SHORT]}\n"


def _is_generated(repo: Repo, base: str, path: str) -> bool:
    """The nearest `.gitattributes` that says anything decides."""
    for folder in PurePosixPath(path).parents:
        text = (trees.read(repo, base, str(folder / ".gitattributes")) or b"").decode("utf-8-sig", "replace")
        rules = [("!" if minus or no else "") + name for name, minus, no in _GENERATED.findall(text)]
        found = GitIgnoreSpec.from_lines(rules).check_file(PurePosixPath(path).relative_to(folder))
        if found.include is not None:
            return found.include
    return False


@dataclass
class Part:
    text: str = ""
    paths: list[str] = field(default_factory=list)


def parts(repo: Repo, changed: list[Difference], base: str) -> list[Part]:
    """What reviewers read of a diff, in pieces of at most about PART characters. Nothing is cut off."""
    found = [Part()]
    for path, patch in by_file(repo, changed, base):
        for start in range(0, len(patch), PART):
            piece = (f"diff {one_line(path)} (continued)\n" if start else "") + patch[start : start + PART]
            if found[-1].text and len(found[-1].text) + len(piece) > PART:
                found.append(Part())
            found[-1].text += piece
            found[-1].paths.append(path)
    return found


def patch_id(found: list[Part]) -> str:
    """The same for two diffs that read the same but for their line numbers."""
    text = re.sub(r"(?m)^@@ .*? @@", "@@", "".join(part.text for part in found))
    # Of a binary file, it shows too little to tell.
    return "" if "\nbinary: " in text else hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _content(repo: Repo, side: Entry | None) -> bytes:
    if side is None:
        return b""
    return f"Subproject commit {side.id}\n".encode() if side.mode == SUBMODULE else repo.blob(side.id)


def _hunks(old: bytes, new: bytes) -> str:
    # One NUL byte makes git call a file binary, and would hide source code from its reviewer.
    if b"\0" in (new or old) and _is_mostly_binary(new or old):
        return f"binary: {len(old):,} -> {len(new):,} bytes\n"
    note = ""
    if all(any(len(line) > LONGEST_LINE for line in side.split(b"\n")) for side in (old, new)):
        old, new, note = _broken_up(old), _broken_up(new), "long lines are broken after each , and ;\n"
    data = pygit2.Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT).data
    start = data.find(b"\n@@ ")
    return note + re.sub("\0+", r"\\0", data[start + 1 :].decode(errors="replace")) if start >= 0 else ""


def _broken_up(text: bytes) -> bytes:
    """Or a small edit to a minified file would show all of it twice."""
    lines = text.split(b"\n")
    return b"\n".join(re.sub(b"(?<=[,;])", b"\n", line) if line[LONGEST_LINE:] else line for line in lines)


def _is_mostly_binary(data: bytes) -> bool:
    """By how it starts, and not by its NULs: padding hides nothing."""
    text = data.replace(b"\0", b"")[:2000].decode(errors="replace")
    return not text or len(re.findall("[\ufffd\x01-\x08\x0e-\x1a]", text)) > len(text) / 20
