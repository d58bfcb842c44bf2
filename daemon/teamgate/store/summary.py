"""The stored runs, read with the standard library alone, so that `status` answers at once."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from teamgate.errors import UserError
from teamgate.git import trees
from teamgate.git.repo import REFUSALS, Repo
from teamgate.store.format import FORMAT, MALFORMED, NewerFormatError, upgraded
from teamgate.text import one_line

RUNS = "refs/teamgate/runs/"
HEADER = "run.toml"
AT_WORK = ("working", "gating", "reviewing", "queued")  # engine.state has these too, but imports pydantic


def names(repo: Repo) -> list[str]:
    # git does not list a ref whose file a power cut has emptied.
    loose = (path.name for path in (repo.git_dir / RUNS).glob("*") if path.suffix != ".lock")
    return sorted({*(ref.removeprefix(RUNS) for ref in repo.refs(RUNS)), *loose})


def exists(repo: Repo, name: str) -> bool:
    try:
        return repo.ref(RUNS + name) is not None
    except REFUSALS:
        return True


def no_such_run(repo: Repo, plan: str) -> UserError:
    known = ", ".join(names(repo))
    return UserError(
        f"there is no run {plan}; " + (f"the runs are {known}" if known else "`teamgate run PLAN` starts one")
    )


class UnreadableRunError(UserError):
    def __init__(self, name: str, cause: Exception) -> None:
        self.name, self.is_newer = name, isinstance(cause, NewerFormatError)
        super().__init__(
            f"{name} was stored by a newer teamgate; upgrade to go on with it, or `teamgate clean {name}`"
            if self.is_newer
            else f"the stored state of {name} is damaged ({one_line(repr(cause))[:200]}). team/{name} and"
            f" its notes stand by themselves; `teamgate clean {name}` archives the run"
        )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """A power cut, or `git gc --prune=now` beside a writer, can take objects that a run needs."""
    try:
        yield
    except (*MALFORMED, *REFUSALS) as error:
        raise UnreadableRunError(name, error) from error


class StoredRun:
    """One commit of a run's ref, as plain JSON in today's format. Only what is asked for is read."""

    def __init__(self, repo: Repo, commit: str) -> None:
        self.repo, self.commit = repo, commit
        header = tomllib.loads((trees.read(repo, commit, HEADER) or b"").decode())
        version = header.pop("format")
        self.is_upgraded = version != FORMAT
        self._files: dict[str, Any] = {HEADER: header}
        if self.is_upgraded:  # a step may move things between files, so it gets them all
            paths = ("spec.json", "order.json", "whole.json", *trees.files(repo, commit, "tasks"))
            stored = self._files | {path: self.file(path) for path in paths if version < FORMAT}
            self._files = upgraded("run", stored, version)
        self.header: dict[str, Any] = self._files[HEADER]
        for key in {
            "id",
            "state",
            "source",
            "started",
            "warning",
        } - self.header.keys():  # all readers use these
            raise KeyError(key)

    def file(self, path: str) -> Any:
        if path in self._files:
            return self._files[path]
        return json.loads(trees.read(self.repo, self.commit, path) or b"null")

    def tasks(self) -> list[dict[str, Any]]:
        """Each task's progress, in the plan's order."""
        stored = (
            self._files.get(path) or json.loads(self.repo.blob(entry.id))
            for path, entry in trees.files(self.repo, self.commit, "tasks").items()
        )
        by_id = {work["group"]["id"]: work for work in stored}
        return [by_id[id] for id in self.file("order.json")["tasks"]]


def stored_run(repo: Repo, name: str) -> StoredRun | None:
    """Call while `reading`."""
    stored = StoredRun(repo, commit) if (commit := repo.ref(RUNS + name)) else None
    if stored and stored.header["name"] != name:  # two drivers would then move one branch
        raise ValueError(f"it is a copy of the run {stored.header['name']}")
    return stored


def header(repo: Repo, name: str) -> dict[str, Any] | None:
    """The run's `run.toml`, if there is such a run."""
    with reading(name):
        return stored.header if (stored := stored_run(repo, name)) else None


def is_unfinished(repo: Repo, name: str, also: tuple[str, ...]) -> bool:
    """In doubt, yes: opening it will tell."""
    try:
        values = header(repo, name)
    except UnreadableRunError:
        return True
    return bool(values and (values["state"] in ("running", "paused", *also) or "ship_after" in values))


def run_id(repo: Repo, name: str) -> str:
    """Of a run that cannot be read: its own if that much can, and otherwise a new one."""
    with suppress(*MALFORMED, *REFUSALS):
        values = tomllib.loads((trees.read(repo, repo.ref(RUNS + name) or "", HEADER) or b"").decode())
        if values["name"] == name and re.fullmatch("[0-9a-f]{8,}", values["id"]):
            return str(values["id"])
    return os.urandom(4).hex()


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
        with reading(self.name):
            if (commit := self.repo.ref(RUNS + self.name)) is None:
                return []
            since, self.commit = self.commit, commit
            return journal(self.repo, commit, since)

    @property
    def is_running(self) -> bool:
        """As of the last news. A run that was cleaned away is not."""
        exists = self.repo.ref(RUNS + self.name)
        return bool(exists and self.commit and StoredRun(self.repo, self.commit).header["state"] == "running")


def status(repo: Repo, name: str) -> dict[str, Any] | None:
    """One run, as `status --json` shows it."""
    with reading(name):
        return _status(name, stored) if (stored := stored_run(repo, name)) else None


def _status(name: str, stored: StoredRun) -> dict[str, Any]:
    run, works = stored.header, stored.tasks()
    last = stored.file("whole.json") if run["state"] == "partial" else None
    warnings = [run["warning"], run["ship_error"], *run.get("notices", ())]
    rows = [
        {
            "id": id,
            "title": step["title"],
            "state": shown_state(work["state"], run["state"]),
            "rounds": work["rounds"],
            "commit": work["commit"] if work["state"] == "merged" else None,
            "reason": work["reason"],
            **(_block(work) if work["state"] == "blocked" else {}),
        }
        for work in works
        for step in work["group"]["steps"]
        for id in step["covers"] or [step["id"]]
        if work["state"] != "withdrawn"
    ]
    return {
        "plan": name,
        "state": run["state"],
        "branch": f"team/{name}",
        "source": run["source"],
        "base": run["base"],
        "base_branch": run.get("base_branch", ""),
        "reason": run.get("reason") or run["warning"] or None,
        "warning": "; ".join(filter(None, warnings)) or None,
        "pull_request": run["pull_request"] or None,
        "exceptions": _unlifted(last) if last and last["head"] == run["tip"] else [],
        "tasks": rows,
    }


def _block(work: dict[str, Any]) -> dict[str, Any]:
    held = _unlifted(work) if work["cause"] == "exception" else []
    return {"cause": work["cause"], "blocked_by": work.get("blocked_by", ""), "exceptions": held}


def _unlifted(work: dict[str, Any]) -> list[dict[str, str]]:
    found = (each["exception"] for each in work.get("exceptions", ()) if not each["allowed_by"])
    return [{key: each[key] for key in ("kind", "file", "claim")} for each in found]


def shown_state(task: str, run: str) -> str:
    """Nothing is at work in a run that has stopped, though each task keeps its place."""
    return "waiting" if run != "running" and task in AT_WORK else task
