"""The whole branch: its gates, its review, the fixes, and how the run ends."""

import pytest

from tests.engine.script import APPROVE, CONFIRMED, REFUTED, SETTINGS, SILENCE, Script, task, verdict

BOTH = [{"name": "code", "stage": "both"}]
GIVES_UP = {"status": "BLOCKED", "blocker": "safety"}


def ending(script):
    run = script.play()
    return run.state, run.reason


def sorted_as(*actions):
    return {"findings": [{"number": n, "action": a, "reason": f"why {n}"} for n, a in enumerate(actions, 1)]}


# How it ends


def test_a_run_in_which_all_went_well_is_ready_with_nothing_to_add():
    script = Script(review=BOTH)
    assert ending(script) == ("ready", None)
    assert script.run.checkpoints == ("before final review 1", "after final review 1")


def test_a_plan_with_nothing_to_do_is_ready_and_says_so():
    state, reason = ending(Script(task(1, done=True)))
    assert state == "ready" and "nothing" in reason


@pytest.mark.parametrize(("others", "state"), [([], "blocked"), ([task(3)], "partial")])
def test_a_run_with_stuck_tasks_is_never_ready_and_names_them(others, state):
    script = Script(task(1), task(2, needs=[1]), *others)
    script.reply("1 build", GIVES_UP)
    assert ending(script) == (state, "not landed: 1, 2")


def test_tests_that_were_red_before_and_still_are_get_a_mention():
    script = Script(task(1, verify=("check",)))
    script.gate("final gate unit", output="a is still red")
    script.gate("final gate verify", output="b too")
    assert ending(script) == ("ready", "in the gate unit, a is still red; in the gate verify, b too")


# Gates


def test_every_gate_and_each_landed_check_runs_again_on_the_whole_branch():
    gates = [*SETTINGS["gate"], {"name": "slow", "run": "make slow", "stage": "final"}]
    tasks = task(1, verify=("a", "b")), task(2, verify=("b",)), task(3, verify=("never landed",))
    script = Script(*tasks, gate=gates)
    script.reply("3 build", GIVES_UP)
    run = script.play()
    assert [job.gate.run for job in script.past("final gate")] == ["make unit", "make slow", "a", "b"]
    assert {(job.commit, job.stage) for job in script.past("final gate")} == {(run.tip, "final")}
    [whole] = script.past("final candidate")
    assert (whole.parent, whole.gates) == ("base", ())


def test_final_gates_run_side_by_side_and_the_review_waits_for_all():
    script = Script(task(1, verify=("check",)), review=BOTH).hold("final gate verify")
    script.until("final gate")
    assert script.pending == ["final gate unit", "final gate verify"]
    script.play()
    assert script.pending == ["final gate verify"]


def test_a_gate_that_cannot_run_is_no_pass_and_gets_no_fix():
    script = Script(task(1, verify=("check",)))
    script.gate("final gate unit", "fail")
    script.gate("final gate verify", "error")
    assert ending(script) == ("partial", "at the end, `check` could not run")
    assert not script.run.fixes


def test_a_retry_runs_the_final_gates_anew():
    script = Script()
    script.gate("final gate", "error")
    script.play()
    script.retry()
    assert ending(script) == ("ready", None)
    assert len(script.past("final gate")) == 2


# Fixes


def test_red_gates_get_one_fix_and_then_the_whole_stage_again():
    script = Script(task(1, verify=("check",)), review=BOTH)
    script.gate("final gate unit", "fail", output="2 failed")
    script.gate("final gate verify", "fail", output="no match")
    [step] = script["fix-1"].group.steps
    assert step.text == "The check `make unit` fails:\n\n2 failed\n\nThe check `check` fails:\n\nno match"
    assert ending(script) == ("ready", None)
    assert script.run.landed == ("1", "fix-1") and len(script.past("final gate")) == 4
    assert [job.commit for job in script.past("final review")] == [script.run.tip]
    assert script.run.checkpoints == ("before final review 2", "after final review 2")


def fails_at_the_end(script):
    script.gate("final gate unit", "fail", output="2 failed")
    return script.until("fix-1 build") and script["fix-1"]


def test_a_fix_is_a_task_with_the_files_and_grants_of_all_that_landed():
    script = Script(task(1, "a.py", "b.py"), task(2, "b.py", "c.py"), task(3))
    script.reply("3 build", GIVES_UP)
    script.reply("1 build", {"status": "NEEDS_CONTEXT", "files": ["more.py"]})
    script.reply("1 question", {"grant": ["more.py"]})
    fix = fails_at_the_end(script)
    [step] = fix.group.steps
    assert fix.group.files == step.files == ("a.py", "b.py", "c.py")
    assert (fix.granted, fix.group.task_ids) == (("more.py",), ("fix-1",))
    assert fix.group.title == step.title and step.title


def test_a_file_stays_restricted_for_the_fix_unless_some_task_was_free_to_change_it():
    tasks = task(1, "lib/", restricted=("lib/api.py", "lib/db.py", "setup.py")), task(2, "lib/db.py")
    assert fails_at_the_end(Script(*tasks)).group.restricted == ("lib/api.py", "setup.py")


def test_tests_stay_frozen_for_the_fix_unless_a_later_task_changed_them():
    script = Script(task(1, "1.py", "test_a.py", "test_b.py", test_first=True), task(2, "test_b.py"))
    tests = {"test_a.py": "a", "test_b.py": "b"}
    script.candidate(1, blobs=tests)
    script.gate("1 gate", "fail", by_assertion=True)
    script.until("1 build")
    script.candidate(1, blobs=tests | {"1.py": "code"})
    assert fails_at_the_end(script).frozen == {"test_a.py": "a"}


def test_there_are_two_fixes_at_most_and_two_more_after_a_retry():
    script = Script()
    for fixes in (2, 4):
        for number in range(3):
            script.gate("final gate", "fail", output=f"failure {number}")
        state, reason = ending(script)
        assert (state, script.run.fixes) == ("partial", fixes) and reason.endswith("failure 2")
        script.retry()
    assert script.run.landed == ("1", "fix-1", "fix-2", "fix-3", "fix-4")
    assert script["fix-1"].task_hash != script["fix-2"].task_hash


def test_a_fix_that_is_blocked_gets_no_successor():
    script = Script()
    fails_at_the_end(script)
    script.reply("fix-1 build", GIVES_UP)
    assert (script.play().state, script.run.fixes) == ("partial", 1)


# The review


def objected(*claims, triage):
    script = Script(review=BOTH)
    script.reply("final review", verdict(*claims))
    script.reply("final triage", triage)
    return script


def test_the_lead_sorts_numbered_findings_before_any_skeptic_is_asked():
    script = Script(review=BOTH)
    script.reply("final review", verdict("it leaks", "it races"))
    assert script.pending == ["final triage"]
    numbered = [{"number": 1, "claim": "it leaks"}, {"number": 2, "claim": "it races"}]
    assert script.reply("final triage", sorted_as("fix", "dismiss")).extra["findings"] == numbered
    assert [job.extra["doubt"] for job in script.jobs] == [""]
    script.reply("final skeptic", REFUTED)
    assert [job.extra["doubt"] for job in script.jobs] == ["why 2"]


@pytest.mark.parametrize("triage", [sorted_as("fix"), sorted_as("dismiss"), sorted_as(), SILENCE])
def test_the_lead_alone_cannot_drop_a_finding(triage):
    script = objected("it leaks", triage=triage)
    script.reply("final skeptic", CONFIRMED)
    assert script["fix-1"].group.steps[0].text == "The code review found: it leaks"


def test_the_findings_of_each_review_are_sorted_anew():
    script = objected("it leaks", triage=sorted_as("fix"))
    script.reply("final review", verdict("it races"))
    assert script.pending == ["final triage"]


@pytest.mark.parametrize(
    ("skeptic", "reviewer"),
    [(CONFIRMED, []), (REFUTED, [verdict("it leaks")]), (REFUTED, [SILENCE, SILENCE])],
    ids=["confirmed", "insisted on", "not withdrawn"],
)
def test_a_standing_finding_outside_the_plan_gets_no_fix_and_needs_the_person(skeptic, reviewer):
    script = objected("it leaks", triage=sorted_as("flag"))
    script.reply("final skeptic", skeptic)
    for reply in reviewer:
        script.reply("final review", reply)
    assert ending(script) == ("partial", "a finding outside the plan needs you: it leaks")
    assert [each.evidence for each in script.run.plan_level.reviews[-1].flagged] == ["why 1"]
    assert not script.run.fixes


def test_a_flagged_finding_that_falls_needs_nobody():
    script = objected("it leaks", triage=sorted_as("flag"))
    script.reply("final skeptic", REFUTED)
    script.reply("final review", APPROVE)
    assert ending(script) == ("ready", None)


def test_a_flag_outlives_a_later_approval_until_the_person_retries():
    script = objected("it leaks", "it races", triage=sorted_as("fix", "flag"))
    assert ending(script) == ("partial", "a finding outside the plan needs you: it races")
    assert script["fix-1"].group.steps[0].text == "The code review found: it leaks"
    script.retry()
    assert ending(script) == ("ready", None)


def test_a_retry_forgives_the_flag_of_the_very_last_review():
    script = objected("it leaks", triage=sorted_as("flag"))
    script.play()
    script.retry()
    assert ending(script) == ("ready", None)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("code", ("partial", "the final code review gave no verdict: it crashed")), ("docs", ("ready", None))],
)
def test_silence_is_no_approval_but_an_advisory_reviewer_may_be_silent(name, expected):
    script = Script(review=[*BOTH, {"name": "docs", "stage": "final"}])
    script.reply(f"final review {name}", SILENCE, SILENCE)
    assert ending(script) == expected
