"""A tester's tests are frozen only once they fail by an assertion that did not fail before."""

import pytest

from tests.engine.script import DONE, Script, task


def written(*verify, **settings):
    script = Script(
        task(1, "1.py", "test_1.py", test_first=True, verify=verify, benchmark="time"), **settings
    )
    script.reply("1 tests", DONE)
    return script


def test_tests_that_newly_fail_are_frozen_and_go_to_a_fresh_builder_with_all_its_rounds():
    script = written()
    tester = script[1].conversation
    script.candidate(1, blobs={"test_1.py": "new", "test_old.py": ""})
    script.gate("1 gate", "fail", by_assertion=True)
    assert script.pending == ["1 before unit"]
    script.gate("1 before")
    assert (script.pending, script[1].frozen, script[1].rounds) == (["1 build"], {"test_1.py": "new"}, 1)
    assert script[1].conversation not in ("", tester)


def test_the_builder_inherits_notes_and_answers_but_not_the_testers_faults():
    script = written()
    script.retry(note="mind the cache")
    script.reply("1 tests", {"status": "NEEDS_CONTEXT", "question": "which?"})
    script.reply("1 question", {"answer": "this one"})
    script.gate("1 gate", "pass")
    script.gate("1 gate", "fail", by_assertion=True)
    script.until("1 build")
    assert [text for _, _, text in script.told(1)] == ["mind the cache", "this one"]


def test_tests_that_already_pass_go_back_and_no_benchmark_is_run():
    script = written("check")
    script.until("1 tests")
    assert script.told(1) == [("tests", "passing", "")]
    assert [job.gate.name for job in script.past("1 gate")] == ["verify", "unit"]


@pytest.mark.parametrize("second", ["pass", "fail", "error"])
def test_tests_that_fail_with_no_assertion_go_back_with_the_first_output(second):
    script = written("check")
    script.gate("1 gate verify", "fail", output="ImportError")
    script.gate("1 gate unit", second)
    assert (script.pending, script.told(1)) == (["1 tests"], [("tests", "broken", "ImportError")])


@pytest.mark.parametrize(("result", "says"), [("pass", "already pass"), ("fail", "no new failed assertion")])
def test_the_last_round_says_what_was_wrong_with_the_tests(result, says):
    script = written(team={"rounds": 1})
    script.gate("1 gate", result)
    assert says in script[1].reason


def test_any_one_command_may_show_the_failed_assertion():
    script = written("check")
    script.gate("1 gate verify", "error")
    script.gate("1 gate unit", "fail", by_assertion=True)
    script.gate("1 before")
    assert script.pending == ["1 build"]


@pytest.mark.parametrize(("red_base", "next_turn"), [(False, "1 tests"), (True, "1 build")])
def test_an_assertion_that_failed_before_counts_only_on_a_red_base(red_base, next_turn):
    script = written(red_base=red_base)
    script.gate("1 gate", "fail", by_assertion=True)
    script.gate("1 before", "fail", by_assertion=True)
    assert script.pending == [next_turn]


def test_commands_that_cannot_run_block_the_task_and_spend_no_round():
    script = written()
    script.gate("1 gate", "error", output="no runner")
    assert (script[1].state, script[1].cause, script[1].rounds) == ("blocked", "tools", 1)
    assert "no runner" in script[1].reason


@pytest.mark.parametrize(
    ("how", "kind"), [({"conflicts": ("a",)}, "conflict"), ({"built_in": {"ownership": "fail"}}, "gate")]
)
def test_a_red_candidate_goes_back_before_any_test_runs(how, kind):
    script = written()
    script.candidate(1, **how)
    assert (script.pending, script[1].feedback[-1].kind) == (["1 tests"], kind)


def test_no_two_builders_share_a_conversation():
    script = Script(task(1, test_first=True), task(2, test_first=True)).hold("1 build", "2 build", "2 gate")
    for id in (1, 2):
        script.gate(f"{id} gate unit", "fail", by_assertion=True)
        script.until(f"{id} build")
    assert script[1].conversation != script[2].conversation
