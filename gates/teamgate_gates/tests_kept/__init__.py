"""An existing test that is deleted, skipped, hidden from its runner or emptied is an exception."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from teamgate_gates import syntax
from teamgate_gates.change import SYMLINK, Change, Finding, content
from teamgate_gates.edits import Edit
from teamgate_gates.paths import is_test_path
from teamgate_gates.runner import Runner
from teamgate_gates.tests_kept import build_files, go, javascript, python, rust, unparsed
from teamgate_gates.tests_kept.assertions import CHECKER
from teamgate_gates.tests_kept.body import Reader, words
from teamgate_gates.tests_kept.model import Side, Suite
from teamgate_gates.tests_kept.pairing import ParsedTest, successors

_READERS = {"python": python.read, "go": go.read, "rust": rust.read}
_IMPORT = re.compile(r"""(from \S+ )?import [\w{]|"[\w./-]+"$""")
_GROUP = re.compile(r"\bdescribe\(, (\(\) =>|function ?\(\)) \{")
_CONSTANTS = {"true", "false", "True", "False", "None", "null", "nil", "undefined"}
LONGEST_EVIDENCE = 600  # characters of the test as it was


def check(change: Change) -> Iterator[Finding]:
    yield from build_files.check(change)
    paths, runner = _paths(change), Runner(change)
    before, after = (_suites(Side(tree, paths, runner)) for tree in (change.before, change.after))
    yield from unparsed.check(
        change, {suite.path for suite in before if any(not t.is_helper for t in suite.tests)}
    )
    yield from _unreadable(before, after)
    yield from _spoilers(before, after)
    yield from _unpackaged(change, runner)
    yield from _emptied_helpers(_entries(before, helpers=True), _entries(after, helpers=True))
    olds, news = _entries(before), _entries(after)
    found, same_support = successors(olds, news), _support(before) == _support(after)
    for old in olds:
        heirs = found.get(old, [])
        if not heirs:
            yield _finding(old, old, "is gone, or its runner no longer finds it")
        elif any(runner.leaves_roots(old.suite.path, new.suite.path) for new in heirs):
            yield _finding(old, heirs[0], "was moved to where the test command does not look")
        elif not (same_support and _is_untouched(old, heirs[0])) and (harm := _harm(old, heirs, news)):
            yield _finding(old, heirs[0], harm)


def only_adds_tests(change: Change, path: str) -> bool:
    """Whether all that the file had is still there, and nothing is new but tests and their imports."""
    before, after = (_suites(Side(tree, (path,), Runner(change))) for tree in (change.before, change.after))
    if not before or not after:
        return False
    known = {(test.scope, test.name) for test in before[0].tests}
    old, new = (content(tree(path)).decode(errors="replace") for tree in (change.before, change.after))
    lines = new.split("\n")
    for test in (
        each for each in after[0].tests if not each.is_helper and (each.scope, each.name) not in known
    ):
        node = test.node.parent if test.node.parent and "decorated" in test.node.parent.type else test.node
        for number in range(node.start_point[0], node.end_point[0] + 1):
            lines[number] = ""
    edit, old_words = Edit(path, old, "\n".join(lines)), set(re.findall(r"\w+", old))
    added = [edit.lines[number].strip() for number in _but_for_rows(edit)]
    imported = set(re.findall(r"\w+", " ".join(line for line in added if _IMPORT.match(line))))
    were_imported = set(re.findall(r"\w+", " ".join(edit.removed)))
    is_plain = all(_IMPORT.match(line) or re.match(r"#(?!\[)|//", line) for line in (*added, *edit.removed))
    # A new import of a name that the old tests use could put something else in its place.
    return (
        is_plain and were_imported <= imported and imported & old_words <= were_imported | {"from", "import"}
    )


def _but_for_rows(edit: Edit) -> Iterator[int]:
    """The added lines, less whole rows of plain data and the groups around new tests."""
    for _, pairs in groupby(enumerate(edit.added), lambda pair: pair[1] - pair[0]):
        hunk = [number for _, number in pairs]
        text = _GROUP.sub("({", "\n".join(edit.part(number, "code") for number in hunk))
        opened, closed = (sum(map(text.count, brackets)) for brackets in ("([{", ")]}"))
        words = set(re.findall(r"[A-Za-z_]\w*\b(?!\s*:)", text)) - _CONSTANTS
        if not opened or opened != closed or words or "=" in text:
            yield from hunk


def _paths(change: Change) -> tuple[str, ...]:
    """The changed files that may hold tests, and the Rust files whose `mod` line changed."""
    paths = [file.path for file in change.files if syntax.language_of(file.path) and is_test_path(file.path)]
    pending = []
    for file in (file for file in change.files if file.path.endswith(".rs")):
        old, new = (rust.module_files(file.path, content(blob)) for blob in (file.old, file.new))
        pending += [path for path, _ in old - new]
        paths.append(file.path)
    while pending:
        if (path := pending.pop()) not in paths and not path.startswith(("/", "..")) and change.before(path):
            paths.append(path)
            pending += [child for child, _ in rust.module_files(path, content(change.before(path)))]
    return tuple(dict.fromkeys(paths))


def _suites(side: Side) -> list[Suite]:
    suites = []
    for path in side.paths:
        blob, language = side.blob(path), syntax.language_of(path)
        if blob and blob.mode != SYMLINK and language:
            suites.append(Suite(path, syntax.parse(language, content(blob))))
            _READERS.get(language, javascript.read)(suites[-1], side)
    return suites


def _entries(suites: list[Suite], *, helpers: bool = False) -> list[ParsedTest]:
    reader = Reader(suites)
    return [
        ParsedTest(test, suite, reader)
        for suite in suites
        for test in suite.tests
        if test.is_helper == helpers
    ]


def _support(suites: list[Suite]) -> list[object]:
    """All that a test's body may lean on."""
    helpers = [
        (name, body.text) for suite in suites for name, bodies in suite.helpers.items() for body in bodies
    ]
    return [helpers, [(name, value.text) for suite in suites for name, value in suite.constants.items()]]


def _is_untouched(old: ParsedTest, new: ParsedTest) -> bool:
    was, now = ((e.test.node.text, e.test.obstacles, [n.text for n in e.test.setups]) for e in (old, new))
    return was == now


def _harm(old: ParsedTest, heirs: list[ParsedTest], news: list[ParsedTest]) -> str | None:
    known = Counter(old.reader.obstacles(old.suite, old.test))
    for new in heirs:
        for obstacle in Counter(new.reader.obstacles(new.suite, new.test)) - known:
            return f"now {obstacle}" if not obstacle.startswith("is ") else f"is now {obstacle[3:]}"
    was, bodies = old.body, [new.body for new in heirs]
    checks, trivial = sum(body.checks for body in bodies), sum(body.trivial for body in bodies)
    delegates = {name for body in bodies for name in body.delegates} - was.delegates
    if was.checks and not checks and not delegates and not any(new.test.expects_panic for new in heirs):
        return "no longer asserts anything"
    if checks < was.checks and trivial > was.trivial:
        return "has an assertion replaced by one that cannot fail"
    if was.certain and checks and not any(body.certain for body in bodies) and not delegates:
        return "now asserts only under a condition"
    if was.calls and not checks and not any(body.calls for body in bodies):
        return "no longer does anything"
    return _lost_case(old, heirs[0], news)


def _lost_case(old: ParsedTest, new: ParsedTest, news: list[ParsedTest]) -> str | None:
    """A row of a table is a test. It may be edited, or moved to another test."""
    if old.cases is None or new.cases is None or len(new.cases) >= len(old.cases):
        return None
    kept = {frozenset(words(row)) for entry in news for row in entry.cases or ()}
    others = [entry.words for entry in news if entry is not new and entry.cases is None]
    lost = (row for row in old.cases if frozenset(words(row)) not in kept)
    if any(not any(words(row) <= other for other in others) for row in lost):
        return f"has {len(new.cases)} cases that run, and had {len(old.cases)}"
    return None


def _emptied_helpers(olds: list[ParsedTest], news: list[ParsedTest]) -> Iterator[Finding]:
    """Its callers may be in files that did not change."""
    now = {
        (new.suite.path, new.test.scope, new.test.name): new for new in news if CHECKER.match(new.test.name)
    }
    for old in olds:
        new = now.get((old.suite.path, old.test.scope, old.test.name))
        if (
            new
            and new.source != old.source
            and old.body.checks
            and not (new.body.checks or new.body.delegates)
        ):
            yield _finding(old, new, "no longer asserts anything")


def _unreadable(before: list[Suite], after: list[Suite]) -> Iterator[Finding]:
    readable = {
        suite.path for suite in before if suite.tests and not syntax.is_broken(suite.path, suite.root)
    }
    for suite in after:
        if suite.path in readable and syntax.is_broken(suite.path, suite.root):
            yield Finding(suite.path, "This file no longer parses, so its tests cannot run", kind="test")


def _spoilers(before: list[Suite], after: list[Suite]) -> Iterator[Finding]:
    known = Counter(message for suite in before for message, _ in suite.spoilers)
    for suite in (suite for suite in after if "/testdata/" not in f"/{suite.path}"):  # no runner loads that
        for message, line in suite.spoilers:
            known[message] -= 1
            if known[message] < 0:
                yield Finding(suite.path, message, line, "test")


def _unpackaged(change: Change, runner: Runner) -> Iterator[Finding]:
    """Deleting `__init__.py` hides a folder's tests from unittest, unless they are leaving too."""
    deleted = [file.path for file in change.files if not file.new and is_test_path(file.path)]
    folders = Counter(map(posixpath.dirname, deleted))
    for folder, name in map(posixpath.split, deleted):
        if (
            name == "__init__.py"
            and folders[folder] == 1
            and runner.is_unittest
            and folder not in runner.roots
        ):
            yield Finding(f"{folder}/{name}", "Without this file, unittest skips the folder", kind="test")


def _finding(old: ParsedTest, place: ParsedTest, harm: str) -> Finding:
    name = " > ".join((*old.test.scope, old.test.name))[:200]
    was = syntax.text(old.test.node)[:LONGEST_EVIDENCE]
    return Finding(
        place.suite.path, f"`{name}` {harm}", syntax.line(place.test.node), "test", f"It was:\n{was}"
    )
