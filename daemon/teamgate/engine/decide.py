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
from teamgate.engine.update import Board
from teamgate.plan.model import Plan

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
) -> Decision:
    """No job is decided under other settings than the `accepted` ones."""
    if run.state == "running":
        run = trust.with_accepted(run, accepted)
    if run.state == "running" and not run.outcome:
        run, wanted = _settle(run, diff_gates, refine)
        if not run.outcome:
            return _admit(run, wanted, running, now)
    if run.state == "running" and run.outcome:
        return Decision(run, [Finish(run.tip, run.outcome, run.ship_tries)])
    if run.state in ("ready", "partial", "blocked") and (due := run.ship_after) is not None and accepted:
        again, run = Finish(run.tip, run.state, run.ship_tries), trust.with_accepted_ship(run, accepted)
        return Decision(run, [again]) if due <= now else Decision(run, [], due)
    return Decision(run, [])


def _settle(run: Run, diff_gates: tuple[str, ...], refine: Refine) -> tuple[Run, list[Job]]:
    """Take steps until none is left that needs no job."""
    while not run.outcome:
        board = Board(run, diff_gates)
        _step(board, refine)
        if board.run is not run:
            run = board.run
        elif board.jobs:
            return run, board.jobs
        else:
            stuck = ", ".join(work.id for work in run.tasks.values() if work.state in OPEN)
            why = f"no progress is possible, as these tasks wait for each other: {stuck}; amend the plan"
            run = replace(run, outcome="partial" if run.landed else "blocked", reason=why)
    return run, []


def _step(board: Board, refine: Refine) -> None:
    """Stops at the first change, so that every part acts on what is so."""
    run = board.run
    if run.spec.plan is None:
        _plan(board, refine)
        return
    scheduling.skip_dependents(board)
    scheduling.recall_early_starts(board)
    active = [work for work in run.tasks.values() if work.state in IN_FLIGHT]
    for work in active:
        if board.run is not run:
            return
        if work.state == "working":
            task.advance(board, work)
        elif work.phase == "tests":
            test_first.advance(board, work)
    stack = merge_queue.advance(board) if board.run is run else {}
    if board.run is run:
        scheduling.start_one(board, stack)
    settled = board.run is run and not any(work.state in OPEN for work in run.tasks.values())
    if settled and (ending := final.advance(board)):
        _end(board, *ending)


def _plan(board: Board, refine: Refine) -> None:
    planned = planning.advance(board)
    if isinstance(planned, str):
        _end(board, "partial" if board.run.landed else "blocked", rounds.shorten(planned))
    elif planned:
        plan = planned.plan if board.run.spec.written.complete else refine(planned.plan)
        amending.adopt(board, plan)
        by_imports = (
            f"Task {each.id} waits for task {id}, whose files it imports."
            for each, before in zip(plan.tasks, planned.plan.tasks, strict=True)
            for id in each.depends_on
            if id not in before.depends_on
        )
        decisions = (*planned.decisions, *by_imports)
        board.run = replace(board.run, spec=replace(board.run.spec, decisions=decisions))
        if not board.run.spec.written.complete:
            board.checkpoint(f"after planning {board.run.spec.revision + 1}")


def _end(board: Board, outcome: Outcome, why: str | None) -> None:
    board.run = replace(board.run, outcome=outcome, reason=why)


def _admit(run: Run, wanted: list[Job], running: Collection[Job], now: float) -> Decision:
    jobs = limits.admit(run, wanted, running, now)
    if why := limits.overtime(run) or (limits.overspent(run) if not jobs else ""):
        return Decision(replace(run, state="paused", pause="limit", reason=why), [])
    if not (run.config.sandbox.enabled or run.unsandboxed):
        run = replace(run, unsandboxed=True)
    agents = {job.agent for job in wanted if isinstance(job, Ask | Turn)}
    holds = [hold for agent, hold in run.holds.items() if agent in agents and hold.until > now]
    if run.reason != (reason := holds[0].message if holds else run.deferred or None):
        run = replace(run, reason=reason)
    alarms = [now + limits.seconds_left(run), *(hold.until for hold in holds)]
    return Decision(run, jobs, min(alarms))
