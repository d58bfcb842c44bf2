"""Where a run stands at a boundary, for whoever picks it up."""

from collections.abc import Collection

from teamgate.engine.replies import Status
from teamgate.engine.state import OPEN, STUCK, Run, TaskProgress


def checkpoint(run: Run) -> dict[str, list[str]]:
    tasks = run.tasks.values()
    calls = [
        f"{work.id}: {call.choice}"
        for work in tasks
        for status in statuses(work)
        for call in status.decisions
    ]
    return {
        "done": [f"{work.id}: {work.group.title}" for work in tasks if work.state == "merged"],
        "decided": [*run.spec.decisions, *calls],
        "next": [
            f"{work.id}: {work.group.title} ({work.state})" for work in tasks if work.state in OPEN | STUCK
        ],
    }


def statuses(work: TaskProgress, phases: Collection[str] = ("build", "tests")) -> list[Status]:
    """What its builders reported, oldest first."""
    turns = (answer for answer in work.answers.values() if answer.phase in phases)
    return [Status.model_validate(turn.reply) for turn in turns if turn.reply]
