"""What an agent call cost, and the ways in which it can fail."""

from dataclasses import dataclass
from typing import Literal

# crash, timeout, malformed: the call is spent.
# killed: by SIGKILL from outside; the call is made again at once, and is a crash if that goes on.
# limit, outage: the provider refused or is down; the same call is made again later.
# share: it has spent its share of the budget, and goes on with a new one.
# login: the agent cannot work until the person acts (bad credentials, a missing program).
# setup: the same, though the login is sound (no credit left, an unknown model, a CLI that is too old).
FailureKind = Literal["crash", "timeout", "malformed", "killed", "limit", "outage", "login", "setup", "share"]


@dataclass(frozen=True, slots=True)
class Usage:
    """For one call alone. None is unknown, which is not zero."""

    tokens: int | None = None
    usd: float | None = None
    context: int | None = None  # tokens in the conversation when the call ended


@dataclass(frozen=True, slots=True)
class Failure:
    kind: FailureKind
    message: str  # for `login` and `setup`, with the remedy
    until: float | None = None  # when a limit resets, in seconds since the epoch
