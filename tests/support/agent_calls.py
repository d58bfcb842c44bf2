"""Calls to an adapter, as the service would make them."""

import asyncio
import pickle
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from teamgate.agents.base import Call
from teamgate.agents.registry import call_agent
from teamgate.config import Agent, Sandbox
from teamgate.sandbox.backends import backend_for
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.bubblewrap import unavailable
from teamgate.sandbox.run import Exit


def make_call(root: Path, agent: dict[str, Any], *, sandbox: bool = True, **changes: Any) -> Call:
    """A builder's first call, in empty folders under `root`. It is sandboxed if bubblewrap is there."""
    project, tree, home, folder = (root / name for name in ("project", "tree", "private", "folder"))
    for each in (project, tree):
        each.mkdir(parents=True, exist_ok=True)
    settings = Sandbox(enabled=sandbox and unavailable() is None)
    fields = {
        "agent": Agent(**agent),
        "process": ProcessSpec(backend_for(settings), settings, project, tree, home, writable=True),
        "folder": folder,
        "log": root / "log",
        "role": "teammate",
        "phase": "build",
        "plan": "auth",
        "task": "1",
        "round": 1,
        "conversation": str(uuid4()),
        "prompt": "Build it.",
        "brief": {},
        "schema": {"type": "object"},
    }
    return Call(**fields | changes)


async def _pretend_to_run(command):
    return Exit(3, False, f"ran {command.upper()}", 0)


if __name__ == "__main__":  # one call in a process of its own, so that it can be put in a namespace
    call = pickle.load(sys.stdin.buffer)
    call = replace(call, run_command=_pretend_to_run) if call.phase == "review" else call
    pickle.dump(asyncio.run(call_agent(call)), sys.stdout.buffer)
