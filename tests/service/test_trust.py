"""Settings count as the user last accepted them, on every way into a run."""

import json
import os
import signal

import pytest

from tests.support.project import BREAK, SANDBOXED, part, wait_for

needs_sandbox = pytest.mark.skipif(not SANDBOXED, reason="needs bubblewrap")


def block(project, **tables):
    project.configure(team={"rounds": 1}, **tables)
    project.cast("build", f"build; {BREAK}; save")
    project.plan(part(1, "lib/core.txt"))
    project.run(code=1)


def mend_by_hand(project):
    project.git("switch", "--quiet", "teammate/work/1")
    project.commit({"lib/core.txt": "sound\n"})
    project.git("switch", "--quiet", "main")
    wait_for(lambda: project.summary()["state"] == "ready")


def test_a_run_that_a_commit_reopens_does_not_push_once_pushing_is_off(project):
    project.git("init", "--quiet", "--bare", origin := str(project.root / "origin"))
    project.git("remote", "add", "origin", origin)
    block(project, ship={"push": True})
    project.configure(team={"rounds": 1})
    project.teamgate("up")
    mend_by_hand(project)
    assert not project.git("ls-remote", origin)
    assert "goes on with ship as you last accepted" in project.teamgate("log", "work")


@needs_sandbox
def test_a_run_that_a_commit_reopens_is_sandboxed_once_the_sandbox_is_on(project):
    block(project, sandbox={"enabled": False})
    project.configure(team={"rounds": 1})
    project.teamgate("up")
    mend_by_hand(project)
    assert not any("sandbox" in gate for gate in project.note("team/work")["gate"])
    assert "The sandbox was off" in project.teamgate("report", "work")


@needs_sandbox
def test_a_turn_goes_on_in_the_sandbox_as_soon_as_that_is_accepted(project):
    project.configure(sandbox={"enabled": False})
    project.cast(
        "build", f"once first && {{ build; hold never; }}; test -e {project.root}/home/.gitconfig || save"
    )
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("never")
    project.configure()
    project.teamgate("up")
    assert project.outcome() == "ready"
    assert [call.round for call in project.calls("build")] == [1, 1]
    assert project.git("log", "-1", "--format=%s", "teammate/work/1") == "wip"


@pytest.mark.parametrize("record", [None, "", "{}", '{"sandbox": {"enabled": false}}'])
def test_a_lost_record_accepts_nothing(project, record):
    block(project)
    project.configure(team={"rounds": 1}, notify="true")
    path = project.path / ".git/teamgate/accepted.json"
    path.unlink() if record is None else path.write_text(record)
    assert "is paused" in project.teamgate("retry", "work")
    assert "teamgate up" in project.summary()["reason"]


def install_gate(project, name):
    site = project.root / "site"
    (info := site / f"{name}-1.dist-info").mkdir(parents=True)
    (site / f"{name}.py").write_text("def check(change):\n    return []\n")
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[teamgate.gates]\n{name} = {name}:check\n")


@pytest.mark.parametrize("restart", [True, False])
def test_a_gate_that_is_installed_in_mid_run_judges_what_has_not_landed(project, restart):
    install_gate(project, "first")
    project.env["PYTHONPATH"] = str(project.root / "site")
    project.cast("review", "hold review; accept")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("review")
    if restart:
        project.teamgate("down")
    install_gate(project, "second")
    project.teamgate("up")
    project.release("review")
    assert project.outcome() == "ready"
    assert {"first", "second"} <= set(project.note("team/work")["landed"][0]["gates"])
    report = json.loads(project.teamgate("report", "work", "--json"))
    assert report["spend_by_role"]["teammate"]["calls"] == 1


def test_a_request_that_was_left_behind_accepts_nothing(project):
    project.configure(notify="true")
    project.teamgate("up")
    os.kill(project.status()["daemon"]["pid"], signal.SIGSTOP)
    with project.start("up", "--foreground") as asking:
        wait_for(lambda: list(project.path.glob(".git/teamgate/requests/*.request")))
        asking.kill()
    project.kill_daemon()
    project.configure()
    project.teamgate("up")
    project.teamgate("clean")
    assert json.loads((project.path / ".git/teamgate/accepted.json").read_text())["notify"] == ""


def test_shipping_stops_before_its_next_step_once_it_is_off(project):
    project.git("init", "--quiet", "--bare", origin := str(project.root / "origin"))
    project.git("remote", "add", "origin", origin)
    signals = project.stage / "signals"
    wait = f"#!/bin/sh\ntouch {signals}/at-push; until test -e {signals}/push; do sleep 0.02; done\n"
    (project.root / "origin/hooks/pre-receive").write_text(wait)
    (project.root / "origin/hooks/pre-receive").chmod(0o755)
    project.configure(ship={"push": True})
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("push")
    project.configure()
    project.teamgate("up")
    project.release("push")
    assert project.outcome() == "ready"
    assert "team/work" not in project.git("ls-remote", origin)


def test_what_setup_made_with_a_variable_goes_when_that_is_revoked(project):
    project.env["OUR_KEY"] = "revoked"
    setup = 'mkdir -p .venv; test -e .venv/key || echo "$OUR_KEY" >.venv/key'
    project.configure("true", setup=setup, sandbox={"env": ["OUR_KEY"]})
    project.plan(part(1))
    project.run()
    project.configure("! grep revoked .venv/key", setup=setup)
    project.plan(part(2), name="next")
    project.run(plan="next")


def test_a_gate_that_is_mended_works_after_a_retry(project):
    install_gate(project, "mine")
    project.env["PYTHONPATH"] = str(project.root / "site")
    sound = (source := project.root / "site/mine.py").read_text()
    source.write_text("def check(change):\n    raise ValueError('a slip')\n")
    project.teamgate("up")
    project.plan(part(1))
    assert project.outcome() == "blocked"
    source.write_text(sound)
    project.teamgate("retry", "work")
    assert project.outcome() == "ready"
