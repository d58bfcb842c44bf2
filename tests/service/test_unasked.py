"""Nothing starts, spends or ships unasked, and nothing is lost or left behind."""

import os
import signal
import time

import pytest

from tests.support.project import chain, part, wait_for


def markdown(*titles, bullet="-"):
    tasks = (
        f"## Task {n}: {title}\nFiles: `lib/`\nDepends on: none\n\n{bullet} Build {title}.\n\n"
        for n, title in enumerate(titles, 1)
    )
    return f"# Plan\n\n{''.join(tasks)}"


def ignored(project, count):
    def reasons():
        return [
            each["reason"] for each in project.status()["ignored"] if "before teamgate" not in each["reason"]
        ]

    wait_for(lambda: len(reasons()) == count)
    return reasons()[0]


def test_new_work_under_a_merged_plans_name_is_built_on_todays_code(project):
    project.commit({"plans/work.md": markdown("old")})
    project.run(plan="work")
    project.git("merge", "--quiet", "team/work")
    project.commit({"plans/work.md": markdown("old", bullet="*") + "Status: done\n"})
    project.run(plan="work")
    assert len(project.calls()) == 2
    base = project.commit({"plans/work.md": markdown("new")})
    assert "1 of 1 task merged" in project.run(plan="work")
    assert project.git("rev-parse", "team/work^") == base
    project.teamgate("verify", "team/work")


def test_a_plans_warnings_reach_run_status_and_the_report(project):
    project.commit({"plans/work.md": markdown("a") + "Verify: Look at it.\n"})
    for said in (project.run(plan="work"), project.teamgate("status"), project.teamgate("report", "work")):
        assert "plans/work.md:9" in said


def test_a_base_that_was_rewritten_is_neither_pushed_nor_offered_until_the_run_is_moved(project):
    project.git("init", "--quiet", "--bare", remote := str(project.root / "remote"))
    project.git("remote", "add", "origin", remote)
    project.configure(ship={"push": True})
    project.cast("build", "hold go; build")
    project.write({"private.csv": "names"})
    project.git("add", "private.csv")
    project.plan(part(1))
    running = project.start("run", "work")
    project.wait_at("go")
    project.git("branch", "backup")
    project.git("rm", "--quiet", "private.csv")
    project.git("commit", "--quiet", "--amend", "--no-edit")
    project.release("go")
    said = running.communicate()[0] + project.teamgate("report", "work")
    assert "git merge" not in said and "merges cleanly" not in said and "Ready to merge" not in said
    assert "retry work --onto main" in project.teamgate("status")
    assert not project.git("-C", remote, "for-each-ref")
    project.teamgate("retry", "work", "--onto", "main")
    project.run()
    assert "private.csv" not in project.git("-C", remote, "log", "--name-only", "team/work")


def test_reformatting_and_a_flood_of_plans_start_nothing(project):
    project.commit({"plans/old.md": markdown("a")})
    project.teamgate("up")
    project.commit({"plans/old.md": markdown("a", bullet="*")})
    assert "nothing new" in ignored(project, 1)
    project.commit({f"plans/new{number}.md": markdown("a") for number in range(5)})
    assert "5 plans came at once; `teamgate run new0`" in ignored(project, 6)
    assert not project.status()["runs"]


def test_a_plan_that_is_pulled_with_its_work_starts_nothing(project):
    project.git("clone", "--quiet", ".", other := str(project.root / "other"))
    for name in ("plans/work.md", "lib/built.py"):
        (file := project.root / "other" / name).parent.mkdir(exist_ok=True)
        file.write_text(markdown("a"))
        project.git("-C", other, "add", name)
        project.git("-C", other, "commit", "--quiet", "--message=Elsewhere")
    project.teamgate("up")
    project.git("pull", "--quiet", other, "main")
    assert "may have built it" in ignored(project, 1)


def test_one_limit_holds_for_the_calls_of_all_runs_and_one_command_stops_them(project):
    project.configure(limits={"agents": 1})
    alone = 'mkdir "$STAGE/busy" || signal crowded; sleep 0.2; rmdir "$STAGE/busy"'
    project.cast("build", f'{alone}; test "$TASK" = 1 && build || hold go')
    project.teamgate("up")
    for name in "ab":
        project.plan(*chain(2), name=name)
    project.wait_at("go")
    wait_for(lambda: len(project.status()["runs"]) == 2)
    assert project.teamgate("cancel", "--all").count("Cancelled") == 2
    assert not project.signalled("crowded")


def test_the_days_cap_holds_over_runs_and_restarts(project):
    project.configure(limits={"usd_per_day": 5})
    project.cast("build", """build; say '{"status": "DONE", "usage": {"usd": '$TEAMGATE_USD_LEFT'}}'""")
    for name in "ab":
        project.plan(part(1), name=name)
        assert "usd_per_day" in project.run(code=1, plan=name)
    assert len(project.calls()) == 1


def test_it_says_when_a_cap_cannot_bind_and_counts_what_an_interrupted_call_reported(project):
    project.configure(limits={"usd": 5})
    project.cast("review", """say '{"usage": {"usd": 2}}'; hold go""")
    project.plan(part(1))
    running = project.start("run", "work")
    project.wait_at("go")
    assert "reports no cost" in project.summary()["warning"]
    project.teamgate("cancel", "work")
    running.communicate()
    assert "$2.00" in project.teamgate("report", "work")


def test_an_interrupted_turns_edits_follow_a_repository_that_is_moved_but_not_a_copy(project):
    project.cast("build", "if once first; then echo 'KEPT = 1' >lib/part_1.py; hold go; fi")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("go")
    project.teamgate("down")
    project.path = project.path.rename(project.root / "renamed")
    project.run()
    assert project.show("lib/part_1.py") == "KEPT = 1"
    project.execute("cp", "-a", ".", str(project.root / "copy"))
    project.teamgate("clean", cwd=project.root / "copy")
    assert len(list(project.state_folder.iterdir())) == 2


def test_generated_output_is_neither_committed_nor_saved_beyond_a_cap(project):
    project.cast("build", "build; mkdir out; head -c 30M /dev/zero | split -b 1M - out/x")
    project.plan(part(1, "**"))
    project.run()
    assert "out" not in project.git("ls-tree", "--name-only", "team/work").split()
    assert "too large to save\n\n- Task 1: 21 files" in project.teamgate("report", "work")


def test_a_run_goes_on_through_gc_that_prunes_at_once(project):
    project.teamgate("up")
    project.plan(*chain(6))
    for _ in range(10):
        project.git("gc", "--quiet", "--prune=now", code=None)
    assert project.outcome() == "ready"
    project.teamgate("verify", "team/work")
    project.teamgate("clean")
    project.git("gc", "--quiet")
    project.git("fsck", "--connectivity-only")


def test_clean_mends_refs_that_lost_objects_all_the_same(project):
    project.plan(part(1))
    project.run()
    for name in ("refs/teamgate/runs/work:run.toml", "refs/notes/team^{tree}"):
        id = project.git("rev-parse", name)
        (project.path / ".git/objects" / id[:2] / id[2:]).unlink()
    assert "Cleaned work" in project.teamgate("clean", "work")
    project.git("gc", "--quiet")


@pytest.mark.skipif(not os.path.exists("/proc/self/stat"), reason="needs /proc")  # noqa: PTH110
def test_a_suspended_daemon_is_named_and_its_pause_costs_no_round(project):
    project.configure(agent={"timeout": 4})
    project.cast("build", "hold go; build")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("go")
    os.kill(pid := project.status()["daemon"]["pid"], signal.SIGSTOP)
    until = time.monotonic() + 4
    assert f"kill -CONT {pid}" in project.teamgate("cancel", "work", code=2)
    wait_for(lambda: time.monotonic() > until)  # the agent's time limit has passed on the clock
    os.kill(pid, signal.SIGCONT)
    project.release("go")
    assert (project.outcome(), len(project.calls("build"))) == ("ready", 1)


def test_a_state_folder_that_cannot_be_made_is_named(project):
    project.plan(part(1))
    project.env["XDG_STATE_HOME"] = str(project.path / "notes.md")
    assert "XDG_STATE_HOME" in project.run(code=2)
