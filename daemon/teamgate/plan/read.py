"""The one way in: the bytes of a plan in any dialect, to a valid Plan."""

import re
from dataclasses import replace

from teamgate.errors import PlanError
from teamgate.plan.model import Plan, Task
from teamgate.plan.names import plan_name
from teamgate.plan.validate import problems

MAX_BYTES = 2_000_000
MAX_PROBLEMS = 20
_ONLY_CHECKS = re.compile(
    r"\W{0,2}(?:(?:final|full)\W{1,2})?"
    r"(?:checkpoint *(?:$|[-–—:])|verify |verification$|run .{0,30}\b(?:tests|suite)\b)",
    re.IGNORECASE,
)


def read_plan(data: bytes, path: str) -> Plan:
    plan = _parse(_decode(data, path), path)
    # A title alone is what is left of a starter plan that nobody filled in.
    if not plan.tasks and not plan.draft and plan.text.strip() in ("", f"# {plan.title}"):
        raise PlanError(
            f"{path}: the plan is empty; write a goal, or tasks under `## Task 1: Title` headings"
        )
    if found := problems(plan.tasks)[:MAX_PROBLEMS]:
        lines = (f"{path}:{task.line}: {text}" if task.line else f"{path}: {text}" for task, text in found)
        raise PlanError("\n".join(lines))
    tasks = (replace(task, kind="check") if _is_check(task, plan.dialect) else task for task in plan.tasks)
    return replace(plan, title=plan.title or plan_name(path), tasks=tuple(tasks))


def _is_check(task: Task, dialect: str) -> bool:
    """Other tools have no `Kind`, and an empty change would block their checkpoints and all behind them."""
    if task.states_kind:
        return False
    if task.states_files:
        return not task.files
    return dialect != "teamgate" and bool(_ONLY_CHECKS.match(task.title))


def _decode(data: bytes, path: str) -> str:
    if len(data) > MAX_BYTES:
        raise PlanError(f"{path}: larger than {MAX_BYTES:,} bytes; split the plan")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PlanError(f"{path}:{line}: not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise PlanError(f"{path}: holds NUL bytes, so it is not UTF-8 text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str, path: str) -> Plan:
    # Each reader is imported only when needed: most of a small plan's time is start-up.
    if path.lower().endswith(".toml"):
        from teamgate.plan.formats.toml import read
    elif path.lower().endswith(".json"):
        from teamgate.plan.formats.json import read
    else:
        from teamgate.plan.formats.markdown import read
    return read(text, path)
