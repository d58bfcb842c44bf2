"""Each CLI's login, and lending it to one call.

The agent gets a copy of the credential file, never the user's folder. A refresh token works only
once, so renewed tokens are carried both ways while the call runs, and nothing else comes back.
"""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from teamgate.agents import files
from teamgate.agents.base import Call, Result
from teamgate.agents.files import Json
from teamgate.engine.usage import Failure

SYNC_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Login:
    folder: str  # under HOME
    moved_by: str  # the variable that puts the user's folder elsewhere
    file: str
    entries: str  # which of the file's entries are lent, as a pattern
    renewed: tuple[str, ...]  # the fields that a refresh changes
    variables: str  # the key and provider variables, as a pattern
    remedy: str

    def path(self, name: str) -> Path:
        """The user's own file of this name."""
        return Path(os.path.realpath(Path(os.environ.get(self.moved_by) or Path.home() / self.folder, name)))

    def read(self, name: str) -> Json:
        path = self.path(name)
        return files.read_table(path.parent, path.name)

    def credentials(self) -> Json:
        return {key: value for key, value in self.read(self.file).items() if re.fullmatch(self.entries, key)}

    def among(self, variables: Mapping[str, Any]) -> dict[str, str]:
        return {name: str(value) for name, value in variables.items() if re.fullmatch(self.variables, name)}


async def with_login(login: Login, call: Call, work: Callable[[], Awaitable[Result]]) -> Result:
    sync(login, call)
    lent, syncing = login.credentials(), asyncio.create_task(_keep_in_step(login, call))
    try:
        result = await work()
    finally:
        syncing.cancel()
        sync(login, call)
        files.remove(call.process.home, Path(login.folder, login.file))
    if result.failure is None or result.failure.kind != "login":
        return result
    said = result.failure.message.rstrip(".")
    if login.credentials() != lent:  # two CLIs raced to renew the token, and this one lost
        return replace(result, failure=Failure("outage", f"the login changed during the call: {said}"))
    return replace(result, failure=Failure("login", f"{said}; {login.remedy}"))


async def _keep_in_step(login: Login, call: Call) -> None:
    while True:
        await asyncio.sleep(SYNC_SECONDS)
        with suppress(OSError):  # the next try may work
            sync(login, call)


def sync(login: Login, call: Call) -> None:
    """Whichever side has changed since the last sync wins; if both have, the user's does."""
    name = Path(login.folder, login.file)
    theirs, copy = login.credentials(), files.read_table(call.process.home, name)
    if not theirs or copy == theirs:
        return
    # Kept on disk, so that a token renewed just before a `kill -9` is handed back at the next call.
    if copy and files.read_table(call.folder, "lent.json") == _digest(theirs):
        renewed = _renew(theirs, copy, login.renewed)
        if renewed == theirs:
            return
        path = login.path(login.file)
        files.write(path.parent, path.name, json.dumps(login.read(login.file) | renewed))
        theirs = renewed
    else:
        files.write(call.process.home, name, json.dumps(theirs))
    files.write(call.folder, "lent.json", json.dumps(_digest(theirs)))


def _renew(old: Json, new: Json, fields: tuple[str, ...]) -> Json:
    merged = dict(old)
    for key, value in new.items():
        if value and type(value) is type(old.get(key)):
            if isinstance(value, dict):
                merged[key] = _renew(old[key], value, fields)
            elif key in fields:
                merged[key] = value
    return merged


def _digest(credentials: Json) -> Json:
    return {"sha256": hashlib.sha256(json.dumps(credentials, sort_keys=True).encode()).hexdigest()}
