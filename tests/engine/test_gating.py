"""Which gates run, on what, and when a result that is known will do."""

import pytest

from tests.engine.script import SETTINGS, Script, task, verdict

JUNIT = [{"name": "unit", "run": "make unit", "junit": "report.xml"}]


def commands(jobs):
    return [job.gate.run for job in jobs]


def test_the_tasks_checks_come_first_and_its_benchmark_last_and_alone():
    gates = [{"name": "slow", "run": "make slow", "stage": "final"}, *SETTINGS["gate"]]
    script = Script(task(1, verify=("one", "two"), benchmark="time it"), gate=gates)
    script.until("1 gate")
    assert script.pending == ["1 gate verify"]
    landing = script.until("1 land")
    assert [(job.gate.name, job.gate.run, job.gate.exclusive) for job in script.past("1 gate")] == [
        ("verify", "one", False),
        ("verify", "two", False),
        ("unit", "make unit", False),
        ("benchmark", "time it", True),
    ]
    assert [each.name for each in landing.gates] == [
        *script.built_in,
        "verify",
        "verify",
        "unit",
        "benchmark",
    ]


def test_a_gate_runs_on_the_candidate_where_the_settings_say():
    script = Script(workers={"scheduler": "tls://far:1"})
    job, work = script.until("1 gate"), script[1]
    assert (job.commit, job.tree, job.subject) == (work.candidate.commit, work.candidate.tree, work.head)
    assert (job.stage, job.speculative, job.workers) == ("task", False, script.run.config.workers)


def test_only_junit_and_benchmark_gates_are_compared_with_the_parent():
    script = Script(task(1, verify=("check",), benchmark="time it"), gate=JUNIT)
    script.until("1 land")
    assert [job.against for job in script.past("1 gate")] == ["", "tree base", "tree base"]
    assert script.past("1 gate benchmark")[0].against_commit == "base"


def test_a_candidate_is_made_under_the_present_plan_and_grants():
    script = Script()
    script.reply("1 build", {"status": "NEEDS_CONTEXT", "files": ["more.py"]})
    script.reply("1 question", {"grant": ["more.py"]})
    job = script.until("1 candidate")
    assert (job.granted, job.spec, job.attempt, job.gates) == (("more.py",), "base", 2, script.built_in)


def test_a_built_in_gate_that_is_installed_meanwhile_judges_before_landing():
    script = Script()
    script.until("1 land")
    script.built_in += ("licences",)
    script.decide()
    assert "licences" in [each.name for each in script.until("1 land").gates]
    assert len(script.past("1 gate")) == 1


@pytest.mark.parametrize("change", [{"setup": "make deps"}, {"gate": [{"name": "unit", "run": "make all"}]}])
def test_a_change_to_how_gates_run_voids_their_passes(change):
    script = Script()
    script.until("1 land")
    script.amend(**change)
    script.until("1 land")
    assert len(script.past("1 gate")) == 2


def test_a_pass_holds_for_the_same_tree_in_a_later_round():
    script = Script()
    script.reply("1 review", verdict("it leaks"))
    script.hand_in_unchanged(1)
    script.until("1 build")
    assert len(script.past("1 gate")) == 1


def test_a_red_tree_gets_one_second_try_and_no_third_until_a_retry():
    script = Script(team={"rounds": 3})
    for _ in range(2):
        script.gate("1 gate", "fail")
        script.hand_in_unchanged(1)
    assert script.play().state == "blocked"
    assert (len(script.past("1 build")), len(script.past("1 gate"))) == (3, 2)
    script.retry()
    script.hand_in_unchanged(1)
    script.gate("1 gate", "fail")
    script.hand_in_unchanged(1)
    assert script.play().state == "ready"


def test_a_flaky_gate_passes_on_its_second_try_and_is_not_run_again():
    script = Script()
    script.gate("1 gate", "fail")
    script.hand_in_unchanged(1)
    script.reply("1 review", verdict("it leaks"))
    script.hand_in_unchanged(1)
    script.until("1 build")
    assert [kind for kind, _, _ in script.told(1)] == ["gate", "review", "review"]
    assert len(script.past("1 gate")) == 2


@pytest.mark.parametrize(("result", "runs"), [("pass", 1), ("fail", 2)])
def test_of_a_gate_in_mid_turn_only_a_pass_counts(result, runs):
    script = Script().hold("1 build")
    script.commit_in_mid_turn(1)
    assert script.gate("1 gate", result).speculative
    assert script.pending == ["1 build"]
    script.hold().until("1 land")
    assert (len(script.past("1 gate")), script[1].rounds) == (runs, 1)


def test_flags_are_looked_for_in_mid_turn_once_the_gates_are_green():
    script = Script().hold("1 build")
    script.commit_in_mid_turn(1)
    script.until("1 gate")
    assert not script[1].probed
    script.gate("1 gate")
    assert script[1].probed and script.pending == ["1 build"]


def after_another(landed, **more):
    """Task 2 changes nothing, so its tree is that of task 1."""
    script = Script(task(1), task(2, **more), task(3)).hold("1 land", "2 build", "3 build")
    script.play()
    if landed:
        script.hold("2 build", "3 build").play()
    script.reply("2 build", {"status": "DONE"})
    script.candidate(2, tree=script[1].candidate.tree)
    return script


@pytest.mark.parametrize("landed", [False, True])
def test_a_tree_that_passed_for_the_task_ahead_is_not_gated_again(landed):
    script = after_another(landed, verify=("own check",))
    script.until("2 review")
    assert commands(script.past("2 gate")) == ["own check"]


def test_the_pass_of_the_latest_landing_is_the_one_that_is_reused():
    script = Script(task(1), task(2, needs=[1]), task(3, needs=[2]), task(4, needs=[3]))
    script.until("4 candidate")
    script.candidate(4, tree=script[3].candidate.tree)
    assert script.pending == ["4 review code"]


def test_a_failure_of_the_task_ahead_is_not_borrowed():
    script = Script(task(1), task(2)).hold("1 before", "2 build")
    script.gate("1 gate", "fail")
    script.reply("2 build", {"status": "DONE"})
    script.candidate(2, tree=script[1].candidate.tree)
    assert "2 gate unit" in script.pending


def test_a_red_gate_is_run_on_the_tip_though_the_tip_passed_it():
    script = Script(task(1), task(2, needs=[1]))
    script.gate("2 gate", "fail")
    job, tip = script.until("2 before"), script[1].candidate
    assert (job.commit, job.tree, job.subject) == (tip.commit, tip.tree, tip.commit)


def test_on_the_tip_a_junit_gate_is_compared_with_the_tip_itself():
    script = Script(gate=JUNIT)
    script.gate("1 gate", "fail")
    job = script.until("1 before")
    assert (job.against, job.against_commit) == ("tree base", "base")


def test_the_tip_is_not_asked_again_for_each_failure_but_is_for_an_error():
    script = Script()
    for result, asked in (("fail", 1), ("fail", 1), ("error", 2)):
        script.gate("1 gate", result)
        script.until("1 build")
        assert len(script.past("1 before")) == asked


@pytest.mark.parametrize(
    ("gate", "result", "output", "says"),
    [
        ("unit", "fail", "2 failed", "the gate unit fails: 2 failed"),
        ("unit", "error", "", "the gate unit could not run"),
        ("verify", "fail", "", "`check` fails"),
    ],
)
def test_the_reason_names_the_gate_and_tells_a_failure_from_an_error(gate, result, output, says):
    script = Script(task(1, verify=("check",)), team={"rounds": 1})
    script.gate(f"1 gate {gate}", result, output=output)
    script.play()
    assert script[1].reason.endswith(says)


def test_after_a_retry_a_red_tree_gets_its_two_tries_again():
    script = Script(red_base=True, team={"rounds": 1})
    script.gate("1 gate unit", "fail")
    script.amend(team={"rounds": 3})
    script.retry("Go on")
    for _ in range(2):
        script.hand_in_unchanged(1)
        script.gate("1 gate unit", "fail")
    assert len(script.past("1 gate unit")) == 3


def test_the_tips_result_is_asked_for_once_for_all_the_rounds_of_a_task():
    script = Script()
    for _ in range(2):
        script.gate("1 gate unit", "fail")
    script.until("1 build")
    assert len(script.past("1 before unit")) == 1


@pytest.mark.parametrize(("before", "is_excused"), [((), False), (("a.test",), True)])
def test_no_fix_is_asked_for_a_host_that_only_the_final_stage_was_refused(before, is_excused):
    script = Script()
    script.gate("1 gate", refused_hosts=before)
    script.gate("final gate", "fail", refused_hosts=("a.test",))
    assert ("fix-1" in script.run.tasks) == is_excused
    assert is_excused or 'hosts = ["a.test"]' in script.run.reason
