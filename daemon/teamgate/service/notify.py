"""Runs the user's `notify` command."""

import logging
from pathlib import Path

from teamgate.sandbox.run import execute_as_user
from teamgate.text import plain

TIMEOUT = 60  # seconds

log = logging.getLogger(__name__)


async def notify(command: str, project: Path, name: str, state: str, reason: str) -> None:
    values = {"PLAN": name, "STATE": state, "REASON": reason, "BRANCH": f"team/{name}"}
    env = {f"TEAMGATE_{key}": plain(value)[:10_000] for key, value in values.items()}
    ended = await execute_as_user(command, cwd=project, env=env, timeout=TIMEOUT)
    if ended.code:
        log.warning("notify exited with %s: %s", ended.code, ended.tail)
