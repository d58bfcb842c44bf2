"""The kinds of agent. Each is a module with `run`, and is imported only when it is used."""

import re
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from teamgate import hosts
from teamgate.agents import program
from teamgate.agents.base import Adapter, Call, Result
from teamgate.config import Agent
from teamgate.engine.usage import Failure
from teamgate.errors import UserError
from teamgate.sandbox.run import connected

if TYPE_CHECKING:
    from teamgate.agents.cli import Cli

VENDORS = ("claude", "codex", "gemini")


async def call_agent(call: Call) -> Result:
    try:
        # A tree that is gone is not the user's to mend: starting the call reports it as a crash.
        if call.process.tree.is_dir() and (remedy := program.missing(call.agent, call.process.tree)):
            return Result(failure=Failure("login", remedy))
        call.log.parent.mkdir(parents=True, exist_ok=True)
        with connected(call.process) as process:
            assert process.proxy
            # An address that the user hands to this agent is its provider's.
            process.proxy.reach.admit(hosts.in_text(" ".join(program.variables(call.agent).values())))
            adapter = cast(Adapter, import_module(f"teamgate.agents.{call.agent.kind}").run)
            result = await adapter(replace(call, process=process))
        return _with_remedy(call, replace(result, refused=process.proxy.refused))
    except UserError as error:
        return Result(failure=Failure("login", f"{error}."))
    except OSError as error:
        return Result(failure=Failure("crash", f"the agent could not be run: {error}"))


def _with_remedy(call: Call, result: Result) -> Result:
    if not (failure := result.failure):
        return result
    cli, refusal = vendor(call.agent), call.process.sandbox.refusal(result.refused)
    said = failure.message.rstrip(".")
    # What was refused may be a provider that we cannot know. Of a known one, no other turn would mend that.
    if refusal and failure.kind in (("login",) if cli else ("crash", "timeout", "outage", "login")):
        return replace(result, failure=Failure("login", f"{said}; {refusal}."))
    if cli and failure.kind == "login":
        return replace(result, failure=Failure("login", f"{said}; {cli.login.remedy}"))
    return result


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
