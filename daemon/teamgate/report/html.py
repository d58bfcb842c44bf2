"""The report as one page that loads nothing: for `report --html`, and live for `ui`."""

import base64
import hashlib
import re
import time
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import jinja2
from markupsafe import Markup, escape

from teamgate.engine.state import IN_FLIGHT, Run, TaskProgress
from teamgate.git import patches, trees
from teamgate.git.repo import Repo
from teamgate.redaction import redact
from teamgate.report import charts, history, sections
from teamgate.report import text as report_text
from teamgate.report.data import Report
from teamgate.report.history import Activity
from teamgate.report.text import clip, duration
from teamgate.store import summary
from teamgate.text import count
from teamgate_templates import FOLDER

ALL_DIFFS, SHORTEST_DIFF, LONGEST_DIFF = 3_000_000, 5_000, 200_000  # characters
LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk", "d": "file"}


def render(
    repo: Repo, report: Report | None, run: Run | None, live: Sequence[tuple[str, str]] | None = None
) -> str:
    """A `live` page links to these (name, address) of runs, and keeps itself up to date."""
    works = [*run.tasks.values(), run.plan_level] if run else []
    tasks = [task for task in report.tasks if task.state != "withdrawn"] if report else []
    activities = {redact(work.id): history.activities(work) for work in works}
    drawn = [
        *(activity for told in activities.values() for activity in told),
        *(_under_way(repo, run) if run else ()),
    ]
    lanes, length = charts.timeline(drawn, {task.id: task.after for task in tasks})
    most = min(max(ALL_DIFFS // (len(works) or 1), SHORTEST_DIFF), LONGEST_DIFF)
    return _template().render(
        report=report,
        live=live,
        tasks=tasks,
        anchors={id: f"task-{number}" for number, id in enumerate(activities)},
        graph=charts.graph(tasks),
        lanes=lanes,
        length=length,
        activities=activities,
        diffs={redact(work.id): _diff(repo, *ends, most) for work in works if (ends := _ends(repo, work))},
    )


@cache
def policy() -> str:
    """Nothing runs or loads but the page's own style and script."""
    style, script = (
        base64.b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode()
        for name in ("page.css", "live.js")
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'"
    )


def _asset(name: str) -> Markup:
    return Markup((FOLDER / "report" / name).read_text(encoding="utf-8"))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"prose": _prose, "clip": clip, "duration": duration}
    shared = {
        "sections": sections,
        "charts": charts,
        "text": report_text,
        "count": count,
        "asset": _asset,
        "policy": policy,
    }
    return environment.from_string(str(_asset("page.html")), shared)


def _prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _under_way(repo: Repo, run: Run) -> Iterator[Activity]:
    """Only finished steps are stored. One in progress began when its task's last one ended, or later."""
    flying = {id: work for id, work in run.tasks.items() if work.state in IN_FLIGHT}
    if run.state != "running" or not flying:
        return
    heard = {
        line.partition(": ")[0]: when
        for when, line in summary.Follower(repo, run.name).news()
        if " starts: " in line
    }
    for id, work in flying.items():
        began = max(
            [heard.get(f"task {id}", run.started), *(activity.ended for activity in history.activities(work))]
        )
        yield Activity(redact(id), "now", work.state, "", True, began, max(0, time.time() - began))


def _ends(repo: Repo, work: TaskProgress) -> tuple[str, str] | None:
    """What landed, or else what the task has built so far."""
    if work.state == "merged":
        return repo.parents(work.commit)[0], work.commit
    return (work.base, work.head) if work.id and work.head != work.base else None


@lru_cache(maxsize=2048)
def _diff(repo: Repo, old: str, new: str, most: int) -> list[tuple[str, str]]:
    """(kind, line). It is redacted before it is cut, as half a secret would not be recognised."""
    text = redact(
        "".join(patch for _, patch in patches.by_file(repo, list(trees.differences(repo, old, new))))
    )
    lines = [(LINE_KINDS.get(line[:1], "same"), line) for line in text[:most].splitlines()]
    return lines + ([("hunk", f"The rest: git diff {old[:12]} {new[:12]}")] if len(text) > most else [])
