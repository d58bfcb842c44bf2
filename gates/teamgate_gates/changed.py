"""Saying "done" without changing anything is not a result."""

from collections.abc import Iterator

from teamgate_gates.change import Change, Finding


def check(change: Change) -> Iterator[Finding]:
    if not change.files and not change.permissions.may_be_empty:
        yield Finding("", "Nothing changed. Do the task in the files that it owns, or say what blocks it.")
