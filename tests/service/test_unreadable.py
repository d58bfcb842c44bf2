"""One run or file that cannot be read stops nothing else, and there is a way to be rid of it."""

import json

import pytest

from teamgate.git import trees
from teamgate.git.repo import Repo
from tests.support.project import part, wait_for

REF = "refs/teamgate/runs/work"


def losing(revision):
    def damage(project):
        id = project.git("rev-parse", revision)
        (project.path / ".git/objects" / id[:2] / id[2:]).unlink()

    return damage


def editing(path, old, new):
    def damage(project):
        repo = Repo.find(project.path)
        tip = repo.ref(REF)
        text = trees.read(repo, tip, path).decode().replace(old, new, 1)
        tree = trees.edit(repo, tip, {path: trees.file(repo, text)})
        repo.swap(REF, tip, repo.write_commit(tree, [tip], "edited"))

    return damage


DAMAGES = {
    "a lost file": losing(f"{REF}:tasks/1.json"),
    "a lost commit": losing(REF),
    "an empty ref": lambda project: (project.path / ".git" / REF).write_text(""),
    "an unknown key": editing("tasks/1.json", "{", '{"later": 1, '),
    "a newer format": editing("run.toml", "format = ", "format = 9"),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.slow
def test_an_unreadable_run(project, damage):
    project.cast("build", """say '{"status": "BLOCKED", "blocker": "safety"}'""", task=2)
    project.plan(part(1), part(2))
    project.run(code=1)
    DAMAGES[damage](project)

    assert "teamgate clean work" in project.teamgate("up")
    project.plan(part(1), part(3))
    project.plan(part(1), name="other")
    assert project.outcome("other") == "ready"
    assert project.summary()["state"] == "unreadable"
    assert "teamgate clean work" in project.teamgate("report", "work", code=2)
    project.teamgate("verify", "team/work")

    tip = project.git("rev-parse", "team/work")
    assert ("Cleaned work" in project.teamgate("clean")) == (damage != "a newer format")
    project.teamgate("clean", "work", code=None)
    assert tip in project.git("for-each-ref", "refs/teamgate/archive/work")
    project.git("gc", "--quiet")
    project.run()


@pytest.mark.parametrize("text", ['{"format": 2, "kind": "cancel", "later": 1}', '{"kind": "fly"}', ""])
def test_a_request_that_cannot_be_read_is_refused(project, text):
    project.teamgate("up")
    (request := project.path / ".git/teamgate/requests/0.request").write_text(text)
    assert "Nothing to clean" in project.teamgate("clean")
    wait_for(request.with_suffix(".reply").exists)
    assert json.loads(request.with_suffix(".reply").read_text())["refused"]


def test_a_daemon_of_another_version_is_named(project):
    project.teamgate("up")
    with (project.path / ".git/teamgate/lock").open("r+") as lock:
        pid = lock.read().split()[0]
        lock.seek(0)
        lock.write(f"{pid} daemon".ljust(31))  # as 0.1.0 writes it
    assert "teamgate down" in project.teamgate("clean", code=2)


def test_an_unreadable_record_of_plans_starts_nothing(project):
    project.teamgate("up")
    project.teamgate("down")
    project.plan(part(1))
    (project.path / ".git/teamgate/intake.json").write_text('{"later": 1}')
    project.teamgate("up")
    assert [each["path"] for each in project.status()["ignored"]] == ["plans/work.toml"]


def test_a_run_follows_its_plan_though_that_record_is_lost(project):
    project.cast("build", "hold never")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("never")
    project.teamgate("down")
    (project.path / ".git/teamgate/intake.json").write_text("")
    project.git("rm", "--quiet", "plans/work.toml")
    project.git("commit", "--quiet", "--message=Withdraw it")
    project.teamgate("up")
    assert project.outcome() == "cancelled"


def test_emptied_branches_and_a_copy_of_the_run_stop_nothing(project):
    project.cast("build", """once first && say '{"status": "BLOCKED", "blocker": "safety"}' || build""")
    project.plan(part(1))
    project.run(code=1)
    project.git("update-ref", "refs/teamgate/runs/copy", REF)
    for ref in ("heads/teammate/work/1", "heads/team/work", "teamgate/memory"):
        (project.path / ".git/refs" / ref).write_text("")
    project.teamgate("retry", "work")
    project.run()
    assert project.summary("copy")["state"] == "unreadable"
    assert project.teamgate("clean").count("Cleaned") == 2


def test_files_in_a_worktree_whose_record_is_lost_are_saved(project):
    project.cast("build", "once first && { echo precious >lib/draft.py; hold never; }; build; save")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("never")
    project.kill_daemon()
    (record,) = project.state_folder.glob("*/runs/*/*/0/*.json")
    record.write_text("")
    project.run()
    (saved,) = json.loads(project.teamgate("report", "work", "--json"))["left_out"]
    assert project.git("show", f"{saved['saved']}/lib/draft.py") == "precious"
