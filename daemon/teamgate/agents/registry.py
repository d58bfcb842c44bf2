"""The kinds of agent. Each is a module with `run`, and is imported only when it is used."""

import os
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from teamgate import hosts
from teamgate.agents import files, inherited, instructions, program
from teamgate.agents.base import Adapter, Call, Result
from teamgate.agents.sources import DiskFiles
from teamgate.aio import off_loop
from teamgate.config import VENDORS, Agent
from teamgate.engine.usage import Failure
from teamgate.errors import UserError
from teamgate.sandbox.run import connected

if TYPE_CHECKING:
    from teamgate.agents.cli import Cli

NO_MODEL = (
    "set its `model` in .teamrc. Left to itself, it may send your code to a provider that you never chose"
)


async def call_agent(call: Call) -> Result:
    try:
        # A tree that is gone is not the user's to mend: starting the call reports it as a crash.
        if call.process.tree.is_dir() and (remedy := _unfit(call.agent, call.process.tree)):
            return Result(failure=Failure("login", remedy))
        call.log.parent.mkdir(parents=True, exist_ok=True)
        needs_files = call.agent.kind != "command" or call.agent.login
        call = await off_loop(_with_set_up, call) if needs_files else call
        call = replace(call, told=instructions.told_in(call, call.folder))
        instructions.forget_told(call)
        with connected(call.process) as process:
            assert process.proxy
            # An address that the user hands to this agent is its provider's.
            process.proxy.reach.admit(hosts.in_text(" ".join(program.variables(call.agent).values())))
            adapter = cast(Adapter, import_module(f"teamgate.agents.{call.agent.kind}").run)
            result = replace(await adapter(replace(call, process=process)), refused=process.proxy.refused)
    except UserError as error:
        return Result(failure=Failure("login", f"{error}."))
    except OSError as error:
        return Result(failure=Failure("crash", f"the agent could not be run: {error}"))
    if not result.failure:
        instructions.remember_told(call)
        return result
    return replace(
        result, failure=_with_remedy(call, result.failure, result.refused, process.proxy.knows_provider)
    )


def _with_set_up(call: Call) -> Call:
    agent, process = call.agent, call.process
    found = inherited.gather(
        agent, call.base or DiskFiles(process.tree), process.project, builds=process.writable
    )
    inherited.install(found, agent.vendor, process)
    for name in agent.login:  # copies, which never go back
        files.write(process.home, _login_file(name).relative_to(Path.home()), _login_file(name).read_bytes())
    return replace(call, inherited=found)


def _with_remedy(call: Call, failure: Failure, refused: tuple[str, ...], knows_provider: bool) -> Failure:
    cli, refusal = vendor(call.agent), call.process.sandbox.refusal(refused)
    said = failure.message.rstrip(".")
    # What was refused may be a provider that we cannot know.
    if refusal and not knows_provider and failure.kind in ("crash", "timeout", "outage", "login"):
        return Failure("login", f"{said}; {refusal}.")
    if cli and failure.kind == "login":
        return Failure("login", "; ".join(filter(None, (said, cli.login.remedy, refusal))) + ".")
    return failure


def unavailable(agent: Agent, checkout: Path = Path()) -> str | None:
    """Why this agent cannot work, with the remedy. Starts no program."""
    if remedy := _unfit(agent, checkout):
        return remedy
    cli = vendor(agent)
    if cli is None or cli.account(agent, checkout.absolute()) or program.variables(agent):
        return None
    return f"no login was found for {program.command(agent)[0]}; {cli.login.remedy}"


def _unfit(agent: Agent, checkout: Path) -> str | None:
    if remedy := program.missing(agent, checkout):
        return remedy
    for name in agent.login:
        if not (_login_file(name).is_file() and _login_file(name).is_relative_to(Path.home())):
            return f"its login {name} is no file under your home; log in, or mend `login` in .teamrc"
    return NO_MODEL if agent.kind == "acp" and not agent.vendor and not agent.model else None


def _login_file(name: str) -> Path:
    return Path(os.path.normpath(Path.home() / name.removeprefix("~/")))


def installed() -> list[str]:
    return [kind for kind in VENDORS if shutil.which(kind)]


def vendor(agent: Agent) -> "type[Cli] | None":
    return import_module(f"teamgate.agents.{agent.vendor}").CLI if agent.vendor else None
