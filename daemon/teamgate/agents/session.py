"""What must outlast a call for the next one to resume it, and to count its usage once."""

from dataclasses import dataclass
from pathlib import Path

from teamgate.agents.base import Call
from teamgate.store.records import Record


@dataclass(frozen=True, slots=True)
class Session:
    id: str = ""  # the CLI's name for it; empty before it has started
    tokens: int = 0  # these two are the running totals that earlier calls have reported
    usd: float = 0

    @classmethod
    def load(cls, call: Call) -> "Session":
        """If it cannot be read, a new one starts."""
        return RECORD.read(_path(call)) or cls()

    def save(self, call: Call) -> None:
        RECORD.write(_path(call), self)


RECORD = Record("session", Session)


def _path(call: Call) -> Path:
    return call.folder / f"{call.agent.kind}-{call.conversation}.json"
