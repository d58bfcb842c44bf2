"""Which files anyone may add lines to, and how two such additions go together."""

import os
import posixpath
import re
from collections.abc import Iterable
from itertools import takewhile

import pygit2
from pygit2.enums import DiffOption

from teamgate.config import Config
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate_gates.additions import added_lines, changelogs

_UNION = re.compile(r'\s*"?([^#\s"][^\s"]*)"?\s(?:.*\s)?merge=union(?:\s|$)')
Edit = tuple[int, int, list[bytes]]  # the lines from here to there become these


def patterns(repo: Repo, commit: str, config: Config, planned: Iterable[str]) -> tuple[str, ...]:
    """`planned` are the plan's paths, as its tasks may be the first to write a changelog."""
    if config.append_only is not None:
        return config.append_only
    found = changelogs([*trees.top_files(repo, commit), *planned])
    grep = ("--no-literal-pathspecs", "grep", "-zF", "--no-color", "--no-line-number", "--no-column")
    said = repo.git(*grep, "merge=union", commit, "--", ":(top,glob)**/.gitattributes", accept=(0, 1))
    for place, _, line in (each.partition("\0") for each in os.fsdecode(said).splitlines()):
        if union := _UNION.match(line):
            pattern = union[1].lstrip("/") if "/" in union[1] else f"**/{union[1]}"
            found.append("/" + posixpath.join(posixpath.dirname(place.partition(":")[2]), pattern))
    return tuple(dict.fromkeys(found))


def merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' edits, if one side only adds lines. Where both add at one place, ours come first.

    Unlike git's union merge, it brings back no line that the other side deleted.
    """
    if b"\0" in ours + theirs or (added_lines(base, ours) is None and added_lines(base, theirs) is None):
        return None
    end = b"\r\n" if b"\r\n" in base else b"\n"
    base, ours, theirs = (
        text + end if text and text[-1:] != b"\n" else text for text in (base, ours, theirs)
    )
    old, lines, position = _lines(base), list[bytes](), 0
    last: Edit = (-1, -1, [])
    for start, stop, new in sorted([*_edits(base, ours), *_edits(base, theirs)], key=lambda edit: edit[:2]):
        if (start, stop) == last[:2]:
            # Both may start with the same new heading, which is needed once.
            same = takewhile(lambda pair: pair[0] == pair[1], zip(last[2], new, strict=False))
            new = new[len(list(same)) :]
        lines += [*old[position:start], *new]
        position, last = max(position, stop), (start, stop, new)
    return b"".join([*lines, *old[position:]])


def _edits(base: bytes, other: bytes) -> list[Edit]:
    patch = pygit2.Patch.create_from(base, other, flag=DiffOption.MINIMAL, context_lines=0)
    return [
        (
            start := hunk.old_start - 1 if hunk.old_lines else hunk.old_start,
            start + hunk.old_lines,
            [line.raw_content for line in hunk.lines if line.origin == "+"],
        )
        for hunk in patch.hunks
    ]


def _lines(text: bytes) -> list[bytes]:
    """As git counts them."""
    return re.findall(rb"[^\n]*\n", text)
