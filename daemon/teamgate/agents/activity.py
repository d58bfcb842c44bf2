"""The lines that `teamgate log -f` and the live table show."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from teamgate.text import one_line

MAX_LINE = 200


def note(log: Path, text: str) -> None:
    if line := one_line(text)[:MAX_LINE]:
        with log.open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")


def tool(log: Path, name: str, arguments: Mapping[str, Any]) -> None:
    subjects = (arguments.get(key) for key in ("command", "file_path", "pattern", "url", "description"))
    note(log, f"{name} {next(filter(None, subjects), '')}")
