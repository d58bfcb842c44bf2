"""No credential lands, and none is repeated in a note or a log."""

import re
from collections.abc import Iterator

from teamgate_gates.change import Change, Finding

_TOKEN = re.compile(r"gh[pousr]_\w{36}")


def redact(text: str) -> str:
    return _TOKEN.sub("[redacted]", text)


def check(change: Change) -> Iterator[Finding]:
    for file in change.files:
        if file.new and _TOKEN.search(file.new.read().decode(errors="replace")):
            yield Finding(file.path, "This adds a secret. Read it from the environment instead.")
