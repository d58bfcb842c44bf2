"""From a gate's findings to its result."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from teamgate.engine.state import GateException, digest
from teamgate.redaction import by_rules, redact
from teamgate_gates.change import Finding

MOST_LINES = 30
MOST_PER_FILE = 10  # more of one kind become one exception, as when a file of tests goes whole
LONGEST_LIST = 20_000  # characters


def result_of(findings: Sequence[Finding]) -> Literal["pass", "exception", "fail"]:
    return "fail" if any(not each.kind for each in findings) else "exception" if findings else "pass"


def as_text(findings: Sequence[Finding]) -> str:
    """Where there are failures, only those: the teammate need not undo an exception."""
    shown = [each for each in findings if not each.kind] or findings
    lines = [
        ": ".join(filter(None, (f"{each.path}:{each.line}" if each.line else each.path, each.message)))
        for each in shown[:MOST_LINES]
    ]
    if len(shown) > MOST_LINES:
        lines.append(f"and {len(shown) - MOST_LINES} more")
    return "\n".join(lines)


def exceptions(gate: str, findings: Sequence[Finding], blobs: Mapping[str, str]) -> tuple[GateException, ...]:
    by_file = defaultdict(list)
    for each in findings:
        by_file[each.kind, each.path].append(each)
    found = {}
    for (kind, path), group in by_file.items():
        for each in [_as_one(group)] if len(group) > MOST_PER_FILE else group:
            if kind:
                id = f"{kind}-{digest(gate, path, each.message, each.evidence)[:8]}"
                claim, evidence = by_rules(each.message), by_rules(each.evidence)
                found[id] = GateException(
                    id, kind, gate, path, claim, evidence, blobs.get(path, ""), each.is_named
                )
    return tuple(found.values())


def _as_one(group: list[Finding]) -> Finding:
    everything = "\n".join(each.message for each in group)
    claim = f"{group[0].message}, and {len(group) - 1} more like it"
    return replace(
        group[0],
        message=claim,
        evidence=everything[:LONGEST_LIST],
        is_named=all(each.is_named for each in group),
    )


def hosts(refused: Iterable[str]) -> tuple[str, ...]:
    """A process chooses the names that it asks for, and one could hold a secret."""
    return tuple(each for each in refused if redact(each) == each)
