"""Whether tests that failed before are the only reason why a `junit` gate's command fails."""

import re
from itertools import dropwhile

from teamgate_gates.results import runners
from teamgate_gates.results.junit import Results

_CHECKS_NOTHING = re.compile(r"(exit|echo|printf|cat|cp|mv|rm|mkdir|cd|true|fi|done|\}|\d+|coverage)( |$)")
_COMPLAINT = re.compile(r"^\W*[\w./-]+\.\w+[:(]\d+|(?i:\berror\b)|\b[A-Z]{1,3}\d{3,4}\b|Segmentation fault")
_STOPPED_EARLY = re.compile(r"stopping after \d+ failure|Interrupted: ")


def other_cause(results: Results, now: tuple[int, str], before: tuple[int, str], commands: list[str]) -> str:
    """`now` and `before` are each an exit code and the output. Empty if there is no other cause."""
    if now[0] != before[0] or now[0] > 128:
        return f"It exits with {now[0]}, which its failing tests do not explain."
    if _STOPPED_EARLY.search(now[1]):
        return "The runner stops at the first failure, so the other tests did not run."
    later = dropwhile(lambda command: not runners.runner_of(command), commands)
    if skipped := next(
        (each for each in later if not _CHECKS_NOTHING.match(each) and not runners.runner_of(each)), ""
    ):
        return f"While tests fail, `{skipped}` cannot be seen to pass. It needs a [[gate]] of its own."
    known = {_shape(line) for line in (*before[1].splitlines(), *results.lines)}
    names = {case.name for case in results.cases if len(case.name) > 4 or case.outcome == "failed"}
    for line in now[1].splitlines():
        is_new = _COMPLAINT.search(line) and _shape(line) not in known and "arning" not in line
        if is_new and not any(name in line for name in names) and not re.search(r"\d (passed|failed)", line):
            return f"No failing test explains this: {line.strip()}"
    return ""


def _shape(line: str) -> str:
    return re.sub(r"\d+", "0", line.strip())
