"""`refs/notes/team`: one TOML document per commit, to which entries are only ever added."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import tomli_w

from teamgate.git import trees
from teamgate.git.repo import Repo

REF = "refs/notes/team"
FETCHED = "refs/notes/team-remote"  # a remote's notes are kept apart, so they can do nothing to ours
FORMAT = 1
HEADER = f"format = {FORMAT}\n"

Item = tuple[str, dict[str, Any]]  # a table's name, and one entry of it


def render(item: Item) -> str:
    table, values = item
    return f"\n[[{table}]]\n{tomli_w.dumps(values, multiline_strings=True)}"


def items(note: Mapping[str, Any]) -> list[Item]:
    return [(table, values) for table, entries in note.items() if table != "format" for values in entries]


def read(repo: Repo, commit: str, ref: str = REF) -> dict[str, Any]:
    """Empty if there is no note. Raises ValueError if someone wrote one that is not TOML."""
    _, text = _find(repo, repo.ref(ref), commit)
    return tomllib.loads(text)


def append(
    repo: Repo,
    additions: Mapping[str, Iterable[Item]],
    check: Callable[[Mapping[str, Any]], None] | None = None,
) -> None:
    """Add the entries that each commit's note lacks. `check` sees each whole note first, and may raise."""

    def rewritten(tip: str | None) -> str | None:
        edits = {}
        for commit, added in additions.items():
            path, text = _find(repo, tip, commit)
            # Up to the next heading, as one entry may be the start of another.
            known = text + "\n[["
            new = "".join(each for each in dict.fromkeys(map(render, added)) if each + "\n[[" not in known)
            if check:
                check(tomllib.loads(text + new))
            if new:
                edits[path] = trees.file(repo, (text or HEADER) + new)
        return (
            repo.write_commit(trees.edit(repo, tip, edits), [tip] if tip else [], "Evidence\n")
            if edits
            else tip
        )

    # The tree is written under the ref's lock, or two writers would lose each other's notes.
    repo.update(REF, rewritten)


def union(repo: Repo, ours: str, theirs: str) -> str:
    """A notes commit that follows `theirs` and has every entry of both. No ref moves."""
    edits = {}
    for path, _, entry in trees.differences(repo, theirs, ours):
        if not entry or not re.fullmatch("[0-9a-f]{40}", commit := path.replace("/", "")):
            continue
        place, text = _find(repo, theirs, commit)
        known = _blocks(text) if text else []
        if new := [each for each in _blocks(_find(repo, ours, commit)[1]) if each not in known]:
            edits[place] = trees.file(repo, HEADER + "".join(known + new)) if text else entry
    if not edits and repo.contains(theirs, ours):
        return theirs
    tree = trees.edit(repo, theirs, edits)
    if tree == repo.tree_of(ours) and repo.contains(ours, theirs):
        return ours
    return repo.write_commit(tree, [theirs, ours], "Evidence from two clones\n")


def _blocks(text: str) -> list[str]:
    """A note's entries. What is not a note of our format is quoted whole, as one."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        note = tomllib.loads(text)
        blocks = [render(item) for item in items(note)]
        if tomllib.loads(HEADER + "".join(blocks)) == note:
            return blocks
    return [render(("foreign", {"text": text}))]


def _find(repo: Repo, tip: str | None, commit: str) -> tuple[str, str]:
    """The note's path and text. git may have reshaped the fanout to any depth."""
    folder = ""
    for cut in range(0, len(commit), 2) if tip else ():
        assert tip
        if (data := trees.read(repo, tip, folder + commit[cut:])) is not None:
            return folder + commit[cut:], data.decode(errors="replace")
        if not trees.entry(repo, tip, folder + commit[cut : cut + 2]):
            break
        folder += commit[cut : cut + 2] + "/"
    folder = folder or commit[:2] + "/"
    return folder + commit[len(folder) // 3 * 2 :], ""
