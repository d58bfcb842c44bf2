from dataclasses import replace

import pytest

from teamgate.engine import commands
from teamgate.engine.state import GateException
from teamgate.errors import UserError
from tests.engine.script import APPROVE, CONFIRMED, REFUTED, SILENCE, Script, task, verdict

STRAY = GateException("u", "unowned", "ownership", "README", "it changes this", blob="1")
LOST = GateException("t", "test", "tests-kept", "test_a.py", "`test_x` is gone", blob="1")
GUARDED = GateException("g", "guarded", "protected", "Makefile", "it defines the checks", blob="1")
TWO_REVIEWS = [{"name": "code"}, {"name": "web", "paths": ["1.py", "README"]}]


def allowing(*exceptions, reason="the task needs it"):
    return APPROVE | {"allow": [{"id": each.id, "reason": reason} for each in exceptions]}


def with_exceptions(*exceptions, tasks=(), **settings):
    return Script(*tasks, **settings).always(1, exceptions=exceptions)


def allowed_by(script):
    return [each.allowed_by for each in script[1].exceptions]


def allow(script, task="1"):
    script.apply(commands.Allow(script.run.spec, task))


def test_the_reviewer_alone_allows_a_file_outside_the_task():
    script = with_exceptions(STRAY)
    assert script.reply("1 review", allowing(STRAY)).extra["exceptions"] == [STRAY]
    assert script.play().state == "ready"
    assert (allowed_by(script), script.past("1 skeptic")) == ([("reviewer",)], [])


def test_one_skeptic_is_asked_about_all_tests_and_guarded_files():
    script = with_exceptions(STRAY, LOST, GUARDED)
    script.reply("1 review", allowing(STRAY, LOST, GUARDED))
    asked = script.reply("1 skeptic", REFUTED)
    assert asked.extra["exceptions"] == [LOST, GUARDED] and "the task needs it" not in str(asked.extra)
    assert (script.play().state, script[1].rounds, len(script.past("1 skeptic"))) == ("ready", 1, 1)
    assert allowed_by(script) == [("reviewer",), ("reviewer", "skeptic"), ("reviewer", "skeptic")]


@pytest.mark.parametrize(
    "reply", [APPROVE, allowing(LOST), allowing(STRAY, reason=" "), APPROVE | {"allow": "u"}]
)
def test_what_is_not_allowed_by_name_and_with_a_reason_goes_back(reply):
    script = with_exceptions(STRAY)
    script.reply("1 review", reply)
    script.until("1 build")
    assert script.told(1) == [("exception", "README", "it changes this. The code review did not allow it")]


@pytest.mark.parametrize("reply", [CONFIRMED, {"verdict": "inconclusive"}, {"verdict": "refuted"}])
def test_anything_but_a_refutation_with_evidence_sends_it_back(reply):
    script = with_exceptions(LOST)
    script.reply("1 review", allowing(LOST))
    script.reply("1 skeptic", reply)
    script.until("1 build")
    assert allowed_by(script) == [()]


def test_a_silent_skeptic_lifts_nothing_and_costs_no_round():
    script = with_exceptions(LOST)
    script.reply("1 review", allowing(LOST))
    script.reply("1 skeptic", SILENCE, SILENCE)
    assert (script.play().state, script[1].cause, script[1].rounds) == ("blocked", "exception", 1)


def test_no_skeptic_is_paid_for_a_change_that_goes_back_anyway():
    script = with_exceptions(LOST, STRAY)
    script.reply("1 review", allowing(LOST))
    script.until("1 build")
    assert not script.past("1 skeptic") and [name for _, name, _ in script.told(1)] == ["README"]


def test_every_reviewer_that_sees_the_file_must_allow_it():
    script = with_exceptions(STRAY, LOST, review=TWO_REVIEWS)
    script.reply("1 review code", allowing(STRAY, LOST))
    assert script.reply("1 review web", APPROVE).extra["exceptions"] == [STRAY]
    script.until("1 build")
    assert script.told(1) == [("exception", "README", "it changes this. The web review did not allow it")]


def test_with_no_review_only_the_person_can_allow_it():
    script = with_exceptions(STRAY, review=[])
    assert (script.play().state, script[1].cause, script[1].rounds) == ("blocked", "exception", 1)
    allow(script)
    assert (script.play().state, allowed_by(script)) == ("ready", [("person",)])


def test_handed_in_again_it_blocks_at_once_and_the_person_can_allow_it_with_no_new_call():
    script = with_exceptions(STRAY, tasks=(task(1), task(2, needs=[1])))
    script.reply("1 review", APPROVE)
    script.hand_in_unchanged(1)
    assert (script.play().state, script[1].cause, script[2].state) == ("blocked", "exception", "skipped")
    allow(script, None)
    assert (script.play().landed, allowed_by(script)) == (("1", "2"), [("person",)])
    assert (len(script.past("1 build")), len(script.past("1 review"))) == (2, 1)


def test_a_refused_exception_does_not_block_a_task_that_has_more_to_mend():
    script = with_exceptions(STRAY)
    script.reply("1 review", APPROVE, verdict("it is wrong"))
    assert script.until("1 build") and script[1].rounds == 3


def test_the_persons_allowance_outlasts_a_landing_beneath_it_but_not_a_new_commit():
    script = with_exceptions(STRAY, review=[])
    script.play()
    allow(script)
    script.always(1, exceptions=(STRAY,), change="altered by a landing").until("1 land")
    script.apply(commands.UserCommit("1", "another commit"))
    assert script.play().state == "blocked"


def test_a_refused_exception_in_a_frozen_test_blocks_at_once():
    script = Script(task(1, "test_a.py", test_first=True)).always(1, exceptions=(LOST,))
    script.gate("1 gate unit", "fail", by_assertion=True)
    assert (script.play().state, script[1].cause, len(script.past("1 build"))) == ("blocked", "exception", 1)


def test_one_tasks_removal_of_tests_does_not_cover_another_that_lands_with_it():
    tasks = task(2, removes_tests=True, lands_with="1"), task(1, needs=[2])
    assert with_exceptions(LOST, tasks=tasks).until("1 review").extra["exceptions"] == [LOST]


def test_at_the_end_the_person_can_allow_what_a_fix_did_not_undo():
    script = Script(
        gate=[{"name": "all", "run": "x", "stage": "final"}], review=[{"name": "code", "stage": "both"}]
    )
    script.gate("final gate all", "exception", exceptions=(LOST,))
    script.reply("fix-1 build", {"status": "BLOCKED", "blocker": "contradiction"})
    assert script.play().state == "partial"
    allow(script, None)
    script.gate("final gate all", "exception", exceptions=(LOST,))
    assert script.play().state == "ready"


def test_the_person_can_keep_tests_and_guarded_files_to_themselves():
    script = with_exceptions(STRAY, LOST, team={"exceptions": "person"})
    script.reply("1 review", allowing(STRAY, LOST))
    assert (script.play().state, script[1].rounds, script.past("1 skeptic")) == ("blocked", 1, [])
    assert allowed_by(script) == [("reviewer",), ()]
    allow(script)
    assert (script.play().state, allowed_by(script)) == ("ready", [("reviewer",), ("person",)])


def test_the_plan_allows_a_listed_file_and_the_removal_of_tests_and_nothing_else():
    named = replace(GUARDED, is_named=True)
    script = with_exceptions(named, LOST, STRAY, tasks=(task(1, removes_tests=True),))
    assert script.until("1 review").extra["exceptions"] == [STRAY]


def test_there_is_nothing_to_allow_in_a_task_that_is_blocked_for_another_reason():
    script = Script(team={"rounds": 1}).always(1, built_in={"secrets": "fail"})
    assert (script.play().state, script[1].cause, script[1].blocked_by) == ("blocked", "rule", "secrets")
    with pytest.raises(UserError, match="no exception blocks task 1"):
        allow(script)


def test_a_change_to_a_file_that_another_task_holds_waits_for_it():
    script = Script(task(1), task(2)).hold("1 build").always(2, outside=("1.py",))
    script.play()
    assert (script.run.landed, script[2].reason) == ((), "it waits for task 1, which owns 1.py")
    assert (script.hold().play().landed, script[2].rounds) == (("1", "2"), 1)


def test_of_two_tasks_that_change_each_others_files_the_first_goes_first():
    script = Script(task(1), task(2)).always(1, outside=("2.py",)).always(2, outside=("1.py",))
    assert script.play().landed == ("1", "2")


def test_a_task_does_not_wait_for_one_that_is_blocked():
    script = Script(task(1), task(2)).hold("1 build").always(2, outside=("1.py",))
    script.play()
    script.reply("1 build", {"status": "BLOCKED", "blocker": "safety"})
    assert script.play().landed == ("2",)
