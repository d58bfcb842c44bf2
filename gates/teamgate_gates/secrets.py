"""No credential lands, and none is repeated in a note or a log."""

from collections.abc import Iterator

from teamgate_gates import secret_rules
from teamgate_gates.change import Change, Finding, content
from teamgate_gates.manifests import is_manifest
from teamgate_gates.paths import is_test_path

MAX_PER_FILE = 10
# These rules go by looks alone, and tests and lock files are full of made-up values and hashes.
_GUESSES = ("generic-api-key", "jwt")


def check(change: Change) -> Iterator[Finding]:
    known: set[bytes] | None = None
    for file in change.files:
        data = content(file.new)
        ignored = _GUESSES if is_test_path(file.path) or is_manifest(file.path) else ()
        added = []
        for rule, start, end in secret_rules.find(data):
            if rule in ignored:
                continue
            known = _known(change) if known is None else known
            if data[start:end] not in known:
                added.append((start, rule))
        lines = {data.count(b"\n", 0, start) + 1: rule for start, rule in added[:MAX_PER_FILE]}
        for line, rule in sorted(lines.items()):
            remedy = "Read it from the environment; in a test, build a made-up one at run time."
            yield Finding(file.path, f"This adds what looks like a secret ({rule}). {remedy}", line)


def redact(text: str) -> str:
    data = text.encode(errors="replace")
    kept, position = [], 0
    for start, end in sorted((secret.start, secret.end) for secret in secret_rules.find(data)):
        if start >= position:
            kept.append(data[position:start])
        position = max(position, end)
    return b"[redacted]".join([*kept, data[position:]]).decode(errors="replace") if kept else text


def _known(change: Change) -> set[bytes]:
    """What the changed files held already. Moving a secret does not add it."""
    contents = (content(file.old) for file in change.files)
    return {data[start:end] for data in contents for _, start, end in secret_rules.find(data)}
