"""Says which tests after a change carry on each test from before it."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from teamgate_gates.tests_kept.body import Body, Reader, words
from teamgate_gates.tests_kept.model import Suite, Test

RENAMED, ABSORBED = 0.6, 0.9  # how much of a test's words another must keep to count as it


@dataclass(eq=False)
class ParsedTest:
    """A test, with what it takes to read its body when that is needed."""

    test: Test
    suite: Suite
    reader: Reader

    @property
    def body(self) -> Body:
        return self.reader.read(self.suite, self.test.body)

    @property
    def cases(self) -> list[Node] | None:
        return self.body.cases if self.test.cases is None else self.test.cases

    @cached_property
    def words(self) -> set[str]:
        tables = [self.suite.constants[word] for word in self.body.words if word in self.suite.constants]
        return self.body.words.union(*map(words, (*(self.test.cases or ()), *tables)))

    @cached_property
    def source(self) -> bytes:
        return b"".join((self.test.body.text or b"").split()) if self.test.body else b""


_KEYS: tuple[Callable[[ParsedTest], Hashable], ...] = (
    lambda entry: (entry.suite.path, entry.test.scope, entry.test.name, entry.source),
    lambda entry: (entry.test.name, entry.source),
    lambda entry: (entry.suite.path, entry.test.scope, entry.test.name),
    lambda entry: entry.source or entry,
)


def successors(before: list[ParsedTest], after: list[ParsedTest]) -> dict[ParsedTest, list[ParsedTest]]:
    """A test that nothing carries on is left out."""
    found: dict[ParsedTest, list[ParsedTest]] = {}
    fresh = after
    for key in _KEYS:
        fresh = _pair_equal((old for old in before if old not in found), fresh, key, found)
    if lost := [old for old in before if old not in found]:
        _pair_alike(lost, fresh, found, _weights(before))
    return found


def _pair_equal(
    lost: Iterable[ParsedTest],
    fresh: list[ParsedTest],
    key: Callable[[ParsedTest], Hashable],
    found: dict[ParsedTest, list[ParsedTest]],
) -> list[ParsedTest]:
    waiting: dict[Hashable, list[ParsedTest]] = {}
    for new in reversed(fresh):
        waiting.setdefault(key(new), []).append(new)
    for old in lost:
        if equal := waiting.get(key(old)):
            found[old] = [equal.pop()]
    unpaired = {new for equal in waiting.values() for new in equal}
    return [new for new in fresh if new in unpaired]


def _pair_alike(
    lost: list[ParsedTest],
    fresh: list[ParsedTest],
    found: dict[ParsedTest, list[ParsedTest]],
    weights: dict[str, float],
) -> None:
    def kept(old: ParsedTest, new_words: set[str]) -> float:
        total = sum(weights[word] for word in old.words)
        return sum(weights[word] for word in old.words & new_words) / total if total else 0

    edited = [(old, new) for old, (new,) in found.items() if old.test.node.text != new.test.node.text]
    scores = [(_likeness(old, new, kept(old, new.words)), old, new) for old in lost for new in fresh]
    taken: set[ParsedTest] = set()
    for _, old, new in sorted((each for each in scores if each[0] >= RENAMED), key=lambda each: -each[0]):
        if old not in found and new not in taken:
            found[old] = [new]
            taken.add(new)
    for old in (old for old in lost if old not in found):
        # Merged into one test that did not hold it before, or split into several.
        grown = [new for was, new in edited if kept(old, was.words) < ABSORBED]
        hosts = [new for new in (*fresh, *grown) if kept(old, new.words) >= ABSORBED]
        pieces = [
            new for new in fresh if new not in taken and 2 * len(new.words & old.words) > len(new.words)
        ]
        if hosts or (
            kept(old, set().union(*(piece.words for piece in pieces))) >= RENAMED and len(pieces) > 1
        ):
            found[old] = hosts[:1] or pieces


def _likeness(old: ParsedTest, new: ParsedTest, kept: float) -> float:
    if old.test.name == new.test.name:
        return kept + (RENAMED if old.test.scope == new.test.scope else RENAMED / 2)
    if len(old.body.literals) > 1 and old.body.literals == new.body.literals:
        return kept + RENAMED / 3  # The code under test was renamed along with it.
    if 2 * len(old.body.calls & new.body.calls) < len(old.body.calls):
        return 0
    ours, theirs = (
        {*re.findall(r"[A-Z]?[a-z]+", entry.test.name)} - {"test", "Test"} for entry in (old, new)
    )
    return kept + (RENAMED * 0.75 if ours and theirs and (ours <= theirs or theirs <= ours) else 0)


def _weights(entries: list[ParsedTest]) -> dict[str, float]:
    """What every test says, such as its set-up, tells little about which one it is."""
    return {word: count**-0.5 for word, count in Counter(w for entry in entries for w in entry.words).items()}
