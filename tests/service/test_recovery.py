"""Crashes, limits and a hostile machine."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from benchmarks import soak
from tests.support.project import SANDBOXED, chain, part, wait_for

BOTH_MODES = pytest.mark.parametrize("sandboxed", sorted({False, SANDBOXED}))
ESCAPE = "setsid bash -c 'sleep 120; :' \"$STAGE/escapee\" </dev/null &>/dev/null &"


@BOTH_MODES
def test_kill_9_leaves_no_process_and_the_turn_resumes_with_its_edits(make_project, sandboxed):
    project = make_project(sandboxed=sandboxed)
    project.cast(
        "build",
        f"""if once a; then
          echo KEPT >lib/part_1.py; touch "$(git rev-parse --git-dir)/index.lock"
          {ESCAPE}
          hold never
        fi; save""",
    )
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("never")
    assert soak.processes_of(project)
    project.kill_daemon()
    wait_for(lambda: not soak.processes_of(project), 10)
    for lock in ("refs/notes/team", "refs/teamgate/runs/work", "refs/heads/team/work"):
        (project.path / f".git/{lock}.lock").parent.mkdir(exist_ok=True)
        (project.path / f".git/{lock}.lock").touch()
    project.run()
    assert project.show("lib/part_1.py") == "KEPT"
    first, second = project.calls("build")
    assert (first.round, first.conversation) == (second.round, second.conversation)


@BOTH_MODES
def test_a_killed_agent_spends_no_round_a_crashed_or_hung_one_does_and_all_keep_their_work(
    make_project, sandboxed
):
    project = make_project(sandboxed=sandboxed)
    project.configure(agent={"timeout": 3})
    project.cast("build", f"echo A >>lib/part_1.py\n{ESCAPE}\nonce a && kill -9 $$; exit 1", round=1)
    project.cast("build", "echo B >>lib/part_1.py; save; hold never", round=2)
    project.cast("build", "true", round=3)
    project.plan(part(1))
    project.run()
    assert [call.round for call in project.calls("build")] == [1, 1, 2, 3]
    assert project.show("lib/part_1.py") == "A\nA\nB"
    assert not soak.processes_of(project)


def test_a_killed_gate_or_setup_is_run_again_and_judges_nothing(project):
    once = f"mkdir {project.stage}/%s 2>/dev/null && kill -9 $$; true"
    project.configure(once % "gate", setup=once % "setup")
    project.plan(part(1))
    project.run()
    assert len(project.calls("build")) == 1
    assert "killed 1 time" in project.git("notes", "--ref=team", "show", "team/work")
    assert {gate["result"] for gate in project.note("team/work")["gate"]} == {"pass"}


def test_a_gate_whose_checkout_vanishes_is_not_believed(project):
    wait = (
        f"touch {project.stage}/signals/at-go; until test -e {project.stage}/signals/go; do sleep 0.02; done"
    )
    project.configure(f"{wait}; ! grep -rqs MADE lib", team={"rounds": 1})
    project.teamgate("up")
    project.cast("build", "build")
    project.plan(part(1))
    project.wait_at("go")
    shutil.rmtree(next(project.state_folder.glob("*/gates")))
    project.release("go")
    assert project.outcome() == "blocked"


def test_a_crash_while_a_finished_turn_is_collected_repeats_no_call_and_leaves_no_filter(project):
    project.commit({".gitattributes": "lib/part_1.py filter=slow\n"})
    stage = project.stage
    project.git("config", "filter.slow.clean", f"mkdir {stage}/signals/at-filter && sleep 100; cat")
    project.cast("build", "build")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("filter")
    project.kill_daemon()
    wait_for(lambda: not soak.processes_of(project), 10)
    project.run()
    assert len(project.calls("build")) == 1


def test_an_interrupted_call_is_on_the_bill_as_unknown(project):
    paid = {"usage": {"usd": 1, "tokens": 10}}
    project.cast("build", f"once a && hold never; build; say '{json.dumps(paid | {'status': 'DONE'})}'")
    project.reply("review", paid | {"verdict": "approve"})
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("never")
    project.kill_daemon()
    said = project.run()
    assert "3 agent calls" in said
    assert "at least $2.00" in said


def test_gc_again_and_again_in_mid_run_harms_nothing(project):
    project.expects_no_bug = False
    project.teamgate("up")
    project.plan(*(part(id) for id in range(8)))
    while project.summary()["state"] in (None, "running"):
        project.git("gc", "--quiet", code=None)
    assert project.summary()["state"] == "ready"
    project.git("fsck", "--strict")


def test_a_crash_between_moving_the_branch_and_recording_it_lands_the_task_once(project):
    project.plan(part(1))
    project.run()
    tip = project.git("rev-parse", "team/work")
    landing = project.git(
        "log", "--first-parent", "--format=%H", "--grep=merged as", "refs/teamgate/runs/work"
    )
    project.git("update-ref", "refs/teamgate/runs/work", f"{landing}^")
    project.run()
    assert project.git("rev-parse", "team/work") == tip
    assert len(project.calls()) == 2


def test_random_kills_end_in_a_proven_branch(tmp_path):
    assert soak.one_run(tmp_path, seed=1, tasks=8, most_kills=6) > 0


def test_deleting_every_checkout_and_collecting_garbage_in_mid_turn_harms_nothing(project):
    project.expects_no_bug = False  # whichever step loses its folder logs that, and is done again
    project.cast("build", "build; save; hold go; echo more >>lib/part_2.py", task=2, round=1)
    project.teamgate("up")
    base = project.plan(*chain(3))
    wait_for(lambda: project.git("show", "teammate/work/2:lib/part_2.py", code=None))
    for folder in project.state_folder.glob("*/*/"):
        shutil.rmtree(folder, ignore_errors=True)
    project.git("gc", "--quiet", "--prune=now")
    project.release("go")
    assert project.outcome() == "ready"
    assert project.landed() == ["1", "2", "3"]
    assert project.git("rev-parse", "main") == base
    assert project.git("diff", "--name-status", "main", "team/work").count("A\t") == 3
    project.git("fsck", "--strict")


def test_rejected_and_amended_commits_survive_gc(project):
    project.cast("build", 'build; save; git rev-parse HEAD >"$STAGE/first"', round=1)
    project.cast("build", "build; git commit -qa --amend -m again", round=2)
    project.cast("review", "reject no", round=1)
    project.plan(part(1))
    project.run()
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--quiet", "--prune=now")
    assert (
        project.note((project.stage / "first").read_text().strip())["review"][0]["verdict"]
        == "request_changes"
    )
    project.git(
        "merge-base",
        "--is-ancestor",
        (project.stage / "first").read_text().strip(),
        "refs/teamgate/runs/work",
    )


def test_of_daemons_started_at_once_one_stays(project):
    starts = [project.start("up") for _ in range(3)]
    said = [each.communicate()[0] for each in starts]
    assert [each.returncode for each in starts] == [0, 0, 0]
    assert sum("already" not in text for text in said) == 1
    project.plan(part(1))
    assert project.outcome() == "ready"
    assert len(project.calls("build")) == 1


def test_ctrl_c_exits_130_and_run_resumes(project):
    project.cast("build", "once a && hold never; build")
    project.plan(part(1))
    running = project.start("run", "plans/work.toml")
    project.wait_at("never")
    running.send_signal(signal.SIGINT)
    running.communicate()
    assert running.returncode == 130
    assert not soak.processes_of(project)
    project.run(plan="work")
    assert project.summary()["tasks"][0]["rounds"] == 1


def test_a_follower_takes_over_from_a_killed_daemon_but_not_from_a_stopped_one(project):
    project.cast("build", "once a && hold one; once b && hold two; build")
    project.teamgate("up")
    project.plan(part(1))
    follower = project.start("run", "plans/work.toml")
    project.wait_at("one")
    wait_for(lambda: not list((project.path / ".git/teamgate/requests").iterdir()))
    os.kill(project.status()["daemon"]["pid"], signal.SIGKILL)
    project.wait_at("two")
    project.teamgate("down")
    follower.communicate()
    assert follower.returncode == 130
    assert project.status()["daemon"] is None


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_spends_no_round_and_the_daemon_goes_on_when_there_is_room(small_disk, project):
    project.expects_no_bug = False
    project.cast("build", "hold go; seq 99999 >lib/part_1.py || exit 1")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("go")
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}/filler", "bs=64k"], capture_output=True)
    project.release("go")
    wait_for(lambda: "disk is full" in (project.summary()["reason"] or ""))
    (small_disk / "filler").unlink()
    wait_for(lambda: project.summary()["state"] == "ready")
    assert project.summary()["tasks"][0]["rounds"] == 1
    project.git("fsck")


def test_a_rate_limit_holds_the_agent_until_its_reset_and_spends_no_round(project):
    limited = """say '{"error": "limit", "message": "slow down", "until": '$(($(date +%s) + 1))'}'"""
    project.cast("build", f"if once a; then build; {limited}; fi")
    project.teamgate("up")
    project.plan(part(1))
    assert "slow down" in wait_for(lambda: project.summary().get("reason"))
    assert project.outcome() == "ready"
    assert [call.round for call in project.calls("build")] == [1, 1]


def test_a_hold_is_every_runs_and_a_long_one_is_notified(project):
    project.configure(notify=f'echo "$TEAMGATE_STATE" >>{project.stage}/signals/notified')
    project.cast("build", """say '{"error": "limit", "until": '$(($(date +%s) + 90000))'}'""")
    project.teamgate("up")
    project.plan(part(1))
    wait_for(lambda: project.signalled("notified"))
    project.plan(part(2), name="next")
    assert "(until " in wait_for(lambda: project.summary("next").get("reason"))
    assert len(project.calls()) == 1


def test_a_bad_login_pauses_the_run_says_so_and_notifies(project):
    project.configure(notify=f'echo "$TEAMGATE_PLAN $TEAMGATE_STATE" >>{project.stage}/notified')
    project.cast(
        "review", """if once a; then say '{"error": "login", "message": "Log in again."}'; else accept; fi"""
    )
    project.plan(part(1))
    assert "Log in again." in project.run(code=1)
    assert project.summary()["state"] == "paused"
    project.run()
    assert len(project.calls("build")) == 1
    assert (project.stage / "notified").read_text() == "work paused\nwork ready\n"


@pytest.mark.parametrize(("limit", "low"), [("usd", 1.5), ("tokens", 150)])
def test_a_spending_limit_pauses_the_run_until_it_is_raised(project, limit, low):
    project.configure(limits={limit: low})
    project.cast("build", """build; say '{"status": "DONE", "usage": {"usd": 1, "tokens": 100}}'""")
    project.plan(*chain(3))
    assert f"limits.{limit}" in project.run(code=1)
    project.run(code=1)
    assert len(project.calls("build")) == 2
    project.configure(limits={limit: low * 10})
    project.run()
    assert len(project.calls("build")) == 3


def test_the_time_limit_stops_a_turn(project):
    project.configure(limits={"hours": 0.0003})
    project.cast("build", "hold never")
    project.plan(part(1))
    assert "limits.hours" in project.run(code=1)
    assert not soak.processes_of(project)


def test_a_worktree_that_has_lost_its_git_directory_keeps_its_edits(project):
    project.cast("build", "if once a; then build; hold never; fi; save || exit 1")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("never")
    project.kill_daemon()
    shutil.rmtree(next(project.state_folder.glob("*/runs/*/seats/0/git")))
    project.run()
    assert project.summary()["tasks"][0]["rounds"] == 1
