"""Gives a run another plan or config, and keeps the work that is still good."""

from dataclasses import replace

from teamgate.config import Config
from teamgate.engine import rounds
from teamgate.engine.state import IN_FLIGHT, Feedback, Run, Spec, TaskProgress, TaskState, digest
from teamgate.engine.update import Update
from teamgate.plan.graph import groups, priorities
from teamgate.plan.identity import identity, with_lasting_ids
from teamgate.plan.model import Plan, Task, TaskGroup


def adopt(update: Update, plan: Plan) -> None:
    """Make `plan` the one that runs. Merged tasks stay as they are; removed ones never land."""
    run, graph = update.run, groups(plan, update.run.spec.append_only)
    tasks, priority = {id: work for id, work in run.tasks.items() if work.commit}, priorities(graph)
    tasks |= {id: rounds.unskip(work) for id, work in tasks.items() if work.state == "skipped"}  # in a replay
    landed = {id: work.id for work in tasks.values() for id in work.group.task_ids}
    graph = tuple(group for group in graph if group.id not in landed)
    known, listed = {group.id for group in graph}, _listed_files(run.spec.written)
    for group in graph:
        needs, follows = (tuple(landed.get(id, id) for id in ids) for ids in (group.needs, group.follows))
        new = TaskProgress(
            replace(group, needs=needs, follows=follows),
            task_hash(plan, group),
            priority[group.id],
            state=_idle(group),
        )
        new = replace(new, named=tuple(path for id in group.task_ids for path in listed.get(id, ())))
        tasks[group.id] = _carry_over(run.tasks.get(group.id), new, known)
    planned = {id for task in plan.tasks for id in (task.id, *task.covers)}
    for id, work in run.tasks.items():
        # One that is done and has a commit was merged before the run moved on.
        is_history = work.state == "done" and work.commit and planned.isdisjoint(work.group.task_ids)
        if id not in tasks or is_history:
            tasks[id] = replace(work, state="withdrawn", reason=None)
    queue = tuple(id for id in run.queue if tasks[id].state in IN_FLIGHT)
    plan_level = replace(
        run.plan_level, task_hash=digest(plan.text, [work.task_hash for work in tasks.values()])
    )
    update.run = replace(
        run, spec=replace(run.spec, plan=plan), tasks=tasks, queue=queue, plan_level=plan_level
    )


def _listed_files(written: Plan) -> dict[str, tuple[str, ...]]:
    """The person's own lists. spec-kit has none: its tasks' files are only mentions in their text."""
    tasks = written.tasks if written.dialect != "spec-kit" else ()
    return {task.id: task.files for task in tasks if task.states_files}


def _idle(group: TaskGroup) -> TaskState:
    if all(step.done for step in group.steps):
        return "done"
    return "manual" if all(step.kind == "manual" for step in group.steps) else "waiting"


def task_hash(plan: Plan, group: TaskGroup) -> str:
    """What approvals are bound to. Runs and notes store it, so its recipe is part of the stored format."""
    return digest(plan.text, [_wording(step) for step in group.steps])


def _wording(task: Task) -> tuple[object, ...]:
    """A new field belongs at the end, and only where it is set, so that older hashes still match."""
    order, line = (), 0  # neither changes what is asked
    return (
        task.id, task.title, task.text, task.files, order, task.verify, task.restricted, task.role, task.kind,
        task.lands_with, task.test_first, task.removes_tests, task.approve_approach, task.benchmark,
        task.phase, task.done, line, task.states_files, task.states_order, task.states_kind, task.covers,
        task.lead_verify, task.requires,
    )  # fmt: skip


def _carry_over(old: TaskProgress | None, new: TaskProgress, unlanded: set[str]) -> TaskProgress:
    if old is None:
        return new
    work = replace(old, group=new.group, task_hash=new.task_hash, priority=new.priority, named=new.named)
    if new.state != "waiting":
        return replace(work, state=new.state, reason=None)
    is_same_task = list(map(_wording, old.group.steps)) == list(map(_wording, new.group.steps))
    # New shared text alone stops no work in flight. Its reviewer reads it, and so does any later turn.
    is_kept = old.task_hash == new.task_hash or (is_same_task and old.state in IN_FLIGHT)
    if not is_kept or old.named != new.named:
        work = replace(rounds.reset_rounds(work), step=0, approach="", frozen={})
        if old.frozen and any(step.test_first for step in new.group.steps):
            # New tests must fail first, so the code is set aside. It stays in `past_heads`.
            past_heads = (*old.past_heads, old.base)
            return replace(
                work, head=old.base, past_heads=past_heads, restart_count=old.restart_count + 1, feedback=()
            )
        return rounds.add_feedback(work, Feedback("amended", "")) if old.rounds else work
    needs_more = unlanded.intersection(new.group.needs).difference(old.group.needs)
    goes_on = old.state in ("waiting", "blocked") or (old.state in IN_FLIGHT and not needs_more)
    return work if goes_on else rounds.reset_rounds(work)


def respecify(run: Run, spec: Spec) -> Run:
    """Take the plan and the config from another commit."""
    old, landed = run.spec, [work for work in run.tasks.values() if work.commit]
    ids = {id for work in landed for id in work.group.task_ids}
    identities = {task.id: identity(task) for task in old.written.tasks if task.id in ids} | old.identities
    # A replay may have failed. And a task that has landed again in other words has undone its old ones.
    current = {task.id for task in old.written.tasks}
    titles = {work.group.title for work in landed if current.intersection(work.group.task_ids)}
    undone = {id for work in landed if work.group.title in titles for id in work.group.task_ids} - current
    identities = {id: each for id, each in identities.items() if id in ids and id not in undone}
    written = with_lasting_ids(old.written, spec.written, identities, ids | {work.id for work in landed})
    replanned = written != old.written
    spec = replace(
        spec,
        written=written,
        identities=identities,
        plan=None if replanned else old.plan,
        decisions=old.decisions,
        revision=old.revision + replanned,
        gate_config_version=old.gate_config_version
        + (_gate_settings(spec.config) != _gate_settings(old.config)),
    )
    run = replace(run, spec=spec, warning="")
    if spec.config.sandbox != old.config.sandbox:
        run = replace(run, refused_hosts=())
    if replanned and old.plan and _has_only_new_text(old.written, written):  # the lead need not plan again
        adopt(update := Update(run), replace(old.plan, title=written.title, text=written.text))
        run = update.run
    if (spec.config, spec.append_only) == (old.config, old.append_only):
        return run
    # Built-in gates have judged these by the old config.
    for work in run.tasks.values():
        if work.state in IN_FLIGHT:
            run = run.with_work(replace(work, candidate=None))
    return (
        replace(run, plan_level=replace(run.plan_level, head=""))
        if spec.gate_config_version != old.gate_config_version
        else run
    )


def _has_only_new_text(old: Plan, new: Plan) -> bool:
    def bare(plan: Plan) -> Plan:
        return replace(
            plan, title="", text="", tasks=tuple(replace(each, line=0) for each in plan.tasks), warnings=()
        )

    return bool(new.tasks) and not new.complete and new.method != "full" and bare(old) == bare(new)


def _gate_settings(config: Config) -> object:
    return config.gate, config.setup, config.sandbox


def may_be_empty(run: Run, work: TaskProgress) -> bool:
    """A check may find nothing to change, and so may a task that was reworded after it landed."""
    group = work.group
    written = {task.id for task in run.spec.written.tasks}
    earlier = (each.group for each in run.tasks.values() if each.commit and each.group.title == group.title)
    is_reworded = not work.is_fix and any(written.isdisjoint(each.task_ids) for each in earlier)
    return is_reworded or all(step.kind == "check" for step in group.steps)
