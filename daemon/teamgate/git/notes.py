"""`refs/notes/team`: one TOML document per commit, to which entries are only ever added."""

import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

import tomli_w

from teamgate.git import trees
from teamgate.git.repo import Repo

REF = "refs/notes/team"
FORMAT = 1
HEADER = f"format = {FORMAT}\n"

Item = tuple[str, dict[str, Any]]  # a table's name, and one entry of it


def render(item: Item) -> str:
    table, values = item
    return f"\n[[{table}]]\n{tomli_w.dumps(values, multiline_strings=True)}"


def read(repo: Repo, commit: str, ref: str = REF) -> dict[str, Any]:
    """Empty if there is no note. Raises ValueError if someone wrote one that is not TOML."""
    _, text = _find(repo, repo.ref(ref), commit)
    return tomllib.loads(text)


def append(repo: Repo, additions: Mapping[str, Iterable[Item]]) -> None:
    """Add the entries that each commit's note lacks."""

    def rewritten(tip: str | None) -> str | None:
        edits = {}
        for commit, items in additions.items():
            path, text = _find(repo, tip, commit)
            if new := "".join(block for block in dict.fromkeys(map(render, items)) if block not in text):
                edits[path] = trees.file(repo, (text or HEADER) + new)
        return (
            repo.write_commit(trees.edit(repo, tip, edits), [tip] if tip else [], "Evidence\n")
            if edits
            else tip
        )

    # The tree is written under the ref's lock, or two writers would lose each other's notes.
    repo.update(REF, rewritten)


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
