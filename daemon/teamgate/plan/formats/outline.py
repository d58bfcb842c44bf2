"""The skeleton of a Markdown plan: its headings, and which lines are only quoted code."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from markdown_it import MarkdownIt

from teamgate.errors import PlanError

BOX = re.compile(r"([ \t]*)(?:[-*+]|\d{1,9}[.)])[ \t]+\[([ xX~/-]?)\](?!\()(\\?\*(?!\*))?[ \t]*(.*)")
_STRUCTURE = re.compile(r" {0,3}(?:#{1,6}[ \t]|(?:[-*+] +|\d+[.)] +)?(?:```|~~~)|<!--)")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})[ \t]*([^`]*)$")
_UNDERLINE = re.compile(r"(?:={3,}|-{3,})[ \t]*$")
_PARSER = MarkdownIt("zero").enable(["code", "fence", "list", "html_block", "heading", "lheading"])
_PARSER.options["html"] = True
_PARSER.disable(["inline", "text_join"])


class Heading(NamedTuple):
    line: int  # lines count from 0 here, and from 1 in messages
    level: int
    text: str


class Fence(NamedTuple):
    start: int
    end: int
    doubtful: bool  # it never closes, or another fence seems to open inside it


@dataclass
class Outline:
    path: str
    lines: list[str]
    prose: list[str]  # the same lines, blank where they are code or comments
    headings: list[Heading] = field(default_factory=list)
    fences: list[Fence] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def at(self, line: int) -> str:
        return f"{self.path}:{line + 1}"

    def warn(self, line: int, text: str) -> None:
        self.warnings.append(f"{self.at(line)}: {text}")

    def refuse(self, line: int, text: str) -> NoReturn:
        raise PlanError(f"{self.at(line)}: {text}")

    def doubt(self, line: int, id: str, fence: Fence, real: bool) -> None:
        inside = f"inside the fence or comment that opens on line {fence.start + 1}"
        reading = f"a task, though it is {inside}; close that" if real else f"a sample: it is {inside}"
        self.warn(line, f"task {id} is read as {reading}")

    def limit(self, lines: list[int], most: int, what: str) -> None:
        """Refuse early: what follows compares these with each other."""
        if len(lines) > most:
            raise PlanError(f"{self.at(lines[most])}: more than {most:,} {what}; split the plan")

    def text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start:end]).strip("\n").removesuffix("\n---").rstrip()

    def shared_text(self, tasks: list[tuple[int, int]]) -> str:
        """All that lies outside these spans. An open box there may be a missed task, so it is named."""
        edges = [0, *(edge for span in tasks for edge in span), len(self.lines)]
        gaps = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]
        for start, end in gaps:
            boxes = (BOX.match(line) for line in self.prose[start:end])
            if loose := [line for line, box in enumerate(boxes, start) if box and box[2].lower() != "x"]:
                self.warn(
                    loose[0], f"open boxes that belong to no task ({len(loose)}) are read as shared text"
                )
        return "\n\n".join(filter(None, (self.text(start, end) for start, end in gaps)))

    def headings_in(self, start: int, end: int) -> list[Heading]:
        return self.headings[bisect_left(self.headings, (start,)) : bisect_left(self.headings, (end,))]

    def fence_at(self, line: int) -> Fence | None:
        index = bisect_left(self.fences, (line + 1,)) - 1
        return self.fences[index] if index >= 0 and line < self.fences[index].end else None

    def ticked(self, start: int, end: int) -> bool:
        """Whether there are boxes here and all are ticked. Kiro's optional `[ ]*` need not be."""
        boxes = (BOX.match(line) for line in self.prose[start:end] if "[" in line)
        marks = {box[2].lower() for box in boxes if box and (not box[3] or box[2].lower() == "x")}
        return marks == {"x"}


def outline(lines: list[str], path: str) -> Outline:
    found = Outline(path, lines, list(lines))
    numbers = _unnested(lines, list(_structural(lines)))
    # The parser sees only the lines that open or close a block: it is ten times as quick that way.
    source = "\n".join(_shown(lines, number) for number in numbers)
    tokens = _PARSER.parse(source + "\n")
    for index, token in enumerate(tokens):
        if not token.map or token.type not in ("heading_open", "fence", "html_block"):
            continue
        own = [number for number in numbers[token.map[0] : token.map[1]] if number >= 0]
        start, end = own[0], own[-1] + 1
        if token.type == "heading_open":
            found.headings.append(Heading(start, int(token.tag[1]), tokens[index + 1].content))
            continue
        if token.type == "fence":
            closed = token.content.count("\n") + 2 == token.map[1] - token.map[0]
            end = end if closed or token.level else len(lines)
            inner = re.search(rf"^ {{0,3}}{token.markup}", token.content, re.MULTILINE)
            found.fences.append(Fence(start, end, not closed or bool(inner)))
        else:
            found.fences.append(Fence(start, end, "-->" not in token.content))
        found.prose[start:end] = [""] * (end - start)
    return found


def _structural(lines: list[str]) -> Iterator[int]:
    """The numbers of the lines that shape the document; -1 stands for a blank line."""
    for number, line in enumerate(lines):
        if _STRUCTURE.match(line) or "-->" in line:
            yield number
        elif line[:1] in "=-" and _UNDERLINE.match(line) and _stands_alone(lines, number - 1):
            yield from (-1, number - 1, number)


def _shown(lines: list[str], number: int) -> str:
    """Of a line that is here for ending a comment, only that: the rest might open a block."""
    line = lines[number] if number >= 0 else ""
    return "-->" if "-->" in line and not _STRUCTURE.match(line) else line


def _stands_alone(lines: list[str], number: int) -> bool:
    text = lines[number] if number >= 0 else ""
    return text[:1].isalpha() and "-->" not in text and not (number and lines[number - 1].strip())


def _unnested(lines: list[str], numbers: list[int]) -> list[int]:
    """Without the fences inside a quoted Markdown sample, which writers nest though CommonMark does not."""
    inner: set[int] = set()
    pending: list[int] = []
    mark, depth, sample = "", 0, False
    for number in numbers:
        fence = _FENCE.match(lines[number]) if number >= 0 else None
        if not fence or (depth and not fence[1].startswith(mark)):
            continue
        info = fence[2].strip().lower()
        if not depth:
            mark, depth, sample, pending = fence[1], 1, info in ("markdown", "md", "mdx"), []
        elif sample or not info:
            depth += 1 if info else -1
            if depth:
                pending.append(number)
            else:
                inner.update(pending)
    return [number for number in numbers if number not in inner]
