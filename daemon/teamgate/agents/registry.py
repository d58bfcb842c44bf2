"""The kinds of agent. Each is a module with `run`, and is imported only when it is used."""

import shutil
from importlib import import_module
from typing import cast

from teamgate.agents.base import Adapter, Call, Result
from teamgate.config import Agent


async def call_agent(call: Call) -> Result:
    return await cast(Adapter, import_module(f"teamgate.agents.{call.agent.kind}").run)(call)


def trouble(agent: Agent) -> str | None:
    """Why this agent cannot work, with the remedy. Calls no model."""
    name = agent.command[0] if agent.command else agent.kind
    return None if shutil.which(name) else f"{name} was not found; install it, or mend `command` in .teamrc"


def installed() -> list[str]:
    return [kind for kind in ("claude", "codex", "gemini") if shutil.which(kind)]
