"""What the engine asks the service to do, and what comes of it.

Two jobs are equal if they would find out the same thing, so a job that is still wanted keeps running.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from teamgate.config import Gate, Workers
from teamgate.engine.state import (
    Answer,
    Candidate,
    ExceptionResult,
    GateResult,
    Outcome,
    Probed,
    Proof,
    ReviewResult,
    Stage,
)
from teamgate.engine.usage import FailureKind


@dataclass(frozen=True, slots=True)
class Ask:
    """A read-only agent call."""

    task: str
    key: str  # names the answer and its artifact
    phase: str
    access: str  # see `Update.access`
    agent: str = field(compare=False)
    model: str = field(compare=False)
    conversation: str = field(compare=False)
    commit: str = field(compare=False)  # whose files it sees
    extra: Mapping[str, Any] = field(compare=False)  # for the brief
    subject: Candidate | None = field(default=None, compare=False)
    part: int = field(default=0, compare=False)
    standing: bool = field(default=False, compare=False)  # the conversation outlives the call
    usd: float | None = field(default=None, compare=False)  # its share of the budget


@dataclass(frozen=True, slots=True)
class Turn:
    """A teammate's or tester's turn in its worktree."""

    task: str
    key: str
    phase: str
    access: str
    agent: str = field(compare=False)
    model: str = field(compare=False)
    extra: Mapping[str, Any] = field(compare=False)
    speculative: bool = field(default=False, compare=False)
    usd: float | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class MakeCandidate:
    """Make the commit that would land `head` on `parent`, and run the built-in gates on it."""

    task: str
    head: str
    parent: str
    attempt: int
    granted: tuple[str, ...]
    spec: str  # the commit whose config the built-in gates go by
    gates: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class RunGate:
    """Run one gate command on one tree."""

    task: str
    gate: Gate
    tree: str
    against: str
    stage: Stage
    attempt: int
    gate_config_version: int
    workers: Workers
    commit: str = field(compare=False)
    against_commit: str = field(compare=False)
    subject: str = field(compare=False)
    speculative: bool = field(default=False, compare=False)
    raised: str = field(default="", compare=False)  # the claims about tests that are exceptions already


@dataclass(frozen=True, slots=True)
class Probe:
    """Look for a change's flags, beside its gates."""

    task: str
    change: str
    tree: str
    gate_config_version: int
    workers: Workers
    commit: str = field(compare=False)
    parent: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class Prove:
    """Run the command that a finding came with."""

    task: str
    command: str
    tree: str
    gate_config_version: int
    commit: str = field(compare=False)
    parent: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class Land:
    """Move the team branch to a candidate, on this evidence."""

    task: str
    candidate: Candidate
    gates: tuple[GateResult, ...] = field(compare=False)
    reviews: tuple[ReviewResult, ...] = field(compare=False)
    exceptions: tuple[ExceptionResult, ...] = field(default=(), compare=False)


@dataclass(frozen=True, slots=True)
class Finish:
    """Write the report, and push if `.teamrc` says so."""

    tip: str
    outcome: Outcome
    tries: int
    task: str = ""


Job = Ask | Turn | MakeCandidate | RunGate | Probe | Prove | Land | Finish


@dataclass(frozen=True, slots=True)
class TurnEnded:
    answer: Answer
    head: str
    base: str
    context: int = 0
    left_out: tuple[str, ...] = ()
    unmerged: tuple[str, ...] = ()
    unsaved: str = ""
    has_secret: bool = False  # some commit since `base` adds one


@dataclass(frozen=True, slots=True)
class Committed:
    """The teammate made a commit and works on."""

    head: str
    base: str
    has_secret: bool = False


@dataclass(frozen=True, slots=True)
class ProviderRefused:
    """The provider turned the call away. No round is spent."""

    answer: Answer
    kind: FailureKind
    until: float | None = None


@dataclass(frozen=True, slots=True)
class Landed:
    pass


@dataclass(frozen=True, slots=True)
class Deferred:
    """The team branch is checked out. The job waits on."""

    reason: str


@dataclass(frozen=True, slots=True)
class Finished:
    pull_request: str = ""
    error: str = ""
    transient: bool = False  # the error may go away by itself
    pushed: bool = field(default=False, compare=False)  # only for the journal


@dataclass(frozen=True, slots=True)
class JobFailed:
    """The job could not be carried out, through no fault of the work."""

    reason: str


Event = (
    Answer
    | TurnEnded
    | Committed
    | ProviderRefused
    | Candidate
    | GateResult
    | Probed
    | Proof
    | Landed
    | Deferred
    | Finished
    | JobFailed
)
