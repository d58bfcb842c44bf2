import argparse
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from teamgate.cli.terminal import has_screen, repeat, say, say_entries
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.report import remedies
from teamgate.report.status import most_urgent, overview, tally
from teamgate.report.text import clip
from teamgate.store import summary
from teamgate.text import one_line

MOST_TASKS, LONGEST_WARNING = 20, 1500


def run(args: argparse.Namespace) -> int:
    if args.json and args.watch:
        raise UserError("--watch does not go with --json; for lines of text, pipe `teamgate status --watch`")
    repo = Repo.find()
    if args.watch:
        _watch(repo)
    elif args.json:
        print(json.dumps(overview(repo)))
    else:
        say(*_lines(overview(repo)))
    return 0


def _lines(seen: dict[str, Any]) -> Iterator[str]:
    if (daemon := seen["daemon"]) is None:
        yield "No daemon is up. `teamgate up` starts one."
    else:
        what = "The daemon is up" if daemon["kind"] == "daemon" else "`teamgate run` is at work"
        yield f"{what} (pid {daemon['pid']})."
    if not seen["runs"]:
        yield "There are no runs. `teamgate run PLAN` starts one."
    for each in seen["runs"]:
        yield ""
        yield from _run(each, attended=bool(daemon))
        if each["state"] != "ready" or len(seen["runs"]) == 1:
            yield from _tasks(each["tasks"])
    if seen["ignored"]:
        yield "\nPlans that start nothing:"
        yield from ("  " + one_line(f"{plan['path']}: {plan['reason']}") for plan in seen["ignored"])


def _run(run: dict[str, Any], attended: bool) -> Iterator[str]:
    counts = tally([task["state"] for task in run["tasks"]])
    yield f"{run['plan']}: {run['state']}" + (f" on {run['branch']} ({counts})" if counts else "")
    if run["state"] == "running" and not attended:
        yield f"  Nothing is working on it. `teamgate run {run['plan']}` goes on."
    if run["reason"] and run["reason"] not in (run["warning"] or ""):
        yield f"  {one_line(run['reason'])}"
    if run["exceptions"]:
        remedy = {
            "supply": remedies.ALLOW,
            "command": remedies.command("retry", run["plan"], options=("--allow",)),
        }
        yield from (f"  {line}" for line in _why(run | remedy))
    if run["warning"]:
        yield f"  Warning: {clip(one_line(run['warning']), LONGEST_WARNING)}"
    if run["pull_request"]:
        yield f"  Pull request: {one_line(run['pull_request'])}"


def _tasks(tasks: list[dict[str, Any]]) -> Iterator[str]:
    shown = [tasks[index] for index in most_urgent([task["state"] for task in tasks], MOST_TASKS)]
    width = max((len(task["id"]) for task in shown), default=0)
    for task in shown:
        note = (task["commit"] or "")[:8] or (f"round {task['rounds']}" if task["rounds"] else "")
        yield f"  {task['id']:<{width}}  {task['state']:<9}  {note:<8}  {clip(one_line(task['title']), 80)}"
        yield from (f"  {'':<{width}}  {line}" for line in _why(task))
    if len(tasks) > len(shown):
        yield f"  and {len(tasks) - len(shown)} more; `teamgate status --json` lists all"


def _why(task: dict[str, Any]) -> Iterator[str]:
    if exceptions := task.get("exceptions"):  # all of them, as `--allow` allows all
        yield "Not allowed:"
        for each in exceptions:
            yield "  " + one_line(": ".join(filter(None, (each["kind"], each["file"], each["claim"]))))
    elif task["reason"]:
        yield clip(one_line(task["reason"]), 300)
    if "command" in task:
        yield f"You supply: {task['supply']}"
        yield f"Then: {one_line(task['command'])}"


def _watch(repo: Repo) -> None:
    """Until it is interrupted."""
    from threading import Event

    if has_screen():
        from teamgate.cli import table

        table.show(repo, lambda: summary.names(repo), Event().wait)
        return
    known = {ref.removeprefix(summary.RUNS): commit for ref, commit in repo.refs(summary.RUNS).items()}
    followers = {name: summary.Follower(repo, name, commit) for name, commit in known.items()}
    now = int(time.time())
    say_entries((now, line) for line in "\n".join(_lines(overview(repo))).splitlines() if line)

    def look() -> None:
        for name in summary.names(repo):
            with suppress(summary.UnreadableRunError):  # the lines above have named it
                say_entries(followers.setdefault(name, summary.Follower(repo, name)).news(), f"{name}: ")

    repeat(look, Event().wait)
