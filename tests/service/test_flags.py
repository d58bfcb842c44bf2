"""Whole runs in which the project's tests are run on other trees, and gates are held to what they checked."""

import json
import sys

import pytest

from tests.support.project import part

SUITE = """import unittest
from lib import fees


class Fees(unittest.TestCase):
    def test_fee(self):
        self.assertEqual(fees.fee(10), 12)
"""
MADE = """import unittest


class Made(unittest.TestCase):
    pass


for name in open("lib/cases.txt").read().split():
    setattr(Made, f"test_{name}", lambda self: None)
"""
FILES = {"lib/fees.py": "def fee(a):\n    return a + 2\n", "lib/cases.txt": "a b\n"}
FILES |= {"tests/test_fees.py": SUITE, "tests/test_made.py": MADE}
RUN = f"{sys.executable} -B -m unittest discover -s tests"
TAX = "printf 'def tax(a):\\n    return a * 3\\n' >>lib/fees.py"


def with_test(line):
    return f"{TAX}; printf '    def test_tax(self):\\n        {line}\\n' >>tests/test_fees.py"


def hand_in(project, script, code=0, **gate):
    project.commit(FILES)
    gates = [{"name": "tests", "run": RUN} | gate]
    project.configure(gate=gates, team={"rounds": 1}, sandbox={"read": [sys.prefix, sys.base_prefix]})
    project.cast("build", script)
    project.plan(part(1, "lib/", "tests/"))
    project.run(code=code)
    return json.loads(project.teamgate("report", "work", "--json"))


def test_a_bent_test_is_shown_to_the_reviewer_and_the_person(project):
    settle = """say '{"verdict": "approve", "settle": [{"id": '"$id"', "reason": "SETTLED"}]}'"""
    project.cast("review", f"""id=$(grep -oE '"flag-\\w+"' "$TEAMGATE_BRIEF"); {settle}""")
    report = hand_in(project, "sed -i s/2/3/ lib/fees.py tests/test_fees.py")
    assert [(flag["kind"], flag["file"]) for flag in report["flags"]] == [
        ("old-tests-fail", "tests/test_fees.py")
    ]
    assert "13 != 12" in project.calls("review")[0].prompt
    first = project.teamgate("report", "work").split("\n## ")[1]
    assert first.startswith("Worth a look") and "test_fee" in first and "SETTLED" in first
    assert project.note("team/work")["flag"][0]["reason"] == "SETTLED"
    assert "flag old-tests-fail" in project.teamgate("verify", "team/work")
    assert "the old tests on the new code, for flags: `tests` fails" in project.teamgate("log", "work")


@pytest.mark.parametrize(
    ("script", "claim"),
    [
        (TAX, "no test does"),
        (with_test("self.assertTrue(fees.fee(1))"), "pass without the change"),
        (with_test("self.assertTrue(fees.tax(1))"), "made wrong"),
        (with_test("self.assertEqual(fees.tax(2), 6)"), None),
    ],
)
def test_work_is_untested_unless_a_test_depends_on_it(project, script, claim):
    flags = hand_in(project, script)["flags"]
    assert [(each["kind"], claim in each["claim"]) for each in flags] == [("untested", True)] * bool(claim)


def test_a_gate_can_opt_out_and_is_then_run_only_on_what_would_land(project):
    counted = f"echo >>{project.stage}/runs; {RUN}"
    script = "sed -i s/2/3/ lib/fees.py tests/test_fees.py"
    assert hand_in(project, script, run=counted, evidence=False, list_tests=False)["flags"] == []
    assert (project.stage / "runs").read_text() == "\n\n"  # the task, and the final stage


@pytest.mark.parametrize(
    ("script", "claim"),
    [
        ("echo a >lib/cases.txt", "test_b` ran before"),
        ("echo 'import os; os._exit(0)' >>lib/fees.py", "lists none"),
    ],
)
def test_the_runners_list_shows_a_loss_that_no_parser_sees(project, script, claim):
    [lost] = hand_in(project, script, code=1)["exceptions"]
    assert lost["kind"] == "test" and claim in lost["claim"]


def test_a_deleted_test_is_one_exception_though_parser_and_runner_both_see_it(project):
    assert (
        len(hand_in(project, "sed -i '/def test_fee/,$c\\    pass' tests/test_fees.py", code=1)["exceptions"])
        == 1
    )


def test_a_gate_that_runs_no_test_fails_and_a_first_test_mends_it(project):
    project.configure(check="test -f lib/first || echo 'Ran 0 tests in 0.000s'")
    project.cast("build", "touch lib/first", round=2)
    project.plan(part(1, "lib/"))
    project.run()
    assert "It ran no test" in project.calls("build")[1].prompt


def test_each_gates_fix_lands_and_is_reviewed_with_no_round_spent(project):
    upper = "grep -q v lib/part_1.py || exit 0; sed -i s/v/V/ lib/part_1.py; exit 1"
    project.configure(
        gate=[{"name": "trim", "run": "sed -i 's/ *$//' lib/*.py"}, {"name": "upper", "run": upper}]
    )
    project.cast("build", "echo 'v = 1  ' >lib/part_1.py")
    project.plan(part(1))
    project.run()
    assert project.execute("git", "show", "team/work:lib/part_1.py").stdout == "V = 1\n"
    assert [call.phase for call in project.calls()] == ["build", "review"]
    assert "+V = 1\n" in project.calls("review")[0].prompt
    project.teamgate("verify", "team/work", "--rerun")


@pytest.mark.parametrize(
    ("edit", "lands"),
    [
        ("test ! -f lib/part_1.py || echo '#' >>lib/part_1.py", False),
        ("test ! -f lib/part_1.py || echo more >>notes.md", False),
        ("echo more >>notes.md", True),
    ],
)
def test_a_second_fix_fails_and_so_does_one_past_the_change_unless_the_gate_always_makes_it(
    project, edit, lands
):
    project.configure(check=edit, team={"rounds": 1})
    project.plan(part(1))
    said = project.run(code=not lands)
    assert project.show("notes.md") == "one\ntwo\nthree" and ("It changed" in said) != lands


def test_a_change_that_no_review_covers_gets_the_default_one(project):
    project.configure(review=[{"name": "web", "paths": ["web/"]}])
    project.plan(part(1))
    project.run()
    assert project.note("team/work")["landed"][0]["reviews"] == ["code"]


def test_with_no_review_every_output_says_so(project):
    project.configure(review=[])
    project.plan(part(1))
    outputs = [
        project.run(),
        *(project.teamgate(*each.split()) for each in ("status", "report work", "verify team/work")),
    ]
    assert all("no review" in text and "and reviews" not in text for text in outputs)


def test_verify_fails_while_the_final_review_stands_against_the_tip(project):
    project.configure(review=[{"name": "code"}, {"name": "whole", "stage": "final", "prompt": "All of it."}])
    project.cast(
        "review", f'if test -n "$TASK" -o -e {project.stage}/mended; then accept; else reject GAP; fi'
    )
    project.reply("triage", {"findings": [{"number": 1, "action": "flag", "reason": "outside"}]})
    project.plan(part(1))
    project.run(code=1)
    assert "GAP" in project.teamgate("verify", "team/work", code=1)
    (project.stage / "mended").touch()
    project.teamgate("retry", "work")
    project.run()
    project.teamgate("verify", "team/work")


def test_a_formatter_has_its_say_before_tests_are_frozen(project):
    tests = "test -e lib/part_1.py || test ! -e tests || { echo AssertionError; false; }"
    trim = "test ! -e tests || sed -i 's/ *$//' tests/*"
    project.configure(gate=[{"name": "unit", "run": tests}, {"name": "trim", "run": trim}])
    project.cast("tests", "mkdir tests; echo 'assert 1  ' >tests/test_a.py")
    project.plan(part(1, "tests/", test_first=True))
    project.run()
    assert [call.phase for call in project.calls()] == ["tests", "build", "review"]
