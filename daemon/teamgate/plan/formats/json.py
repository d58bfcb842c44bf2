"""Task Master's `tasks.json` and Ralph's `prd.json`."""

import json
import re
from dataclasses import replace
from typing import Any

from teamgate.errors import PlanError
from teamgate.plan.formats import values
from teamgate.plan.model import Plan, Task

Table = dict[str, Any]
_FINISHED = ("done", "completed", "complete", "cancelled")
_DEPENDENCIES = ("dependencies", "dependsOn", "depends_on")
_BOOKKEEPING = {"id", "title", "status", "passes", "priority", "updatedAt", "metadata", *_DEPENDENCIES}


def read(text: str, path: str) -> Plan:
    try:
        top = json.loads(text)
        json.dumps(top, ensure_ascii=False).encode()  # An escape may spell half a character.
        return _plan(top if isinstance(top, dict) else {"tasks": top}, path)
    except json.JSONDecodeError as error:
        raise PlanError(f"{path}:{error.lineno}: {error.msg}; mend the JSON there") from error
    except (ValueError, RecursionError) as error:
        raise PlanError(f"{path}: {error}") from error


def _plan(top: Table, path: str) -> Plan:
    for key in ("userStories", "stories"):
        if key in top:
            return _ralph(top, key)
    if isinstance(top.get("tasks"), list):
        return _task_master(top)
    tags = [tag for tag, value in top.items() if isinstance(value, dict) and value.get("tasks")]
    if not tags:
        raise ValueError('no "tasks" (Task Master) or "userStories" (Ralph) here; is this the right file?')
    chosen = "master" if "master" in tags else tags[0]
    others = (
        f"{path}: only the tag {chosen!r} is read; to run {tag!r}, give it a file of its own"
        for tag in tags
        if tag != chosen
    )
    return replace(_task_master(top[chosen]), warnings=tuple(others))


def _task_master(top: Table) -> Plan:
    tasks = [_task(entry, number) for number, entry in enumerate(_entries(top, "tasks"), 1)]
    ids = {task.id for task in tasks}
    for index, task in enumerate(tasks):
        # "3.2" is a subtask of 3, and subtasks land with their task.
        owners = (
            id if id in ids else id.partition(".")[0]
            for id in task.depends_on
            if not id.startswith(f"{task.id}.")
        )
        tasks[index] = replace(task, depends_on=tuple(dict.fromkeys(owners)))
    return Plan(_title(top), _describe(top, "tasks"), _in_turn(tasks, tasks), "taskmaster")


def _ralph(top: Table, key: str) -> Plan:
    entries = _entries(top, key)
    tasks = [_task(entry, number) for number, entry in enumerate(entries, 1)]
    digits = (re.search(r"\d{1,9}(?:\.\d{1,9})?", str(entry.get("priority"))) for entry in entries)
    rank = [float(found[0] if found else "inf") for found in digits]
    by_priority = [tasks[index] for index in sorted(range(len(tasks)), key=rank.__getitem__)]
    return Plan(_title(top), _describe(top, key, "branchName"), _in_turn(tasks, by_priority), "ralph-prd")


def _in_turn(tasks: list[Task], turns: list[Task]) -> tuple[Task, ...]:
    """A task that lists no dependencies follows the one before it in `turns`."""
    before = {task.id: (turns[index].id,) for index, task in enumerate(turns[1:])}
    return tuple(t if t.states_order else replace(t, depends_on=before.get(t.id, ())) for t in tasks)


def _entries(top: Table, key: str) -> list[Table]:
    entries = top[key]
    if not isinstance(entries, list) or not entries or not all(isinstance(each, dict) for each in entries):
        raise ValueError(f'"{key}" should list one or more objects, each with an "id" and a "title"')
    return entries


def _task(entry: Table, number: int) -> Task:
    id = _id(entry.get("id", number))
    stated = next((entry[key] for key in _DEPENDENCIES if entry.get(key) is not None), None)
    return Task(
        id=id,
        title=_title(entry) or f"Task {id}",
        text=_describe(entry),
        depends_on=tuple(
            dict.fromkeys(map(_id, stated if isinstance(stated, list) else filter(None, [stated])))
        ),
        done=entry.get("passes") is True or str(entry.get("status")).lower() in _FINISHED,
        kind="manual" if entry.get("status") == "deferred" else "change",
        states_kind=entry.get("status") == "deferred",
        states_files=False,
        states_order=stated is not None,
    )


def _id(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else values.text(value)


def _title(table: Table) -> str:
    names = (table.get(key) for key in ("title", "name", "project", "projectName"))
    return next((" ".join(name.split()) for name in names if isinstance(name, str)), "")


def _describe(table: Table, *skipped: str) -> str:
    """Every field that says something, so that no variant of the format loses text."""
    parts = []
    for key, value in table.items():
        if value and key not in _BOOKKEEPING and key not in skipped:
            label = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).capitalize()
            body = (
                "\n".join(map(_item, value)) if isinstance(value, list) else _item(value).removeprefix("- ")
            )
            parts.append(body if key == "description" else f"{label}:\n{body}")
    return "\n\n".join(parts)


def _item(value: object) -> str:
    if not isinstance(value, dict):
        return f"- {value}"
    box = "[x] " if value.get("status") in _FINISHED else ""
    return f"- {box}{_title(value)}\n{_describe(value)}".strip().replace("\n", "\n  ")
