"""The live table of `run` and `status --watch`. It reads only the tasks that have changed."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from teamgate import redaction
from teamgate.cli.terminal import repeat
from teamgate.engine.usage import Usage
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.redaction import redact
from teamgate.report import logs, status
from teamgate.report.spending import Spend
from teamgate.report.status import most_urgent, tally
from teamgate.report.text import duration
from teamgate.store import lock, paths, summary
from teamgate.text import one_line

BAR, WIDE, NARROW = 20, 90, 56  # columns
COLOURS = {"working": "blue", "running": "blue", "gating": "cyan", "reviewing": "magenta", "queued": "cyan"}
COLOURS |= {"merged": "green", "ready": "green", "blocked": "red", "invalid": "red"}
COLOURS |= dict.fromkeys(("skipped", "partial", "paused"), "yellow")


def show(repo: Repo, names: Callable[[], list[str]], is_over: Callable[[float], bool]) -> None:
    console, watched = Console(), dict[str, Watched]()

    def look() -> None:
        runs, unreadable = [], []
        for name in names():
            try:
                with summary.reading(name):
                    if watched.setdefault(name, Watched(repo, name)).refresh():
                        runs.append(watched[name])
            except summary.UnreadableRunError as error:
                del watched[name]
                unreadable.append(_line(str(error), COLOURS["invalid"]))
        live.update(Group(*_screen(repo, runs, console.width, console.height), *unreadable), refresh=True)

    with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
        repeat(look, is_over)


def _screen(repo: Repo, runs: list["Watched"], width: int, height: int) -> Iterator[RenderableType]:
    """Runs that have ended give up their rows to those that have not."""
    active = [run for run in runs if run.header["state"] in ("running", "paused")]
    detailed = active or sorted(runs, key=lambda run: run.header["started"])[-1:]
    rows = max(1, (height - 3 - len(runs)) // (len(detailed) or 1) - 3)
    for run in detailed:
        yield from run.heading(width)
        yield run.table(width, rows)
    yield from (next(run.heading(width)) for run in runs if run not in detailed)
    if not runs:
        yield _line("There are no runs yet.", "dim")
    if any(run.header["state"] == "running" for run in runs) and not lock.holder(repo):
        yield _line("Nothing is at work. `teamgate up` goes on.", "yellow")
    for name, plan in status.invalid(repo).items():
        yield _line(f"{name} is invalid: {plan['reason']}", COLOURS["invalid"])


def _line(text: str, style: str = "") -> Text:
    """Text, never a string: Rich would read markup in that."""
    return Text(one_line(redact(text)), style, no_wrap=True, overflow="ellipsis")


class Watched:
    """One run, as far as the table needs it."""

    def __init__(self, repo: Repo, name: str) -> None:
        self._repo, self._follower = repo, summary.Follower(repo, name)
        self.header: dict[str, Any] = {}
        self._works: dict[str, dict[str, Any]] = {}
        self._order: list[str] = []
        self._began: dict[str, int] = {}  # these two go by the journal's name for a task
        self._took: dict[str, int] = {}

    def refresh(self) -> bool:
        repo, old = self._repo, self._follower.commit
        for when, line in self._follower.news():
            who, _, what = line.partition(": ")
            if what.startswith(("merged", "blocked", "skipped", "withdrawn")):
                self._took[who] = when - self._began.pop(who, when)
            elif " starts: " in what or what.startswith("gate"):
                self._began.setdefault(who, when)
        if (new := self._follower.commit) and new != old:
            stored = summary.StoredRun(repo, new)
            self.header, self._order = stored.header, stored.file("order.json")["tasks"]
            for path, _, entry in trees.differences(repo, old, new):
                if path == "spec.json":
                    config = stored.file(path)["config"]
                    tables = (config["sandbox"], *config["agents"].values())
                    redaction.hide(name for table in tables for name in table["env"])
                if entry and path.startswith(("tasks/", "whole.json")):
                    work = stored.file(path)
                    work["calls"] = [
                        (each["seconds"], Usage(**each["usage"])) for each in work["answers"].values()
                    ]
                    self._works[work["group"]["id"]] = work
        return bool(new)

    def _states(self) -> dict[str, str]:
        states = {
            id: summary.shown_state(self._works[id]["state"], self.header["state"]) for id in self._order
        }
        return {id: state for id, state in states.items() if state != "withdrawn"}

    def heading(self, width: int) -> Iterator[Text]:
        state, states = self.header["state"], list(self._states().values())
        merged, total = states.count("merged"), sum(each not in ("done", "manual") for each in states)
        spend = Spend.of(call for id in (*self._order, "") for call in self._works[id]["calls"])
        bar = BAR if width >= NARROW else 0
        filled = bar * merged // (total or 1)
        line = _line(self._follower.name, "bold")
        line.append(f"  {state}  ", f"not bold {COLOURS.get(state, 'dim')}")
        line.append("━" * filled, "green").append("─" * (bar - filled), "dim")
        line.append(f" {merged}/{total} merged" + (f", cost {spend.cost}" if spend.calls else ""), "not bold")
        yield line
        if state != "running":
            return
        if note := self.header.get("reason") or self.header["warning"]:
            yield _line(note, "yellow")
        elif not {"waiting", *summary.AT_WORK} & set(states):
            yield _line(f"{'final stage' if states else 'planning'}: {self._activity('')}", "dim")

    def table(self, width: int, most: int) -> Group:
        states = list(self._states().items())
        chosen = most_urgent([state for _, state in states], most)
        columns = [
            Column("Task", ratio=2),
            Column("State", width=9),
            Column("Round", width=5, justify="right"),
            Column("Time", width=11, justify="right"),
            Column("Cost", justify="right"),
            Column("Activity", ratio=3),
        ]
        fit = range(6) if width >= WIDE else (0, 1, 2, 3, 5) if width >= NARROW else (0, 1)
        table = Table(*(columns[n] for n in fit), box=None, expand=True, pad_edge=False, header_style="dim")
        for cells in (self._row(*states[index]) for index in chosen):
            table.add_row(*(cells[n] for n in fit))
        hidden = [states[index][1] for index in sorted(set(range(len(states))).difference(chosen))]
        return Group(
            *([table] if chosen else []), *([_line(f"and {tally(hidden)}", "dim")] if hidden else [])
        )

    def _row(self, id: str, state: str) -> list[Text]:
        work, at_work, who = self._works[id], state in summary.AT_WORK, f"task {id}"
        seconds = (
            int(time.time()) - self._began[who] if at_work and who in self._began else self._took.get(who)
        )
        return [
            _line(f"{id} {work['group']['title']}"),
            _line(state, COLOURS.get(state, "dim")),
            _line(str(work["rounds"] or "")),
            _line(duration(seconds).replace(".0", "") if seconds is not None and work["rounds"] else ""),
            _line(Spend.of(work["calls"]).cost),
            _line(self._activity(id) if at_work else work["reason"] or work["commit"][:8], "dim"),
        ]

    def _activity(self, id: str) -> str:
        return logs.latest(paths.task_log(paths.run_folder(paths.state(self._repo), self.header["id"]), id))
