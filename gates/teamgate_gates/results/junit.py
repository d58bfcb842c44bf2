"""Judges a test suite test by test, from JUnit reports before and after a change."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple, NoReturn
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from teamgate_gates.change import Finding
from teamgate_gates.results import assertion

Outcome = Literal["passed", "skipped", "failed"]
MOST_PAIRS = 2_000_000  # of names that are compared
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


class Case(NamedTuple):
    group: str  # its file, class or suites
    name: str
    outcome: Outcome
    unloaded: bool = False  # it stands for a whole file that could not be loaded

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}" if self.group else self.name


@dataclass(frozen=True, slots=True)
class Results:
    cases: tuple[Case, ...]
    failed_by_assertion: bool
    lines: frozenset[str] = frozenset()  # of its failures and of the tests' output

    @property
    def ran_any(self) -> bool:
        return any(case.outcome != "skipped" and not case.unloaded for case in self.cases)

    @property
    def failing(self) -> tuple[str, ...]:
        return tuple(case.id for case in self.cases if case.outcome == "failed")


class _NoDoctype(TreeBuilder):
    def doctype(self, *_: object) -> NoReturn:
        raise ValueError("the JUnit report has a DOCTYPE, which could define entities; reports need none")


def read(*reports: bytes) -> Results:
    if not reports:
        raise ValueError("there is no JUnit report")
    try:
        root = Element("reports")
        for xml in reports:
            parser = XMLParser(target=_NoDoctype())
            parser.feed(xml)
            root.extend(parser.close())
        cases = tuple(_cases(root, ()))
    except (ParseError, LookupError, RecursionError) as error:
        raise ValueError(f"the JUnit report is not readable XML: {error}") from error
    if not cases:
        raise ValueError("the JUnit report lists no test")
    texts = (f"{each.get('type')}\nE {each.get('message')}\n{each.text}" for each in root.iter("failure"))
    said = (
        text for each in root.iter() if each.tag != "testcase" for text in (each.text, each.get("message"))
    )
    lines = frozenset(line.strip() for text in filter(None, said) for line in text.splitlines())
    return Results(cases, any(map(assertion.failed_by_assertion, texts)), lines)


def regressions(before: Results, after: Results, raised: str = "") -> list[Finding]:
    """A test that now fails is a failure. One that is lost is an exception, unless `raised` names it."""
    named = set(re.findall(r"\w+", raised))
    gone, fresh = list(before.cases), list(after.cases)
    pairs: list[tuple[Case, Case]] = []
    for fields in (("group", "name", "outcome"), ("group", "name"), ("name", "outcome"), ("name",)):
        gone, fresh = _pair_off(gone, fresh, fields, pairs)
    findings = [
        Finding("", f"{new.id} {old.outcome} before and fails now. Make it pass.")
        if new.outcome == "failed"
        else Finding("", f"`{new.id}` {old.outcome} before, and is skipped now", kind="test")
        for old, new in pairs
        if new.outcome not in ("passed", old.outcome)
        and (new.outcome == "failed" or not _is_named(new, named))
    ]
    unloaded = [case for case in gone if case.unloaded]
    # Tests that a mended import brings to light are not new: they could not pass before either.
    new = [case for case in fresh if not any(_is_within(case, file) for file in unloaded)]
    failed = (case for case in new if case.outcome == "failed")
    findings += (Finding("", f"{case.id} is new and fails. Make it pass.") for case in failed)
    lost = _lost([case for case in gone if case.outcome != "skipped" and not case.unloaded], new)
    lost += (file for file in unloaded if not any(_is_within(case, file) for case in fresh))
    lost = [case for case in lost if not _is_named(case, named)]
    return findings + [Finding("", f"`{case.id}` ran before, and is gone", kind="test") for case in lost]


def _is_named(case: Case, words: set[str]) -> bool:
    """By its name without its parameters."""
    own = re.findall(r"\w+", re.split(r"[\[(/]", case.name)[0])
    return bool(own) and words.issuperset(own)


def _cases(element: Element, suites: tuple[str, ...]) -> Iterator[Case]:
    for child in element:
        if child.tag != "testcase":
            yield from _cases(child, (*suites, child.get("name", "")))
            continue
        tags = {each.tag for each in child}
        outcome: Outcome = "skipped" if "skipped" in tags else "passed"
        group, name = child.get("classname", ""), child.get("name", "")
        if group == "test":  # node's runner gives every test this class, and nests its suites instead
            group = ".".join(suites)
        if tags & {"failure", "error"} and (outcome == "passed" or "error" in tags):
            name = name.rpartition("/")[2] if name.startswith("/") else name  # Checkouts differ in place.
            uncollected = any(each.get("message") == "collection failure" for each in child)
            yield Case(group, name, "failed", uncollected or bool(_SCRIPT.search(name)))
        else:
            yield Case(group, name, outcome)


def _pair_off(
    gone: list[Case], fresh: list[Case], fields: tuple[str, ...], pairs: list[tuple[Case, Case]]
) -> tuple[list[Case], list[Case]]:
    """Adds to `pairs` the cases that agree in these fields, and returns the rest of each side."""
    key = attrgetter("unloaded", *fields)
    waiting: dict[tuple[str, ...], list[Case]] = {}
    for case in fresh:
        waiting.setdefault(key(case), []).append(case)
    unpaired = []
    for case in gone:
        if matches := waiting.get(key(case)):
            pairs.append((case, matches.pop()))
        else:
            unpaired.append(case)
    return unpaired, [case for cases in waiting.values() for case in cases]


def _lost(gone: list[Case], new: list[Case]) -> list[Case]:
    """A report cannot show a rename, so each vanished test needs a new passing one to stand for it.

    That one is in the same group, or elsewhere under much the same name.
    """
    spare = [case for case in new if case.outcome == "passed"]
    in_group = Counter(case.group for case in spare)
    lost, words = [], {case: _words(case.name) for case in (*gone, *spare)}
    for case in gone:
        others = spare if len(gone) * len(spare) < MOST_PAIRS else ()
        alike = (each for each in others if in_group[each.group] and _alike(words[case], words[each]))
        group = case.group if in_group[case.group] else next((each.group for each in alike), None)
        if group is None:
            lost.append(case)
        else:
            in_group[group] -= 1
    return lost


def _words(name: str) -> set[str]:
    return {*re.findall(r"[a-z\d]+", name.lower())} - {"test"}


def _alike(ours: set[str], theirs: set[str]) -> bool:
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _is_within(case: Case, file: Case) -> bool:
    """node's runner does not say which file a test is from, so there any test may be from this one."""
    module = f"{file.group}.{file.name}".lstrip(".")
    in_node = not file.group and bool(_SCRIPT.search(file.name))
    return in_node or case.group == file.name or f"{case.group}.".startswith(f"{module}.")
