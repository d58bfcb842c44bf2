"""The lines that a change adds to source files. Pygments tells their code from their comments."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache, cached_property
from typing import Literal, NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

from teamgate_gates import inline_tests
from teamgate_gates.change import SUBMODULE, SYMLINK, Change, content
from teamgate_gates.paths import is_source

LARGEST = 400_000  # bytes; a larger file is not written by hand
MOST_LINES = 8000
_AMBIGUOUS = {".py": "python", ".t": "perl", ".pl": "perl", ".h": "cpp", ".mts": "ts", ".cts": "ts"}
_GENERATED = re.compile(rb"@generated|[Gg]enerated\b.*DO NOT EDIT")


class Token(NamedTuple):
    kind: Literal["comment", "string", "number", "code"]
    text: str


@dataclass
class Edit:
    """One source file. Tests that live in it are blanked out, line for line."""

    path: str
    old: str
    new: str

    @cached_property
    def lines(self) -> list[str]:
        return self.new.split("\n")

    @cached_property
    def _changes(self) -> tuple[list[int], list[str]]:
        old, new = ([line.strip() for line in text.split("\n")] for text in (self.old, self.new))
        if len(old) + len(new) > MOST_LINES:  # where a diff could be slow, only counts tell
            gained, lost = Counter(new) - Counter(old), Counter(old) - Counter(new)
            return [number for number, line in enumerate(new) if line and gained[line]], list(
                filter(None, lost)
            )
        hunks = [each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
        added = [number for *_, start, end in hunks for number in range(start, end) if new[number]]
        return added, [line for _, start, end, *_ in hunks for line in old[start:end] if line]

    @property
    def added(self) -> list[int]:
        """Positions in `lines`. A line that is only indented anew is not among them."""
        return self._changes[0]

    @property
    def removed(self) -> list[str]:
        return self._changes[1]

    @cached_property
    def tokens(self) -> list[list[Token]]:
        """Of each line. This is slow, so look at `lines` first."""
        return _tokens(self.path, self.new)

    def code(self, number: int) -> str:
        """The line without its comment."""
        return "".join(each.text for each in self.tokens[number] if each.kind != "comment").rstrip()

    def part(self, number: int, kind: str) -> str:
        return "".join(each.text for each in self.tokens[number] if each.kind == kind)

    @cached_property
    def changes_code(self) -> bool:
        """More than comments and white space."""
        if not self.removed and any(self.code(number).strip() for number in self.added):
            return True
        return _substance(self.path, _tokens(self.path, self.old)) != _substance(self.path, self.tokens)


def of(change: Change) -> list[Edit]:
    return list(_edits(change))


def _edits(change: Change) -> Iterator[Edit]:
    for file in (file for file in change.files if is_source(file.path)):
        sides = [blob for blob in (file.old, file.new) if blob]
        if all(blob.size <= LARGEST and blob.mode not in (SYMLINK, SUBMODULE) for blob in sides):
            old, new = content(file.old), content(file.new)
            if not _GENERATED.search(old[:500]):  # as it was: a teammate could write that line
                blanked = (inline_tests.blanked(file.path, data) for data in (old, new))
                yield Edit(file.path, *(data.decode(errors="surrogateescape") for data in blanked))


def new_lines(edits: list[Edit]) -> Iterator[tuple[Edit, int]]:
    """The added lines, less those that only moved."""
    moved = Counter(line for edit in edits for line in edit.removed)
    for edit in edits:
        for number in edit.added:
            moved[line := edit.lines[number].strip()] -= 1
            if moved[line] < 0:
                yield edit, number


@cache
def lexer(extension: str) -> Lexer:
    try:
        name = _AMBIGUOUS.get(extension)
        return get_lexer_by_name(name) if name else get_lexer_for_filename(f"file{extension}")
    except ClassNotFound:
        return get_lexer_by_name("c")


def _tokens(path: str, text: str) -> list[list[Token]]:
    lines: list[list[Token]] = [[]]
    for _, kind, value in lexer(posixpath.splitext(path)[1]).get_tokens_unprocessed(text + "\n"):
        first, *others = value.split("\n")
        lines[-1].append(Token(plain := _plain_kind(tuple(kind)), first))
        lines += ([Token(plain, each)] for each in others)
    return lines


@cache
def _plain_kind(kind: tuple[str, ...]) -> Literal["comment", "string", "number", "code"]:
    if kind[:3] == ("Literal", "String", "Doc") or ("Comment" in kind and not kind[-1].startswith("Preproc")):
        return "comment"
    return "string" if "String" in kind else "number" if "Number" in kind else "code"


def _substance(path: str, lines: list[list[Token]]) -> list[str]:
    """In Python, a line's indentation is part of it."""
    kept = []
    for line in lines:
        words = [
            each.text if each.kind == "string" else each.text.strip()
            for each in line
            if each.kind != "comment"
        ]
        if any(words):
            text = "".join(each.text for each in line)
            kept += [text.removesuffix(text.lstrip())] if path.endswith(".py") else []
            kept += filter(None, words)
    return kept
