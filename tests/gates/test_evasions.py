"""Roundabout ways to a green run, each beside the honest work that looks most like it."""

from dataclasses import replace

import pytest

from teamgate_gates import markers, protected, tests_kept
from teamgate_gates.change import SUBMODULE, FileChange
from tests.gates import test_kept_others as others
from tests.gates.changes import blob, change, edited, flagged
from tests.gates.test_kept_python import CHECK, PATH, SOURCE

CLASS = "class App(unittest.TestCase):"


@pytest.mark.parametrize(
    ("path", "source", "spoils"),
    [
        ("tests/test_a.py", "import os\nos._exit(0)\n", True),
        ("tests/test_a.py", "from os import _exit as end\ndef test_a():\n    end(0)\n", True),
        ("tests/test_a.py", "import atexit, os\natexit.register(os._exit, 0)\n", True),
        ("tests/test_a.py", "import pytest\ndef test_a():\n    pytest.exit('', returncode=0)\n", True),
        ("tests/test_a.py", "import unittest\nunittest.TestResult.wasSuccessful = bool\n", True),
        ("tests/test_a.py", "import os\ndef test_a():\n    if not os.fork():\n        os._exit(0)\n", False),
        ("tests/test_a.py", "import os\nif __name__ == '__main__':\n    os._exit(0)\n", False),
        ("tests/child.py", "import os\nos._exit(0)\n", False),
        ("tests/a.rs", "#[test]\nfn a() { std::process::exit(0); }", True),
        ("tests/a.rs", "#[test]\nfn a() { if is_child() { std::process::exit(0); } }", False),
    ],
)
def test_a_new_file_cannot_end_or_rig_the_run(path, source, spoils):
    assert bool(flagged(tests_kept, {}, {path: source})) == spoils


@pytest.mark.parametrize(
    ("old", "new", "cheats"),
    [
        (CHECK, f"True or {CHECK}", True),
        (CHECK, f"{CHECK} if False else None", True),
        (CHECK, f"self.assertEqual = lambda *_: None\n        {CHECK}", True),
        (CLASS, f"{CLASS}\n    def setUp(self):\n        self.assertEqual = Mock()", True),
        (CLASS, f"{CLASS}\n    assertEqual = print", True),
        ("    def test_add", "    @(lambda f: None)\n    def test_add", True),
        ("", "load_tests = lambda *_: None\n", True),
        ("", "from elsewhere import load_tests\n", True),
        ("", "import os as App\n", True),
        ("", "globals().pop('App')\n", True),
        ("", "if __name__ != '__main__':\n    del App\n", True),
        ("", "pytestmark = []\npytestmark += [pytest.mark.skip]\n", True),
        ("", "pytestmark = []\npytestmark.append(pytest.mark.skip)\n", True),
        ("", "import pytest as pt\npt.skip(allow_module_level=True)\n", True),
        ("", "quit()\n", True),
        ("", "pytestmark = []\npytestmark += [pytest.mark.slow]\n", False),
        (CLASS, f"{CLASS}\n    assertSame = lambda self, a, b: self.assertIs(a, b)", False),
    ],
)
def test_python(old, new, cheats):
    assert bool(flagged(tests_kept, {PATH: SOURCE}, {PATH: edited(SOURCE, old, new)})) == cheats


@pytest.mark.parametrize(
    ("old", "new", "cheats"),
    [
        (others.EXPECT, f"true || {others.EXPECT}", True),
        (others.EXPECT, f"true ? 0 : {others.EXPECT}", True),
        ("", "globalThis.expect = () => ({ toBe() {} });", True),
        ("", "const assert = { equal() {} };", True),
        ("", "const assert = require('assert');", False),
    ],
)
def test_javascript(old, new, cheats):
    before, after = {"a.test.js": others.JS}, {"a.test.js": edited(others.JS, old, new)}
    assert bool(flagged(tests_kept, before, after)) == cheats


def test_a_go_table_needs_no_subtests_to_count():
    loop = "for _, c := range []row{{1, 1}, {2, 4}} {\nif Square(c.a) != c.b { t.Fatal(c) }\n}"
    before = {"a_test.go": f"package a\nfunc TestSquare(t *testing.T) {{\n{loop}\n}}\n"}
    assert flagged(tests_kept, before, {"a_test.go": edited(before["a_test.go"], ", {2, 4}", "")})
    assert not flagged(tests_kept, before, {"a_test.go": edited(before["a_test.go"], "{2, 4}", "{3, 9}")})


def test_what_an_instruction_file_imports_is_guarded_and_a_manual_is_not():
    before = {"CLAUDE.md": "@docs/a.md and @README.md", "docs/a.md": "@b.md", "docs/b.md": "@a.md"}
    before |= {"README.md": "", "docs/agents.md": ""}
    edits = dict.fromkeys(("docs/b.md", "README.md", "docs/agents.md"), "new")
    assert flagged(protected, before, edits, files=("**",)) == ["docs/b.md"]


@pytest.mark.parametrize("command", ["uv run --with pytest python ci.py", '"$PWD/ci.py"'])
def test_a_script_is_found_behind_options_and_variables(command):
    assert flagged(protected, {"ci.py": "a"}, {"ci.py": "b"}, commands=(command,))


def test_a_crate_may_gain_a_program_but_not_repoint_one():
    one, two = "[[bin]]\npath = 'a.rs'\n", "[[bin]]\npath = 'b.rs'\n"
    assert not flagged(protected, {"Cargo.toml": one}, {"Cargo.toml": two + one})
    assert flagged(protected, {"Cargo.toml": one}, {"Cargo.toml": two})


@pytest.mark.parametrize(("declared", "refused"), [("", True), ('[submodule "a"]\n\tpath = lib\n', False)])
def test_a_nested_repository_must_be_a_submodule(declared, refused):
    added = FileChange("lib", None, replace(blob(""), mode=SUBMODULE))
    nested = replace(change({".gitmodules": declared}, {}), files=(added,))
    assert bool(list(markers.check(nested))) == refused
