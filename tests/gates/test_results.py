import random
import subprocess
import sys

import pytest

from teamgate_gates.results import assertion, benchmark, junit, runners, still_red


def report(cases):
    """From words such as `group:name:failure`."""
    rows = (f"{case}:system-out".split(":") for case in cases.split())
    body = "".join(f'<testcase classname="{row[0]}" name="{row[1]}"><{row[2]}/></testcase>' for row in rows)
    return junit.read(f"<testsuite>{body}</testsuite>".encode())


@pytest.mark.parametrize(
    ("after", "passes"),
    [
        ("a:x a:y:failure", True),
        ("b:x b:y:failure", True),
        ("a:renamed a:y", True),
        ("a:x:failure a:y", False),
        ("a:x:skipped a:y", False),
        ("a:y", False),
        ("a:y b:unrelated", False),
        ("a:x a:y a:z:error", False),
    ],
)
def test_what_passed_must_still_pass(after, passes):
    assert (not junit.regressions(report("a:x a:y:failure"), report(after))) == passes


def test_a_lost_test_is_an_exception_and_a_broken_one_a_failure():
    after = report("a:y:skipped a:z:failure")
    assert [each.kind for each in junit.regressions(report("a:x a:y a:z"), after)] == ["test", None, "test"]


@pytest.mark.parametrize("xml", [b"", b"<a", b"<a/>", b'<!DOCTYPE a [<!ENTITY b "c">]><a><testcase/></a>'])
def test_an_unusable_report_is_refused(xml):
    with pytest.raises(ValueError, match="JUnit"):
        junit.read(xml)


def test_a_suite_that_could_not_be_collected_may_come_back_red(tmp_path):
    def run(source):
        (tmp_path / "test_a.py").write_text(source)
        command = [sys.executable, "-B", "-m", "pytest", "--disable-plugin-autoload", "--junitxml=r.xml"]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        return junit.read((tmp_path / "r.xml").read_bytes()), assertion.failed_by_assertion(output)

    tests = "def test_a(): assert 1\ndef test_b(): assert [] == [1]\n"
    (broken, said), (red, says) = run("import absent\n" + tests), run(tests)
    assert (broken.failed_by_assertion, said, red.failed_by_assertion, says) == (False, False, True, True)
    assert red.failing == ("test_a::test_b",)
    assert not junit.regressions(broken, red)
    assert junit.regressions(red, broken)


@pytest.mark.parametrize(
    ("output", "by_assertion"),
    [
        ("FAIL: test_a\nAssertionError: False is not true", True),
        ("    assert a\nImportError: no", False),
        ("  \x1b[2mexpect(\x1b[22mreceived).toBe(expected)", True),
        ("  > 3 | expect(a()).toBe(1)\nTypeError: a is not a function", False),
        ("--- FAIL: TestA (0.00s)\n    a_test.go:7: got 1", True),
        ("./a_test.go:7:2: undefined: A\nFAIL a [build failed]", False),
        ("thread 'a' panicked at src/lib.rs:3:5:\nassertion `left == right` failed", True),
        ("thread 'a' panicked at src/lib.rs:3:5:\nnot yet implemented", False),
    ],
)
def test_failing_by_assertion(output, by_assertion):
    assert assertion.failed_by_assertion(output) == by_assertion


@pytest.mark.parametrize(("ratio", "least", "most"), [(1, 0, 10), (0.7, 950, 1000)])
def test_only_a_real_gain_passes_in_noise(ratio, least, most):
    rng = random.Random(0)

    def timings(scale):
        return [
            scale * rng.lognormvariate(0, 0.12) * rng.choice([1] * 19 + [2]) for _ in range(benchmark.PAIRS)
        ]

    assert least <= sum(benchmark.judge(timings(1), timings(ratio))[0] for _ in range(1000)) <= most


def test_a_tiny_gain_is_not_worth_it():
    assert not benchmark.judge([1.0] * 20, [0.99] * 20)[0]


@pytest.mark.parametrize(
    ("output", "ran_none"),
    [
        ("Ran 0 tests in 0.000s\n\nOK", True),
        ("3 skipped in 0.01s", True),
        ("# tests 0\n# pass 0\n", True),
        ("No test files found, exiting with code 0", True),
        ("?   \texample.com/a\t[no test files]", True),
        ("No tests were found!!!", True),
        ("[INFO] No tests to run.", True),
        ("make: 'test' is up to date.", True),
        ("?   \texample.com/a\t[no test files]\nok  \texample.com/b\t0.01s", False),
        ("test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", False),
        ("make: Nothing to be done for 'all'.", False),
        ("", False),
    ],
)
def test_only_the_runners_own_word_says_that_no_test_ran(output, ran_none):
    assert bool(runners.why_none_ran(output)) == ran_none


@pytest.mark.parametrize(
    ("code", "output", "commands", "is_excused"),
    [
        (1, "FAILED t.py::old - AssertionError: error 4\n1 failed, 1 passed", ["ruff check", "pytest"], True),
        (139, "", ["pytest"], False),
        (2, "", ["pytest"], False),
        (1, "", ["pytest", "grep -r breakpoint"], False),
        (1, "a.py:3:1: F401 `os` imported but unused", ["sh all.sh"], False),
        (1, "!!! stopping after 1 failures !!!", ["pytest -x"], False),
    ],
)
def test_an_old_failure_excuses_nothing_else(code, output, commands, is_excused):
    cause = still_red.other_cause(report("a:old:failure a:y"), (code, output), (1, ""), commands)
    assert (not cause) == is_excused
