"""Where each task of a plan with `Task <id>` headings starts and ends."""

import re
from itertools import pairwise
from typing import NamedTuple

from teamgate.plan.outline import Heading, Outline

PHASE = re.compile(r"\W{0,8}(?:phase\b|阶段|第.{1,3}阶段|フェーズ)", re.IGNORECASE)
_TASK = re.compile(
    r"(?:\W{0,8}|\[[xX]\] )(?:\d{1,3}[.)] )?(?:task|iteration|任务|タスク|(?=(?-i:T)\d{3}))"
    r"(?:[ \t#-]{0,4}(?P<number>[a-z]{0,3}-?\d(?:[\w.-]{0,40}\w)?|(?<= )(?-i:[A-Z])(?= ?[:：.—–-]))"
    r"|(?:[ \t]+(?P<word>[^\s:：*]{1,200}))?[*]{0,2}[:：])(?P<title>.*)",
    re.IGNORECASE,
)
_ATX = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_OUR_LABEL = re.compile(r"\W{0,6}(?:files|depends on)\W{0,2}:", re.IGNORECASE)


class Section(NamedTuple):
    id: str
    title: str
    start: int
    end: int
    phase: str
    ticked: bool


def sections(document: Outline) -> list[Section]:
    _recover(document)
    starts = _task_headings(document)
    phases = phases_at(document, [heading.line for heading in starts])
    found: list[Section] = []
    first_in: dict[str, str] = {}
    for index, (heading, after) in enumerate(pairwise([*starts, None])):
        assert heading is not None
        id, title = _split(heading)
        id = id or str(index + 1)
        if first_in.setdefault(id, phases[index]) != phases[index]:
            document.warn(
                heading.line, f"an earlier phase has a task {id} too, so this one is {id}-{index + 1}"
            )
            id = f"{id}-{index + 1}"
        ticked = heading.text.lower().startswith("[x]")
        found.append(Section(id, title, heading.line, _end(document, heading, after), phases[index], ticked))
    return found


def phases_at(document: Outline, lines: list[int]) -> list[str]:
    """For each of these lines, the `Phase …` heading that it is under."""
    found: list[str] = []
    phase = None
    for start, line in pairwise([0, *lines]):
        for heading in document.headings_in(start, line):
            if PHASE.match(heading.text):
                phase = heading
            elif phase and heading.level < phase.level:
                phase = None
        found.append(phase.text.replace("✅", "").strip() if phase else "")
    return found


def _split(heading: Heading) -> tuple[str, str]:
    task = _TASK.match(heading.text)
    assert task is not None
    title = task["title"].lstrip(" \t*:：.)—–-")
    title = title.removesuffix("**") if title.count("**") % 2 else title
    return task["number"] or task["word"] or "", title.replace("✅", "").strip()


def _task_headings(document: Outline) -> list[Heading]:
    matches = [(each, task) for each in document.headings if (task := _TASK.match(each.text))]
    numbered = {each.line for each, task in matches if task["number"]}
    found: list[Heading] = []
    for heading, task in matches:
        # "Task overview: …" and a title such as "# Task: Add login" are no tasks.
        if not task["number"] and not _is_labelled(document, heading) and (numbered or len(matches) == 1):
            continue
        if found and found[-1].level == 1 < heading.level and len(found) == 1:
            found.pop()
        if not found or not _is_step(document, heading, found[-1]):
            found.append(heading)
    return found


def _is_labelled(document: Outline, heading: Heading) -> bool:
    return any(map(_OUR_LABEL.match, document.prose[heading.line + 1 : heading.line + 8]))


def _is_step(document: Outline, heading: Heading, task: Heading) -> bool:
    """`### Task 2.1` under `## Task 2` is part of it."""
    return heading.level > task.level and bool(
        re.match(rf"{re.escape(_split(task)[0])}\D", _split(heading)[0])
    )


def _end(document: Outline, task: Heading, after: Heading | None) -> int:
    """Samples leak headings, so between tasks only one that introduces the next task ends the text."""
    limit = after.line if after else len(document.lines)
    inside = document.headings_in(task.line + 1, limit)
    if after is None:
        return next((each.line for each in inside if each.level <= task.level), limit)
    level = after.level
    for each in reversed(inside):
        if each.level < level or (each.level == level and PHASE.match(each.text)):
            limit, level = each.line, each.level
    return limit


def _recover(document: Outline) -> None:
    """Bring back the tasks that a stray fence hides, and name each task heading that stays a sample."""
    hidden = [
        (Heading(line, len(found[1]), found[2].strip()), fence)
        for fence in document.fences
        for line in range(fence.start + 1, fence.end)
        if (found := _ATX.match(document.lines[line])) and _TASK.match(found[2])
    ]
    if not hidden:
        return
    visible = [each for each in document.headings if _TASK.match(each.text)]
    ids, levels = {_split(each)[0] for each in visible}, {each.level for each in visible}
    last = max((int(id) for id in ids if id.isdecimal()), default=0)
    unclosed = document.fences[-1].doubtful and document.fences[-1].end == len(document.lines)
    for heading, fence in hidden:
        id, opened = _split(heading)[0], f"the fence or comment that opens on line {fence.start + 1}"
        if id in ids and not fence.doubtful:
            continue
        fills_gap = id.isdecimal() and int(id) < last and str(int(id) - 1) in ids
        comment = "<!--" in document.lines[fence.start]
        broken = fence.doubtful or (not comment and (unclosed or fills_gap))
        if broken and id not in ids and (heading.level in levels or not levels):
            document.warn(
                heading.line, f"task {id} is read as a task, though it is inside {opened}; close that"
            )
            if not document.prose[heading.line]:
                document.prose[heading.line : fence.end] = document.lines[heading.line : fence.end]
            document.headings.append(heading)
            ids.add(id)
        else:
            document.warn(heading.line, f"task {id} is read as a sample, because it is inside {opened}")
    document.headings.sort()
