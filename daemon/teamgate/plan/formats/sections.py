"""Where each task of a plan with `Task <id>` headings starts and ends."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from teamgate.plan.formats.outline import Heading, Outline
from teamgate.plan.model import MAX_TASKS

PHASE = re.compile(r"\W{0,8}(?:phase\b|阶段|第.{1,3}阶段|フェーズ)", re.IGNORECASE)
_TASK = re.compile(
    r"(?:\W{0,8}|\[[xX]\] )(?:\d{1,3}[.)] )?(?:task|iteration|任务|タスク|(?=(?-i:T)\d{3}))"
    r"(?:[ \t#-]{0,4}(?P<number>[a-z]{0,3}-?\d(?:[\w.-]{0,40}\w)?"
    r"|(?<= )(?:n[+-]\d|(?-i:[A-Z]))(?= ?[:：.—–-]))"
    r"|(?:[ \t]+(?P<word>[^\s:：*]{1,200}))?[*]{0,2}[:：])(?P<title>.*)",
    re.IGNORECASE,
)
_ATX = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_NEAR_MISS = re.compile(r"(?:#{1,6}|[ \t]{4,12}#{1,6} |\*\*)task (\d\w{0,9}):", re.IGNORECASE)
_TASK_LIKE = re.compile(
    r"\W{0,8}(?:tasks \d|(?:final|last|bonus|optional) task\b|task(?: [a-z]+)?:)", re.IGNORECASE
)
_NUMBERED = re.compile(r"[\s#*_]+(?P<word>[^\W\d_]{0,12}) ?(?P<id>\d{1,4})\b(?!\.\d)")
_NO_TASK = re.compile(
    r"(?i)\b(notes?|summary|overview|context|background|appendix|references?|scope|phase)\b"
)
_STEP = re.compile(r"\W{0,8}step \d", re.IGNORECASE)
_OUR_LABEL = re.compile(r"\W{0,6}(?:files|depends on)\W{0,2}:", re.IGNORECASE)


class TaskSection(NamedTuple):
    id: str
    title: str
    start: int
    end: int
    phase: str
    ticked: bool


def sections(document: Outline) -> list[TaskSection]:
    _recover(document)
    starts = _task_headings(document)
    lines = [heading.line for heading in starts]
    document.limit(lines, MAX_TASKS, "tasks")
    found = []
    for index, (heading, phase) in enumerate(zip(starts, phases_at(document, lines), strict=True)):
        id, title = _split(heading)
        end = _end(document, heading, starts[index + 1] if index + 1 < len(starts) else None)
        ticked = heading.text.lower().startswith("[x]")
        found.append(TaskSection(id or str(index + 1), title, heading.line, end, phase, ticked))
    if found:
        _name_near_misses(document, {each.id for each in found})
        for each in document.headings:
            if each.level == starts[0].level and _TASK_LIKE.match(each.text) and each.line not in lines:
                document.warn(
                    each.line, "this heading is read as text; to make it a task, write `Task <id>:`"
                )
    return found


def refuse_lost_tasks(document: Outline, found: list[TaskSection], ours: bool) -> None:
    """A task that is read as text would never be built, and the run would still end ready."""
    starts, ids = {each.start for each in found}, {each.id for each in found}
    levels = {heading.line: heading.level for heading in document.headings}
    level = levels[found[0].start]
    marked = (n for n, line in enumerate(document.prose) if line.lstrip().startswith(("#", "**", "__")))
    lines = {n: document.prose[n] for n in marked if n not in starts and levels.get(n, level) <= level}
    numbered = {n: named for n, line in lines.items() if (named := _NUMBERED.match(line))}
    series = Counter(named["word"].lower() for named in numbered.values())  # such as Step 1, Step 2
    for number, line in lines.items():
        is_labelled = _is_labelled(document, Heading(number, level, line)) and not _OUR_LABEL.match(line)
        is_lost = ours and is_labelled and number in levels and number > found[0].start
        is_lost = is_lost and not _NO_TASK.search(line)
        if named := numbered.get(number):
            word, id = named["word"].lower(), int(named["id"])
            is_next = str(id) not in ids and not ids.isdisjoint((str(id - 1), str(id + 1)))
            stands_alone = number in levels and series[word] == 1 and word in ("", "step", "item", "story")
            is_lost = is_lost or (is_next and (_is_like_task(word) or is_labelled or (ours and stands_alone)))
        if is_lost:
            hint = f"write `{'#' * level} Task {named['id'] if named else '<id>'}: Title`, or reword it"
            document.refuse(number, f"this looks like a task, but would be read as text; {hint}")


def _is_like_task(word: str) -> bool:
    return SequenceMatcher(None, word, "task").ratio() >= 0.75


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
        if found and _is_step(heading, found[-1]):
            continue
        if len(found) == 1 and found[0].level == 1 < heading.level:
            document.warn(found.pop().line, "this is read as the plan's title, because it has tasks below it")
        found.append(heading)
    return found


def _is_labelled(document: Outline, heading: Heading) -> bool:
    start, end = heading.line + 1, heading.line + 8
    end = next((each.line for each in document.headings_in(start, end)), end)
    return any(map(_OUR_LABEL.match, document.prose[start:end]))


def _is_step(heading: Heading, task: Heading) -> bool:
    """`### Task 2.1` under `## Task 2` is part of it."""
    outer, inner = (_split(task)[0], _split(heading)[0]) if heading.level > task.level else ("", "")
    return outer not in ("", inner) and inner.startswith(outer) and not inner[len(outer)].isdigit()


def _end(document: Outline, task: Heading, after: Heading | None) -> int:
    """Samples leak headings, so between tasks only one that introduces the next task ends the text."""
    limit = after.line if after else len(document.lines)
    inside = document.headings_in(task.line + 1, limit)
    if after is None:
        outer = (each for each in inside if each.level <= task.level)
        return next((each.line for each in outer if not _STEP.match(each.text)), limit)
    level = after.level
    for each in reversed(inside):
        if each.level < level or (each.level == level and PHASE.match(each.text)):
            limit, level = each.line, each.level
    return limit


def _name_near_misses(document: Outline, ids: set[str]) -> None:
    for number, line in enumerate(document.prose):
        if (found := _NEAR_MISS.match(line)) and found[1] not in ids:
            document.warn(
                number, f"task {found[1]} is read as text; to make it a task, start the line with `## `"
            )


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
        id = _split(heading)[0]
        if not fence.doubtful and (id in ids or not visible):
            continue
        fills_gap = id.isdecimal() and int(id) < last and str(int(id) - 1) in ids
        comment = "<!--" in document.lines[fence.start]
        broken = fence.doubtful or (not comment and (unclosed or fills_gap))
        real = broken and id not in ids and (heading.level in levels or not levels)
        document.doubt(heading.line, id, fence, real)
        if real:
            if not document.prose[heading.line]:
                document.prose[heading.line : fence.end] = document.lines[heading.line : fence.end]
            document.headings.append(heading)
            ids.add(id)
    document.headings.sort()
