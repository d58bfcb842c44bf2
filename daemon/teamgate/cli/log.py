import argparse
import textwrap
import time
from collections.abc import Iterator

from teamgate.cli import client
from teamgate.cli.terminal import GLANCE, say, say_entries
from teamgate.engine.state import OPEN, PLAN, Run, TaskProgress
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.plan.names import safe_name
from teamgate.redaction import redact
from teamgate.report import history, logs, status
from teamgate.report.text import clip, clock, duration
from teamgate.store import lock, paths, runs, summary
from teamgate.text import count, one_line

RAW = 32_000  # bytes of a task's own log to show


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    name = status.name_of(repo, client.plan_argument(repo, args.plan))
    follower = summary.Follower(repo, name)
    entries = follower.news()
    if follower.commit is None:
        say(redact(f"{name} could not start: {status.invalid(repo)[name]['reason']}"))
        return 0
    with summary.reading(name):
        stored = runs.load(summary.StoredRun(repo, follower.commit))
    if args.task:
        _task(follower, stored, _find(stored, args.task), args.follow)
        return 0
    if told := [*_activities(stored.plan_level), *_checkpoints(repo, follower.commit, stored)]:
        say(*told, "Journal")
    say_entries(entries)
    while args.follow and _goes_on(follower):
        say_entries(follower.news())
    return 0


def _find(run: Run, id: str) -> TaskProgress:
    if work := run.find_task(id):
        return work
    known = f"its tasks are {clip(', '.join(run.tasks), 300)}" if run.tasks else "it has no tasks yet"
    raise UserError(f"{run.name} has no task {id}; {known}")


def _task(follower: summary.Follower, run: Run, work: TaskProgress, follow: bool) -> None:
    repo, state = follower.repo, summary.shown_state(work.state, run.state)
    say(redact(one_line(f"Task {work.id}: {work.group.title}")))
    say(
        redact(f"{state} after {count(work.rounds, 'round')}" + (f": {work.reason}" if work.reason else "")),
        "",
    )
    say(*_activities(work), "Activity")
    tail = logs.LogReader(paths.task_log(paths.run_folder(paths.state(repo), run.id), work.id), RAW)
    print(tail.read(), end="", flush=True)
    state, ours = work.state, f"task {work.id}: "
    while follow and state in OPEN and _goes_on(follower):
        entries = [(when, line) for when, line in follower.news() if line.startswith((ours, "run: "))]
        print(tail.read(), end="", flush=True)
        say_entries(entries)
        state = summary.StoredRun(repo, str(follower.commit)).file(f"tasks/{safe_name(work.id)}.json")[
            "state"
        ]
    if rest := tail.read(last=True):
        say(rest.rstrip("\n"))


def _goes_on(follower: summary.Follower) -> bool:
    """Waits a moment if so. A run that no service attends would be followed for ever."""
    repo = follower.repo
    if not follower.is_running:
        return False
    if not lock.holder(repo) and repo.ref(summary.RUNS + follower.name) == follower.commit:
        say(f"Nothing is working on it. `teamgate run {follower.name}` goes on.")
        return False
    time.sleep(GLANCE)
    return True


def _activities(work: TaskProgress) -> Iterator[str]:
    for activity in history.activities(work):
        yield _block(
            f"{clock(activity.started)} {activity.title} ({duration(activity.seconds)})", activity.body
        )


def _checkpoints(repo: Repo, commit: str, run: Run) -> Iterator[str]:
    for name in run.checkpoints:
        path = runs.artifact_path(PLAN, f"checkpoint-{name.replace(' ', '-')}.json")
        lines = history.readable(summary.StoredRun(repo, commit).file(path) or {})
        yield _block(redact(f"Checkpoint {name}"), redact("\n".join(lines)))


def _block(title: str, body: str) -> str:
    return f"{title}\n{textwrap.indent(body, '    ')}\n" if body else f"{title}\n"
