"""Which waiting tasks start, in which worktree and conversation; and which never will."""

from dataclasses import replace
from itertools import count

from teamgate.engine import rounds, task
from teamgate.engine.state import IN_FLIGHT, OPEN, STUCK, Candidate, Work
from teamgate.engine.update import Board
from teamgate_gates.paths import overlap


def skip_dependents(board: Board) -> None:
    stuck = {id: id for id, work in board.run.tasks.items() if work.state in STUCK}
    for work in board.run.tasks.values() if stuck else ():
        if work.state in OPEN and (cause := next((id for id in work.unit.needs if id in stuck), None)):
            stuck[work.id] = work.id
            board.put(replace(work, state="skipped", reason=f"it needs task {cause}, which did not land"))


def recall_early_starts(board: Board) -> None:
    """What lookahead started on a task that now waits again gives its files back, or both would stall."""
    for work in board.run.tasks.values():
        if work.state in IN_FLIGHT and any(board.run.tasks[id].state == "waiting" for id in work.unit.needs):
            rounds.withhold(board, work)


def start_one(board: Board, stack: dict[str, Candidate]) -> None:
    """Start the ready task with the longest path ahead of it, if the team has room."""
    tasks, team = board.run.tasks, board.config.team
    flying = [work for work in tasks.values() if work.state in IN_FLIGHT]
    # Each task in flight keeps a worktree, so slow judges must hold the builders back.
    if sum(work.state == "working" for work in flying) >= team.size or len(flying) >= 2 * team.size + 4:
        return
    unsettled = {id for id, work in tasks.items() if work.state in OPEN}
    waiting = [work for work in tasks.values() if work.state == "waiting"]
    for ahead in ({}, stack) if team.lookahead and stack else ({},):
        in_the_way = unsettled - ahead.keys()
        ready = [work for work in waiting if in_the_way.isdisjoint(work.unit.needs)]
        for work in sorted(ready, key=lambda work: -work.priority):
            # With lookahead, it builds on the last candidate that it needs, and so on all before that.
            last = max((i for i, id in enumerate(ahead, 1) if id in work.unit.needs), default=0)
            beneath = list(ahead)[:last]
            if beneath and (work.tips or work.rounds or any(step.test_first for step in work.unit.steps)):
                continue
            if _has_its_files(board, work, [other for other in flying if other.id not in beneath], beneath):
                _start(board, work, ahead[beneath[-1]].commit if beneath else board.run.tip, flying)
                return


def _has_its_files(board: Board, work: Work, flying: list[Work], beneath: list[str]) -> bool:
    earlier, seen = list(work.unit.follows), set(beneath)
    while earlier:
        other = board.run.tasks[earlier.pop()]
        if other.id not in seen:
            seen.add(other.id)
            if other.state in OPEN:
                return False
            if other.state in STUCK:  # it gave up its turn, but those before it have not
                earlier += other.unit.follows
    wanted = (*work.unit.files, *work.granted)
    return not any(overlap(wanted, (*other.unit.files, *other.granted)) for other in flying)


def _start(board: Board, work: Work, parent: str, flying: list[Work]) -> None:
    taken = {other.seat for other in flying}
    if not (work.tips or work.rounds):
        work = _inherit(board, replace(work, base=parent, head=parent), taken)
    if work.seat is None or work.seat in taken:
        work = replace(work, seat=next(seat for seat in count() if seat not in taken))
    if (phase := work.unit.steps[0].phase) and board.run.landed:
        previous = board.run.tasks[board.run.landed[-1]].unit.steps[0].phase
        if previous and previous != phase:
            board.checkpoint(f"after {previous}")
    task.start(board, work)


def _inherit(board: Board, work: Work, taken: set[int | None]) -> Work:
    """A chain keeps its teammate, and so pays for one cold start."""
    tasks, first = board.run.tasks, work.unit.steps[0]
    for id in reversed(board.run.landed):
        if id in work.unit.needs or id in work.unit.follows:
            before = tasks[id]
            fits = before.context < board.config.team.context and before.unit.steps[-1].role == first.role
            free = before.seat not in taken and before.conversation and not before.by_person
            if fits and free and not first.test_first:
                # The conversation passes on, so that no two tasks continue it.
                board.put(replace(before, conversation=""))
                return replace(
                    work, conversation=before.conversation, context=before.context, seat=before.seat
                )
            break
    return work
