"""The report in words: sections of plain text, which Markdown and the page each escape in their own way."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from teamgate.report.data import Drift, ExceptionRow, FlagRow, GateRow, Report
from teamgate.report.next_steps import Blocker
from teamgate.report.remarks import Kind, Remark
from teamgate.report.spending import Spend
from teamgate.report.text import clip, duration, who
from teamgate.text import count
from teamgate_gates.built_in import BENCHMARK, VERIFY

LONGEST = 1200  # characters of one remark; --json has the rest
OUTCOMES = {
    "ready": "Ready to merge",
    "partial": "Partly done",
    "blocked": "Blocked",
    "running": "Still running",
    "paused": "Paused",
    "cancelled": "Cancelled",
    "invalid": "Could not start",
    "unreadable": "Cannot be read",
}
MOST_NOTICES = 10
ESSENTIAL = 20  # sections of this weight are never dropped whole
WORTH_READING: dict[Kind, str] = {
    "flagged": "flagged finding",
    "decision": "judgment call",
    "grant": "grant",
}
SPEND = ("Calls", "Agent time", "Tokens", "Cost")


@dataclass(frozen=True, slots=True)
class Item:
    text: str
    detail: str = ""
    command: str = ""


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    weight: int  # where there is no room for all, the lightest go first
    items: list[Item] = field(default_factory=list)
    head: tuple[str, ...] = ()
    rows: list[tuple[str, ...]] = field(default_factory=list)
    checklist: bool = False


def outcome(report: Report) -> str:
    if report.drift and report.drift.merged:
        return "Merged"
    return "Not to be merged as it is" if report.base_rewritten else OUTCOMES[report.state]


def tally(report: Report) -> str:
    states = Counter(task.state for task in report.tasks if task.state != "withdrawn")
    total, merged = states.total() - states["done"] - states["manual"], states.pop("merged", 0)
    others = "".join(f", {number} {state}" for state, number in states.items())
    return f"{merged} of {count(total, 'task')} merged{others}." if report.tasks else ""


def worth_reading(report: Report) -> str:
    kinds = Counter(remark.kind for remark in report.remarks)
    found = _findings(report)
    found += [count(kinds[kind], noun) for kind, noun in WORTH_READING.items() if kinds[kind]]
    return f" ({', '.join(found)})" if found else ""


def _findings(report: Report) -> list[str]:
    numbers = {"exception": len(report.exceptions), "flag": len(_most_telling_first(report))}
    numbers["concern"] = sum(remark.kind == "concern" for remark in report.remarks)
    return [count(number, noun) for noun, number in numbers.items() if number]


def summary(report: Report) -> Iterator[str]:
    """What to know if you read nothing else."""
    if report.state == "ready" and report.landed:
        passed = "gates and reviews" if report.reviewed else "gates"
        yield f"Every commit on `{report.branch}` passed its {passed}, and the final stage passed."
        if found := _findings(report):
            yield f"Look at {', '.join(found)} before you merge."
    elif report.reason and not report.blockers:
        yield f"{'Note' if report.state == 'ready' else 'Why'}: {report.reason}"
    if report.spend.calls:
        calls, cost = count(report.spend.calls, "agent call"), report.spend.cost
        files = count(len(report.files), "file")
        yield f"{files} changed in {duration(report.seconds)}, with {calls}; cost {cost}."
    if report.drift and report.landed and not report.base_rewritten:
        yield _drift(report.drift)


def cautions(report: Report) -> Iterator[str]:
    if report.warning:
        yield f"Warning: {report.warning}"
    if flaky := [_gate_name(gate) for gate in report.gates if gate.flaky]:
        yield f"Flaky: {', '.join(flaky)} both failed and passed on the same tree."
    yield from (f"Warning: {notice}" for notice in report.notices[:MOST_NOTICES])
    if more := report.notices[MOST_NOTICES:]:
        yield f"And {count(len(more), 'more warning')}, which `report --json` has."
    if not report.sandbox:
        yield "The sandbox was off: agents and gates ran with your own access."


def blocked_item(blocker: Blocker) -> Item:
    whose = f"{who(blocker.task)} ({clip(blocker.title, 80)})" if blocker.task else "The run"
    return Item(clip(f"{whose}: {blocker.reason}", LONGEST), f"You supply: {blocker.supply}", blocker.command)


def sections(report: Report) -> list[Section]:
    """In reading order, without the empty ones."""

    def remarks(title: str, weight: int, kind: Kind) -> Section:
        return Section(title, weight, [_remark(each) for each in report.remarks if each.kind == kind])

    by_id = {task.id: task for task in report.tasks}
    shipped = [by_id[id] for id in report.landed]
    unfinished = (task for task in report.tasks if task.state not in ("merged", "blocked", "done", "manual"))
    manual = (task for task in report.tasks if task.state == "manual")
    by_task = {task.id: task.spend for task in report.tasks} | {"": report.spend_on_plan}
    found = [
        Section("Blockers", ESSENTIAL, [blocked_item(each) for each in report.blockers]),
        Section("Exceptions", ESSENTIAL, [_exception(each) for each in _most_serious_first(report)]),
        Section("Worth a look", ESSENTIAL, [_flag(each) for each in _most_telling_first(report)]),
        remarks("Flagged for you, as outside the plan", 19, "flagged"),
        Section(
            "What shipped",
            15,
            head=("Task", "Title", "Commit", "Rounds"),
            rows=[(task.id, task.title, (task.commit or "")[:10], str(task.rounds)) for task in shipped],
        ),
        Section(
            "Not landed",
            12,
            head=("Task", "Title", "State", "Why"),
            rows=[(task.id, task.title, task.state, task.reason or "") for task in unfinished],
        ),
        Section(
            "Left for you to do",
            18,
            [Item(f"{who(task.id)}: {task.title}", clip(task.text, LONGEST)) for task in manual],
            checklist=True,
        ),
        remarks("Findings that stand", 17, "open"),
        remarks("Concerns", 16, "concern"),
        remarks("Judgment calls", 14, "decision"),
        remarks("Files that the lead granted", 13, "grant"),
        Section("What the lead decided in planning", 8, [Item(each) for each in report.planning]),
        remarks("Findings refuted", 11, "refuted"),
        remarks("Findings fixed", 6, "fixed"),
        remarks("Advisory findings", 9, "advisory"),
        remarks("Minor findings", 7, "minor"),
        Section(
            "Gates", 5, head=("Gate", "At the end", "Passed", "Failed", "Time"), rows=list(_gates(report))
        ),
        Section(
            "Files changed",
            2,
            head=("File", "Added", "Removed"),
            rows=[(f"`{file.path}`", str(file.added), str(file.removed)) for file in report.files],
        ),
        Section(
            "Files left out, and saved",
            10,
            [
                Item(f"{who(each.task)}: {clip(', '.join(each.files), LONGEST)}", "", _show(each.saved))
                for each in report.left_out
            ],
        ),
        remarks("Files left out, and too large to save", 10, "unsaved"),
        _spending("Role", 4, report.spend_by_role | {"all": report.spend}),
        _spending("Task", 1, {id or "whole plan": spend for id, spend in by_task.items()}),
        Section("Next", ESSENTIAL, [Item(step.purpose, command=step.command) for step in report.next]),
    ]
    return [section for section in found if section.items or section.rows]


def _show(revision: str) -> str:
    return shlex.join(["git", "show", revision])


def _drift(drift: Drift) -> str:
    if drift.merged:
        return f"It is merged into `{drift.branch}`."
    moved = f"has moved by {count(drift.commits, 'commit')}" if drift.commits else "has not moved"
    if drift.conflicts:
        return f"`{drift.branch}` {moved}, and now conflicts in {clip(', '.join(drift.conflicts), 300)}."
    return f"`{drift.branch}` {moved}; this merges cleanly."


def _most_serious_first(report: Report) -> list[ExceptionRow]:
    return sorted(report.exceptions, key=lambda each: (bool(each.allowed_by), each.kind == "unowned"))


def _exception(row: ExceptionRow) -> Item:
    by = " and ".join("you" if each == "person" else f"the {each}" for each in row.allowed_by)
    ruling = f"Allowed by {by}" if by else "Not allowed" if row.reason else "Not ruled on yet"
    source = ", ".join(filter(None, [who(row.task), row.file]))
    return Item(
        clip(f"{source}: {row.claim} ({row.kind})", LONGEST),
        clip(": ".join(filter(None, [ruling, row.reason])), LONGEST),
    )


def _most_telling_first(report: Report) -> list[FlagRow]:
    """Of the tests that still fail, only the last word counts."""
    order = {id: number for number, id in enumerate(report.landed)}
    red = sorted(
        (each for each in report.flags if each.kind == "still-red"), key=lambda f: order.get(f.task, -1)
    )
    others = (each for each in report.flags if each.kind != "still-red")
    return [*sorted(others, key=lambda each: each.kind in ("dependency", "untested")), *red[-1:]]


def _flag(row: FlagRow) -> Item:
    source = ", ".join(filter(None, [who(row.task), row.file]))
    quoted = re.match(r"(?:\S+:)?\d+: *(.*)", row.evidence)  # a line of the change; output is left to `log`
    claim = f"{row.claim}: `{clip(quoted[1], 120).replace('`', chr(39))}`" if quoted else row.claim
    return Item(
        clip(f"{source} ({row.kind}): {claim}", LONGEST),
        row.reason and clip(f"Reviewer: {row.reason}", LONGEST),
    )


def _remark(remark: Remark) -> Item:
    place = f"{remark.file}:{remark.line}" if remark.file and remark.line else remark.file
    source = ", ".join(filter(None, [who(remark.task), remark.review and f"{remark.review} review", place]))
    label = "Evidence" if remark.kind == "refuted" else "Why"
    return Item(
        clip(f"{source}: {remark.text}", LONGEST), remark.why and clip(f"{label}: {remark.why}", LONGEST)
    )


def _gate_name(gate: GateRow) -> str:
    return f"{gate.name} `{clip(gate.command, 80)}`" if gate.name in (VERIFY, BENCHMARK) else gate.name


def _gates(report: Report) -> Iterator[tuple[str, ...]]:
    quiet = []
    for gate in report.gates:
        if gate.command or gate.failed or gate.errors:
            failed = str(gate.failed) + (f", and {gate.errors} could not run" if gate.errors else "")
            name = _gate_name(gate) + (" (flaky)" if gate.flaky else "")
            yield (
                name,
                gate.final or "",
                str(gate.passed),
                failed,
                duration(gate.seconds) if gate.command else "",
            )
        else:
            quiet.append(gate)
    if quiet:
        names = ", ".join(gate.name for gate in quiet)
        yield f"built in: {names}", "", str(sum(gate.passed for gate in quiet)), "0", ""


def _spending(by: str, weight: int, spends: dict[str, Spend]) -> Section:
    rows: list[tuple[str, ...]] = [
        (name, str(spend.calls), duration(spend.seconds), spend.size, spend.cost)
        for name, spend in spends.items()
        if spend.calls
    ]
    return Section(f"Time and cost by {by.lower()}", weight, head=(by, *SPEND), rows=rows)
