"""Each real runner, started as a project would start it, lists what it ran."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import pytest

from teamgate.checkouts.gate_runner import GateRequest, LocalRunner
from teamgate.checkouts.prepare import Workspace
from teamgate.config import Gate, Sandbox
from tests.support.project import SANDBOXED

TOOLS = Path(__file__).parents[2] / ".tools/toolchains"
PATH = os.environ["PATH"]
RUSTUP = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")  # before the tests replace HOME
PYTHON = """import unittest
class A(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self):
        with self.subTest(1): self.fail()
    @unittest.skip("")
    def test_off(self): pass
"""
SCRIPT = (
    "test('test_good', () => {}); test('test_bad', () => { throw Error() }); test.skip('test_off', () => {});"
)
RUST = "#[test] fn test_good() {} #[test] fn test_bad() { panic!() } #[test] #[ignore] fn test_off() {}"
GO = """package a
import "testing"
func Test_good(t *testing.T) {}
func Test_bad(t *testing.T) { t.Fail() }
func Test_off(t *testing.T) { t.Skip() }
"""
SUREFIRE = """<testsuite><testcase name="test_good"/><testcase name="test_bad"><failure/></testcase>
<testcase name="test_off"><skipped/></testcase></testsuite>"""


def by_npm(command):
    return {"package.json": f'{{"scripts": {{"test": "{command}"}}}}', "a.test.js": SCRIPT}


def by_wrapper(name, folder):
    """Maven and Gradle would download their plug-ins, so a script leaves the report where they do."""
    return {name: f"mkdir -p {folder}; cp saved {folder}/TEST-A.xml", "saved": SUREFIRE}


RUNNERS = {
    "pytest": (f"{sys.executable} -m pytest -q", {"test_a.py": PYTHON.replace("with self.subTest(1): ", "")}),
    "unittest": ("make test", {"test_a.py": PYTHON, "Makefile": f"test: ; {sys.executable} -m unittest -q"}),
    "node": (
        "npm test",
        by_npm("node --test") | {"a.test.js": f"const test = require('node:test');{SCRIPT}"},
    ),
    "jest": ("npm test", by_npm("jest")),
    "vitest": ("npm test", by_npm("vitest run --globals")),
    "cargo": ("cargo test", {"Cargo.toml": '[package]\nname = "a"\n', "src/lib.rs": RUST}),
    "go": ("go test ./...", {"go.mod": "module a\n", "a_test.go": GO}),
    "maven": ("sh mvnw test", by_wrapper("mvnw", "core/target/surefire-reports")),
    "gradle": ("sh gradlew test", by_wrapper("gradlew", "build/test-results/test")),
}


def run(history, tmp_path, files, **gate):
    commit = history.commit(history.tip, files)
    sandbox = Sandbox(enabled=SANDBOXED, read=(sys.prefix, sys.base_prefix, str(TOOLS)))

    async def once():
        runner = LocalRunner(Workspace(history.repo, tmp_path / "state"))
        try:
            return await runner.run(GateRequest(Gate(name="tests", **gate), commit, sandbox))
        finally:
            await runner.pool.close()

    return asyncio.run(once())


@pytest.mark.parametrize("name", RUNNERS)
def test_each_runner_lists_what_passed_failed_and_was_skipped(history, tmp_path, monkeypatch, name):
    monkeypatch.setenv("PATH", f"{TOOLS / 'bin'}:{PATH}")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP)
    if name in ("node", "jest", "vitest", "cargo", "go") and not shutil.which(name):
        pytest.skip(f"needs {name}")
    command, files = RUNNERS[name]
    ran = run(history, tmp_path, files, run=command)
    assert ran.tests, ran.exit.tail
    outcomes = {case.name.lower(): case.outcome for case in ran.tests.cases}
    assert outcomes == {"test_good": "passed", "test_bad": "failed", "test_off": "skipped"}


def test_a_command_that_sets_its_own_path_still_runs(history, tmp_path):
    ran = run(history, tmp_path, {"test_a.py": PYTHON}, run=f"PYTHONPATH=src {sys.executable} -m unittest")
    assert "Ran 3 tests" in ran.exit.tail and not ran.tests


def test_junit_takes_a_glob_and_no_report_that_was_there_before(history, tmp_path):
    files = {"saved": SUREFIRE, "out/old/x.xml": SUREFIRE}
    ran = run(history, tmp_path, files, run="cp saved out/a.xml; cp saved out/b.xml", junit="out/**/*.xml")
    assert len(ran.tests.cases) == 6
