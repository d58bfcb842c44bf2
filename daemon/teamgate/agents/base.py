"""What every agent adapter takes and gives."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from teamgate.agents.inherited import Inherited
from teamgate.agents.sources import Files
from teamgate.config import Agent
from teamgate.engine.usage import Failure, Usage
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.run import Exit

RunCommand = Callable[[str], Awaitable[Exit]]


def _ignore(_: Usage) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Call:
    agent: Agent  # with the role's model filled in
    process: ProcessSpec  # only a builder's is `writable`; its `home` lasts as long as the conversation
    folder: Path  # the adapter's own, as long as the conversation lasts; the agent cannot write to it
    log: Path  # append what happens, as lines that a person can follow
    role: str
    phase: str
    plan: str
    task: str
    round: int
    conversation: str  # a UUID; the same one means resume
    prompt: str
    brief: Mapping[str, Any]
    schema: Mapping[str, Any]  # JSON Schema of the reply
    sections: Sequence[str] = ()  # the prompt for a conversation that goes on, of which it gets the new ones
    base: Files | None = None  # where the project's instructions and settings are; None: in the tree
    tools: tuple[str, ...] = ()  # its role's, if that names any
    run_command: RunCommand | None = None  # for a judge
    forked_from: Path | None = None  # the folder of a conversation that this one starts as a copy of
    inherited: Inherited = field(default_factory=Inherited)  # these two are filled in by `call_agent`
    told: frozenset[str] = frozenset()
    usd_left: float | None = None  # its share of the budget
    slot: str = ""  # for a builder, a number that no other builder or gate at work has
    on_usage: Callable[[Usage], None] = _ignore  # hears what is known so far, should it be cut short


@dataclass(frozen=True, slots=True)
class Result:
    reply: Any = None  # parsed JSON, not yet validated; None if the agent gave none
    failure: Failure | None = None
    usage: Usage = field(default_factory=Usage)
    refused: tuple[str, ...] = ()  # hosts that it tried, and may not reach


class Adapter(Protocol):
    async def __call__(self, call: Call) -> Result: ...
