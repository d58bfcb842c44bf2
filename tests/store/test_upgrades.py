"""What a released teamgate stored opens whole, and its runs go on. make_release.py made the samples."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from teamgate.checkouts import worktree
from teamgate.git.repo import Repo
from teamgate.jobs import call_log
from teamgate.service import seen_plans, trust
from teamgate.store import paths, runs, summary
from teamgate.store.format import FORMAT
from tests.support.project import Project


@pytest.fixture(params=sorted(Path(__file__).with_name("released").iterdir()), ids=lambda path: path.name)
def old(request, make_project, monkeypatch):
    project = make_project()
    shutil.rmtree(project.path)
    with tarfile.open(request.param) as archive:
        archive.extractall(project.root, filter="data")
    monkeypatch.setenv("HOME", project.env["HOME"])
    project.repo = Repo.find(project.path)
    project.runs = (project.root / "runs").rename(paths.state(project.repo) / "runs")
    project.shown = json.loads((project.root / "shown.json").read_text())
    return project


def within(before, after):
    """Whether `after` says all that `before` did. It may say more."""
    if isinstance(before, dict):
        return all(key in after and within(value, after[key]) for key, value in before.items())
    if isinstance(before, list):
        return len(before) == len(after) and all(map(within, before, after))
    return before == after


def new_calls(project: Project, name):
    report = json.loads(project.teamgate("report", name, "--json"))
    before = project.shown["reports"][name]["spend_by_role"]
    return {
        role: more
        for role, spend in report["spend_by_role"].items()
        if (more := spend["calls"] - before.get(role, {"calls": 0})["calls"])
    }


def test_status_and_reports_say_what_they_said(old):
    assert within(old.shown["status"], old.status())
    for name, before in old.shown["reports"].items():
        after = json.loads(old.teamgate("report", name, "--json"))
        assert {key for key in before if not within(before[key], after[key])} == set(), name
    assert "It is slow." in old.teamgate("log", "ready", "2")
    old.teamgate("verify", "team/ready", "--rerun")


def test_each_run_is_stored_again_in_todays_format_with_nothing_lost(old):
    for name in summary.names(old.repo):
        writer = runs.RunStore(old.repo, name)
        run = writer.run
        writer.save(run, [])
        assert f"format = {FORMAT}\n" in old.git("show", f"{writer.ref}:run.toml")
        assert runs.read(old.repo, name).tasks == run.tasks
        assert runs.read(old.repo, name).spec == run.spec


def test_the_files_beside_git_are_read(old):
    assert trust.RECORD.read(paths.accepted(old.repo)) == runs.read(old.repo, "ready").config.trusted()
    assert seen_plans.RECORD.read(paths.seen_plans(old.repo)).runs["plans/ready.md"] == "ready"
    records = {"calls/*": call_log.STARTED, "answers/*": call_log.ANSWERED, "*/*/*.json": worktree.RECORD}
    for pattern, record in records.items():
        found = list(old.runs.glob(f"*/{pattern}"))
        assert found and all(map(record.read, found))


def test_unfinished_runs_go_on_where_they_were(old):
    old.teamgate("up")
    assert [old.outcome(name) for name in ("reviewing", "working", "filled")] == ["ready"] * 3
    # The call that was cut short is counted too.
    assert new_calls(old, "reviewing") == {"teammate": 1, "reviewer": 4}
    assert old.show("lib/working-1.txt", "working") == "unfinished"
    assert "is at its limit" in old.summary("limited")["reason"]
    for name in ("blocked", "cancelled"):
        old.teamgate("retry", name)
        assert old.outcome(name) == "ready"
        old.teamgate("verify", f"team/{name}")
    assert old.teamgate("clean").count("Cleaned") == 6


def test_an_amendment_voids_only_the_approvals_of_what_it_changes(old):
    plan = (old.path / "plans/reviewing.md").read_text()
    old.commit({"plans/reviewing.md": plan.replace("Write part 3.", "Write part three.")})
    old.run(plan="reviewing")
    assert new_calls(old, "reviewing")["teammate"] == 1
