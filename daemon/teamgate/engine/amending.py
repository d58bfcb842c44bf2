"""Gives a run another plan or config, and keeps the work that is still good."""

from dataclasses import replace

from teamgate.config import Config
from teamgate.engine import rounds
from teamgate.engine.state import IN_FLIGHT, Feedback, Run, Spec, TaskState, Work, digest
from teamgate.engine.update import Board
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
