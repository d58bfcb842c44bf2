"""Which test runners a command starts, and what their output says of the tests that ran."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator

from teamgate_gates import scripts
from teamgate_gates.change import Blob
from teamgate_gates.results.junit import Case, Outcome

_RUNNERS = {
    "pytest": r"py\.?test( |$)",
    "unittest": r"-m unittest\b|manage\.py test\b",
    "vitest": r"vitest(\.mjs)?( |$)",
    "jest": r"jest(\.js)?( |$)",
    "node": r"(node|tsx) (.* )?--test( |$)",
    "cargo": r"cargo (\+\S+ )?test\b",
    "go": r"go test\b",
    "maven": r"mvnw? (.* )?(test|verify|package|install)\b",
    "gradle": r"gradlew? (.* )?\S*([tT]est|check|build)\b",
}
# Which tests these run depends on more than the tree, so two lists cannot be compared.
_SELECTS = re.compile(r" --(onlyChanged|changed\w*|lf|last-failed|testmon|picked)\b")
_SAYS_TESTS = re.compile(r"test|spec|e2e|unit|integration|acceptance|smoke|\b(ci|checks?)\b", re.IGNORECASE)
_OTHER_RUNNER = re.compile(r"(^| )(tox|nox|prove|ctest|rspec|mocha|phpunit|bats|\w+ (run )?test)\b")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_RAN_NONE = re.compile(
    r"""(?mx) ^Ran\ 0\ tests | ^=*\ ?no\ tests\ ran
      | ^=*\ ?\d+\ (skipped|deselected)(,\ \d+\ (deselected|warnings?))*\ in
      | ^[#ℹ]\ pass\ 0$ | ^No\ test(s|\ files)\ found | ^\s*0\ passing | ^0\ examples, | ^Result:\ NOTESTS
      | ^test\ result:\ ok\.\ 0\ passed | \[no\ test(\ files|s\ to\ run)\]$
      | ^No\ tests\ (were\ found|executed)
      | \]\ (No\ tests\ to\ run|Tests\ are\ skipped) | Tests\ run:\ 0,
      | ^>\ Task\ \S*:test\ (NO-SOURCE|SKIPPED)
      | ^No\ test\ is\ available"""
)
_RAN_SOME = re.compile(
    r"""(?mx) ^Ran\ [1-9] | \b[1-9]\d*\ (passed|passing|failed|examples?,) | ^[#ℹ]\ (pass|fail)\ [1-9]
      | ^Result:\ (PASS|FAIL)
      | ^ok\s+\S+\s+(\(cached\)|[\d.]+s)(?!.*no\ tests\ to\ run) | Tests\ run:\ [1-9]
      | tests\ passed,\ \d+\ tests\ failed
      | ^>\ Task\ \S*:\w*[tT]est(\ (UP-TO-DATE|FROM-CACHE|FAILED))?$ | ^OK\ \([1-9] | ^Passed!"""
)
_SHADOWED = re.compile(
    r"(?m)^g?make: (?:Nothing to be done for )?[`'](tests?|check|spec|e2e)'(?: is up to date)?\.$"
)
_OUTCOMES: dict[str, Outcome] = dict.fromkeys(("ok", "PASS", "passed", "✔"), "passed")
_OUTCOMES |= dict.fromkeys(("FAILED", "FAIL", "failed", "not ok", "✖"), "failed")


def commands(command: str, tree: Callable[[str], Blob | None]) -> list[str]:
    """Each simple command that it comes to, through make, npm and scripts."""
    found = scripts.run_by([command], tree).commands
    return [" ".join([posixpath.basename(words[0]), *words[1:]]) for words in found]


def runner_of(command: str) -> str | None:
    if (
        re.search(r"^(echo|printf|grep|cat|test|\[) |\b(pip3?|install|add) ", command)
        and "mvn" not in command
    ):
        return None
    return next(
        (name for name, pattern in _RUNNERS.items() if re.search(rf"(^|[ /]){pattern}", command)), None
    )


def known(command: str, tree: Callable[[str], Blob | None]) -> set[str]:
    """Those whose lists of tests can be had and compared."""
    found = commands(command, tree)
    return set() if any(map(_SELECTS.search, found)) else set(filter(None, map(runner_of, found)))


def runs_tests(name: str, command: str, tree: Callable[[str], Blob | None]) -> bool:
    found = commands(command, tree)
    return bool(_SAYS_TESTS.search(name)) or any(
        runner_of(each) or _OTHER_RUNNER.search(each) for each in found
    )


def asks_for_none(command: str) -> bool:
    """As a gate does that only builds."""
    pattern = r"-D(skipTests|maven\.test\.skip)|-x test\b|-run[ =]\W?\^\$|--no-run|--collect-only"
    return bool(re.search(pattern, command))


def why_none_ran(output: str) -> str:
    """Empty unless the runner itself says that it ran no test."""
    output = _COLOUR.sub("", output)
    if _RAN_SOME.search(output):
        return ""
    if shadowed := _SHADOWED.search(output):
        return f"make took `{shadowed[1]}` for a file. Add `.PHONY: {shadowed[1]}` to the Makefile"
    return "Add a test, or put the tests where the runner looks" if _RAN_NONE.search(output) else ""


def listed_in(output: str, runners: Collection[str]) -> list[Case]:
    readers = {"cargo": _cargo, "go": _go, "node": _node}
    lines = _COLOUR.sub("", output).splitlines() if readers.keys() & set(runners) else []
    return [case for name, read in readers.items() if name in runners for case in read(lines)]


def _cargo(lines: list[str]) -> Iterator[Case]:
    program = ""
    for line in lines:
        if found := re.match(r"\s+(?:Running (?:unittests )?|Doc-tests )(\S+)", line):
            program = found[1]
        elif found := re.match(
            r"test (.+?)(?: \(line \d+\))?(?: - [\w ]+)? \.\.\. (ok|FAILED|ignored)", line
        ):
            module, _, name = found[1].rpartition("::")
            yield Case(f"{program} {module}".strip(), name, _OUTCOMES.get(found[2], "skipped"))


def _go(lines: list[str]) -> Iterator[Case]:
    pending = []
    for line in lines:
        if found := re.search(r"--- (PASS|FAIL|SKIP): (\S+) \(", line):
            pending.append((found[2], _OUTCOMES.get(found[1], "skipped")))
        elif found := re.match(r"(?:ok|FAIL)\s+(\S+)\s", line):
            yield from (Case(found[1], name, outcome) for name, outcome in pending)
            pending = []


def _node(lines: list[str]) -> Iterator[Case]:
    """TAP, or the spec form that newer versions print."""
    for line in lines:
        if line.startswith("✖ failing tests"):
            return
        found = re.fullmatch(r"\s*(ok|not ok) \d+ - (.*?)( # (?:SKIP|TODO).*)?", line)
        if found := found or re.fullmatch(r"\s*([✔✖﹣⚠]) (.*?) \([\d.]+ms\)( # .*)?", line):
            outcome = "skipped" if found[3] else _OUTCOMES.get(found[1], "skipped")
            # A file that has no test, or that exits, is listed by its path.
            if not re.fullmatch(r"\S+\.[cm]?[jt]s", found[2]):
                yield Case("", found[2], outcome)
            elif outcome == "failed":
                yield Case("", posixpath.basename(found[2]), outcome, unloaded=True)


def in_json(report: bytes, root: str) -> Iterator[Case]:
    """Of jest or vitest. `root` is where the checkout was."""
    for file in json.loads(report)["testResults"]:
        path, tests = str(file["name"]).removeprefix(f"{root}/"), file["assertionResults"]
        if not tests and file["status"] == "failed":
            yield Case("", path, "failed", unloaded=True)
        yield from (
            Case(path, str(each["title"]), _OUTCOMES.get(each["status"], "skipped")) for each in tests
        )
