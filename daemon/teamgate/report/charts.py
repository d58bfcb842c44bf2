"""Where things go on the page's task graph and timeline."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from teamgate.report.data import TaskRow
from teamgate.report.history import Activity

BOX_WIDTH, BOX_HEIGHT, GAP, ROW = 200, 50, 56, 64  # pixels
COLUMN = BOX_WIDTH + GAP
LONGEST_IDLE = 30  # seconds; a longer wait, as for a person, is drawn this long
SLACK = 0.01  # seconds by which a step may seem to start before its cause has ended


@dataclass(frozen=True, slots=True)
class Graph:
    boxes: list[tuple[TaskRow, int, int]]
    arrows: list[str]  # SVG paths
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Bar:
    activity: Activity
    left: float  # per cent
    width: float
    critical: bool


def graph(tasks: Sequence[TaskRow]) -> Graph:
    """Each task stands one column to the right of all that it waits for, and level with them if it can."""
    cells: dict[str, tuple[int, int]] = {}
    free: defaultdict[int, int] = defaultdict(int)
    arrows = []
    for task in tasks:
        before = [cells[id] for id in task.after if id in cells]
        column, beside = max(before, key=lambda cell: cell[0], default=(-1, 0))
        row = max(free[column + 1], beside)
        cells[task.id], free[column + 1] = (column + 1, row), row + 1
        arrows += [_arrow(cell, cells[task.id]) for cell in before]
    boxes = [(task, cells[task.id][0] * COLUMN, cells[task.id][1] * ROW) for task in tasks]
    right, bottom = max((x for _, x, _ in boxes), default=0), max((y for _, _, y in boxes), default=0)
    return Graph(boxes, arrows, right + BOX_WIDTH, bottom + BOX_HEIGHT)


def _arrow(start: tuple[int, int], end: tuple[int, int]) -> str:
    left, right = start[0] * COLUMN + BOX_WIDTH, end[0] * COLUMN
    top, bottom = (cell[1] * ROW + BOX_HEIGHT // 2 for cell in (start, end))
    if end[0] == start[0] + 1:
        return f"M{left} {top}{_bend(left, top, bottom)}"
    # Between the rows, or it would seem to come from a box that it only passes behind.
    gutter, last = top + ROW // 2, right - GAP
    return f"M{left} {top}{_bend(left, top, gutter)}H{last}{_bend(last, gutter, bottom)}"


def _bend(x: int, y: int, to: int) -> str:
    return f"C{x + GAP // 2} {y} {x + GAP // 2} {to} {x + GAP} {to}"


def timeline(
    activities: Sequence[Activity], after: Mapping[str, list[str]]
) -> tuple[dict[str, list[Bar]], float]:
    """Each task's bars, and the seconds that the whole width stands for."""
    ordered = sorted(
        (activity for activity in activities if activity.started), key=lambda activity: activity.started
    )
    critical, starts = critical_path(ordered, after), []
    busy_until = origin = ordered[0].started if ordered else 0
    for activity in ordered:
        origin += max(0, activity.started - busy_until - LONGEST_IDLE)
        busy_until = max(busy_until, activity.ended)
        starts.append(activity.started - origin)
    length, lanes = (busy_until - origin) or 1, defaultdict(list)
    for activity, start in zip(ordered, starts, strict=True):
        width = max(100 * activity.seconds / length, 0.25)
        lanes[activity.task].append(
            Bar(activity, min(100 * start / length, 100 - width), width, activity in critical)
        )
    return dict(lanes), length


def critical_path(activities: Sequence[Activity], after: Mapping[str, list[str]]) -> set[Activity]:
    """From the last step backwards, each time to the latest one that it could have been waiting for."""
    first = {
        activity.task: activity for activity in sorted(activities, key=lambda activity: -activity.started)
    }

    def waits_for(later: Activity, earlier: Activity) -> bool:
        if earlier.ended > later.started + SLACK:
            return False
        if not later.task or earlier.task in (later.task, ""):
            return True
        # A task that needs no other has waited for a place on the team.
        return earlier.task in needs if (needs := after.get(later.task)) else later is first[later.task]

    path: list[Activity] = []
    for activity in sorted(activities, key=lambda activity: -activity.ended):
        if not path or waits_for(path[-1], activity):
            path.append(activity)
    return set(path)
