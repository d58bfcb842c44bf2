"""Why a call failed. Only a CLI's own errors come here, never what the model wrote."""

import re

from teamgate.engine.usage import Failure, FailureKind
from teamgate.sandbox.run import Exit

MAX_MESSAGE = 2_000
# What reading an event of an unexpected shape raises.
ODD_SHAPES = (LookupError, TypeError, AttributeError, ValueError)

_MODEL = "mend the `model` in .teamrc or in the CLI's own settings"
_CREDIT = "add credit to that account, or use another"
_PLACE = "use a provider that serves where you are"
_SETUP = {
    r"out of (extra usage|credits)|usage_not_included|insufficient_quota|credit balance": _CREDIT,
    r"upgrade to plus|not included in your (plan|subscription)": _CREDIT,
    r"(location|country|region).{0,30} not supported|unsupported.(country|location|region)": _PLACE,
    r"model.not.found|(invalid|unknown|unsupported|selected) model": _MODEL,
    r"\bmodels?\b.{0,80}(not (found|supported)|does not exist)": _MODEL,
    r"newer version of|version .{0,40}(is required|no longer supported)": "update the CLI",
}
TOO_OLD = re.compile(r"(?im)^(error: )?((unknown|unexpected) (option|argument)|option .* is invalid).*")
_STATUSES: dict[int, FailureKind] = {401: "login", 402: "login", 403: "login", 408: "outage", 429: "limit"}
# For errors that come as prose alone.
_WORDS: dict[FailureKind, str] = {
    "limit": r"usage limit|rate.?limit|quota|hit your \w* ?limit|too many requests|resource.exhausted",
    "login": r"api.key|authenticat|unauthorized|(log|sign)(ged|ned)? ?in\b",
    "outage": r"high demand|overloaded|at capacity|connection|disconnected|fetch failed|timed out",
}


def from_error(message: str, status: int | None = None, until: float | None = None) -> Failure:
    status = status or _status(message)
    is_passing = status >= 500 or re.search(
        r"(?i)at capacity|overloaded|high demand|try again (at|in) ", message
    )
    for words, remedy in () if is_passing else _SETUP.items():
        if re.search(words, message, re.IGNORECASE):
            return Failure("setup", f"{message[:MAX_MESSAGE].rstrip('.')}; {remedy}.")
    if status == 404:
        return Failure("setup", f"{message[:MAX_MESSAGE].rstrip('.')}; {_MODEL}, and its base URL.")
    kind = _kind(message, status)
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
