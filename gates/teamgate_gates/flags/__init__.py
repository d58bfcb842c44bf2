"""What the text of a change shows to be worth a look. Nothing here stops it."""

from collections import defaultdict

from teamgate_gates.change import Change, Flag
from teamgate_gates.edits import Edit
from teamgate_gates.flags import dependency, silenced, test_aware, unfinished

MOST_LINES = 10  # of one flag's evidence


def find(change: Change, edits: list[Edit], task: str) -> list[Flag]:
    """One flag for each claim about a file. `task` is the task's text."""
    lines = defaultdict(list)
    for flag in (
        *unfinished.find(change, edits, task),
        *silenced.find(edits),
        *test_aware.find(change, edits),
        *dependency.find(change, edits),
    ):
        lines[flag.kind, flag.file, flag.claim].append(flag.evidence)
    return [Flag(*key, "\n".join(list(dict.fromkeys(found))[:MOST_LINES])) for key, found in lines.items()]
