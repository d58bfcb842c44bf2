"""Finding an agent's program, and making it and its files visible in the sandbox."""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from teamgate.agents import files
from teamgate.agents.base import Call
from teamgate.config import Agent
from teamgate.sandbox import bubblewrap
from teamgate.sandbox.base import ProcessSpec


def command(agent: Agent) -> list[str]:
    name, *arguments = agent.command or (agent.kind,)
    return [os.path.expanduser(name), *arguments]  # noqa: PTH111


def missing(agent: Agent, checkout: Path) -> str | None:
    name = command(agent)[0]
    if shutil.which(checkout / name if "/" in name else name):
        return None
    if "/" not in name:
        return f"{name} is not on PATH; install it, or give its path as the agent's `command` in .teamrc"
    remedy = "mend" if name.startswith("/") else "commit it as an executable, or mend"
    return f"{name} is missing or not executable; {remedy} the agent's `command` in .teamrc"


def with_agent_paths(call: Call, more: Iterable[Path] = ()) -> ProcessSpec:
    """The call's process, with access to the agent's program and `more`. PATH it always has."""
    own = command(call.agent)[0]
    return replace(call.process, programs=(*([Path(own)] if own.startswith("/") else []), *more))


def own_sandbox(spec: ProcessSpec) -> bool:
    """Whether a builder's CLI should confine it. On Linux they all use bubblewrap, as we do."""
    if spec.backend.confines or not spec.writable:
        return False
    return sys.platform != "linux" or not bubblewrap.unavailable()


def ignore(spec: ProcessSpec, names: str) -> None:
    """A CLI's own sandbox puts placeholders into the tree, which `git add -A` must pass over."""
    files.write(spec.home, ".config/git/ignore", "".join(f"/{name}\n" for name in names.split()))


def environment(call: Call, configured: Mapping[str, str] = {}) -> dict[str, str]:
    """A stand-in among the `configured` variables wins over the key that the user named."""
    return {**variables(call.agent), **configured, **({"TEAMGATE_SLOT": call.slot} if call.slot else {})}


def variables(agent: Agent) -> dict[str, str]:
    return {name: os.environ[name] for name in agent.env if name in os.environ}


def write_home_file(spec: ProcessSpec, name: str, text: str | bytes, *, is_executable: bool = False) -> Path:
    """Puts a file into the private HOME, and gives its path as the agent sees it."""
    files.remove(spec.home, name)  # ext4 waits for the disk when a file is replaced
    files.write(spec.home, name, text, is_executable=is_executable)
    return spec.seen_home / name
