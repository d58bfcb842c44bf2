"""`teamgate check`: how a plan is read and how it would run. Calls no agent and needs no repository."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from teamgate.errors import PlanError
from teamgate.plan import graph
from teamgate.plan.file_conflicts import shared
from teamgate.plan.model import EVERYTHING, Plan, Task, TaskGroup
from teamgate.plan.read import MAX_BYTES, read_plan
from teamgate.text import count, plain
from teamgate_gates.additions import changelogs

COLD_START = 15_000  # tokens that an agent spends before its first useful step
WORTH_A_TEAM = 0.8  # a team should take at most this share of one teammate's steps
FINAL_REVIEWS = 2
METHOD_CALLS = 5  # questions, research, design, its review, slices
TITLE_WIDTH = 80
MOST_NAMED = 10


def run(args: argparse.Namespace) -> int:
    plan = read_plan(_read(args.plan), args.plan)
    groups = graph.groups(plan, changelogs(path for task in plan.tasks for path in task.files))
    print(json.dumps(_data(plan, groups)) if args.json else plain("\n".join(_report(plan, groups))))
    return 0


def _read(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PlanError(f"{path}: {error.strerror}; give the path of a plan file") from error


def _data(plan: Plan, groups: Sequence[TaskGroup]) -> dict[str, object]:
    keys = ("id", "title", "files", "depends_on", "verify", "done", "kind", "lands_with", "phase", "line")
    return {
        "title": plan.title,
        "dialect": plan.dialect,
        "complete": plan.complete,
        "method": plan.method,
        "team_size": graph.team_size(groups),
        "tasks": [{key: getattr(task, key) for key in keys} for task in plan.tasks],
        "waves": [[group.id for group in wave] for wave in graph.waves(groups)],
        "warnings": plan.warnings,
    }


def _report(plan: Plan, groups: Sequence[TaskGroup]) -> Iterator[str]:
    yield f"{plan.title} ({plan.dialect}, {count(len(plan.tasks), 'task')})"
    if plan.draft:
        yield "This is a draft: committing it starts nothing."
    waves = graph.waves(groups)
    by_id, turns = {group.id: group for group in groups}, graph.turns(groups)
    for number, wave in enumerate(waves, 1):
        yield from ("", f"Wave {number}")
        for group in wave:
            yield from _draw(group, [by_id[id] for id in turns[group.id]], last=group is wave[-1])
    yield from _section("Done already", [_name(task) for task in plan.tasks if task.done])
    manual = [_name(task) for task in plan.tasks if task.kind == "manual" and not task.done]
    yield from _section("For a person", manual)
    yield from _section("Warnings", plan.warnings)
    yield ""
    yield from _outlook(plan, groups, waves)


def _draw(group: TaskGroup, rivals: list[TaskGroup], last: bool) -> Iterator[str]:
    branch, stem = ("└─", "     ") if last else ("├─", "│    ")
    alone = group.files == EVERYTHING
    yield f"{branch} {' + '.join(map(_name, group.steps))}"
    if len(group.steps) > 1:
        yield f"{stem}lands   as one commit"
    if group.needs:
        yield f"{stem}after   {_some(group.needs)}"
    yield f"{stem}owns    {'everything, so it runs alone' if alone else ', '.join(group.files) or 'nothing'}"
    if rivals and (alone or len(rivals) > MOST_NAMED):
        yield f"{stem}waits   for {_some([each.id for each in rivals])}: it owns their files too"
    else:
        yield from (f"{stem}waits   for {each.id}: {_reason(group, each)}" for each in rivals)
    yield from (f"{stem}verify  {command}".replace("\n", f"\n{stem}        ") for command in group.verify)


def _reason(group: TaskGroup, earlier: TaskGroup) -> str:
    if earlier.files == EVERYTHING:
        return "it owns everything"
    return f"both change {_some(shared(group.files, earlier.files))}"


def _outlook(plan: Plan, groups: Sequence[TaskGroup], waves: Sequence[Sequence[TaskGroup]]) -> Iterator[str]:
    if not plan.tasks:
        first = (
            f"research and a reviewed design ({METHOD_CALLS} agent calls)"
            if plan.method == "full"
            else "one call"
        )
        yield f"There is no task list. The lead writes one, after {first}; then each task costs 2 calls."
        return
    if not waves:
        yield "Nothing is left for an agent to do."
        return
    size = graph.team_size(groups)
    yield f"Team size: {size}, for {count(len(waves), 'wave')}."
    yield _calls(plan, [group for wave in waves for group in wave])
    if plan.complete:
        yield "The plan is complete, so it runs as written."
    else:
        yield "Some tasks give no files or no order. The lead fills these in, and may loosen the order."
    yield f"In this order, {_worth(groups, size)}"
    reviews = sum(group.todo for group in groups) + _final_reviews(plan)
    tokens = f"{reviews * COLD_START // 1000:,}k"
    yield f"The {count(reviews, 'review')} will start cold too: about {tokens} tokens more."


def _final_reviews(plan: Plan) -> int:
    """`code` does not read a plan's only task twice."""
    return FINAL_REVIEWS - (len(plan.tasks) == 1)


def _calls(plan: Plan, todo: Sequence[TaskGroup]) -> str:
    steps = [step for group in todo for step in group.steps]
    calls = {
        "to plan": 0 if plan.complete else 1,
        "to build": sum(1 + step.test_first + 2 * step.approve_approach for step in steps),
        "to review": len(todo),
        "for the final review": _final_reviews(plan),
    }
    parts = ", ".join(f"{number} {purpose}" for purpose, number in calls.items() if number)
    return f"Agent calls, with default reviews and no rework: {sum(calls.values())} ({parts})."


def _worth(groups: Sequence[TaskGroup], size: int) -> str:
    if size == 1:
        return "a team is not worth it: no two tasks can run at once, so one teammate takes them all."
    steps = sum(len(group.steps) for group in groups if group.todo)
    together = max(*graph.priorities(groups).values(), -(-steps // size))
    extra = max(size, _cold_starts(groups)) - 1
    cost = (
        f"about {extra * COLD_START // 1000:,}k more tokens than one agent, "
        f"for {count(extra, 'more cold start')}, and takes {together} tasks' time instead of {steps}"
    )
    if together > WORTH_A_TEAM * steps:
        return f"a team is hardly worth it: it costs {cost}. Consider size = 1 under [team]."
    return f"the team costs {cost}."


def _cold_starts(groups: Sequence[TaskGroup]) -> int:
    """A conversation goes on to one task that needs its last; any other task starts a new one."""
    ends: set[str] = set()
    for group in groups:
        if group.todo:
            ends.discard(next((id for id in group.needs if id in ends), ""))
            ends.add(group.id)
    return len(ends)


def _section(heading: str, lines: Sequence[str]) -> list[str]:
    return ["", heading, *(f"  {line}" for line in lines)] if lines else []


def _name(task: Task) -> str:
    return (
        f"{task.id}  {task.title if len(task.title) <= TITLE_WIDTH else task.title[: TITLE_WIDTH - 1] + '…'}"
    )


def _some(items: Sequence[str]) -> str:
    more = len(items) - MOST_NAMED
    return ", ".join(items[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
