"""Which waiting tasks start, in which worktree and conversation; and which never will."""

from dataclasses import replace
from itertools import count

from teamgate.engine import file_waits, rounds, task
from teamgate.engine.state import IN_FLIGHT, OPEN, STUCK, Candidate, TaskProgress
from teamgate.engine.update import Update
from teamgate_gates.paths import overlap


def skip_dependents(update: Update) -> None:
    stuck = {id: id for id, work in update.run.tasks.items() if work.state in STUCK}
    for work in update.run.tasks.values() if stuck else ():
        if work.state in OPEN and (cause := next((id for id in work.group.needs if id in stuck), None)):
            stuck[work.id] = work.id
            update.put(replace(work, state="skipped", reason=f"it needs task {cause}, which did not land"))


def recall_early_starts(update: Update) -> None:
    """What lookahead started on a task that now waits again gives its files back, or both would stall."""
    for work in update.run.tasks.values():
        if work.state in IN_FLIGHT and any(
            update.run.tasks[id].state == "waiting" for id in work.group.needs
        ):
            rounds.requeue(update, work)


def start_one(update: Update, stack: dict[str, Candidate]) -> None:
    """Start the ready task with the longest path ahead of it, if the team has room."""
    tasks, team = update.run.tasks, update.config.team
    flying = [work for work in tasks.values() if work.state in IN_FLIGHT]
    # Each task in flight keeps a worktree, so slow judges must hold the builders back.
    if sum(work.state == "working" for work in flying) >= team.size or len(flying) >= 2 * team.size + 4:
        return
    unsettled = {id for id, work in tasks.items() if work.state in OPEN}
    waiting = [work for work in tasks.values() if work.state == "waiting"]
    for ahead in ({}, stack) if team.lookahead and stack else ({},):
        in_the_way = unsettled - ahead.keys()
        ready = [work for work in waiting if in_the_way.isdisjoint(work.group.needs)]
        for work in sorted(ready, key=lambda work: -work.priority):
            # With lookahead, it builds on the last candidate that it needs, and so on all before that.
            last = max((i for i, id in enumerate(ahead, 1) if id in work.group.needs), default=0)
            beneath = list(ahead)[:last]
            if beneath and (
                work.past_heads or work.rounds or any(step.test_first for step in work.group.steps)
            ):
                continue
            if _has_its_files(update, work, [other for other in flying if other.id not in beneath], beneath):
                _start(update, work, ahead[beneath[-1]].commit if beneath else update.run.tip, flying)
                return


def _has_its_files(
    update: Update, work: TaskProgress, flying: list[TaskProgress], beneath: list[str]
) -> bool:
    earlier, seen = list(work.group.follows), set(beneath)
    while earlier:
        other = update.run.tasks[earlier.pop()]
        if other.id not in seen:
            seen.add(other.id)
            if other.state in OPEN:
                return False
            if other.state in STUCK:  # it gave up its turn, but those before it have not
                earlier += other.group.follows
    wanted = file_waits.given(update.run, work)
    held = ((*file_waits.given(update.run, other), *file_waits.outside(other)) for other in flying)
    return not any(overlap(wanted, files) for files in held)


def _start(update: Update, work: TaskProgress, parent: str, flying: list[TaskProgress]) -> None:
    taken = {other.worktree for other in flying}
    if not (work.past_heads or work.rounds):
        work = _inherit(update, replace(work, base=parent, head=parent), taken)
    if work.worktree is None or work.worktree in taken:
        work = replace(work, worktree=next(worktree for worktree in count() if worktree not in taken))
    if (phase := work.group.steps[0].phase) and update.run.landed:
        previous = update.run.tasks[update.run.landed[-1]].group.steps[0].phase
        if previous and previous != phase:
            update.checkpoint(f"after {previous}")
    task.start(update, work)


def _inherit(update: Update, work: TaskProgress, taken: set[int | None]) -> TaskProgress:
    """A chain keeps its teammate, and so pays for one cold start."""
    tasks, first = update.run.tasks, work.group.steps[0]
    ahead = [id for id in update.run.queue if id in work.group.needs]  # with lookahead
    for id in reversed((*update.run.landed, *ahead)):
        if id in work.group.needs or id in work.group.follows:
            before = tasks[id]
            fits = before.context < update.config.team.context and before.group.steps[-1].role == first.role
            if not fits or first.test_first or not before.conversation or before.by_person:
                break
            if id in ahead:  # it may need its conversation for another round
                return replace(work, forked_from=before.conversation)
            if before.worktree not in taken:
                # The conversation passes on, so that no two tasks continue it.
                update.put(replace(before, conversation=""))
                return replace(
                    work, conversation=before.conversation, context=before.context, worktree=before.worktree
                )
            break
    return work
