"""The kinds of agent. Each is a module with `run`, and is imported only when it is used."""

import re
import shutil
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from teamgate.agents import program
from teamgate.agents.base import Adapter, Call, Result
from teamgate.config import Agent
from teamgate.engine.usage import Failure

if TYPE_CHECKING:
    from teamgate.agents.cli import Cli

VENDORS = ("claude", "codex", "gemini")


async def call_agent(call: Call) -> Result:
    try:
        # A tree that is gone is not the user's to mend: starting the call reports it as a crash.
        if call.process.tree.is_dir() and (remedy := program.missing(call.agent, call.process.tree)):
            return Result(failure=Failure("login", remedy))
        call.log.parent.mkdir(parents=True, exist_ok=True)
        return await cast(Adapter, import_module(f"teamgate.agents.{call.agent.kind}").run)(call)
    except OSError as error:
        return Result(failure=Failure("crash", f"the agent could not be run: {error}"))


def unavailable(agent: Agent, checkout: Path = Path()) -> str | None:
    """Why this agent cannot work, with the remedy. Starts no program."""
    if remedy := program.missing(agent, checkout):
        return remedy
    cli = vendor(agent)
    if cli is None or cli.logged_in() or program.variables(agent):
        return None
    return f"no login was found for {program.command(agent)[0]}; {cli.login.remedy}"


def installed() -> list[str]:
    return [kind for kind in VENDORS if shutil.which(kind)]


def vendor(agent: Agent) -> "type[Cli] | None":
    """Whose login and settings the agent gets. An ACP program tells by its name, as in `codex-acp`."""
    name = agent.kind if agent.kind != "acp" else re.split("[-.]", Path(agent.command[0]).name)[0]
    return import_module(f"teamgate.agents.{name}").CLI if name in VENDORS else None
