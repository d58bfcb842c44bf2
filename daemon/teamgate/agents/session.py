"""What must outlast a call for the next one to resume it, and to count its usage once."""

import json
from dataclasses import asdict, dataclass

from teamgate.agents import files
from teamgate.agents.base import Call


@dataclass(frozen=True, slots=True)
class Session:
    id: str = ""  # the CLI's name for it; empty before it has started
    tokens: int = 0  # these two are the running totals that earlier calls have reported
    usd: float = 0

    @classmethod
    def load(cls, call: Call) -> "Session":
        return cls(**files.read_table(call.folder, _file(call)))

    def save(self, call: Call) -> None:
        files.write(call.folder, _file(call), json.dumps(asdict(self)))


def _file(call: Call) -> str:
    return f"{call.agent.kind}-{call.conversation}.json"
