"""Markdown plans: the front matter, and which dialect's reader takes the rest."""

import re
from dataclasses import replace
from typing import Any

from teamgate.errors import PlanError
from teamgate.plan.formats import checklists, headings, values
from teamgate.plan.formats.outline import Outline, outline
from teamgate.plan.formats.prose import prose_plan
from teamgate.plan.formats.references import Ids
from teamgate.plan.model import Plan, unique

_SETTINGS = {"draft": values.flag, "red_base": values.flag, "method": values.method, "title": values.text}
_READERS = (headings.read, checklists.spec_kit, checklists.kiro, checklists.open_spec)
_DRAFT = re.compile(r"[\W_]{0,12}draft[\W_]{0,3}[:=][\W_]{0,4}(true|yes|on)[\W_]*(#.*)?$", re.IGNORECASE)
NEAR_THE_TOP = 15  # lines, in which it counts even inside a comment or a fence
_ENTRY = re.compile(r"([\w-]+)[ \t]*:(.*)")


def read(text: str, path: str) -> Plan:
    lines = text.split("\n")
    settings = _take_front_matter(lines, path)
    document = outline(lines, path)
    named = settings.pop("title", "").strip("\"'")
    plan = next(filter(None, (reader(document) for reader in _READERS)), None)
    first_task = plan.tasks[0].line - 1 if plan and plan.tasks else len(lines)
    if "draft" not in settings and _says_draft(document, first_task):
        settings["draft"] = True
    task_lines = {task.line - 1 for task in plan.tasks} if plan else set()
    titles = (each.text for each in document.headings if each.level == 1 and each.line not in task_lines)
    title = named or next(titles, "")
    if plan is None:
        plan = prose_plan(title, document.text(0, len(lines)), settings)
    return replace(_with_overview(plan), title=title, warnings=tuple(document.warnings), **settings)


def _says_draft(document: Outline, first_task: int) -> bool:
    """Outside front matter too: to start what was meant as a draft costs far more than the reverse."""
    top = document.lines[: min(first_task, NEAR_THE_TOP)]
    alone = (
        line for line in document.prose[first_task:] if line[:5].lower() == "draft"
    )  # not in a task's list
    lines = (*top, *document.prose[:first_task], *alone)
    return any(_DRAFT.match(line) for line in lines if "raft" in line.lower() and "`" not in line)


def _with_overview(plan: Plan) -> Plan:
    """Dependencies that the shared text states count too, so that the lead cannot loosen them."""
    stated: dict[str, list[str]] = {}
    for id, earlier in Ids(task.id for task in plan.tasks).overview(plan.text):
        stated.setdefault(id, []).extend(earlier)
    tasks = (
        replace(task, requires=unique((*task.requires, *more)), depends_on=unique((*task.depends_on, *more)))
        if not task.states_order and (more := stated.get(task.id))
        else task
        for task in plan.tasks
    )
    return replace(plan, tasks=tuple(tasks))


def _take_front_matter(lines: list[str], path: str) -> dict[str, Any]:
    """Our keys. Their lines are blanked, so that line numbers hold; other keys stay in the shared text."""
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    rules = (number for number in range(start + 1, len(lines)) if lines[number].rstrip() == "---")
    end = next(rules, start) if lines[start].strip() == "---" else start
    settings: dict[str, Any] = {}
    for number in range(start + 1, end):
        entry = _ENTRY.match(lines[number])
        key = entry[1].lower().replace("-", "_") if entry else ""
        if entry and key in _SETTINGS:
            try:
                settings[key] = _SETTINGS[key](entry[2].partition(" #")[0].strip())
            except ValueError as error:
                raise PlanError(f"{path}:{number + 1}: {entry[1]}: {error}") from error
            lines[number] = ""
    if end > start:
        lines[start] = lines[end] = ""
    return settings
