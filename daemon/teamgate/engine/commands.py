"""The only way to change a run from outside: a typed command, which `apply` carries out.

What a job finds out goes through `record` instead, and what follows from either is for `decide`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import assert_never

from teamgate.config import Trusted
from teamgate.engine import amending, exceptions, rounds, trust
from teamgate.engine.checkpoint import statuses
from teamgate.engine.state import IN_FLIGHT, OPEN, STUCK, Backoff, Feedback, Run, Spec, TaskProgress
from teamgate.engine.update import Update
from teamgate.errors import UserError
from teamgate.plan.identity import asks_the_same, is_only_reformatted, words


@dataclass(frozen=True, slots=True)
class Start:
    id: str
    name: str
    spec: Spec
    now: float


@dataclass(frozen=True, slots=True)
class Amend:
    """Go on with the plan and config of another commit. An ended run reopens."""

    spec: Spec
    is_merged: bool = False  # that commit holds all that has landed
    is_restored: bool = False  # the plan was deleted, and is back


@dataclass(frozen=True, slots=True)
class Resume:
    """Go on with a run that was paused or cancelled."""

    spec: Spec


@dataclass(frozen=True, slots=True)
class NewBase:
    commit: str
    parents: Mapping[str, str]  # of each landed commit
    branch: str = ""  # that holds it, if the run's source does


@dataclass(frozen=True, slots=True)
class Retry:
    """With no `task`, this is for all that is blocked. If nothing is, the note is for all that is open."""

    spec: Spec
    task: str | None = None
    note: str = ""
    onto: NewBase | None = None


@dataclass(frozen=True, slots=True)
class Allow:
    """Allow the exceptions that block `task`, or with none named, all that block anything."""

    spec: Spec
    task: str | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class UserCommit:
    """A person has committed on a task's branch. It is judged like any other commit."""

    task: str
    head: str


@dataclass(frozen=True, slots=True)
class Accept:
    """The user has accepted settings. A run that waited for that, or for a login, goes on."""


@dataclass(frozen=True, slots=True)
class Cancel:
    """Stop the run. If it has ended, give up its push."""

    reason: str


@dataclass(frozen=True, slots=True)
class ShipAgain:
    """Only report and ship an ended run once more."""


@dataclass(frozen=True, slots=True)
class MovePlan:
    path: str


@dataclass(frozen=True, slots=True)
class Warn:
    text: str  # empty takes the warning back


@dataclass(frozen=True, slots=True)
class Stop:
    """End the run here and now, as it cannot go on. Nothing is shipped."""

    reason: str


@dataclass(frozen=True, slots=True)
class DeferLanding:
    reason: str  # empty once landing can go on


@dataclass(frozen=True, slots=True)
class BackOff:
    """Another run has found these agents at their provider's limit."""

    backoffs: Mapping[str, Backoff]


Command = (
    Amend | Resume | Retry | Allow | UserCommit | Accept | Cancel | ShipAgain
    | MovePlan | Warn | Stop | DeferLanding | BackOff
)  # fmt: skip


def start(command: Start, accepted: Trusted | None) -> Run:
    spec = command.spec
    run = Run(command.id, command.name, spec.branch, spec.commit, spec.commit, spec, command.now)
    return trust.pause_if_unaccepted(replace(run, base_branch=spec.branch), accepted)


def apply(run: Run, command: Command, accepted: Trusted | None) -> Run:
    """Raises UserError if the command makes no sense for this run."""
    match command:
        case Amend():
            return _amend(run, command, accepted)
        case Resume():
            return trust.pause_if_unaccepted(_reopen(amending.respecify(run, command.spec)), accepted)
        case Retry():
            return trust.pause_if_unaccepted(_retry(run, command), accepted)
        case Allow():
            return trust.pause_if_unaccepted(_allow(run, command), accepted)
        case UserCommit():
            return _take_commit(run, command)
        case Accept():
            return _reopen(run) if run.pause in ("config", "agent") else run
        case Cancel() if run.ended:
            return run if run.ship_after is None else replace(run, ship_after=None)
        case Cancel():
            return replace(run, state="cancelled", reason=command.reason, pause=None, outcome=None)
        case ShipAgain():
            if run.state not in ("ready", "partial", "blocked"):
                return run
            return replace(run, state="running", outcome=run.state, ship_tries=0, ship_after=None)
        case MovePlan():
            return replace(run, spec=replace(run.spec, path=command.path))
        case Warn():
            return replace(run, warning=command.text)
        case Stop():
            return run.stopped(command.reason)
        case DeferLanding():
            return replace(run, deferred=command.reason)
        case BackOff():
            return replace(run, backoffs={**run.backoffs, **command.backoffs})
    assert_never(command)


def _amend(before: Run, command: Amend, accepted: Trusted | None) -> Run:
    old, run = before.spec, amending.respecify(before, command.spec)
    is_same = is_only_reformatted(old.written, run.spec.written) and old.config == run.config
    is_done = command.is_merged and before.state == "ready" and asks_the_same(old.written, run.spec.written)
    if (is_same or is_done) and not command.is_restored:  # so nothing is called, and nothing is reopened
        has_news = words(old.written.text) != words(run.spec.written.text)
        warning = "the plan's shared text changed after it was merged; to have that built, add a task"
        spec = replace(old, fingerprint=command.spec.fingerprint)
        return replace(before, spec=spec, warning=warning if has_news else "")
    run = _reopen(run)
    if command.is_merged and before.ended:
        run = _go_on_from(run, command.spec)
    return trust.pause_if_unaccepted(run, accepted)


def _go_on_from(run: Run, spec: Spec) -> Run:
    """New work for a run that was merged starts from today's code, and is reported and shipped alone."""
    update = Update(
        replace(run, base=spec.commit, tip=spec.commit, former_tip=run.former_tip or run.tip, landed=())
    )
    for work in run.tasks.values():
        if work.state == "merged":
            update.put(replace(work, state="done", exceptions=(), flags=()))
    return replace(update.run, base_branch=spec.branch, pull_request="", spec=replace(run.spec, plan=None))


def _reopen(run: Run) -> Run:
    """Let an ended or paused run go on. The final stage runs anew."""
    if run.ended or run.outcome:
        plan_level = replace(run.plan_level, head="", attempt_before=run.plan_level.attempt)
        run = replace(run, plan_level=plan_level, fixes_before=run.fixes, ship_after=None, ship_tries=0)
    return replace(run, state="running", reason=None, pause=None, outcome=None, backoffs={})


def _retry(before: Run, command: Retry) -> Run:
    _require_retryable(before, command)
    run, task, note = amending.respecify(before, command.spec), command.task, command.note
    if run.spec.plan is None and run.ended:  # the planning failed, so it starts over
        run = replace(run, spec=replace(run.spec, revision=run.spec.revision + 1))
    update, tasks = Update(_reopen(run)), run.tasks.values()
    if note and not task and not any(work.state in OPEN | STUCK and not work.commit for work in tasks):
        update.put(rounds.add_feedback(update.run.plan_level, Feedback("note", note)))
    meant = {"blocked"} if not task and any(work.state == "blocked" for work in tasks) else OPEN | STUCK
    for work in tasks:
        chosen = work.state in meant and task in (None, work.id, *work.group.task_ids)
        if chosen and note and not work.commit:
            update.put(_with_note(work, note))
        elif work.state == "skipped" or (work.state == "blocked" and chosen):
            update.put(replace(rounds.unskip(work), attempt=work.attempt + 1))
        elif work.state in IN_FLIGHT and run.state in ("partial", "blocked"):
            update.put(replace(work, candidate=None))  # its landing may be what stopped the run
    return _move_base(update.run, command.onto) if command.onto else update.run


def _with_note(work: TaskProgress, note: str) -> TaskProgress:
    """It goes into the conversation that asked, or that is still going on."""
    is_answer = work.state == "blocked" and work.cause == "question"
    question = next((each.question or each.summary for each in reversed(statuses(work)) if is_answer), "")
    told = rounds.reset_rounds(rounds.add_feedback(work, Feedback("note", note, question)))
    return replace(told, conversation=work.conversation) if is_answer or work.state != "blocked" else told


def _allow(before: Run, command: Allow) -> Run:
    named = _named_task(before, command.task)
    held = [
        work
        for work in ([named] if named else before.tasks.values())
        if work.state == "blocked" and work.cause == "exception"
    ]
    at_the_end = not named and before.ended and bool(before.plan_level.unlifted)
    if not held and not at_the_end:
        what = f"task {command.task}" if named else before.name
        raise UserError(f"no exception blocks {what}; `teamgate status` names the command that goes on")
    update = Update(_reopen(amending.respecify(before, command.spec)))
    _unskip_all(update)
    if at_the_end:
        update.put(exceptions.allow(update.run.plan_level, command.reason))
        for work in update.run.tasks.values():
            if work.is_fix and work.state == "blocked":  # it was to undo what is now allowed
                update.put(replace(work, state="withdrawn", reason=None))
    for work in held:
        # Its approvals still count, and there is no new turn.
        again = replace(rounds.reset_rounds(work), attempt_before=work.attempt_before, skip_turn=True)
        again = replace(again, conversation=work.conversation, by_person=work.by_person)
        update.put(exceptions.allow(again, command.reason))
    return update.run


def _unskip_all(update: Update) -> None:
    for work in update.run.tasks.values():
        if work.state == "skipped":
            update.put(rounds.unskip(work))


def _named_task(run: Run, id: str | None) -> TaskProgress | None:
    work = run.find_task(id) if id is not None else None
    if id is not None and not work:
        raise UserError(f"{run.name} has no task {id}; `teamgate status` lists its tasks")
    return work


def _require_retryable(run: Run, command: Retry) -> None:
    task, work = command.task, _named_task(run, command.task)
    if work and work.state not in OPEN | STUCK:
        raise UserError(f"task {task} is {work.state}; to change its work, add a task to the plan")
    if run.state == "ready" and not command.onto:
        raise UserError(f"{run.name} is ready, so there is nothing to retry; --onto moves it to a new base")


def _move_base(run: Run, base: NewBase) -> Run:
    """Replay what has landed, through the gates."""
    moved = replace(run, base=base.commit, tip=base.commit, former_tip=run.former_tip or run.tip, landed=())
    update = Update(replace(moved, base_branch=base.branch, plan_level=replace(run.plan_level, head="")))
    for work in run.tasks.values():
        if work.state in IN_FLIGHT:
            rounds.requeue(update, work)
    for position, id in enumerate(run.landed):
        work = rounds.reset_rounds(run.tasks[id])
        group = replace(work.group, follows=run.landed[position - 1 : position])
        work = replace(work, group=group, head=work.commit, base=base.parents[work.commit], skip_turn=True)
        update.put(replace(work, past_heads=(*work.past_heads, work.head)))
    return update.run


def _take_commit(run: Run, command: UserCommit) -> Run:
    update = Update(_reopen(run) if run.ended else replace(run, outcome=None))
    _unskip_all(update)
    work, head = rounds.reset_rounds(run.tasks[command.task]), command.head
    work = replace(
        work, head=head, past_heads=(*work.past_heads, head), attempt=work.attempt + 1, phase="build"
    )
    update.put(replace(work, skip_turn=True, by_person=True))
    return update.run
