"""What a person can do to a run: amend, retry, move its base, commit on a task's branch, cancel."""

from collections.abc import Mapping
from dataclasses import replace

from teamgate.config import Config, Ship
from teamgate.engine import rounds
from teamgate.engine.board import Board
from teamgate.engine.state import IN_FLIGHT, OPEN, STUCK, Feedback, Run, Spec, TaskState, Work, digest
from teamgate.plan.graph import priorities, units
from teamgate.plan.model import Plan, Task, Unit


def adopt(board: Board, plan: Plan) -> None:
    """Make `plan` the one that runs. Merged tasks stay as they are; removed ones never land."""
    run, graph = board.run, units(plan)
    tasks, priority = {id: work for id, work in run.tasks.items() if work.commit}, priorities(graph)
    tasks |= {id: rounds.unskip(work) for id, work in tasks.items() if work.state == "skipped"}  # in a replay
    landed = {id: work.id for work in tasks.values() for id in work.unit.task_ids}
    graph = tuple(unit for unit in graph if unit.id not in landed)
    known = {unit.id for unit in graph}
    for unit in graph:
        needs, follows = (tuple(landed.get(id, id) for id in ids) for ids in (unit.needs, unit.follows))
        new = Work(
            replace(unit, needs=needs, follows=follows), _intent(plan, unit), priority[unit.id], _idle(unit)
        )
        tasks[unit.id] = _carry_over(run.tasks.get(unit.id), new, known)
    for id, work in run.tasks.items():
        if id not in tasks:
            tasks[id] = replace(work, state="withdrawn", reason=None)
    queue = tuple(id for id in run.queue if tasks[id].state in IN_FLIGHT)
    whole = replace(run.whole, intent=digest(plan.text, [work.intent for work in tasks.values()]))
    board.run = replace(run, spec=replace(run.spec, plan=plan), tasks=tasks, queue=queue, whole=whole)


def _idle(unit: Unit) -> TaskState:
    if all(step.done for step in unit.steps):
        return "done"
    return "manual" if all(step.kind == "manual" for step in unit.steps) else "waiting"


def _intent(plan: Plan, unit: Unit) -> str:
    """What approvals are bound to. Runs and notes store it, so its recipe is part of the stored format."""
    return digest(plan.text, [_wording(step) for step in unit.steps])


def _wording(task: Task) -> tuple[object, ...]:
    """A new field belongs at the end, and only where it is set, so that older hashes still match."""
    order, line = (), 0  # neither changes what is asked
    return (
        task.id, task.title, task.text, task.files, order, task.verify, task.restricted, task.role, task.kind,
        task.lands_with, task.test_first, task.removes_tests, task.approve_approach, task.benchmark,
        task.phase, task.done, line, task.states_files, task.states_order, task.states_kind, task.covers,
        task.lead_verify, task.requires,
    )  # fmt: skip


def _carry_over(old: Work | None, new: Work, unlanded: set[str]) -> Work:
    if old is None:
        return new
    work = replace(old, unit=new.unit, intent=new.intent, priority=new.priority)
    if new.state != "waiting":
        return replace(work, state=new.state, reason=None)
    if old.intent != new.intent:
        work = replace(rounds.renew(work), step=0, approach="", frozen={})
        if old.frozen and any(step.test_first for step in new.unit.steps):
            # New tests must fail first, so the code is set aside. It stays in `tips`.
            tips = (*old.tips, old.base)
            return replace(work, head=old.base, tips=tips, draft=old.draft + 1, feedback=())
        return rounds.tell(work, Feedback("amended", "")) if old.rounds else work
    needs_more = unlanded.intersection(new.unit.needs).difference(old.unit.needs)
    goes_on = old.state in ("waiting", "blocked") or (old.state in IN_FLIGHT and not needs_more)
    return work if goes_on else rounds.renew(work)


def reopen(run: Run) -> Run:
    """Let an ended or paused run go on. The final stage runs anew."""
    if run.ended or run.outcome:
        run = replace(
            run,
            whole=replace(run.whole, head="", attempt_before=run.whole.attempt),
            fixes_before=run.fixes,
            ship_after=None,
            ship_tries=0,
        )
    return replace(run, state="running", reason=None, pause=None, outcome=None, holds={})


def respecify(run: Run, spec: Spec) -> Run:
    """Take the plan and the config from another commit."""
    old, replanned = run.spec, spec.written != run.spec.written
    spec = replace(
        spec,
        plan=None if replanned else old.plan,
        decisions=old.decisions,
        revision=old.revision + replanned,
        settings=old.settings + (_gate_settings(spec.config) != _gate_settings(old.config)),
    )
    run = replace(run, spec=spec, warning="")
    if spec.config == old.config:
        return run
    # Built-in gates have judged these by the old config.
    for work in run.tasks.values():
        if work.state in IN_FLIGHT:
            run = run.with_work(replace(work, candidate=None))
    return replace(run, whole=replace(run.whole, head="")) if spec.settings != old.settings else run


def _gate_settings(config: Config) -> object:
    return config.gate, config.setup, config.sandbox


def retry(run: Run, task: str | None, note: str) -> Run:
    """With no `task`, this is for all that is blocked. If nothing is, the note is for all that is open."""
    board = Board(reopen(run))
    if run.spec.plan is None:
        revision = run.spec.revision + run.ended  # if the planning failed, it starts over
        board.run = replace(board.run, spec=replace(run.spec, revision=revision))
    if (
        note
        and not task
        and not any(work.state in OPEN | STUCK and not work.commit for work in run.tasks.values())
    ):
        board.put(rounds.tell(board.run.whole, Feedback("note", note)))
    meant = (
        {"blocked"} if not task and any(w.state == "blocked" for w in run.tasks.values()) else OPEN | STUCK
    )
    for work in run.tasks.values():
        chosen = work.state in meant and task in (None, work.id, *work.unit.task_ids)
        if chosen and note and not work.commit:
            board.put(rounds.renew(rounds.tell(work, Feedback("note", note))))
        elif work.state == "skipped" or (work.state == "blocked" and chosen):
            board.put(replace(rounds.unskip(work), attempt=work.attempt + 1))
    return board.run


def ship_again(run: Run, ship: Ship) -> Run:
    """Only report and ship an ended run once more, with these settings."""
    if run.state not in ("ready", "partial", "blocked"):
        return run
    return replace(with_ship(run, ship), state="running", outcome=run.state, ship_tries=0)


def with_ship(run: Run, ship: Ship) -> Run:
    return replace(run, spec=replace(run.spec, config=run.config.model_copy(update={"ship": ship})))


def take_commit(run: Run, id: str, head: str) -> Run:
    """A person has committed on a task's branch: judge it like any other."""
    board = Board(reopen(run) if run.ended else replace(run, outcome=None))
    for other in run.tasks.values():
        if other.state == "skipped":
            board.put(rounds.unskip(other))
    work = rounds.renew(run.tasks[id])
    work = replace(work, head=head, tips=(*work.tips, head), attempt=work.attempt + 1, phase="build")
    board.put(replace(work, built=True, by_person=True))
    return board.run


def move_base(run: Run, base: str, parents: Mapping[str, str]) -> Run:
    """Replay what has landed on `base`, through the gates. `parents` are those of the landed commits."""
    run = reopen(run)
    whole = replace(run.whole, head="")
    board = Board(
        replace(run, base=base, tip=base, former_tip=run.former_tip or run.tip, landed=(), whole=whole)
    )
    for work in run.tasks.values():
        if work.state in IN_FLIGHT:
            rounds.withhold(board, work)
    for position, id in enumerate(run.landed):
        work = run.tasks[id]
        unit = replace(work.unit, follows=run.landed[position - 1 : position])
        work = replace(rounds.renew(work), unit=unit, head=work.commit, base=parents[work.commit], built=True)
        board.put(replace(work, tips=(*work.tips, work.head)))
    return board.run


def cancel(run: Run, why: str) -> Run:
    return replace(run, state="cancelled", reason=why, pause=None, outcome=None, ship_after=None)
