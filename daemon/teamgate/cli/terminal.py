"""Printing."""

import os
import sys
from collections.abc import Callable, Iterable

from teamgate.redaction import redact
from teamgate.report.text import clock
from teamgate.text import plain

GLANCE = 0.25  # seconds


def say(*lines: str) -> None:
    print(plain("\n".join(lines)), flush=True)


def has_screen() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def repeat(look: Callable[[], None], is_over: Callable[[float], bool]) -> None:
    """Look once more after it is over, so that nothing is missed."""
    look()
    while not is_over(GLANCE):
        look()
    look()


def say_entries(entries: Iterable[tuple[int, str]], prefix: str = "") -> None:
    if lines := [f"{clock(when)} {prefix}{line}" for when, line in entries]:
        say(redact("\n".join(lines)))
