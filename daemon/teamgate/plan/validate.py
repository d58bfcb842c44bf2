"""What no plan may do, whoever wrote it."""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence

from teamgate.plan import order, paths
from teamgate.plan.graph import BARRIER, dependencies
from teamgate.plan.model import MAX_TASKS, Task
from teamgate.plan.names import safe_name

MAX_ID = 100
Problem = tuple[Task, str]


def problems(tasks: Sequence[Task]) -> list[Problem]:
    if len(tasks) > MAX_TASKS:
        return [(tasks[MAX_TASKS], f"more than {MAX_TASKS:,} tasks; split the plan")]
    graph = [*_bad_ids(tasks), *_bad_references(tasks)] or _cycle(tasks)
    return graph + [(task, text) for task in tasks for text in _bad_values(task)]


def hint(word: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(word[:MAX_ID], known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"use one of {', '.join(known)}"


def _bad_ids(tasks: Sequence[Task]) -> Iterator[Problem]:
    seen: dict[str, Task] = {}
    for task in tasks:
        # Branches are files, and some file systems ignore letter case.
        first = seen.setdefault(safe_name(task.id).casefold(), task)
        if not task.id or len(task.id) > MAX_ID or not task.id.isprintable():
            yield task, f"the id {task.id[:MAX_ID]!r} is not 1 to {MAX_ID} visible characters; rename it"
        elif re.fullmatch(r"fix-\d+", task.id.lower()):
            yield task, f"the id {task.id!r} is kept for fixes after the final review; rename it"
        elif first is not task:
            where = f" on line {first.line}" if first.line else ""
            yield task, f"the id {task.id!r} repeats {first.id!r}{where}; give each task its own"


def _bad_references(tasks: Sequence[Task]) -> Iterator[Problem]:
    ids = {task.id for task in tasks}
    some = ", ".join(task.id for task in tasks[:12]) + (", …" if len(tasks) > 12 else "")
    for task in tasks:
        links = [("depends on", id) for id in task.depends_on if id not in ids]
        if task.lands_with and task.lands_with not in ids:
            links.append(("lands with", task.lands_with))
        for verb, id in links:
            yield task, f"task {task.id} {verb} {id!r}, which is no task; use one of {some}"


def _cycle(tasks: Sequence[Task]) -> list[Problem]:
    nodes = order.cycle(dependencies(tasks))
    by_id = {task.id: task for task in tasks}
    members = [by_id[node] for node in nodes if node in by_id]
    if not members:
        return []
    names = (node.replace(BARRIER, "the end of ") for node in [*nodes, nodes[0]])
    text = (
        f"a cycle, in which each waits for the next: {' -> '.join(names)}; remove one of these dependencies"
    )
    if implied := next((task for task in members if not task.states_order), None):
        text += f" (task {implied.id} states none, so it follows the one before it)"
    return [(members[0], text)]


def _bad_values(task: Task) -> Iterator[str]:
    if task.todo and task.states_kind and task.kind == "change" and task.states_files and not task.files:
        yield f"task {task.id} must change something but owns no file; name its files, or make it a check"
    for path in task.files + task.restricted:
        if paths.outside(path):
            yield f"task {task.id}: {path!r} leaves the repository's files; give a path from its root"
        elif len(path) > paths.MAX_PATH or not path.isprintable():
            yield f"task {task.id}: {path[:80]!r} is too long or holds a control character; mend it"
    for command in (*task.verify, *task.lead_verify, task.benchmark):
        if "\0" in command:
            yield f"task {task.id}: the command {command!r} holds a NUL character; remove it"
