"""The stored runs, read with the standard library alone, so that `status` answers at once."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from teamgate.errors import UserError
from teamgate.git import trees
from teamgate.git.repo import REFUSALS, Repo

RUNS = "refs/teamgate/runs/"
FORMAT = 1
AT_WORK = ("working", "gating", "reviewing", "queued")  # engine.state has these too, but imports pydantic


def names(repo: Repo) -> list[str]:
    return [ref.removeprefix(RUNS) for ref in repo.refs(RUNS)]


def no_such_run(repo: Repo, plan: str) -> UserError:
    known = ", ".join(names(repo))
    return UserError(
        f"there is no run {plan}; " + (f"the runs are {known}" if known else "`teamgate run PLAN` starts one")
    )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """A power cut, or `git gc --prune=now` beside a writer, can take objects that a run needs."""
    try:
        yield
    except (KeyError, *REFUSALS) as error:
        remedy = (
            f"team/{name} and its notes stand by themselves; `git update-ref -d {RUNS}{name}` forgets the run"
        )
        raise UserError(f"the stored state of {name} is damaged ({error!r}). {remedy}") from error


def header(repo: Repo, commit: str) -> dict[str, Any]:
    values = tomllib.loads((trees.read(repo, commit, "run.toml") or b"").decode())
    if values.pop("format", None) != FORMAT:
        raise UserError(f"the run at {commit[:12]} was stored by a newer teamgate; upgrade to read it")
    return values


def journal(repo: Repo, commit: str, since: str | None = None) -> list[tuple[int, str]]:
    """(time, line) of all that happened after `since`, oldest first."""
    entries = []
    while commit != since and (parents := (state := repo.commit(commit)).parent_ids):
        entries += [(state.commit_time, line) for line in reversed(state.message.splitlines()) if line]
        commit = str(parents[0])
    return entries[::-1]


class Follower:
    """Reads a run's journal as it grows. While nothing happens, a look costs one ref."""

    def __init__(self, repo: Repo, name: str, since: str | None = None) -> None:
        self.repo, self.name, self.commit = repo, name, since

    def news(self) -> list[tuple[int, str]]:
        if (commit := self.repo.ref(RUNS + self.name)) is None:
            return []
        since, self.commit = self.commit, commit
        return journal(self.repo, commit, since)

    @property
    def is_running(self) -> bool:
        """As of the last news. A run that was cleaned away is not."""
        exists = self.repo.ref(RUNS + self.name)
        return bool(exists and self.commit and header(self.repo, self.commit)["state"] == "running")


def document(repo: Repo, commit: str, path: str) -> Any:
    return json.loads(trees.read(repo, commit, path) or b"null")


def tasks(repo: Repo, commit: str) -> list[dict[str, Any]]:
    """Each unit's progress, in the plan's order."""
    stored = trees.files(repo, commit, "tasks")
    by_id = {
        work["unit"]["id"]: work for work in (json.loads(repo.blob(each.id)) for each in stored.values())
    }
    return [by_id[id] for id in document(repo, commit, "order.json")["tasks"]]


def status(repo: Repo, name: str) -> dict[str, Any] | None:
    """One run, as `status --json` shows it."""
    if (commit := repo.ref(RUNS + name)) is None:
        return None
    with reading(name):
        run, works = header(repo, commit), tasks(repo, commit)
    rows = [
        {
            "id": id,
            "title": step["title"],
            "state": shown_state(work["state"], run["state"]),
            "rounds": work["rounds"],
            "commit": work["commit"] if work["state"] == "merged" else None,
            "reason": work["reason"],
        }
        for work in works
        for step in work["unit"]["steps"]
        for id in step["covers"] or [step["id"]]
        if work["state"] != "withdrawn"
    ]
    return {
        "plan": name,
        "state": run["state"],
        "branch": f"team/{name}",
        "reason": run.get("reason") or run["warning"] or None,
        "warning": "; ".join(filter(None, [run["warning"], run["ship_error"]])) or None,
        "pull_request": run["pull_request"] or None,
        "tasks": rows,
    }


def shown_state(task: str, run: str) -> str:
    """Nothing is at work in a run that has stopped, though each task keeps its place."""
    return "waiting" if run != "running" and task in AT_WORK else task
