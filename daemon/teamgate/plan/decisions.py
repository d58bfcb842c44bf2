"""What the lead decided about a plan, in sentences for the report."""

from collections.abc import Iterator

from teamgate.plan.graph import effective_needs
from teamgate.plan.model import Plan, Task

_KINDS = {"change": "must change files", "check": "may change nothing", "manual": "is left to a person"}


def decisions(written: Plan, filled: Plan) -> list[str]:
    before = {task.id: task for task in written.tasks}
    now = {id: task.id for task in filled.tasks for id in task.covers or (task.id,)}
    needed, needs = effective_needs(written), effective_needs(filled)
    found = []
    for task in filled.tasks:
        parts = [before[id] for id in task.covers or (task.id,) if id in before]
        changes = [*_shape(task, parts), *_settings(task, parts)]
        as_written = {now[id] for part in parts for id in needed[part.id]} - {task.id}
        if task.todo and set(needs[task.id]) != as_written:
            changes.append(f"waits for {', '.join(needs[task.id]) or 'no other task'}")
        if changes:
            found.append(f"Task {task.id} {'; '.join(changes)}.")
    return found


def _shape(task: Task, parts: list[Task]) -> Iterator[str]:
    if not parts:
        yield f'is new: "{task.title}"'
    if task.covers:
        yield f"covers {', '.join(task.covers)}"
    if task.kind not in ([part.kind for part in parts] or ["change"]):
        yield _KINDS[task.kind]
    if not task.todo:
        return
    stated = {path for part in parts if part.states_files for path in part.files}
    if added := [path for path in task.files if path not in stated]:
        yield f"{'also owns' if stated else 'owns'} {', '.join(added)}"


def _settings(task: Task, parts: list[Task]) -> Iterator[str]:
    for field, text in (
        ("lands_with", f"lands with {task.lands_with}"),
        ("test_first", "gets its tests first"),
        ("role", f"goes to the role {task.role}"),
        ("phase", f"is in the phase {task.phase}"),
        ("lead_verify", f"is checked by `{'`, `'.join(task.lead_verify)}`"),
    ):
        if getattr(task, field) and not any(getattr(part, field) for part in parts):
            yield text
