"""All that is known of a run. It is stored whole in the run's ref, so a restart knows the same."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from teamgate.config import Config
from teamgate.engine.replies import ReviewFinding
from teamgate.engine.usage import Usage
from teamgate.plan.model import Plan, TaskGroup
from teamgate_gates.change import ExceptionKind, Flag

Outcome = Literal["ready", "partial", "blocked", "cancelled"]
RunState = Literal["running", "paused"] | Outcome
TaskState = Literal[
    "waiting", "working", "gating", "reviewing", "queued",
    "merged", "blocked", "skipped", "done", "manual", "withdrawn",
]  # fmt: skip
Stage = Literal["task", "before", "final"]  # before: on the tip, to see whether a gate was red already
# Why a task is blocked: its own work, a failure that a built-in gate found, an exception that is not allowed,
# its question to a person, a gate that was red before, a host that it may not reach, or broken tools.
Cause = Literal["work", "rule", "exception", "question", "base", "network", "tools"]

IN_FLIGHT = frozenset({"working", "gating", "reviewing", "queued"})
STUCK = frozenset({"blocked", "skipped"})
OPEN = IN_FLIGHT | {"waiting"}
PLAN = ""  # the task id of planning and of the final stage


@dataclass(frozen=True, slots=True)
class Answer:
    """One finished agent call. Without a reply, `error` says why."""

    phase: str
    agent: str
    round: int
    reply: dict[str, Any] | None
    error: str = ""
    usage: Usage = field(default_factory=Usage)
    started: float = 0
    seconds: float = 0
    review: str = ""  # which one, if a reviewer answered
    refused_hosts: tuple[str, ...] = ()  # that it tried, and the sandbox kept it from


@dataclass(frozen=True, slots=True)
class GateException:
    """Something that a gate found, and that lands only if it is allowed by name."""

    id: str  # the same whenever the same thing is found
    kind: ExceptionKind
    gate: str
    file: str  # empty if only a test's name is known
    claim: str
    evidence: str = ""
    blob: str = ""  # what the file has become
    is_named: bool = False  # the plan lists the file, which allows it

    @property
    def listed(self) -> str:
        """Each thing that it is about. One that stands for many has them in its evidence."""
        return self.evidence if self.claim.endswith(" more like it") else self.claim


@dataclass(frozen=True, slots=True)
class ExceptionResult:
    """What has come of one exception of one change."""

    exception: GateException
    change: str
    subject: str  # the commit whose note records it
    allowed_by: tuple[Literal["person", "reviewer", "skeptic"], ...] = ()  # empty unless it is lifted
    reviews: tuple[str, ...] = ()  # that allowed it
    reason: str = ""  # why it is allowed, or why not; empty until that is known
    evidence: str = ""  # the skeptic's


@dataclass(frozen=True, slots=True)
class Mend:
    """A gate's own fix to a file that the change touches, from one blob to another."""

    gate: str
    path: str
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class Probed:
    """The flags of one change."""

    change: str
    gate_config_version: int
    tree: str  # of the candidate that they were looked for in
    flags: tuple[Flag, ...] = ()
    runs: tuple[str, ...] = ()  # what was run to find them, in words
    started: float = 0
    seconds: float = 0


@dataclass(frozen=True, slots=True)
class GateResult:
    name: str
    result: Literal["pass", "exception", "fail", "error"]  # exception: a pass, if each of them is allowed
    tree: str
    subject: str  # the commit whose note records it
    command: str = ""  # empty for a built-in gate
    against: str = ""  # the tree that it was compared with, for junit and benchmark gates
    output: str = ""
    by_assertion: bool = False
    stage: Stage = "task"
    attempt: int = 0
    gate_config_version: int = 0  # the spec's, when it ran
    not_found: bool = False  # the shell ran, and has no such program
    mid_turn: bool = False  # it began in mid-turn, beside the teammate's own processes
    started: float = 0
    seconds: float = 0
    ran_no_test: bool = False
    exceptions: tuple[GateException, ...] = ()
    flags: tuple[Flag, ...] = ()
    mends: tuple[Mend, ...] = ()  # if it is red only for its edits, or may be
    refused_hosts: tuple[str, ...] = ()  # that it tried, and the sandbox kept it from

    @property
    def is_red(self) -> bool:
        return self.result in ("fail", "error")


@dataclass(frozen=True, slots=True)
class Candidate:
    """A task's work as the one commit that would land on `parent`."""

    head: str
    parent: str
    parent_tree: str
    commit: str = ""  # empty if there are conflicts
    tree: str = ""
    change: str = ""  # hash of (path, mode, old blob, new blob) over the diff
    patch: str = ""  # hash of the diff as reviewers read it, less its line numbers
    blobs: tuple[tuple[str, str], ...] = ()  # each changed path, with its new blob's id if it has one
    parts: tuple[tuple[str, ...], ...] = ((),)  # if the diff takes several reviews, the paths in each
    exceptions: tuple[GateException, ...] = ()  # of the built-in gates, and of the others once they have run
    appended: tuple[str, ...] = ()  # `append_only` files to which it only adds
    outside: tuple[str, ...] = ()  # changed files that the task was not given, and so does not hold
    mends: tuple[Mend, ...] = ()  # that it includes
    built_in: tuple[GateResult, ...] = ()
    conflicts: tuple[str, ...] = ()
    noted_on: str = ""  # where its evidence goes until it lands, if not on `head`

    @property
    def subject(self) -> str:
        return self.noted_on or self.head

    @property
    def paths(self) -> list[str]:
        return [path for path, _ in self.blobs]


@dataclass(frozen=True, slots=True)
class Proof:
    """What came of a finding's command."""

    command: str
    tree: str
    fails: bool  # one that cannot start, or times out, does not
    output: str = ""


@dataclass(frozen=True, slots=True)
class Dismissal:
    finding: ReviewFinding
    evidence: str


@dataclass(frozen=True, slots=True)
class ReviewResult:
    """One reviewer's last word on one change."""

    name: str
    verdict: Literal["approve", "request_changes", "error"]
    change: str
    task_hash: str
    subject: str  # the commit whose note records it
    stage: Stage
    attempt: int
    round: int
    required: bool = True
    findings: tuple[ReviewFinding, ...] = ()  # those that stand, minor ones too
    dismissed: tuple[Dismissal, ...] = ()
    flagged: tuple[Dismissal, ...] = ()  # standing findings that the lead put outside the plan, with why
    error: str = ""
    asked: tuple[str, ...] = ()  # the exceptions that were put to it
    allowed: dict[str, str] = field(default_factory=dict)  # those that it allows, with why
    shown: tuple[str, ...] = ()  # the flags that it had
    settled: dict[str, str] = field(default_factory=dict)  # what it says of each flag, by the flag's id
    notes: int = 0  # how many of the person's notes it had
    parent: str = ""  # these three are of the candidate that it judged
    commit: str = ""
    patch: str = ""
    proofs: dict[str, str] = field(
        default_factory=dict
    )  # by finding: its command's output, or a skeptic's evidence


@dataclass(frozen=True, slots=True)
class Feedback:
    """Something the next turn must know. The prompt templates put each kind into words."""

    kind: Literal[
        "gate", "review", "exception", "conflict", "unmerged", "crash", "answer", "grant", "note", "amended",
        "tests", "network", "minor",
    ]  # fmt: skip
    text: str
    name: str = ""  # of the gate, the review or the file; or the question that is answered
    attempt: int = 0
    round: int = 0


@dataclass(frozen=True, slots=True)
class TaskProgress:
    """How far one task, or one group that lands together, has come."""

    # What it is to do
    group: TaskGroup
    task_hash: str = ""  # hash of what it was asked to do
    priority: int = 0
    is_fix: bool = False  # the final stage added it

    # Where it stands
    state: TaskState = "waiting"
    reason: str | None = None
    cause: Cause = "work"
    blocked_by: str = ""  # for a rule, its built-in gate; for a question, the teammate's `blocker`
    phase: Literal["approach", "tests", "build"] = "build"
    step: int = 0  # which of the group's steps is being built
    rounds: int = 0
    rounds_before: int = 0  # those spent before the last retry or amendment
    attempt: int = 0  # counts every turn and every fresh judgment; never goes back
    attempt_before: int = 0  # its value at the last retry or amendment; earlier rejections are forgiven
    restart_count: int = 0  # counts the times that its work was set aside, to start over

    # Its teammate and its commits
    worktree: int | None = None
    conversation: str = ""
    context: int = 0  # tokens in that conversation
    forked_from: str = ""  # the conversation that its first one starts as a copy of
    base: str = ""  # where its diff starts
    head: str = ""
    past_heads: tuple[str, ...] = ()  # every head it has had
    withheld: str = ""  # a head with a secret, which no branch may show
    turn_start: str = ""  # the head when this turn began
    merge: str = ""  # to be merged into the worktree before the turn
    left_out: tuple[str, ...] = ()
    unsaved: str = ""  # in words: what of that was too large to save
    unmerged: tuple[str, ...] = ()
    by_person: bool = False  # the head is a person's commit, which no teammate reworks unasked
    skip_turn: bool = False  # when it next starts, its head is judged with no new turn

    # What it may do
    approach: str = ""
    named: tuple[str, ...] = ()  # those of its files that the person listed, and not the lead
    granted: tuple[str, ...] = ()
    not_granted: dict[str, str] = field(default_factory=dict)  # what the lead could not grant, with why
    frozen: dict[str, str] = field(default_factory=dict)

    # What is being judged
    candidate: Candidate | None = None
    gated_candidate: Candidate | None = None  # one that passed the gates, and so is worth a review
    mends: tuple[Mend, ...] = ()  # each is taken while its file stays as the gate found it
    probed: Probed | None = None
    flags: tuple[Flag, ...] = ()  # of its last change that passed the gates
    commit: str = ""  # as it landed; kept while it is replayed on a new base, unless that fails

    # All that has happened to it
    feedback: tuple[Feedback, ...] = ()
    answers: dict[str, Answer] = field(default_factory=dict)
    results: tuple[GateResult, ...] = ()
    reviews: tuple[ReviewResult, ...] = ()
    proofs: tuple[Proof, ...] = ()
    exceptions: tuple[ExceptionResult, ...] = ()  # of its last change
    refused: tuple[ExceptionResult, ...] = ()  # since the last retry or amendment
    allowed: tuple[ExceptionResult, ...] = ()  # by `retry --allow`

    @property
    def id(self) -> str:
        return self.group.id

    @property
    def notes(self) -> list[Feedback]:
        return [each for each in self.feedback if each.kind == "note"]

    @property
    def unlifted(self) -> list[ExceptionResult]:
        return [each for each in self.exceptions if not each.allowed_by]

    def turn_key(self, attempt: int | None = None) -> str:
        """Under which the answer of a turn in its present phase is filed."""
        return f"{self.phase}.{self.attempt if attempt is None else attempt}"


@dataclass(frozen=True, slots=True)
class Spec:
    """The plan and the config, as one commit supplied them."""

    commit: str
    path: str
    fingerprint: str
    config: Config
    written: Plan
    branch: str = ""  # whose commits amend the plan
    plan: Plan | None = None  # with the lead's additions; None until planning is over
    revision: int = 0  # counts changes to `written`
    gate_config_version: int = 0  # counts changes to how gates run; each voids the cached passes
    decisions: tuple[str, ...] = ()  # the lead's
    identities: dict[str, str] = field(default_factory=dict)  # of the written tasks that have landed, by id
    append_only: tuple[str, ...] = ()  # the config's, or else what the commit shows to be so


@dataclass(frozen=True, slots=True)
class Backoff:
    """An agent that its provider has turned away."""

    until: float
    failures: int
    message: str


NO_TASKS = TaskGroup(PLAN, (), "", (), (), (), (), ())


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    name: str
    source: str  # the branch on which the plan was committed
    base: str
    tip: str
    spec: Spec
    started: float
    state: RunState = "running"
    reason: str | None = None
    pause: Literal["config", "limit", "agent"] | None = None
    outcome: Outcome | None = None  # known, but not yet reported and shipped
    former_tip: str = ""  # where the team branch stood before the base moved
    tasks: dict[str, TaskProgress] = field(default_factory=dict)  # by group id, dependencies first
    plan_level: TaskProgress = TaskProgress(NO_TASKS)
    queue: tuple[str, ...] = ()  # the merge queue, front first
    landed: tuple[str, ...] = ()
    fixes: int = 0
    fixes_before: int = 0  # those made before the last retry or amendment
    checkpoints: tuple[str, ...] = ()
    backoffs: dict[str, Backoff] = field(default_factory=dict)
    deferred: str = ""  # why landing waits
    warning: str = ""  # such as an amendment that was refused
    tokens: int = 0  # of the calls that reported any
    usd: float = 0
    seconds: float = 0  # spent running
    pull_request: str = ""
    ship_error: str = ""
    ship_tries: int = 0
    ship_after: float | None = None
    unsandboxed: bool = False  # something of it has run without the sandbox, whatever the config says now
    unreviewed: bool = False  # something has landed with no review
    base_branch: str = ""  # that held the base when the run took it
    uncounted: tuple[str, ...] = ()  # agents that have answered with no cost
    refused_hosts: tuple[str, ...] = ()  # the latest that the sandbox has refused

    @property
    def config(self) -> Config:
        return self.spec.config

    @property
    def branch(self) -> str:
        return f"team/{self.name}"

    @property
    def ended(self) -> bool:
        return self.state not in ("running", "paused")

    @property
    def built(self) -> list[str]:
        """The tasks that have landed, also those that were merged before the run moved on."""
        return [id for id, work in self.tasks.items() if work.commit]

    @property
    def notices(self) -> list[str]:
        """What the person should know, though it stops nothing."""
        found, limits, agents = list(self.spec.written.warnings), self.config.limits, self.config.agents
        if self.unreviewed or not self.config.review:
            found.append("work lands with no review, as `.teamrc` has or had `review = []`")
        costless = [
            name for name in agents if agents[name].kind in ("codex", "gemini") or name in self.uncounted
        ]
        if costless and (limits.usd or limits.usd_per_day):
            remedy = "limits.tokens does, if it reports those" if limits.tokens else "set limits.tokens"
            found.append(
                f"the agent {', '.join(costless)} reports no cost, so no cap in dollars binds it; {remedy}"
            )
        return [*found, *filter(None, [self.config.sandbox.refusal(self.refused_hosts)])]

    def work(self, id: str) -> TaskProgress:
        return self.plan_level if id == PLAN else self.tasks[id]

    def find_task(self, id: str) -> TaskProgress | None:
        """By the id that the plan or the lead gave it."""
        return next((work for work in self.tasks.values() if id in (work.id, *work.group.task_ids)), None)

    def stopped(self, why: str) -> "Run":
        state: Outcome = "partial" if self.landed else "blocked"
        return replace(self, state=state, reason=why, outcome=None, pause=None, deferred="")

    def with_work(self, work: TaskProgress) -> "Run":
        if work.id == PLAN:
            return replace(self, plan_level=work)
        return replace(self, tasks=self.tasks | {work.id: work})


def flag_id(flag: Flag) -> str:
    return f"flag-{digest(flag.kind, flag.file, flag.claim)[:8]}"


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
