"""Tests that are switched off in a build file. The rest of such a file is ordinary work."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from teamgate_gates.change import Change, Finding, content


class Tool(NamedTuple):
    files: str
    comment: str
    off: str  # what switches tests off
    on: str  # what they need in order to run


_TOOLS = (
    Tool(
        r"(^|/)(pom\.xml|\.mvn/(maven|jvm)\.config)$",
        r"(?s)<!--.*?-->",
        r"""(?sx)
            <(skip(Tests|ITs|Exec)|maven\.test\.(skip|failure\.ignore)|testFailureIgnore)>\s*(?!false)[^<]*
          | <(test|(excluded)?[gG]roups|testSourceDirectory)>[^<]* | -D(skipTests|maven\.test\.|test=)\S*
          | --fail-never
          | (?:surefire|failsafe)-plugin(?:(?!</plugin>).)*?
            (?P<shown><(?:skip>\s*true|phase>none|(?:in|ex)cludes>.*?</(?:in|ex)cludes>))""",
        r"<module>[^<]+",
    ),
    Tool(
        r"\.gradle(\.kts)?$|(^|/)gradle\.properties$",
        r"(?m)^\s*//.*|(?s:^\s*/\*.*?\*/)",
        r"""(?x) [tT]est\b[^}]{0,400}?(?P<shown>\b(is)?[eE]nabled\s*(=|\.set\()?\s*false)
          | \bignoreFailures\s*(=|\.set\()?\s*true
          | \bonlyIf\b.*
          | \b(ex|in)clude(Tags|TestsMatching|Test|Categories|Groups)\b.* | \bexclude\b.*(\*|Test).*
          | excludedTaskNames.*""",
        r"""(?mx) \buse(JUnitPlatform|TestNG)\b | (?<=['"]):[\w:-]+(?=['"][,)]?\s*$)""",
    ),
    Tool(
        r"(^|/)CMakeLists\.txt$|\.cmake$",
        r"#.*",
        r"(?i)\b(DISABLED|WILL_FAIL)\s+(TRUE|ON|1)|\bSKIP_(RETURN_CODE|REGULAR_EXPRESSION)|\w*TEST\w*\s+(\"[^\"]*\"\s+)?OFF|\bif\s*\(\s*(FALSE|OFF|0)\s*\)",
        r"(?i)\b(enable_testing|include\(CTest|\w+_(?:discover|add)_tests|add_subdirectory\s*\(\s*\S*test[^\s)]*|add_test\s*\([^)]*)",
    ),
)


def check(change: Change) -> Iterator[Finding]:
    for tool in _TOOLS:
        files = [file for file in change.files if re.search(tool.files, file.path)]
        texts = {
            file.path: [
                re.sub(tool.comment, "", content(side).decode(errors="replace"))
                for side in (file.old, file.new)
            ]
            for file in files
        }
        still_on = sum((_found(tool.on, new) for _, new in texts.values()), Counter[str]())
        for path, (old, new) in texts.items():
            added = (
                _found(tool.off, new) - _found(tool.off, old)
                if old or path.removeprefix(".mvn/").count("/") == 0
                else Counter()
            )
            lines = [f"+ {each}" for each in added] + [
                f"- {each}" for each in _found(tool.on, old) - still_on
            ]
            if lines:
                yield Finding(path, "This may switch tests off", kind="test", evidence="\n".join(lines))


def _found(pattern: str, text: str) -> Counter[str]:
    found = (each.groupdict().get("shown") or each[0] for each in re.finditer(pattern, text))
    return Counter(" ".join(each.split())[-300:] for each in found)
