"""The lines that `teamgate log -f` and the live table show."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

MAX_LINE = 200


def note(log: Path, text: str) -> None:
    # A model's text must not be able to steer the user's terminal.
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()[:MAX_LINE]
    if line:
        with log.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{line}\n")


def tool(log: Path, name: str, arguments: Mapping[str, Any]) -> None:
    subjects = (arguments.get(key) for key in ("command", "file_path", "pattern", "url", "description"))
    note(log, f"{name} {next(filter(None, subjects), '')}")
