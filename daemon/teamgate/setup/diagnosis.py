"""One line of what `init` and `doctor` report."""

from dataclasses import dataclass
from textwrap import indent
from typing import Literal


@dataclass(frozen=True, slots=True)
class Diagnosis:
    mark: Literal["ok", "note", "FAIL"]
    subject: str
    text: str  # for a failure, with its remedy

    def __str__(self) -> str:
        first, _, rest = self.text.partition("\n")
        return f"{self.mark:<5}{self.subject}: {first}\n{indent(rest, ' ' * 5)}".rstrip()
