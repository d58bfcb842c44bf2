"""What the flags share: finding new lines, and the function that a line is in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from teamgate_gates.edits import Edit, new_lines

LONGEST = 300  # characters; a longer line is data, and could make a pattern slow
FURTHEST = 300  # lines up to a function's first
_HEADER = re.compile(
    r"""\b(?:def|function\*?|func|fn|fun|sub)\s+(?:\([^)]*\)\s*)?(?P<name>\w+)[^({]*(?:\((?P<parameters>[^)]*))?
      | \b(?P<name2>\w+)\s*=\s*(?:async\s*)?\(?(?P<parameters2>[^()=]*)\)?\s*(?::[^=]+)?=>
      | \b(?!(?:if|for|while|switch|catch|match|with)\b)
        (?P<name3>\w+)\s*\((?P<parameters3>[^;()]*)\)[^;(){]*\{""",
    re.VERBOSE,
)


class Function(NamedTuple):
    name: str
    parameters: str
    line: int


def matching(edits: list[Edit], pattern: re.Pattern[str]) -> Iterator[tuple[Edit, int]]:
    """New lines that match. None if the change takes out as many as it puts in, as when it edits them."""
    found = [
        (edit, number) for edit, number in new_lines(edits) if pattern.search(edit.lines[number][:LONGEST])
    ]
    added = sum(bool(pattern.search(edit.lines[number][:LONGEST])) for edit in edits for number in edit.added)
    removed = sum(bool(pattern.search(line[:LONGEST])) for edit in edits for line in edit.removed)
    yield from found if added > removed else ()


def quote(edit: Edit, first: int, last: int | None = None) -> str:
    numbers = range(first, (first if last is None else last) + 1)
    return "\n".join(f"{number + 1}: {edit.lines[number].rstrip()[:LONGEST]}" for number in numbers)


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def header(edit: Edit, number: int) -> Function | None:
    if not (found := _HEADER.search(edit.lines[number][:LONGEST])):
        return None
    name, parameters = (
        "".join(found[key + n] or "" for n in ("", "2", "3")) for key in ("name", "parameters")
    )
    return Function(name, re.sub(r"^\W*(mut )?(self|cls)\b\W*", "", parameters).strip(), number)


def enclosing(edit: Edit, number: int) -> Function | None:
    depth = indent(edit.lines[number]) + 1
    for above in range(number, max(number - FURTHEST, -1), -1):
        line = edit.lines[above]
        if line.strip()[:1] not in ("", ")", "{") and indent(line) < depth:
            depth = indent(line)
            if found := header(edit, above):
                return found
    return None


def block(edit: Edit, number: int, most: int = 20) -> list[int]:
    """The lines of code that are indented under this one."""
    found, depth = list[int](), indent(edit.lines[number])
    for below in range(number + 1, len(edit.lines)):
        if code := edit.code(below):
            if indent(code) <= depth or len(found) == most:
                break
            found.append(below)
    return found
