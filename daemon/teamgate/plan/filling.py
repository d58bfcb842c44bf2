"""The lead's answer for a plan that is not complete, and the checks that it must pass."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import BaseModel, ConfigDict, Field

from teamgate.errors import PlanError
from teamgate.plan import paths
from teamgate.plan.model import Kind, Plan, Task, unique
from teamgate.plan.validate import problems
from teamgate_gates.protected import is_forbidden, is_guarded


class Entry(BaseModel):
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
    kind: Kind = Field(
        "change",
        description="change: it edits files. check: it may change nothing. manual: it needs a person.",
    )
    lands_with: str = Field(
        "", description="If it leaves the checks red: the id of the task that mends them."
    )
    removes_tests: bool = Field(False, description="Whether the plan has it remove or skip existing tests.")
    verify: list[str] = Field(
        [], description="Shell commands with no side effects that exit 0 only once the task is done."
    )
    test_first: bool = Field(False, description="Whether a tester should write failing tests first.")
    role: str = Field("", description="The specialist who takes it, if the project defines one.")
    phase: str = Field("", description="A phase starts when all of the one before has landed. Usually empty.")


class Filling(BaseModel):
    tasks: list[Entry] = Field(
        description="The tasks, in order. Cover each written task that is not done once."
    )


def apply_filling(plan: Plan, filling: Filling, protected: Sequence[str]) -> Plan:
    """The plan as it will run. What the person stated is kept whatever the lead says."""
    written = {task.id: task for task in plan.tasks}
    covered = [(entry, _covered(entry, written)) for entry in filling.tasks]
    covered = [
        (entry, parts) for entry, parts in covered if not parts or not all(part.done for part in parts)
    ]
    covered = [(entry, [part for part in parts if not part.done]) for entry, parts in covered]
    errors = list(_coverage_errors(plan, covered))
    # The lead may name a task by a written id that it has grouped under another.
    now = {part.id: entry.id for entry, parts in covered for part in parts}
    taken = now | {entry.id: entry.id for entry, _ in covered}
    tasks = [_task(entry, parts, now, taken) for entry, parts in covered]
    tasks += [_renamed(task, now) for task in plan.tasks if task.id not in now]
    tasks = _in_order(plan, tasks, [entry for entry, _ in covered])
    errors += [text for _, text in problems(tasks)]
    errors += [text for entry, parts in covered for text in _protected_errors(entry, parts, plan, protected)]
    if errors:
        raise PlanError("\n".join(errors))
    return replace(plan, tasks=tuple(tasks))


def decisions(written: Plan, filled: Plan) -> list[str]:
    """What the lead decided, for the report."""
    if not written.tasks:
        return [
            f"Wrote task {task.id}: {task.title}{_listed(', owning', task.files)}." for task in filled.tasks
        ]
    before = {task.id: task for task in written.tasks}
    now = {id: task.id for task in filled.tasks for id in task.covers or (task.id,)}
    found = []
    for task in filled.tasks:
        parts = [before[id] for id in task.covers or (task.id,)]
        if changes := list(_changes(task, parts, now)):
            found.append(f"Task {task.id} {'; '.join(changes)}.")
    return found


def _covered(entry: Entry, written: dict[str, Task]) -> list[Task]:
    parts = [written[id] for id in dict.fromkeys(entry.covers or [entry.id]) if id in written]
    return sorted(parts, key=lambda part: part.line)


def _coverage_errors(plan: Plan, covered: list[tuple[Entry, list[Task]]]) -> Iterator[str]:
    if not plan.tasks:
        if not covered:
            yield "there are no tasks; write at least one"
        yield from (
            f"task {e.id} says nothing; give it a title and a description"
            for e, _ in covered
            if not e.title and not e.description
        )
        return
    counts = Counter(part.id for _, parts in covered for part in parts)
    for task in plan.tasks:
        if counts[task.id] > 1 or (task.todo and not counts[task.id]):
            yield f"written task {task.id} is covered {counts[task.id]} times; cover it exactly once"
    ids = {task.id for task in plan.tasks}
    for entry, parts in covered:
        for id in entry.covers or [entry.id]:
            if id not in ids:
                yield f"task {entry.id} covers {id!r}, which is no written task; list written ids in covers"
        if len({part.kind == "manual" for part in parts}) > 1:
            yield f"task {entry.id} groups a manual task with others; keep the manual one apart"


def _protected_errors(entry: Entry, parts: list[Task], plan: Plan, protected: Sequence[str]) -> Iterator[str]:
    stated = {path for part in parts if part.states_files for path in part.files}
    texts = [f"{part.title}\n{part.text}" for part in parts] or [plan.text]
    for path in _cleaned(entry.files):
        if is_forbidden(path, protected):
            yield f"task {entry.id}: {path} is protected and no task may change it; leave it out"
        elif (
            is_guarded(path, protected)
            and path not in stated
            and path not in paths.in_prose("\n".join(texts))
        ):
            yield f"task {entry.id}: {path} defines the checks and the written task does not name it; leave it out"


def _task(entry: Entry, parts: list[Task], now: dict[str, str], taken: dict[str, str]) -> Task:
    stated = [id for part in parts for id in (part.depends_on if part.states_order else part.requires)]
    implied = [id for part in parts for id in part.depends_on] if entry.depends_on is None else []
    after = [
        *(now.get(id, id) for id in stated + implied),
        *(taken.get(id, id) for id in entry.depends_on or ()),
    ]
    ties = [
        *(now.get(part.lands_with, part.lands_with) for part in parts),
        taken.get(entry.lands_with, entry.lands_with),
    ]
    verify = unique(command for part in parts for command in part.verify)
    kinds = {part.kind for part in parts}
    title = entry.title or (parts[0].title if parts else entry.description.partition("\n")[0])
    return Task(
        id=entry.id,
        title=" ".join(title.split()),
        text=_text(entry, parts),
        files=unique(
            [*(path for part in parts if part.states_files for path in part.files), *_cleaned(entry.files)]
        ),
        depends_on=unique(id for id in after if id != entry.id),
        verify=verify,
        restricted=unique(path for part in parts for path in part.restricted),
        role=_first(*(part.role for part in parts), entry.role),
        kind=entry.kind if "change" in kinds or not kinds else parts[0].kind,
        lands_with=_first(*(id for id in ties if id != entry.id)),
        test_first=entry.test_first or any(part.test_first for part in parts),
        removes_tests=entry.removes_tests or any(part.removes_tests for part in parts),
        approve_approach=any(part.approve_approach for part in parts),
        benchmark=" && ".join(unique(part.benchmark for part in parts)),
        phase=_first(*(part.phase for part in reversed(parts)), entry.phase),
        line=parts[0].line if parts else 0,
        states_order=bool(parts) and all(part.states_order for part in parts),
        covers=() if [part.id for part in parts] == [entry.id] else tuple(part.id for part in parts),
        lead_verify=unique(command for command in entry.verify if command not in verify),
        requires=unique(now.get(id, id) for id in stated if now.get(id, id) != entry.id),
    )


def _text(entry: Entry, parts: list[Task]) -> str:
    if not parts:
        return entry.description
    alone = len(parts) == 1 and entry.title in ("", parts[0].title)
    texts = [part.text if alone else f"### Task {part.id}: {part.title}\n\n{part.text}" for part in parts]
    added = entry.description and entry.description not in texts[0]
    return "\n\n".join(texts + [f"From the lead: {entry.description}"] * bool(added)).strip()


def _renamed(task: Task, now: dict[str, str]) -> Task:
    """A done or manual task. Only stated dependencies pass through it, or the lead could loosen nothing."""
    after = task.depends_on if task.states_order else task.requires
    return replace(task, depends_on=unique(now.get(id, id) for id in after), lands_with="")


def _in_order(plan: Plan, tasks: list[Task], entries: list[Entry]) -> list[Task]:
    """Written order. Where the lead wrote the tasks, one that gives no dependencies follows the one before."""
    if plan.tasks:
        place = {task.id: index for index, task in enumerate(plan.tasks)}
        return sorted(tasks, key=lambda task: place.get((task.covers or (task.id,))[0], len(place)))
    return [
        replace(task, depends_on=(tasks[index - 1].id,)) if index and entry.depends_on is None else task
        for index, (task, entry) in enumerate(zip(tasks, entries, strict=True))
    ]


def _changes(task: Task, parts: list[Task], now: dict[str, str]) -> Iterator[str]:
    stated = {path for part in parts if part.states_files for path in part.files}
    if task.covers:
        yield _listed("covers", task.covers).strip()
    if added := [path for path in task.files if path not in stated and task.todo]:
        yield _listed("also owns" if stated else "owns", added).strip()
    if task.todo and set(task.depends_on) != {now[id] for part in parts for id in part.depends_on} - {
        task.id
    }:
        yield _listed("waits for", task.depends_on).strip() or "waits for nothing"
    if task.kind != parts[0].kind:
        yield {"change": "must change files", "check": "may change nothing", "manual": "is left to a person"}[
            task.kind
        ]
    for field, text in (
        ("lands_with", f"lands with {task.lands_with}"),
        ("removes_tests", "may remove tests"),
        ("test_first", "gets its tests first"),
        ("role", f"goes to the role {task.role}"),
        ("phase", f"is in the phase {task.phase}"),
        ("lead_verify", _listed("is checked by", [f"`{command}`" for command in task.lead_verify]).strip()),
    ):
        if getattr(task, field) and not any(getattr(part, field) for part in parts):
            yield text


def _listed(verb: str, items: Sequence[str]) -> str:
    return f"{verb} {', '.join(items)}" if items else ""


def _cleaned(written: list[str]) -> list[str]:
    return [path for each in written for path in paths.clean(each)]


def _first(*choices: str) -> str:
    return next(filter(None, choices), "")
