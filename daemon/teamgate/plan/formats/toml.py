"""Our TOML form."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import tomli

from teamgate.errors import PlanError
from teamgate.plan import paths
from teamgate.plan.formats import values
from teamgate.plan.formats.prose import prose_plan
from teamgate.plan.model import Plan, Task, unique
from teamgate.plan.validate import hint

_HEADER = re.compile(r"[ \t]*\[\[[ \t]*task[ \t]*\]\]", re.IGNORECASE)
Keys = Mapping[str, Callable[[Any], object]]


def _paths(value: object) -> tuple[str, ...]:
    return unique(path for written in values.texts(value) for path in paths.clean(written))


def _tables(value: object) -> object:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise ValueError("write [[task]], in double brackets, above each task")
    return value


_PLAN: Keys = {
    **dict.fromkeys(("title", "description"), values.text),
    **dict.fromkeys(("draft", "red_base"), values.flag),
    "method": values.method,
    "task": _tables,
}
_TASK: Keys = {
    **dict.fromkeys(("id", "title", "description", "role", "lands_with", "benchmark", "phase"), values.text),
    **dict.fromkeys(("files", "restricted"), _paths),
    **dict.fromkeys(("depends_on", "verify"), values.texts),
    **dict.fromkeys(("test_first", "removes_tests", "approve_approach", "done"), values.flag),
    "kind": values.kind,
}


def read(text: str, path: str) -> Plan:
    try:
        top = _fields(tomli.loads(text), _PLAN, path)
    except (ValueError, RecursionError) as error:
        raise PlanError(f"{path}: {error}; mend the TOML there") from error
    title, shared, tables = top.pop("title", ""), top.pop("description", ""), top.pop("task", [])
    if not tables:
        return prose_plan(title, shared, top)
    lines = [
        number for number, line in enumerate(text.split("\n"), 1) if "[[" in line and _HEADER.match(line)
    ]
    if len(lines) != len(tables):  # Inline tables, or a header inside a string.
        lines = [0] * len(tables)
    tasks = (_task(table, index + 1, lines[index], path) for index, table in enumerate(tables))
    return Plan(title, shared, tuple(tasks), **top)


def _task(table: dict[str, Any], number: int, line: int, path: str) -> Task:
    fields = _fields(table, _TASK, f"{path}:{line}: task #{number}" if line else f"{path}: task #{number}")
    fields.setdefault("id", str(number))
    fields["title"] = " ".join(fields.get("title", "").split()) or f"Task {fields['id']}"
    fields |= {"states_files": "files" in fields, "states_kind": "kind" in fields}
    return Task(text=fields.pop("description", ""), line=line, **fields)


def _fields(table: dict[str, Any], keys: Keys, where: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower()
        if key not in keys:
            remedy = "move it above the first [[task]]" if key in _PLAN else hint(key, keys)
            raise PlanError(f"{where}: unknown key {written!r}; {remedy}")
        if key in fields:
            raise PlanError(f"{where}: {written!r} is given twice, in different letter case; keep one")
        try:
            fields[key] = keys[key](value)
        except ValueError as error:
            raise PlanError(f"{where}: {written}: {error}") from error
    return fields
