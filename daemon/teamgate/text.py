"""Keeps text from plans, agents and logs from acting as anything but text."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Without escape sequences, control characters or overrides of the writing direction."""
    return _CONTROL.sub("?", _ESCAPE.sub("", text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def tail(text: str, most: int) -> str:
    """The end, where a command says what went wrong."""
    text = text.strip()
    return text if len(text) <= most else f"[{len(text) - most:,} characters left out]\n{text[-most:]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
