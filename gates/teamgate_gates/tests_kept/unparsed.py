"""Tests in files that no reader here understands, by what holds in every language."""

import posixpath
import re
from collections.abc import Collection, Iterator

from teamgate_gates.change import Change, FileChange, Finding, content
from teamgate_gates.paths import is_named_as_test, is_source, is_test_path

_TEST = re.compile(
    rb"""(?mx) ^\s*( @(org\.[\w.]+\.)?(Test|ParameterizedTest|RepeatedTest|TestFactory|test)\b
          | \[(Fact|Theory|Test|TestMethod|TestCase)\b | (TYPED_)?TEST(_[FP]|_CASE)?\( | Scenario(\ Outline)?:
          | (it|test|specify|subtest|test_that)[ (]["'][^$\n] | (public\ )?(def|func|function)\ test )"""
)
_SKIP = re.compile(
    rb"""(?mx) @(org\.[\w.]+\.)?(Disabled\w*|Ignore|tag\ :skip)\b | \[Ignore\b | \bSkip\s*=\s*"
      | \bDISABLED_\w | GTEST_SKIP
          | \benabled\s*=\s*false | markTest(Skipped|Incomplete) | XCTSkip | \bassumeTrue\(false
          | \bskip_all\b
          | ^\s*(skip|pending|xit|xdescribe|xcontext)\b(?!\s*[=:.])"""
)
_NOT_A_TEST = re.compile(
    r"(^|/)(_*fixtures_*|testdata|data|resources|__init__|_*mocks?_*)\b|helper|util|support|common"
)


def check(change: Change, parsed: Collection[str]) -> Iterator[Finding]:
    """`parsed` are the files in which a reader has found tests."""
    files = [file for file in change.files if is_source(file.path) and is_test_path(file.path)]
    files = [file for file in files if file.path not in parsed]
    lost = [file for file in files if _is_test(file) and not _lines(content(file.new))]
    for file in lost:
        heirs = (each for each in change.files if each.new and _takes_over(each, file))
        if not any(heirs):
            what = "emptied" if file.new else "deleted, or moved to where no runner looks"
            yield Finding(file.path, f"This test file is {what}", kind="test")
            files.remove(file)
    others = [file for file in files if not file.path.endswith((".py", ".go", ".rs", "js", "ts", "sx"))]
    for pattern, sign, claim in ((_TEST, -1, "It has fewer tests"), (_SKIP, 1, "It skips more tests")):
        counts = {f.path: [len(pattern.findall(content(side))) for side in (f.old, f.new)] for f in others}
        if sign * sum(now - was for was, now in counts.values()) > 0:
            for path, (was, now) in counts.items():
                if sign * (now - was) > 0 and change.before(path):
                    yield Finding(path, f"{claim} than before: {now} for {was}", kind="test")


def _is_test(file: FileChange) -> bool:
    """A script in a folder of tests may be one, whatever its name."""
    if not _lines(content(file.old)) or file.path.endswith(
        (".h", ".hpp", ".d.ts", "conftest.py", "css", ".sql")
    ):
        return False
    is_named = is_named_as_test(file.path) and not re.search(
        r"(^|/)(_*fixtures_*|testdata|test_helpers?)\b", file.path
    )
    return is_named or not _NOT_A_TEST.search(file.path)


def _takes_over(heir: FileChange, file: FileChange) -> bool:
    """It gains most of the lines, and a runner that found the one would find the other."""
    if _place(heir.path) != _place(file.path):
        return False
    was = _lines(content(file.old))
    return 2 * len(was & (_lines(content(heir.new)) - _lines(content(heir.old)))) >= len(was)


def _place(path: str) -> tuple[str, ...]:
    """What a pattern for tests would go by. Maven, Gradle and RSpec look in every folder below their own."""
    folder, name = posixpath.split(path)
    folder = re.sub(r"((^|/)(src/test|spec))/.*", r"\1", folder)
    marks = re.findall(r"(?i)^(?:test|spec)|(?:tests?|spec|(?-i:IT))?\.\w+$", name)
    return folder, *marks


def _lines(source: bytes) -> set[bytes]:
    """Without blank lines and plain comments."""
    stripped = (line.strip() for line in source.splitlines())
    return {line for line in stripped if line and not line.startswith((b"# ", b"//", b"#!"))}
