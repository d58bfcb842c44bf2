"""From the state of a run to all that should be running."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from teamgate.config import Trusted
from teamgate.engine import (
    amending,
    final,
    limits,
    merge_queue,
    planning,
    rounds,
    scheduling,
    task,
    test_first,
    trust,
)
from teamgate.engine.jobs import Ask, Finish, Job, Turn
from teamgate.engine.state import IN_FLIGHT, OPEN, Outcome, Run
from teamgate.engine.update import Update
from teamgate.plan.model import Plan

ANOTHER_LOOK = 2  # seconds, after which another run may have left some of the day's budget
Refine = Callable[[Plan], Plan]  # adds what only the code can tell, such as the order of imports


@dataclass(frozen=True, slots=True)
class Decision:
    run: Run  # to be stored before any of the jobs starts
    jobs: list[Job]
    wake_at: float | None = None  # when to decide again, even if nothing happens


def decide(
    run: Run,
    running: Collection[Job],
    now: float,
    accepted: Trusted | None,
    diff_gates: tuple[str, ...],
    refine: Refine = lambda plan: plan,
    day: limits.Day = limits.Day(),  # noqa: B008 (it is frozen)
) -> Decision:
    """No job is decided under other settings than the `accepted` ones."""
    if run.state == "running":
        run = trust.with_accepted(run, accepted)
    if run.state == "running" and not run.outcome:
        run, wanted = _settle(run, diff_gates, refine)
        if not run.outcome:
            return _admit(run, wanted, running, now, day)
    if run.state == "running" and run.outcome:
        return Decision(run, [Finish(run.tip, run.outcome, run.ship_tries)])
    if run.state in ("ready", "partial", "blocked") and (due := run.ship_after) is not None and accepted:
        again, run = Finish(run.tip, run.state, run.ship_tries), trust.with_accepted_ship(run, accepted)
        return Decision(run, [again]) if due <= now else Decision(run, [], due)
    return Decision(run, [])


def _settle(run: Run, diff_gates: tuple[str, ...], refine: Refine) -> tuple[Run, list[Job]]:
    """Take steps until none is left that needs no job."""
    while not run.outcome:
        update = Update(run, diff_gates)
        _step(update, refine)
        if update.run is not run:
            run = update.run
        elif update.jobs:
            return run, update.jobs
        else:
            stuck = ", ".join(work.id for work in run.tasks.values() if work.state in OPEN)
            why = f"no progress is possible, as these tasks wait for each other: {stuck}; amend the plan"
            run = replace(run, outcome="partial" if run.landed else "blocked", reason=why)
    return run, []


def _step(update: Update, refine: Refine) -> None:
    """Stops at the first change, so that every part acts on what is so."""
    run = update.run
    if run.spec.plan is None:
        _plan(update, refine)
        return
    scheduling.skip_dependents(update)
    scheduling.recall_early_starts(update)
    active = [work for work in run.tasks.values() if work.state in IN_FLIGHT]
    for work in active:
        if update.run is not run:
            return
        if work.state == "working":
            task.advance(update, work)
        elif work.phase == "tests":
            test_first.advance(update, work)
    stack = merge_queue.advance(update) if update.run is run else {}
    if update.run is run:
        scheduling.start_one(update, stack)
    settled = update.run is run and not any(work.state in OPEN for work in run.tasks.values())
    if settled and (ending := final.advance(update)):
        _end(update, *ending)


def _plan(update: Update, refine: Refine) -> None:
    planned = planning.advance(update)
    if isinstance(planned, str):
        _end(update, "partial" if update.run.landed else "blocked", rounds.shorten(planned))
    elif planned:
        plan = planned.plan if update.run.spec.written.complete else refine(planned.plan)
        amending.adopt(update, plan)
        by_imports = (
            f"Task {each.id} waits for task {id}, whose files it imports."
            for each, before in zip(plan.tasks, planned.plan.tasks, strict=True)
            for id in each.depends_on
            if id not in before.depends_on
        )
        decisions = (*planned.decisions, *by_imports)
        update.run = replace(update.run, spec=replace(update.run.spec, decisions=decisions))
        if not update.run.spec.written.complete:
            update.checkpoint(f"after planning {update.run.spec.revision + 1}")


def _end(update: Update, outcome: Outcome, why: str | None) -> None:
    update.run = replace(update.run, outcome=outcome, reason=why)


def _admit(run: Run, wanted: list[Job], running: Collection[Job], now: float, day: limits.Day) -> Decision:
    jobs = limits.admit(run, wanted, running, now, day)
    if why := limits.overtime(run) or (limits.overspent(run, day) if not jobs else ""):
        return Decision(replace(run, state="paused", pause="limit", reason=why), [])
    if not (run.config.sandbox.enabled or run.unsandboxed):
        run = replace(run, unsandboxed=True)
    agents = {job.agent for job in wanted if isinstance(job, Ask | Turn)}
    backoffs = [backoff for agent, backoff in run.backoffs.items() if agent in agents and backoff.until > now]
    waiting = (
        "other runs' calls hold what is left of limits.usd_per_day" if day.offered and not jobs else None
    )
    if run.reason != (reason := backoffs[0].message if backoffs else run.deferred or waiting):
        run = replace(run, reason=reason)
    alarms = [now + limits.seconds_left(run), *(backoff.until for backoff in backoffs)]
    alarms += [now + ANOTHER_LOOK] if day.offered and run.config.limits.usd_per_day else []
    return Decision(run, jobs, min(alarms))
