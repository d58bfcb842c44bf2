"""Why a call failed. Only a CLI's own errors come here, never what the model wrote."""

import re

from teamgate.engine.usage import Failure, FailureKind
from teamgate.sandbox.run import Exit

MAX_MESSAGE = 2_000
# What reading an event of an unexpected shape raises.
ODD_SHAPES = (LookupError, TypeError, AttributeError, ValueError)

_STATUSES: dict[int, FailureKind] = {401: "login", 402: "login", 403: "login", 408: "outage", 429: "limit"}
# For errors that come as prose alone.
_WORDS: dict[FailureKind, str] = {
    "limit": r"usage limit|rate.?limit|quota|hit your \w* ?limit|too many requests|resource.exhausted",
    "login": r"api.key|authenticat|unauthorized|(log|sign)(ged|ned)? ?in\b|credit balance|out of credits",
    "outage": r"high demand|overloaded|at capacity|connection|disconnected|fetch failed|timed out",
}


def from_error(message: str, status: int | None = None, until: float | None = None) -> Failure:
    kind = _kind(message, status or _status(message))
    return Failure(kind, message[:MAX_MESSAGE], until if kind == "limit" else None)


def from_exit(ended: Exit, deadline: float) -> Failure | None:
    if ended.timed_out:
        return timeout(deadline)
    if ended.killed:
        return Failure("killed", "the agent was killed")
    return crash(f"exited with {ended.code}", ended.tail) if ended.code else None


def timeout(seconds: float) -> Failure:
    return Failure("timeout", f"the agent was stopped after {seconds:g} s")


def crash(what: str, output: str) -> Failure:
    return Failure("crash", f"the agent {what}\n{output[-MAX_MESSAGE:]}".strip())


def _status(message: str) -> int:
    found = re.search(r"(?:status|API Error):? ([45]\d\d)\b", message)
    return int(found[1]) if found else 0


def _kind(message: str, status: int) -> FailureKind:
    if status in _STATUSES:
        return _STATUSES[status]
    if 500 <= status < 600:
        return "outage"
    return next((kind for kind, words in _WORDS.items() if re.search(words, message, re.IGNORECASE)), "crash")
