"""What a command asks of the service: a file that wakes it, and a file in reply. There is no socket."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from teamgate.errors import UserError
from teamgate.files import remove, write_whole
from teamgate.git.repo import Repo
from teamgate.store import lock, paths
from teamgate.store.format import FORMAT
from teamgate.store.records import Record


@dataclass(frozen=True, slots=True)
class Request:
    kind: Literal["accept", "run", "drive", "retry", "cancel", "clean"]
    plan: str = ""  # a run's name, or a path from the repository's root
    task: str | None = None
    note: str = ""
    onto: str | None = None
    allow: bool = False
    commit: str = ""  # the user's HEAD
    branch: str = ""
    trusted: dict[str, Any] | None = None  # the config that the user accepts by asking


RECORD = Record("request", Request)
OTHER_VERSION = "another version of teamgate is at work here; run `teamgate down`, then `teamgate up`"


def inbox(repo: Repo) -> Path:
    return paths.control(repo) / "requests"


def send(repo: Repo, request: Request) -> str | None:
    """The service's reply, or None if it ended before it took the request."""
    if (holder := lock.holder(repo)) and holder.format != FORMAT:
        raise UserError(OTHER_VERSION)
    path = inbox(repo) / f"{time.time_ns()}.request"
    answered = path.with_suffix(".reply")
    RECORD.write(path, request)
    started = time.monotonic()
    try:
        while not answered.exists():
            if not (lock.holder(repo) and path.exists()) and not answered.exists():
                return None
            _require_awake(repo, started)
            time.sleep(0.005)
        reply = json.loads(answered.read_bytes())
    finally:
        path.unlink(missing_ok=True)
        answered.unlink(missing_ok=True)
    if reply["refused"]:
        raise UserError(reply["text"])
    return str(reply["text"])


def _require_awake(repo: Repo, since: float) -> None:
    if time.monotonic() > since + 1 and (holder := lock.holder(repo)) and holder.is_suspended:
        remedy = (
            f"`kill -CONT {holder.pid}` wakes it, as does `fg` in its terminal, and `teamgate down` stops it"
        )
        raise UserError(f"teamgate's process {holder.pid} is suspended, so nothing was done; {remedy}")


def discard_all(repo: Repo) -> None:
    """For a service that starts. What was asked of an earlier one may be out of date, such as settings that
    have since been revoked. A sender that still waits sends again."""
    for path in inbox(repo).glob("*.request"):
        remove(path)


def pending(repo: Repo) -> Iterator[tuple[Path, Request]]:
    """One that cannot be read is refused, so that it holds up no other."""
    for path in sorted(inbox(repo).glob("*.request")):
        if request := RECORD.read(path):
            yield path, request
        elif path.exists():
            answer(path, OTHER_VERSION, refused=True)


def answer(path: Path, text: str, *, refused: bool = False) -> None:
    """A reply has the same two keys in every version, so that any version can be told to restart."""
    write_whole(path.with_suffix(".reply"), json.dumps({"text": text, "refused": refused}).encode())
    remove(path)
