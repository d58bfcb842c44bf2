"""A task cannot change the checks that judge it, nor what steers the agents."""

import re
from collections.abc import Iterable, Iterator

from teamgate_gates.change import Change, Finding
from teamgate_gates.paths import matches

# Letter case is ignored throughout, because some file systems ignore it.
_OURS = re.compile(r"\.(teamrc|teamgate)(/|$)", re.IGNORECASE)
_INSTRUCTIONS = re.compile(
    r"""(^|/)( (claude|agents?|gemini)(\.local|\.override)?\.md
             | \.(claude|codex|gemini|agents|cursor|windsurf|clinerules|opencode|mcp\.json)
             | \.(cursor|windsurf)rules | \.geminiignore | opencode\.jsonc?
             | \.github/(copilot-instructions\.md|instructions) )(/|$)""",
    re.VERBOSE | re.IGNORECASE,
)
_CHECKS = re.compile(r"(^|/)(makefile|conftest\.py)$", re.IGNORECASE)


def is_forbidden(path: str, protected: Iterable[str]) -> bool:
    """No task may change it."""
    return bool(_OURS.match(path.removeprefix("./"))) or matches(protected, path.removeprefix("./"))


def is_instruction(path: str) -> bool:
    """It steers an agent CLI."""
    return bool(_INSTRUCTIONS.search(path))


def is_guarded(path: str, protected: Iterable[str]) -> bool:
    """Only the human can hand it to a task, if anyone can."""
    return is_forbidden(path, protected) or is_instruction(path) or bool(_CHECKS.search(path))


def check(change: Change) -> Iterator[Finding]:
    for file in change.files:
        if is_forbidden(file.path, change.permissions.protected):
            yield Finding(file.path, "No task may change this file. Undo your change.")
        elif is_guarded(file.path, ()) and file.path not in change.permissions.files:
            yield Finding(file.path, "This file defines the checks. Undo your change.")
