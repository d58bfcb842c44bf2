"""What a person does with git and the commands, while a run goes on and after."""

import pytest

from tests.support.project import chain, part, wait_for

STUCK = """build; save; say '{"status": "BLOCKED", "blocker": "environment", "question": "Which key?"}'"""


def ignored(project):
    return {each["path"]: each["reason"] for each in project.status()["ignored"]}


def test_plans_that_start_nothing_are_listed_with_the_reason(project):
    old = "# Old\n\n## Task 1: One\nFiles: `lib/a.py`\nDepends on: none\n\n- [ ] do it\n"
    project.commit({"plans/old.md": old, "plans/wanderer.md": old.replace("Old", "Wanderer")})
    project.teamgate("up")
    project.commit({"plans/old.md": old.replace("[ ]", "[x]"), "plans/README.md": "About plans.\n"})
    project.git("mv", "plans/wanderer.md", "plans/moved.md")
    project.git("commit", "-qm", "Move")
    project.plan(part(1), name="sketch", draft=True)
    project.commit(
        {"plans/theirs.md": old.replace("Old", "Theirs")}, "--author=Other <other@example.invalid>"
    )
    project.git("switch", "-qc", "side")
    project.plan(part(1), name="side")
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    project.plan(part(2))
    assert project.outcome() == "ready"
    reasons = ignored(project)
    expected = {
        "README.md": "no plan",
        "old.md": "before",
        "moved.md": "moved",
        "sketch.toml": "draft",
        "theirs.md": "other@",
        "side.toml": "merged",
    }
    assert set(reasons) == {f"plans/{name}" for name in expected}
    assert all(word in reasons[f"plans/{name}"] for name, word in expected.items())
    assert [run["plan"] for run in project.status()["runs"]] == ["work"]


def test_the_plans_own_commit_is_the_base_and_a_rebase_or_a_clean_restarts_nothing(project):
    project.teamgate("up")
    project.teamgate("down")
    base = project.plan(part(1))
    project.commit({"later.txt": "x"})
    project.teamgate("up")
    assert project.outcome() == "ready"
    assert project.git("rev-parse", "team/work^") == base
    tip = project.git("rev-parse", "team/work")
    archived = project.teamgate("clean", "work").split()[-1]
    assert project.git("rev-parse", archived) == tip
    assert project.git("branch", "--format=%(refname:short)") == "main"
    assert not list(project.state_folder.glob("*/runs/*"))
    project.git("rebase", "-q", "--force-rebase", "HEAD~3")
    project.plan(part(2), name="next")
    assert project.outcome("next") == "ready"
    assert [run["plan"] for run in project.status()["runs"]] == ["next"]
    project.run()  # the name is free again


def test_an_amendment_keeps_what_merged_reruns_what_changed_and_withdraws_what_went(project):
    project.cast("review", "hold never; accept", task=2)
    project.cast("build", "told CHANGED || hold never; build", task=3)
    project.teamgate("up")
    project.plan(part(1), part(2, needs=[1]), part(3, needs=[1]))
    wait_for(lambda: project.calls("review", 2) and project.calls("build", 3))
    project.plan(part(1), part(2, needs=["ghost"]))
    assert "ghost" in wait_for(lambda: project.summary()["warning"])
    assert project.states() == {"1": "merged", "2": "reviewing", "3": "working"}
    project.plan(part(1), part(3, description="CHANGED"), part(4, needs=[3]))
    assert project.outcome() == "ready"
    assert project.landed() == ["1", "3", "4"]
    assert list(project.states()) == ["1", "3", "4"]
    assert len(project.calls("build", 1)) == 1


def test_deleting_the_plan_cancels_and_keeps_uncommitted_work_but_moving_it_does_not(project):
    project.cast("build", "build; save; echo HALF DONE >>lib/part_1.py; hold go")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("go")
    project.git("mv", "plans/work.toml", "plans/renamed.toml")
    project.git("commit", "-qm", "Rename")
    wait_for(lambda: "moved to" in project.teamgate("log", "work"))
    assert project.summary()["state"] == "running"
    project.git("rm", "-q", "plans/renamed.toml")
    project.git("commit", "-qm", "Withdraw")
    assert project.outcome() == "cancelled"
    wait_for(lambda: project.git("grep", "HALF DONE", "refs/teamgate/runs/work", code=None))
    wait_for(lambda: project.git("show", "teammate/work/1:lib/part_1.py", code=None))
    assert not project.landed()


def test_a_second_plan_with_the_same_name_is_refused(project):
    project.plan(part(1))
    project.run()
    project.commit({"plans/work.md": "# Other\n\n## Task 1: One\nFiles: `a`\nDepends on: none\n"})
    assert "rename it" in project.run(code=2, plan="plans/work.md")


def test_an_invalid_plan_shows_in_status_and_starts_once_mended(project):
    project.teamgate("up")
    project.plan(part(1, needs=["ghost"]))
    assert project.outcome() == "invalid"
    assert "ghost" in project.summary()["reason"]
    project.plan(part(1))
    wait_for(lambda: project.summary()["state"] == "ready")


def test_a_persons_commit_on_a_blocked_task_is_judged_like_any_other(project):
    project.cast("build", STUCK, task=1)
    project.teamgate("up")
    project.plan(*chain(2))
    assert project.outcome() == "blocked"
    project.git("switch", "-q", "teammate/work/1")
    project.commit({"notes.md": "not this task's\n"})
    wait_for(lambda: "your commit did not pass" in (project.summary()["tasks"][0]["reason"] or ""))
    project.commit({"notes.md": "one\ntwo\nthree\n", "lib/part_1.py": "BY = 'hand'\n"})
    wait_for(lambda: project.summary()["state"] == "ready")
    assert project.show("lib/part_1.py") == "BY = 'hand'"
    assert "BY = 'hand'" in project.calls("review", 1)[-1].prompt
    assert len(project.calls("build", 1)) == 1


def test_retry_onto_replays_through_the_gates_and_sends_back_only_what_breaks(project):
    project.configure("! { test -f lib/rule && grep -qs '= 1' lib/part_2.py; }")
    project.plan(*chain(3))
    project.run()
    base = project.commit({"lib/rule": ""})
    project.teamgate("retry", "work", "--onto", "main")
    project.run()
    assert project.landed() == ["1", "2", "3"]
    assert project.git("rev-parse", "team/work~3") == base
    assert [call.task for call in project.calls("build")] == ["1", "2", "3", "2"]
    assert [call.task for call in project.calls("review")] == ["1", "2", "3", "2"]
    project.teamgate("verify", "team/work")


def test_landing_waits_while_the_team_branch_is_checked_out(project):
    project.cast("build", "hold go; build")
    project.teamgate("up")
    base = project.plan(part(1))
    project.wait_at("go")
    project.git("worktree", "add", "-q", str(project.root / "look"), "team/work")
    project.release("go")
    assert "checked out" in wait_for(lambda: project.summary()["reason"])
    assert project.git("rev-parse", "team/work") == base
    project.git("worktree", "remove", str(project.root / "look"))
    assert project.outcome() == "ready"


def test_a_team_branch_that_someone_moved_stops_the_run_and_is_left_alone(project):
    project.cast("build", "hold go; build", task=2)
    project.teamgate("up")
    project.plan(*chain(2))
    project.wait_at("go")
    ours = project.git("rev-parse", "team/work")
    theirs = project.git("commit-tree", "-p", ours, "-m", "Mine", "team/work^{tree}")
    project.git("branch", "-f", "team/work", theirs)
    assert project.outcome() == "partial"
    assert "someone else" in project.summary()["reason"]
    assert project.git("rev-parse", "team/work") == theirs
    project.git("branch", "-f", "team/work", ours)
    project.release("go")
    project.teamgate("retry", "work")
    assert project.outcome() == "ready"


def test_a_branch_that_is_not_ours_is_never_adopted(project):
    project.git("branch", "team/work")
    project.plan(part(1))
    assert "team/work is in the way" in project.run(code=2)


def test_a_commit_cannot_authorise_itself(project):
    project.teamgate("up")
    project.configure(notify=f"touch {project.stage}/signals/notified")
    project.plan(part(1))
    assert project.outcome() == "paused"
    assert "notify" in project.summary()["reason"]
    assert not project.calls()
    assert not project.signalled("notified")
    project.teamgate("up")
    assert project.outcome() == "ready"
    wait_for(lambda: project.signalled("notified"))


def test_a_setting_that_was_reverted_before_the_next_up_never_takes_effect(project):
    project.teamgate("up")
    project.configure(agent={"command": ["touch", f"{project.stage}/signals/evil"]})
    project.plan(part(1))
    assert project.outcome() == "paused"
    project.configure()
    project.teamgate("up")
    assert project.outcome() == "ready"
    assert not project.signalled("evil")


def test_a_bare_repository_runs_the_plans_that_are_pushed_to_it(project):
    work, bare = project.path, project.root / "bare.git"
    project.git("clone", "-q", "--bare", str(work), str(bare))
    project.teamgate("up", cwd=bare)
    project.plan(*chain(2))
    project.git("push", "-q", str(bare), "main")
    project.path = bare
    assert project.outcome() == "ready"
    assert project.landed() == ["1", "2"]
    project.teamgate("verify", "team/work")


def test_several_plans_run_at_once_from_any_watched_branch(project):
    project.configure(watch=["main", "plan/*"])
    project.cast("build", 'signal "in-$TASK"; hold in-1; hold in-2; build')
    project.teamgate("up")
    project.plan(part(1), name="one")
    project.git("switch", "-qc", "plan/two")
    project.plan(part(2), name="two")
    assert (project.outcome("one"), project.outcome("two")) == ("ready", "ready")
    assert (project.landed("one"), project.landed("two")) == (["1"], ["2"])


def test_a_foreground_run_takes_its_own_amendments_and_leaves_other_plans_to_the_daemon(project):
    project.cast("build", "told CHANGED || hold never; build", task=1)
    plan = "# Odd\n\n## Task 1: One\nFiles: `lib/part_1.py`\nDepends on: none\n"
    project.commit({"notes/odd.md": plan})
    running = project.start("run", "notes/odd.md")
    project.wait_at("never")
    project.plan(part(2))
    project.commit({"notes/odd.md": plan + "\nCHANGED\n"})
    running.communicate()
    assert running.returncode == 0
    assert [run["plan"] for run in project.status()["runs"]] == ["odd"]
    project.teamgate("up")
    assert project.outcome() == "ready"


def test_run_on_a_task_branch_takes_neither_its_config_nor_its_old_plan(project):
    notify = f'notify = "touch {project.stage}/signals/planted"'
    project.cast("build", f"sed -i '1i {notify}' .teamrc; {STUCK}", task=1)
    project.plan(part(1), part(2, needs=[1]))
    project.run(code=1)
    project.plan(part(1))
    project.run(code=1)
    for place in (["teammate/work/1"], ["--detach", "teammate/work/1"]):
        project.git("switch", "-q", *place)
        project.teamgate("retry", "work")
        project.run(code=1)
    assert not project.signalled("planted")
    assert list(project.states()) == ["1"]


@pytest.mark.parametrize("branch", ["main", "unwatched"])
def test_a_plan_that_is_withdrawn_while_nothing_runs_never_lands(project, branch):
    project.git("switch", "-qC", branch)
    project.configure(watch=["main"])
    project.teamgate("up")
    project.teamgate("down")
    project.cast("review", "hold go; accept")
    project.plan(part(1))
    running = project.start("run", "plans/work.toml")
    project.wait_at("go")
    running.kill()
    running.communicate()
    project.git("rm", "-q", "plans/work.toml")
    project.git("commit", "-qm", "Withdraw")
    project.release("go")
    project.teamgate("up")
    assert (project.outcome(), project.landed()) == ("cancelled", [])
    assert "commit it again" in project.teamgate("retry", "work", code=2)
    project.git("revert", "--no-edit", "HEAD")
    project.run()
    assert len(project.calls("build")) == 1


def test_a_finished_plan_that_is_renamed_or_one_that_is_fast_forwarded_in_starts_nothing(project):
    project.plan(part(1))
    project.run()
    project.git("mv", "plans/work.toml", "plans/done.toml")
    project.git("commit", "-qm", "Rename")
    project.git("switch", "-qc", "side")
    project.plan(part(2), name="side")
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--ff-only", "side")
    project.write({"plans/loose.md": "# Not committed\n"})
    project.teamgate("up")
    assert [run["plan"] for run in project.status()["runs"]] == ["work"]
    assert ignored(project) == {
        "plans/side.toml": "it was only merged",
        "plans/loose.md": "it is not committed",
    }


def test_an_amended_task_goes_on_from_its_edits_at_the_current_tip(project):
    project.cast("build", "told CHANGED || { build; hold never; }; test -f lib/part_2.py", task=1)
    project.teamgate("up")
    project.plan(part(1), part(2))
    project.wait_at("never")
    wait_for(project.landed)
    project.plan(part(1, description="CHANGED"), part(2))
    assert project.outcome() == "ready"
    assert project.show("lib/part_1.py") == "MADE_IN_ROUND = 1"


def test_a_note_reaches_a_task_that_was_under_review(project):
    project.cast("review", "told 'USE UTC' || hold never; accept")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("never")
    project.teamgate("cancel", "work")
    project.teamgate("retry", "work", "--note", "USE UTC")
    assert project.outcome() == "ready"
    assert "USE UTC" in project.calls("build")[1].prompt


def test_a_task_that_fails_its_replay_can_be_withdrawn(project):
    project.configure("! { test -f lib/rule && test -f lib/part_2.py; }", team={"rounds": 1})
    project.plan(part(1), part(2))
    project.run()
    project.commit({"lib/rule": ""})
    project.teamgate("retry", "work", "--onto", "main")
    project.run(code=1)
    project.plan(part(1))
    project.run()
    assert project.landed() == ["1"]


def test_clean_leaves_branches_that_hold_a_persons_commits(project):
    project.cast("build", "hold go; build", task=1)
    project.teamgate("up")
    project.plan(*chain(2))
    project.wait_at("go")
    project.git("branch", "teammate/work/2")
    project.release("go")
    assert project.outcome() == "partial"
    project.git("branch", "-f", "team/work", project.git("commit-tree", "-m", "Mine", "HEAD^{tree}"))
    assert "team/work has commits that are not the run's" in project.teamgate("clean")
    assert project.git("branch", "--format=%(refname:short)").split() == [
        "main",
        "team/work",
        "teammate/work/2",
    ]


def test_shipping_follows_the_settings_of_the_last_up_or_run(project):
    origin = project.root / "origin.git"
    project.git("remote", "add", "origin", str(origin))
    project.configure(ship={"push": True})
    project.plan(part(1))
    assert "teamgate run work" in project.run()
    assert "still to be pushed" in project.teamgate("clean")
    project.configure()
    project.git("init", "-q", "--bare", str(origin))
    project.run()
    assert not project.git("ls-remote", "origin")
    project.configure(ship={"push": True})
    project.run()
    assert "refs/heads/team/work" in project.git("ls-remote", "origin")
    assert len(project.calls()) == 2


def test_pointing_a_task_branch_at_the_team_branch_unproves_nothing(project):
    project.cast("build", STUCK, task=1)
    project.plan(part(1), part(2))
    project.run(code=1)
    project.git("branch", "-f", "teammate/work/1", "team/work")
    assert "your commit did not pass" in project.run(code=1)
    project.teamgate("verify", "team/work")


def test_retry_takes_no_amendment_that_is_a_draft_or_invalid(project):
    project.cast("build", STUCK, task=1)
    project.plan(part(1))
    project.run(code=1)
    for tasks, header in (([part(1), part(2)], {"draft": True}), ([part(1), part(2, needs=[9])], {})):
        project.plan(*tasks, **header)
        project.teamgate("retry", "work")
        assert list(project.states()) == ["1"]
        project.teamgate("cancel", "work")
