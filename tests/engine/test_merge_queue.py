"""The order of landing, and whose fault a red candidate is."""

import pytest

from teamgate.engine.state import Probed
from tests.engine.script import APPROVE, DONE, Script, label, task, verdict


def test_a_task_is_gated_then_reviewed_then_landed():
    script = Script()
    for job, state in (("1 gate unit", "gating"), ("1 review code", "reviewing"), ("1 land", "queued")):
        script.until(job)
        assert (script.pending, script[1].state) == ([job], state)
    assert script.until("1 land").candidate == script[1].candidate


# Stacking


def test_each_candidate_is_stacked_on_the_one_ahead_and_waits_for_it():
    script = Script(task(1), task(2)).hold("1 review")
    script.play()
    assert script[2].candidate.parent == script[1].candidate.commit
    assert (script[2].state, script.pending) == ("queued", ["1 review code"])
    assert script.hold().play().landed == ("1", "2")
    assert len(script.past("2 gate")) == 1


def test_while_the_one_ahead_has_no_candidate_none_is_made_behind_it():
    script = Script(task(1), task(2)).hold("1 candidate")
    script.play()
    assert (script.run.queue, script.pending) == (("1", "2"), ["1 candidate"])


def test_when_the_one_ahead_goes_back_the_next_is_gated_anew_while_its_review_goes_on():
    script = Script(task(1), task(2)).hold("1 review", "2 review", "2 gate")
    script.until("1 review")
    script.gate("2 gate")
    review = script.until("2 review")
    script.reply("1 review", verdict("it leaks"))
    script.until("1 build")
    assert review in script.jobs and script[2].state == "gating"
    script.hold("1 build", "2 gate").reply("2 review", APPROVE)
    script.play()
    assert "2 gate unit" in script.pending and not script.run.landed
    assert script.hold("1 build").until("2 land").candidate.parent == "base"
    assert len(script.past("2 review")) == 1


def red_behind_another(how):
    """Task 1 is in review, task 2 is red on top of it, and task 3 has just been handed in."""
    script = Script(task(1), task(2), task(3)).hold("1 review", "2 build", "3 build")
    script.until("1 review")
    script.reply("2 build", DONE)
    how(script)
    script.reply("3 build", DONE)
    return script


RED = [lambda script: script.gate("2 gate", "fail"), lambda script: script.candidate(2, conflicts=("a",))]


@pytest.mark.parametrize("how", RED, ids=["gate", "conflict"])
def test_red_behind_another_costs_no_round_and_nothing_is_stacked_on_it(how):
    script = red_behind_another(how)
    assert script.pending == ["1 review code", "3 candidate"]
    assert script.until("3 candidate").parent == script[1].candidate.commit
    script.reply("1 review", verdict("it leaks"))
    assert script.hold("1 build").play().landed == ("2", "3")
    assert script[2].rounds == 1


@pytest.mark.parametrize("how", RED, ids=["gate", "conflict"])
def test_red_behind_another_goes_back_with_the_new_tip_once_that_has_landed(how):
    script = red_behind_another(how)
    script.hold("3 candidate").until("2 build")
    assert script.run.landed == ("1",) and script[2].merge == script.run.tip


def test_a_review_goes_on_while_its_change_is_red_behind_another():
    script = Script(task(1), task(2), task(3)).hold("1 review", "2 review", "3 review")
    script.play()
    script.reply("2 review", verdict("it leaks"))
    script.until("2 build")
    script.hold("1 review", "2 build", "3 review").gate("3 gate", "fail")
    script.reply("3 review", verdict("it races"))
    script.until("3 build")
    assert script.told(3) == [("review", "code", "it races")]


def test_nothing_lands_while_the_front_waits_to_learn_whose_fault_it_is():
    script = Script(task(1), task(2)).hold("1 before")
    script.gate("1 gate", "fail")
    script.play()
    assert (script[2].state, script.pending) == ("queued", ["1 before unit"])
    script.gate("1 before")
    assert "2 land" in script.pending


def test_work_begun_on_a_dependency_is_not_judged_without_it():
    script = Script(task(1), task(2, needs=[1]), team={"lookahead": True}).hold("1 review")
    script.play()
    assert script[2].candidate.parent == script[1].candidate.commit
    script.reply("1 review", verdict("it leaks"))
    script.until("1 build")
    assert script.hold("1 build").play().landed == ()
    assert script.pending == ["1 build"]
    assert script.hold().play().landed == ("1", "2")


# In mid-turn


def test_a_commit_in_mid_turn_is_gated_on_top_of_the_queue():
    script = Script(task(1), task(2, needs=[1]), team={"lookahead": True}).hold("1 review", "2 build")
    script.play()
    assert script.pending == ["1 review code", "2 build"]
    script.commit_in_mid_turn(2)
    assert script.until("2 gate").against_commit == script[1].candidate.commit


def test_a_commit_in_mid_turn_is_not_gated_while_its_dependency_is_being_mended():
    script = Script(task(1), task(2, needs=[1]), team={"lookahead": True}).hold("1 review", "2 build")
    script.play()
    script.reply("1 review", verdict("it leaks"))
    script.until("1 build")
    script.commit_in_mid_turn(2)
    assert script.pending == ["1 build", "2 build"]


@pytest.mark.parametrize("how", [{"conflicts": ("a",)}, {"built_in": {"secrets": "fail"}}])
def test_a_red_candidate_in_mid_turn_costs_nothing_and_runs_no_command(how):
    script = Script().hold("1 build")
    script.commit_in_mid_turn(1)
    script.candidate(1, **how)
    assert (script.pending, script[1].rounds, script.told(1)) == (["1 build"], 1, [])


# Going back


def test_every_objection_goes_back_under_its_reviewers_name():
    script = Script(review=[{"name": "code"}, {"name": "security"}], team={"rounds": 1})
    script.reply("1 review", verdict("it leaks", minor=["a typo"]), verdict("it is open to all"))
    script.play()
    assert script.told(1) == [
        ("review", "code", "it leaks"),
        ("review", "security", "it is open to all"),
        ("minor", "code", "a typo"),
    ]
    assert "code review objects: it leaks" in script[1].reason


def test_every_red_built_in_gate_goes_back_before_any_command_runs():
    script = Script(team={"rounds": 1})
    script.candidate(1, built_in={"ownership": "fail", "secrets": "fail"})
    assert script.told(1) == [("gate", name, f"{name} says so") for name in ("ownership", "secrets")]
    assert "ownership fails" in script[1].reason and not script.past("1 gate")


def test_a_red_built_in_gate_does_not_wait_for_those_ahead():
    script = red_behind_another(lambda script: script.candidate(2, built_in={"secrets": "fail"}))
    assert "2 build" in script.pending


def test_a_built_in_gate_that_breaks_is_no_pass_and_spends_no_round():
    script = Script()
    script.candidate(1, built_in={"ownership": "fail", "secrets": "error"})
    assert (script[1].state, script[1].cause, script[1].rounds) == ("blocked", "tools", 1)
    assert "secrets could not run" in script[1].reason


def test_a_conflict_goes_back_with_its_paths():
    script = Script(team={"rounds": 1})
    script.candidate(1, conflicts=("a.py", "b.py"))
    assert script.told(1) == [("conflict", "", "a.py\nb.py")]
    assert "a.py b.py" in script[1].reason


# Whose fault a red command is


def fate(script):
    return script[1].cause if script[1].state == "blocked" else label(*script.jobs)


@pytest.mark.parametrize(
    ("gate", "result", "on_the_tip", "expected"),
    [
        ("unit", "fail", "pass", "1 build"),
        ("unit", "fail", "fail", "base"),
        ("unit", "fail", "error", "base"),
        ("unit", "error", "pass", "1 build"),
        ("unit", "error", "fail", "tools"),
        ("unit", "error", "error", "tools"),
        ("verify", "error", "pass", "1 build"),
        ("verify", "error", "fail", "1 build"),
        ("verify", "error", "error", "tools"),
    ],
)
def test_the_same_command_on_the_tip_tells_whose_fault_it_is(gate, result, on_the_tip, expected):
    script = Script(task(1, verify=("check",)))
    script.gate(f"1 gate {gate}", result, output="with the change")
    script.gate(f"1 before {gate}", on_the_tip, output="on the tip")
    assert fate(script) == expected
    if expected != "1 build":
        assert script[1].reason.endswith("on the tip" if expected == "base" else "with the change")


def test_a_red_command_goes_back_with_its_output():
    script = Script()
    script.gate("1 gate", "fail", output="2 failed")
    script.gate("1 before")
    assert (script.told(1), script[1].merge) == ([("gate", "unit", "$ make unit\n2 failed")], "")


def test_a_tasks_own_check_is_expected_to_fail_on_the_tip():
    script = Script(task(1, verify=("check",)))
    script.gate("1 gate verify", "fail")
    assert fate(script) == "1 build"


@pytest.mark.parametrize(("result", "expected"), [("fail", "1 build"), ("error", "1 before unit")])
def test_on_a_red_base_a_failure_is_the_tasks_but_an_error_may_not_be(result, expected):
    script = Script(red_base=True)
    script.gate("1 gate", result)
    assert fate(script) == expected


def test_a_fix_is_not_excused_by_the_red_tip_that_it_is_to_mend():
    script = Script()
    script.gate("final gate", "fail")
    script.gate("fix-1 gate", "fail")
    assert script.pending == ["fix-1 build"]


@pytest.mark.parametrize(
    ("gate", "owns", "granted", "expected"),
    [
        ("verify", "check.sh", [], "1 build"),
        ("verify", "1.py", ["check.sh"], "1 build"),
        ("verify", "1.py", [], "1 before verify"),
        ("unit", "check.sh", [], "1 before unit"),
    ],
)
def test_a_check_that_cannot_start_may_lack_the_tasks_own_script(gate, owns, granted, expected):
    script = Script(task(1, owns, verify=("sh check.sh",)), gate=[{"name": "unit", "run": "sh check.sh"}])
    script.reply("1 build", {"status": "NEEDS_CONTEXT", "files": ["other.py"]})
    script.reply("1 question", {"grant": granted})
    script.gate(f"1 gate {gate}", "error")
    assert fate(script) == expected


def cannot_start(script, gate="verify", not_found=True):
    script.gate(f"1 gate {gate}", "error", not_found=not_found)
    script.gate("1 before", "error")
    return script


def test_the_leads_check_is_dropped_if_its_program_is_missing_and_the_person_is_told():
    script = cannot_start(Script(task(1, lead_verify=("made-up", "real")), gate=[]))
    assert script.play().state == "ready"
    assert script[1].group.verify == ("real",)
    [decision] = script.run.spec.decisions
    assert "made-up" in decision


def test_the_leads_check_stays_if_it_is_the_only_one():
    assert fate(cannot_start(Script(task(1, lead_verify=("made-up",)), gate=[]))) == "tools"


def test_the_leads_check_stays_if_it_broke_in_another_way():
    assert fate(cannot_start(Script(task(1, lead_verify=("hangs",))), not_found=False)) == "tools"


@pytest.mark.parametrize("gate", ["verify", "unit"])
def test_a_check_that_the_person_wrote_is_never_dropped(gate):
    assert fate(cannot_start(Script(task(1, verify=("missing",))), gate)) == "tools"


def test_nothing_is_stacked_on_a_candidate_that_a_built_in_gate_has_stopped():
    script = Script(task(1), task(2), team={"rounds": 1}).always(1, built_in={"secrets": "fail"})
    assert script.play().landed == ("2",)
    assert {job.parent for job in script.past("2 candidate")} == {"base"}


def test_flags_are_looked_for_beside_the_gates_and_the_review_waits_for_them():
    script = Script().hold("1 probe")
    script.until("1 gate unit")
    assert script.pending == ["1 gate unit", "1 probe"]
    script.play()
    assert script.pending == ["1 probe"]


def test_flags_that_were_found_on_a_red_tree_are_looked_for_again():
    script = Script(task(1), task(2), team={"rounds": 1}).hold("2 probe", "1 gate", "2 gate")
    job = script.until("2 probe")
    script._record(job, Probed(job.change, 0, job.tree, runs=("the old tests fail",)))
    script.gate("1 gate unit", "fail")
    assert script.hold("2 probe").until("2 probe").tree != job.tree
