"""Plans that are lists of boxes: spec-kit, Kiro and OpenSpec."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from teamgate.plan import paths
from teamgate.plan.formats.outline import BOX, Outline
from teamgate.plan.formats.references import Ids
from teamgate.plan.formats.sections import phases_at
from teamgate.plan.model import MAX_TASKS, Plan, Task, unique

_T_ID = re.compile(
    r"(?P<tags>(?:\[[A-Z][A-Z\d]{0,5}\] ?|✅ ?){0,4}?)[*`\[~]{0,3}"
    r"(?P<id>(?:T-?|t(?=\d{3}))\d[\w.-]{0,20}(?<![.-])|T-[A-Z][\w-]{0,20})[*`\]:.~]{0,4}"
    r"(?:(?:[ \t：、]+|(?=\[))(?P<title>.*)|$)"
)
_NUMBER = re.compile(r"(?P<tags>)\*{0,2}(?P<id>\d{1,4}[a-z]?)(?:\.(?!\d)|\))\*{0,2}[ \t]*(?P<title>.*)")
_SECTION = re.compile(r"\W{0,4}(\d{1,4}(?:\.\d{1,3})?[a-z]?)(?:[.):、](?!\d)| )[ \t]*(.*)")
_PHASE = re.compile(
    r"\W{0,4}(?:phase|阶段|フェーズ) ?(\d{1,4}[a-z]?)(?![\w.])[ \t:：—–-]*(.*)", re.IGNORECASE
)
_STEP = re.compile(r"\*{0,2}(\d{1,4}[a-z]?)\.\d")
_TAGS = re.compile(r"(?:\*{0,2}\[[\w ,+/-]{1,20}\]\*{0,2}(?!\() *)*")
_SPEC_FILES = {"plan.md", "spec.md", "tasks.md", "research.md", "data-model.md", "quickstart.md"}


class _Item(NamedTuple):
    id: str
    title: str
    start: int


def spec_kit(document: Outline) -> Plan | None:
    """A task is a box with a T-id. Neighbours marked `[P]` run side by side."""
    items = _items(document, _T_ID, nested=True)
    if not any(item.id[-1].isdigit() for item in items):
        return None
    plan = _plan(document, items, _ends(document, items), "spec-kit")
    ids = Ids(item.id for item in items)
    tasks: list[Task] = []
    before: tuple[str, ...] = ()
    group: list[str] = []
    was_parallel = False
    for index, (task, phase) in enumerate(
        zip(plan.tasks, phases_at(document, [i.start for i in items]), strict=True)
    ):
        title = _TAGS.sub("", task.title, count=1)
        parallel = "[P]" in task.title.removesuffix(title).upper()
        if not (parallel and was_parallel and not document.headings_in(items[index - 1].start, task.line)):
            before, group = tuple(group), []
        group.append(task.id)
        was_parallel = parallel
        requires = tuple(ids.required(task.text, index))
        files = tuple(path for path in task.files if path not in _SPEC_FILES)
        depends_on = unique(before + requires)
        tasks.append(
            replace(
                task,
                title=title or task.title,
                phase=phase,
                files=files,
                states_files=any("/" in path for path in files),
                depends_on=depends_on,
                requires=requires,
            )
        )
    return replace(plan, tasks=tuple(tasks))


def t_boxes(document: Outline) -> int:
    return sum(bool((box := BOX.match(line)) and _T_ID.match(box[4])) for line in document.prose)


def kiro(document: Outline) -> Plan | None:
    """A task is a box numbered `N.`; those numbered `N.M` are its steps."""
    items = _items(document, _NUMBER, nested=False)
    if not items or len(_numbered_sections(document)) > len(items):
        return None
    return _plan(document, items, _ends(document, items), "kiro")


def open_spec(document: Outline) -> Plan | None:
    """A task is a section numbered `N.` that holds boxes."""
    items = _numbered_sections(document) or _numbered_sections(document, _PHASE)
    if not items:
        return None
    level = document.headings_in(items[0].start, items[0].start + 1)[0].level
    _name_hidden_sections(document, {item.id for item in items}, level)
    return _plan(document, items, _ends(document, items, level), "openspec")


def _name_hidden_sections(document: Outline, ids: set[str], level: int) -> None:
    for fence in document.fences:
        for line in range(fence.start + 1, fence.end) if fence.doubtful else ():
            marks, _, text = document.lines[line].partition(" ")
            if marks == "#" * level and (found := _SECTION.match(text)) and found[1] not in ids:
                document.doubt(line, found[1], fence, real=False)


def _numbered_sections(document: Outline, label: re.Pattern[str] = _SECTION) -> list[_Item]:
    numbered = [
        (each, found) for each in document.headings if (found := label.match(each.text)) and each.level > 1
    ]
    top = min((heading.level for heading, _ in numbered), default=0)
    items = [_Item(found[1], found[2], heading.line) for heading, found in numbered if heading.level == top]
    spans = zip(items, _ends(document, items, top), strict=True)
    boxes = [
        [box[4] for line in document.prose[item.start : end] if (box := BOX.match(line))]
        for item, end in spans
    ]
    # A design document has numbered sections too, but boxes in few of them.
    mostly_boxes = label is _SECTION and 2 * sum(map(bool, boxes)) > len(items)
    has_steps = any(_STEP.match(text) for each in boxes for text in each)
    return items if (mostly_boxes or has_steps) and len({item.id for item in items}) == len(items) else []


def _items(document: Outline, label: re.Pattern[str], nested: bool) -> list[_Item]:
    """The boxes that start with such an id; unless `nested`, only the outermost."""
    items: dict[str, _Item] = {}
    boxes = [
        (number, box)
        for number, line in enumerate(document.lines)
        if "[" in line and (box := BOX.match(line))
    ]
    matches = [(number, box, found) for number, box in boxes if (found := label.match(box[4]))]
    margin = min((len(box[1]) for _, box, _ in matches), default=0)
    for number, box, found in matches:
        id = found["id"]
        if (nested or len(box[1]) <= margin + 1) and _is_real(document, number, id, id in items):
            if id in items:
                id = f"{id}-{len(items) + 1}"
                document.warn(number, f"there is a task {found['id']} already, so this one is {id}")
            items[id] = _Item(id, found["tags"].replace("✅", "").lstrip() + (found["title"] or ""), number)
    return list(items.values())


def _is_real(document: Outline, line: int, id: str, known: bool) -> bool:
    fence = document.fence_at(line)
    if fence is None or known:
        return fence is None
    document.doubt(line, id, fence, real=fence.doubtful)
    if fence.doubtful:
        document.prose[line] = document.lines[line]
    return fence.doubtful


def _ends(document: Outline, items: list[_Item], level: int = 6) -> list[int]:
    """Each runs to the next, or to a heading of at most this level."""
    spans = pairwise([*(item.start for item in items), len(document.lines)])
    return [
        next((each.line for each in document.headings_in(start + 1, end) if each.level <= level), end)
        for start, end in spans
    ]


def _plan(document: Outline, items: list[_Item], ends: list[int], dialect: str) -> Plan:
    """Tasks in written order. The paths in their prose are hints for the lead, not yet ownership."""
    document.limit([item.start for item in items], MAX_TASKS, "tasks")
    spans = [(item.start, end) for item, end in zip(items, ends, strict=True)]
    tasks = (
        Task(
            id=item.id,
            title=item.title.replace("**", "").replace("✅", "").strip() or f"Task {item.id}",
            text=document.text(start, end),
            files=tuple(paths.in_prose("\n".join(document.prose[start:end]))),
            depends_on=(items[index - 1].id,) if index else (),
            done=document.ticked(start, end),
            line=start + 1,
            states_files=False,
            states_order=False,
        )
        for index, (item, (start, end)) in enumerate(zip(items, spans, strict=True))
    )
    return Plan("", document.shared_text(spans), tuple(tasks), dialect)
