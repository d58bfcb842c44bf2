"""The lead's answer for a plan that is not complete, and the checks that it must pass."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from teamgate.errors import PlanError
from teamgate.plan import order, paths
from teamgate.plan.decisions import decisions
from teamgate.plan.model import Kind, Plan, Task, unique
from teamgate.plan.validate import problems
from teamgate_gates.paths import overlap
from teamgate_gates.protected import is_forbidden

__all__ = ["FilledTask", "Filling", "apply_filling", "decisions"]


class Reply(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        # Strict structured output sends null for every optional field.
        return (
            {key: each for key, each in data.items() if each is not None} if isinstance(data, dict) else data
        )


class FilledTask(Reply):
    """One task as it will run: the work of one teammate, landed as one commit."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str = Field(description="Short and unique. For a written task, keep its id; for a group, its first.")
    covers: list[str] = Field(
        [], description="Ids of the written tasks that this one does. Default: its own id."
    )
    title: str = Field("", description="One line, fit for a commit subject. Default: the written title.")
    description: str = Field(
        "",
        description="What to build and when it is done. Written tasks keep their text; this is added to it.",
    )
    files: list[str] = Field(
        [], description="Every file, folder or glob that it changes, tests too, from the repository's root."
    )
    depends_on: list[str] | None = Field(
        None, description="Ids that must land first; [] if it can start at once. Default: the written order."
    )
    kind: Kind | None = Field(
        None,
        description="change: it edits files. check: it may change nothing. manual: it needs a person.",
    )
    lands_with: str = Field(
        "", description="If it leaves the checks red: the id of the task that mends them."
    )
    verify: list[str] = Field(
        [], description="Shell commands with no side effects that exit 0 only once the task is done."
    )
    test_first: bool = Field(False, description="Whether a tester should write failing tests first.")
    role: str = Field("", description="The specialist who takes it, if the project defines one.")
    phase: str = Field("", description="A phase starts when all of the one before has landed. Usually empty.")


class Filling(Reply):
    tasks: list[FilledTask] = Field(
        description="The tasks, in order. Cover each written task that is not done once."
    )


Covered = list[tuple[FilledTask, list[Task]]]


def apply_filling(
    plan: Plan, filling: Filling, protected: Sequence[str], landed: Collection[str] = ()
) -> Plan:
    """The plan as it will run. What the person stated is kept whatever the lead says.

    After an amendment the lead may name tasks that have `landed` under ids which the plan does not have.
    """
    written = {task.id: task for task in plan.tasks}
    covered = _covered(filling, written)
    links = _Links(written, covered)
    tasks = [_task(entry, parts, links) for entry, parts in covered]
    tasks += [links.left_out(task) for task in plan.tasks if task.id not in links.now]
    tasks = _in_order(plan, tasks, [entry for entry, _ in covered])
    if past := set(landed).difference(task.id for task in tasks):
        tasks = [replace(t, depends_on=tuple(id for id in t.depends_on if id not in past)) for t in tasks]
    errors = list(_coverage_errors(written, covered) if written else _writing_errors(filling))
    errors += [text for _, text in problems(tasks)]
    errors += [text for entry, _ in covered for text in _protected_errors(entry, protected)]
    errors += _tie_errors(filling, tasks)
    if errors:
        raise PlanError("\n".join(errors))
    return replace(plan, tasks=tuple(tasks))


def _covered(filling: Filling, written: dict[str, Task]) -> Covered:
    """Each entry with the written tasks that it does. What is done stays done."""
    place = {id: index for index, id in enumerate(written)}
    found = []
    for entry in filling.tasks:
        ids = sorted(written.keys() & set(entry.covers or [entry.id]), key=place.__getitem__)
        parts = [written[id] for id in ids if not written[id].done]
        if parts or not ids:
            found.append((entry, parts))
    return found


class _Links:
    """Turns the ids of written tasks into those of the tasks that now do them."""

    def __init__(self, written: dict[str, Task], covered: Covered) -> None:
        self.now = {part.id: entry.id for entry, parts in covered for part in parts}
        self.named = self.now | {entry.id: entry.id for entry, _ in covered}
        self.done = {id for id, task in written.items() if task.done}
        # A done task hands on its own dependencies, so that tasks on both sides of it can be grouped.
        self.stated = {id: _stated(task) if task.done else () for id, task in written.items()}
        self.implied = {id: task.depends_on if task.done else () for id, task in written.items()}

    def follow(self, ids: Sequence[str], through: order.Graph) -> list[str]:
        seen: set[str] = set()
        reached = [each for id in ids for each in (id, *order.reach(through, id, seen))]
        return [self.now.get(id, id) for id in reached if id in ids or id not in self.done]

    def left_out(self, task: Task) -> Task:
        after = () if task.done else unique(self.follow(_stated(task), self.stated))
        return replace(task, depends_on=after, lands_with="")


def _stated(task: Task) -> tuple[str, ...]:
    return task.depends_on if task.states_order else task.requires


def _writing_errors(filling: Filling) -> Iterator[str]:
    if not filling.tasks:
        yield "there are no tasks; write at least one"
    for entry in filling.tasks:
        if not entry.title and not entry.description:
            yield f"task {entry.id} says nothing; give it a title and a description"


def _coverage_errors(written: dict[str, Task], covered: Covered) -> Iterator[str]:
    counts = Counter(part.id for _, parts in covered for part in parts)
    for id, task in written.items():
        if counts[id] > 1 or (task.todo and not counts[id]):
            yield f"written task {id} is covered {counts[id]} times; cover it exactly once"
    for entry, parts in covered:
        for id in entry.covers or [entry.id]:
            if id not in written:
                yield f"task {entry.id} covers {id!r}, which is no written task; list written ids in covers"
        if len({part.kind == "manual" for part in parts}) > 1:
            yield f"task {entry.id} groups a manual task with others; keep the manual one apart"
        for one, other in permutations(parts, 2) if any(part.restricted for part in parts) else ():
            if overlap(one.restricted, other.files):
                yield f"task {entry.id}: {one.id} must leave files of {other.id} alone; keep the two apart"


def _tie_errors(filling: Filling, tasks: list[Task]) -> Iterator[str]:
    manual = {task.id for task in tasks if task.kind == "manual" and not task.done}
    for entry in filling.tasks:
        if entry.lands_with in manual and entry.id not in manual:
            yield f"task {entry.id} lands with {entry.lands_with}, which no agent builds; name another"


def _protected_errors(entry: FilledTask, protected: Sequence[str]) -> Iterator[str]:
    for path in _cleaned(entry.files):
        if is_forbidden(path, protected):
            yield f"task {entry.id}: {path} is protected and no task may change it; leave it out"


def _task(entry: FilledTask, parts: list[Task], links: _Links) -> Task:
    stated = links.follow([id for part in parts for id in _stated(part)], links.stated)
    if entry.depends_on is None:
        after = links.follow([id for part in parts for id in part.depends_on], links.implied)
    else:
        after = [links.named.get(id, id) for id in entry.depends_on]
    ties = [links.now.get(part.lands_with, part.lands_with) for part in parts]
    ties.append(links.named.get(entry.lands_with, entry.lands_with))
    verify = unique(command for part in parts for command in part.verify)
    kinds = [part.kind if part.states_kind else entry.kind or part.kind for part in parts]
    files = unique(
        [*(path for part in parts if part.states_files for path in part.files), *_cleaned(entry.files)]
    )
    kind = min(kinds, key=get_args(Kind).index, default=entry.kind or "change")
    owns_nothing = kind != "change" and bool(parts) and all(part.states_files for part in parts)
    title = entry.title or (parts[0].title if parts else entry.description.partition("\n")[0])
    return Task(
        id=entry.id,
        title=" ".join(title.split()),
        text=_text(entry, parts),
        files=files,
        depends_on=unique(id for id in stated + after if id != entry.id),
        verify=verify,
        restricted=unique(path for part in parts for path in part.restricted),
        role=_first(*(part.role for part in parts), entry.role),
        kind=kind,
        lands_with=_first(*(id for id in ties if id != entry.id)),
        test_first=entry.test_first or any(part.test_first for part in parts),
        removes_tests=bool(parts) and all(part.removes_tests for part in parts),
        approve_approach=any(part.approve_approach for part in parts),
        benchmark=" && ".join(unique(part.benchmark for part in parts)),
        phase=_first(*(part.phase for part in reversed(parts)), entry.phase),
        line=parts[0].line if parts else 0,
        states_files=bool(files) or owns_nothing,
        states_order=bool(parts) and all(part.states_order for part in parts),
        covers=tuple(part.id for part in parts if len(parts) > 1 or part.id != entry.id),
        lead_verify=unique(command for command in entry.verify if command not in verify),
        requires=unique(id for id in stated if id != entry.id),
    )


def _text(entry: FilledTask, parts: list[Task]) -> str:
    if not parts:
        return entry.description
    alone = len(parts) == 1 and entry.title in ("", parts[0].title)
    texts = [part.text if alone else f"### Task {part.id}: {part.title}\n\n{part.text}" for part in parts]
    added = entry.description and entry.description not in texts[0]
    return "\n\n".join(texts + ([f"From the lead: {entry.description}"] if added else [])).strip()


def _in_order(plan: Plan, tasks: list[Task], entries: list[FilledTask]) -> list[Task]:
    """Written order. In a list that the lead wrote, one with no `depends_on` follows the one before."""
    if plan.tasks:
        place = {task.id: index for index, task in enumerate(plan.tasks)}
        return sorted(tasks, key=lambda task: place.get((task.covers or (task.id,))[0], len(place)))
    return [
        replace(task, depends_on=(tasks[index - 1].id,)) if index and entry.depends_on is None else task
        for index, (task, entry) in enumerate(zip(tasks, entries, strict=True))
    ]


def _cleaned(written: list[str]) -> list[str]:
    return [path for each in written for path in paths.clean(each)]


def _first(*choices: str) -> str:
    return next(filter(None, choices), "")
