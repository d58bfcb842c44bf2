"""A run in its ref: one commit per change of state, and artifacts that are never rewritten."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields

import tomli_w

from teamgate import redaction
from teamgate.engine.state import Run, Spec, TaskProgress
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.plan.names import safe_name
from teamgate.store import summary
from teamgate.store.format import FORMAT, adapter, validated
from teamgate.text import one_line, plain

_ELSEWHERE = ("spec", "tasks", "plan_level", "landed", "queue", "backoffs")


def task_branch(plan: str, task: str) -> str:
    return f"teammate/{plan}/{safe_name(task)}"


def artifact_path(task: str, name: str) -> str:
    return f"artifacts/{'task-' + safe_name(task) if task else 'plan'}/{safe_name(name)}"


def load(stored: summary.StoredRun) -> Run:
    parts = {"spec": stored.file("spec.json"), "plan_level": stored.file("whole.json")}
    tasks = {work["group"]["id"]: work for work in stored.tasks()}
    header = {key: value for key, value in stored.header.items() if key != "notices"}  # only for `status`
    run = validated(Run, header | stored.file("order.json") | parts | {"tasks": tasks})
    redaction.hide(run.config.trusted().variables)  # whoever reads a run may show its logs
    return run


def read(repo: Repo, name: str) -> Run | None:
    with summary.reading(name):
        return load(stored) if (stored := summary.stored_run(repo, name)) else None


class RunStore:
    """The writer of one run's ref. Only the holder of the daemon's lock has one."""

    def __init__(self, repo: Repo, name: str) -> None:
        self.repo, self.ref = repo, summary.RUNS + name
        with summary.reading(name):
            stored = summary.stored_run(repo, name)
            self.commit = stored.commit if stored else None
            self.run = load(stored) if stored else None
        self._is_upgraded = bool(stored and stored.is_upgraded)

    def save(self, run: Run, why: Sequence[str], artifacts: Mapping[str, trees.Entry] = {}) -> None:
        old = None if self._is_upgraded else self.run  # the files of one commit have one format
        changed = [work for id, work in run.tasks.items() if not old or old.tasks.get(id) is not work]
        order = {"tasks": list(run.tasks), "landed": run.landed, "queue": run.queue}
        edits = {
            summary.HEADER: trees.file(self.repo, _header(run)),
            "order.json": self.document(order | {"backoffs": adapter(dict).dump_python(run.backoffs)}),
            **{f"tasks/{safe_name(work.id)}.json": self._dump(TaskProgress, work) for work in changed},
        }
        if not old or old.spec is not run.spec:
            edits["spec.json"] = self._dump(Spec, run.spec)
        if not old or old.plan_level is not run.plan_level:
            edits["whole.json"] = self._dump(TaskProgress, run.plan_level)
        keep = _commits(run, changed) - (
            _commits(old, (old.tasks.get(w.id) for w in changed)) if old else set()
        )
        self._commit(edits | self._new(artifacts), sorted(keep), why)
        self.run, self._is_upgraded = run, False

    def attach(self, why: str, artifacts: Mapping[str, trees.Entry], keep: Iterable[str] = ()) -> None:
        """Add artifacts, and hold on to commits, without a change of state."""
        if new := self._new(artifacts):
            self._commit(new, [], [why])
        if keep := [each for each in keep if not (self.commit and self.repo.contains(self.commit, each))]:
            self._commit({}, keep, [])

    def document(self, data: object) -> trees.Entry:
        return trees.file(self.repo, json.dumps(data) + "\n")

    def _dump(self, shape: type, value: object) -> trees.Entry:
        return self.document(adapter(shape).dump_python(value))

    def _new(self, artifacts: Mapping[str, trees.Entry]) -> dict[str, trees.Entry]:
        tip = self.commit
        return {
            path: each for path, each in artifacts.items() if not (tip and trees.entry(self.repo, tip, path))
        }

    def _commit(self, edits: Mapping[str, trees.Entry], keep: list[str], why: Sequence[str]) -> None:
        """The first parent is the last state. The others only keep commits from `git gc`."""
        tree = trees.edit(self.repo, self.commit, edits)
        first = self.commit or self.repo.write_commit(tree, [], "start\n")
        commit = self.repo.write_commit(tree, [first, *keep], "".join(one_line(line) + "\n" for line in why))
        self.repo.swap(self.ref, self.commit, commit)
        self.commit = commit


def _header(run: Run) -> str:
    values = {each.name: getattr(run, each.name) for each in fields(run) if each.name not in _ELSEWHERE}
    known = {key: value for key, value in values.items() if value is not None}
    known["seconds"] = round(run.seconds, 0 if run.state == "running" else 2)  # or each state has a new file
    known |= {key: plain(known[key]) for key in ("reason", "warning", "ship_error") if key in known}
    return tomli_w.dumps({"format": FORMAT, **known, "notices": list(map(plain, run.notices))})


def _commits(run: Run, works: Iterable[TaskProgress | None]) -> set[str]:
    found = {run.base, run.spec.commit}
    for work in filter(None, works):
        found.update(work.past_heads, [work.candidate.commit] if work.candidate else [])
    return found - {""}
