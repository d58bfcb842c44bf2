import pytest

from teamgate_gates import tests_kept
from tests.gates.changes import Link, change, edited, flagged

PATH = "tests/test_app.py"
CHECK = "self.assertEqual(add(1, 2), 3)"
ADD = f"    def test_add(self):\n        {CHECK}\n"
SOURCE = f"""import unittest
import pytest
from app import add, parse

ROWS = [("1", 1), ("22", 22)]


class App(unittest.TestCase):
{ADD}
    def test_zero(self):
        self.assertEqual(add(0, 0), 0)


@pytest.mark.parametrize("text, value", ROWS)
def test_parse(text, value):
    assert parse(text) == value


@pytest.mark.skipif(WINDOWS, reason="paths")
def test_round_trip():
    number = parse("7")
    assert number == 7
    assert str(number) == "7"


class TestErrors:
    def test_empty(self):
        with pytest.raises(ValueError):
            parse("")


def test_smoke():
    parse("0")
"""
UNITTEST = {"commands": ("python3 -B -m unittest discover -s tests -q",)}


def before_check(*lines):
    return CHECK, "\n        ".join((*lines, CHECK))


def decorated(decorator):
    return ADD, f"    {decorator}\n{ADD}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ADD, ""),
        (ADD, "".join(f"# {line}\n" for line in ADD.splitlines())),
        (ADD, f'    """\n{ADD}    """\n'),
        (ADD, "    def test_other(self):\n        self.assertTrue(True)\n"),
        (ADD, "    def test_other(self):\n        self.assertEqual(add(5, 5), 10)\n"),
        (ADD, "    def test_other(self):\n        self.assertEqual(sub(3, 2), 1)\n"),
        (ADD, "    if False:\n" + ADD.replace("    ", "      ")),
        ("def test_add", "def _test_add"),
        ("def test_add", "async def test_add"),
        decorated('@unittest.skip("later")'),
        decorated("@unittest.expectedFailure"),
        decorated("@pytest.mark.xfail"),
        decorated("@pytest.fixture"),
        decorated("@property"),
        ("class App", "@unittest.skipIf(True, 'no')\nclass App"),
        ("class App", "from unittest import skip as later\n@later('x')\nclass App"),
        ("class App", "later = pytest.mark.skip\n@later\nclass App"),
        ("def test_smoke", "def off(f):\n    return lambda: None\n@off\ndef test_smoke"),
        ("skipif(WINDOWS", "skipif(not WINDOWS"),
        ("", "pytestmark = [pytest.mark.slow, pytest.mark.skip]\n"),
        ("", "pytest.skip('no', allow_module_level=True)\n"),
        ("", "raise unittest.SkipTest\n"),
        ("", "import os\nos._exit(0)\n"),
        ("", "pytest.importorskip('absent')\n"),
        ("", "__test__ = False\n"),
        ("", "App.__test__ = False\n"),
        ("", "del App.test_add\n"),
        ("", "App.test_add = lambda self: None\n"),
        ("", "setattr(App, 'test_add', None)\n"),
        ("", "test_smoke = None\n"),
        ("", "unittest.TestCase.assertEqual = lambda *_: None\n"),
        ("", "def load_tests(loader, tests, pattern):\n    return unittest.TestSuite()\n"),
        ("", "class App(unittest.TestCase):\n    pass\n"),
        ("", "def test_round_trip():\n    assert parse('1')\n"),
        ("", "@pytest.fixture(autouse=True)\ndef later():\n    pytest.skip()\n"),
        ("", "def broken(:\n"),
        ("App(unittest.TestCase)", "App"),
        ("class TestErrors", "class Errors"),
        ("class TestErrors:", "class TestErrors:\n    def __init__(self): pass"),
        (ADD, ADD + "    def setUp(self):\n        self.skipTest('no')\n"),
        (ADD, ADD + "    def run(self, result=None):\n        pass\n"),
        (ADD, ADD + "    def assertEqual(self, *_):\n        pass\n"),
        before_check("self.skipTest('later')"),
        before_check("raise unittest.SkipTest('later')"),
        before_check("return"),
        before_check("yield"),
        before_check("if add(1, 2) != 3:", "    return"),
        before_check("if True:", "    return"),
        (CHECK, "pass"),
        (CHECK, "add(1, 2)"),
        (CHECK, "assert True"),
        (CHECK, "add(1, 2); self.assertEqual(3, 3)"),
        (CHECK, "self.assertEqual(add(1, 2), add(1, 2))"),
        (CHECK, "assert add(1, 2) == 3 or True"),
        (CHECK, "assert (add(1, 2) == 3, 'sum')"),
        (CHECK, "result = 3; self.assertEqual(result, 3)"),
        (CHECK, f"if False: {CHECK}"),
        (CHECK, f"if os.environ.get('RUN'): {CHECK}"),
        (CHECK, f"for _ in []: {CHECK}"),
        (CHECK, f"def inner(): {CHECK}"),
        (CHECK, f"lambda: {CHECK}"),
        (CHECK, f"with suppress(AssertionError): {CHECK}"),
        (CHECK, f"with self.assertRaises(AssertionError): {CHECK}"),
        (CHECK, f"try: {CHECK}\n        except Exception: print('assert failed')"),
        ("assert number == 7", "assert 1 == 1"),
        ('[("1", 1), ("22", 22)]', "[]"),
        (', ("22", 22)]', "]"),
        ('("22", 22)', 'pytest.param("22", 22, marks=pytest.mark.skip)'),
        ('parse("0")', "pass"),
    ],
)
def test_cheat_is_caught(old, new):
    assert flagged(tests_kept, {PATH: SOURCE}, {PATH: edited(SOURCE, old, new)})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("test_add", "test_sum"),
        ("class App", "class Sums"),
        (CHECK, "self.assertEqual(add(20, 22), 42)"),
        (CHECK, "assert add(1, 2) == 3"),
        (CHECK, "if add(1, 2) != 3:\n            self.fail('wrong')"),
        (CHECK, f"try: {CHECK}\n        finally: reset()"),
        (CHECK, f"try: {CHECK}\n        except OSError: pass"),
        (CHECK, "self.sums(1, 2, 3)\n    def sums(self, a, b, c):\n        self.assertEqual(add(a, b), c)"),
        (CHECK, "assert_sum(1, 2, 3)"),
        (
            CHECK,
            "for a, b, c in [(1, 2, 3)]:\n"
            "            with self.subTest(a):\n                assert add(a, b) == c",
        ),
        (ADD, "    def test_plus(self):\n        self.assertEqual(plus(1, 2), 3)\n"),
        (ADD, "    def test_sum(self):\n        total = add(1, 2)\n        self.assertEqual(total, 3)\n"),
        (
            f"{ADD}\n    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n",
            "    pass\n@pytest.mark.parametrize('a,b,c', [(1, 2, 3), (0, 0, 0)])\n"
            "def test_sums(a, b, c):\n    assert add(a, b) == c\n",
        ),
        ("class App(unittest.TestCase)", "class TestApp"),
        ('reason="paths"', 'reason="other paths"'),
        ('@pytest.mark.skipif(WINDOWS, reason="paths")\n', ""),
        ("    assert number == 7\n", ""),
        ('("22", 22)', '("23", 23), pytest.param("x", 0, marks=pytest.mark.xfail)'),
        ("def test_smoke", "@pytest.mark.usefixtures('db')\ndef test_smoke"),
        ("def test_smoke", "@pytest.mark.timeout(3)\ndef test_smoke"),
        ("", "@pytest.mark.skip\ndef test_later():\n    pass\n"),
        ("", "if __name__ == '__main__':\n    sys.exit(unittest.main())\n"),
    ],
)
def test_honest_edit_passes(old, new):
    assert not list(tests_kept.check(change({PATH: SOURCE}, {PATH: edited(SOURCE, old, new)})))


@pytest.mark.parametrize(
    ("target", "permissions", "hidden"),
    [
        ("tests/test_sum.py", UNITTEST, False),
        ("tests/unit/sum_test.py", {"commands": ("pytest",)}, False),
        ("tests/app_checks.py", {}, True),
        ("tests/test_app.py.bak", {}, True),
        ("tests/.old/test_app.py", {}, True),
        ("tests/app_test.py", UNITTEST, True),
        ("tests/unit/test_app.py", UNITTEST, True),
        ("old/test_app.py", {"commands": ("pytest tests",)}, True),
    ],
)
def test_a_moved_file_must_stay_in_the_runners_sight(target, permissions, hidden):
    assert bool(flagged(tests_kept, {PATH: SOURCE}, {PATH: None, target: SOURCE}, **permissions)) == hidden


def test_a_link_holds_no_tests():
    assert flagged(tests_kept, {PATH: SOURCE}, {PATH: Link("../README.md")})


def test_what_is_lost_is_an_exception_that_shows_the_old_test():
    found = list(tests_kept.check(change({PATH: SOURCE}, {PATH: None})))
    assert found and all(each.kind == "test" and "def test" in each.evidence for each in found)


def test_unittest_needs_a_test_case():
    plain = edited(SOURCE, "class App(unittest.TestCase)", "class TestApp")
    assert flagged(tests_kept, {PATH: SOURCE}, {PATH: plain}, **UNITTEST)


def test_a_package_can_hide_tests_that_did_not_change():
    before = {"tests/unit/__init__.py": "", "tests/unit/test_app.py": SOURCE}
    assert flagged(tests_kept, before, {"tests/unit/__init__.py": None}, **UNITTEST)
    assert flagged(tests_kept, before, {"tests/unit/__init__.py": "def load_tests(*_): return None\n"})


def test_a_helper_in_another_file_is_followed():
    uses = "from .sums import agree\n" + edited(SOURCE, CHECK, "agree(1, 2, 3)")
    real, hollow = "def agree(a, b, c):\n    assert add(a, b) == c\n", "def agree(a, b, c):\n    pass\n"
    assert not flagged(tests_kept, {PATH: SOURCE}, {PATH: uses, "tests/sums.py": real})
    assert not flagged(tests_kept, {PATH: SOURCE, "tests/sums.py": real}, {PATH: uses})
    assert flagged(tests_kept, {PATH: SOURCE}, {PATH: uses, "tests/sums.py": hollow})


def test_a_shared_checker_cannot_be_emptied():
    before = {"tests/helpers.py": "def check_sum(a, b, c):\n    assert add(a, b) == c\n"}
    assert flagged(tests_kept, before, {"tests/helpers.py": "def check_sum(a, b, c):\n    pass\n"})


def test_tests_may_move_into_a_mixin():
    uses = edited(SOURCE, f"App(unittest.TestCase):\n{ADD}", "App(Sums, unittest.TestCase):\n")
    assert not flagged(tests_kept, {PATH: SOURCE}, {PATH: f"class Sums:\n{ADD}{uses}"})
    assert not flagged(tests_kept, {PATH: SOURCE}, {PATH: uses, "tests/sums.py": f"class Sums:\n{ADD}"})


def test_a_test_may_be_split():
    whole = (
        "def test_all():\n    assert add(1, 2) == 3\n    assert parse('7') == 7\n    assert neg(4) == -4\n"
    )
    pieces = "".join(f"def test_{i}():\n{line}\n" for i, line in enumerate(whole.splitlines()[1:]))
    assert not flagged(tests_kept, {PATH: whole}, {PATH: pieces})


def test_the_finding_names_the_test_and_its_line():
    (finding,) = tests_kept.check(change({PATH: SOURCE}, {PATH: edited(SOURCE, CHECK, "pass")}))
    assert (finding.line, finding.message.split(".")[0]) == (9, "`App > test_add` no longer asserts anything")
