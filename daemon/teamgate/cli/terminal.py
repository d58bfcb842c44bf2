"""Printing."""

from teamgate.text import plain

__all__ = ["plain", "say"]


def say(*lines: str) -> None:
    print(plain("\n".join(lines)), flush=True)
