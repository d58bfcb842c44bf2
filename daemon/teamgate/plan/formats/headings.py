"""Plans with a `Task <id>` heading for each task: ours, superpowers, razorback and ralphex."""

import re
from typing import Any

from teamgate.errors import PlanError
from teamgate.plan import paths
from teamgate.plan.formats import labels, values
from teamgate.plan.formats.checklists import t_boxes
from teamgate.plan.formats.labels import Label
from teamgate.plan.formats.outline import Outline
from teamgate.plan.formats.references import NOTHING, Ids
from teamgate.plan.formats.sections import TaskSection, refuse_lost_tasks, sections
from teamgate.plan.model import Plan, Task, unique

_CHOICES = {"kind": values.kind} | dict.fromkeys(
    ("test_first", "removes_tests", "approve_approach"), values.flag
)
# It tells an agent to build the whole plan with another tool, which no teammate should do.
_HAND_OVER = re.compile(r"^>.{0,80}REQUIRED SUB-SKILL.*\n?(?:> *[^>*\s].*\n?)*\n?", re.MULTILINE)


def read(document: Outline) -> Plan | None:
    found = sections(document)
    # spec-kit gives some of its tasks a heading as well as a box.
    if not found or (found[0].id.startswith("T") and t_boxes(document) > len(found)):
        return None
    labelled = [labels.find(document, each.start + 1, each.end) for each in found]
    shared = document.shared_text([(each.start, each.end) for each in found])
    checks = _validation_commands(document)
    dialect = _dialect(shared, found, [label for each in labelled for label in each], bool(checks))
    ours = dialect == "teamgate"
    refuse_lost_tasks(document, found, ours)
    found = _distinct(document, found, ours)
    reader = _Reader(document, Ids(each.id for each in found), checks, ours)
    tasks = tuple(map(reader.task, range(len(found)), found, labelled))
    return Plan("", _HAND_OVER.sub("", shared).rstrip(), tasks, dialect)


def _dialect(shared: str, tasks: list[TaskSection], found: list[Label], has_checks: bool) -> str:
    if "razorback:" in shared:
        return "razorback"
    if tasks[0].id == "T001":
        return "spec-kit"
    ordered = any(label.key == "depends_on" for label in found)
    accepts = any(each.title.lower() == "verify acceptance criteria" for each in tasks)
    if not ordered and (has_checks or accepts or "## Implementation Steps" in shared):
        return "ralphex"
    if "superpowers:" in shared or any(label.key == "files" and labels.has_verbs(label) for label in found):
        return "superpowers"
    return "teamgate"


def _distinct(document: Outline, found: list[TaskSection], ours: bool) -> list[TaskSection]:
    """Others number each phase from 1. In our form, an id repeated within a phase is left to be refused."""
    first: dict[str, TaskSection] = {}
    distinct = []
    for place, section in enumerate(found, 1):
        twin = first.setdefault(section.id, section)
        if twin is not section and (not ours or twin.phase != section.phase):
            section = section._replace(id=f"{section.id}-{place}")
            document.warn(section.start, f"there is a task {twin.id} already, so this one is {section.id}")
        distinct.append(section)
    return distinct


def _validation_commands(document: Outline) -> list[str]:
    for heading in document.headings:
        if heading.text.lower().rstrip(":") == "validation commands":
            found = labels.below(document, "verify", heading.line, len(document.lines))
            return labels.commands(found, loosely=True)
    return []


class _Reader:
    """A bad value is an error in our own form. In other forms it is a warning, left to the lead."""

    def __init__(self, document: Outline, ids: Ids, checks: list[str], ours: bool) -> None:
        self.document, self.ids, self.checks, self.ours = document, ids, checks, ours

    def task(self, index: int, section: TaskSection, found: list[Label]) -> Task:
        fields: dict[str, Any] = {"states_order": False, "verify": tuple(self.checks)}
        for label in found:
            try:
                fields |= self._read(label, index, fields)
            except ValueError as error:
                if self.ours:
                    raise PlanError(f"{self.document.at(label.line)}: {label.key}: {error}") from error
                self.document.warn(label.line, f"{label.key} is ignored: {error}")
        if self.ours:
            labels.name_misspelt(self.document, section.start + 1, section.end)
        fields.setdefault("states_files", False)
        if not fields["states_order"]:
            prose = "\n".join(self.document.prose[section.start : section.end])
            fields["requires"] = _joined(fields.get("requires", ()), self.ids.required(prose, index))
            fields["depends_on"] = _joined(fields["requires"], self.ids.ids[max(index - 1, 0) : index])
        return Task(
            id=section.id,
            title=section.title or f"Task {section.id}",
            text=self.document.text(section.start + 1, section.end),
            phase=section.phase,
            done=section.ticked or self.document.ticked(section.start, section.end),
            line=section.start + 1,
            states_kind="kind" in fields,
            **fields,
        )

    def _read(self, label: Label, index: int, fields: dict[str, Any]) -> dict[str, Any]:
        key = label.key
        if key in ("files", "restricted"):
            named, whole = self._paths(label)
            stated = {"states_files": whole and fields.get("states_files", True)} if key == "files" else {}
            return {key: _joined(fields.get(key, ()), named), **stated}
        if key in ("depends_on", "dependencies"):
            return self._order(label, index, fields)
        if key == "verification":
            return self._verification(label, fields["verify"])
        if key in ("verify", "benchmark"):
            commands = labels.commands(label, loosely=self.ours)
            if self.ours and not commands and not (label.entries and NOTHING.match(label.value)):
                self.document.warn(label.line, "this is read as prose; put a command in backticks to run it")
            return {key: _joined(fields[key], commands) if key == "verify" else " && ".join(commands)}
        if key == "lands_with":
            ids = self.ids.listed(label.value)
            if ids is None or len(ids) > 1:
                raise ValueError(f"{label.value!r} is not one task's id; name the last task of the group")
            return {key: "".join(ids)}
        return {key: _CHOICES[key](label.value) if key in _CHOICES else label.value.strip("`* ")}

    def _verification(self, label: Label, verify: tuple[str, ...]) -> dict[str, Any]:
        """People also describe a check under these words, and other tools' plans do not mean it to run."""
        is_command = bool(label.script or labels.TOOL.match(label.value))
        commands = labels.commands(label, loosely=is_command) if self.ours else []
        if not commands and (is_command or "`" in label.value or (self.ours and label.value)):
            self.document.warn(label.line, "this is read as prose; to run a check, write Verify: `command`")
        return {"verify": _joined(verify, commands)}

    def _paths(self, label: Label) -> tuple[list[str], bool]:
        named, whole = labels.files(label)
        if self.ours:
            if not whole:
                self.document.warn(label.line, "not all of this reads as paths; put each one in backticks")
            return named, whole
        elsewhere = [path for path in named if paths.outside(path) and not path.startswith("../")]
        for path in elsewhere:
            self.document.warn(label.line, f"{path} is outside the repository, so no task owns it")
        return [path for path in named if path not in elsewhere], whole and not elsewhere

    def _order(self, label: Label, index: int, fields: dict[str, Any]) -> dict[str, Any]:
        ids = self.ids.listed(label.value)
        unknown = [id for id in ids or () if id.casefold() not in self.ids.place]
        # "Dependencies" may as well be libraries.
        meant = label.key == "depends_on" and (self.ours or all(id.isdigit() for id in unknown))
        if ids is not None and (meant or not unknown):
            return {"depends_on": _joined(fields.get("depends_on", ()), ids), "states_order": True}
        if label.key == "depends_on":
            self.document.warn(label.line, "this is not a list of ids, so the task follows the one before it")
        return {"requires": _joined(fields.get("requires", ()), self.ids.named(label.value, index))}


def _joined(old: tuple[str, ...], new: list[str]) -> tuple[str, ...]:
    return unique((*old, *new))
