"""What a command asks of the service: a file that wakes it, and a file in reply. There is no socket."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.service import lock, places


@dataclass(frozen=True, slots=True)
class Request:
    kind: Literal["accept", "run", "drive", "retry", "cancel", "clean"]
    plan: str = ""  # a run's name, or a path from the repository's root
    task: str | None = None
    note: str = ""
    onto: str | None = None
    commit: str = ""  # the user's HEAD
    branch: str = ""
    trusted: dict[str, Any] | None = None  # the config that the user accepts by asking


def inbox(repo: Repo) -> Path:
    return places.control(repo) / "requests"


def send(repo: Repo, request: Request) -> str | None:
    """The service's reply, or None if it ended before it took the request."""
    path = inbox(repo) / f"{time.time_ns()}.request"
    places.write_json(path, asdict(request))
    try:
        while True:
            alive = lock.holder(repo)
            if (reply := places.read_json(path.with_suffix(".reply"))) is not None:
                break
            if not alive:
                return None
            time.sleep(0.005)
    finally:
        path.unlink(missing_ok=True)
        path.with_suffix(".reply").unlink(missing_ok=True)
    if reply["refused"]:
        raise UserError(reply["text"])
    return str(reply["text"])


def pending(repo: Repo) -> Iterator[tuple[Path, Request]]:
    for path in sorted(inbox(repo).glob("*.request")):
        if values := places.read_json(path):
            yield path, Request(**values)


def answer(path: Path, text: str, *, refused: bool = False) -> None:
    path.unlink(missing_ok=True)
    places.write_json(path.with_suffix(".reply"), {"text": text, "refused": refused})
