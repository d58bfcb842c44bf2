"""What each role's builders have learnt about this repository, kept across runs."""

from collections.abc import Iterable
from contextlib import suppress

from teamgate.git import trees
from teamgate.git.repo import REFUSALS, Repo
from teamgate.plan.names import safe_name
from teamgate.text import one_line

REF = "refs/teamgate/memory"
MOST_LINES, LONGEST_LINE = 30, 300


def recall(repo: Repo, role: str) -> list[str]:
    with suppress(KeyError, *REFUSALS):  # it is only a help, so its loss stops nothing
        if tip := repo.ref(REF):
            return (trees.read(repo, tip, _path(role)) or b"").decode(errors="replace").splitlines()
    return []


def remember(repo: Repo, role: str, facts: Iterable[str]) -> None:
    """The oldest facts make room for the newest."""
    if not (new := [line for fact in facts if (line := one_line(fact)[:LONGEST_LINE])]):
        return

    def rewritten(tip: str | None) -> str:
        lines = [*(line for line in recall(repo, role) if line not in new), *dict.fromkeys(new)][-MOST_LINES:]
        tree = trees.edit(repo, tip, {_path(role): trees.file(repo, "\n".join(lines) + "\n")})
        return repo.write_commit(tree, [tip] if tip else [], f"Remember for {one_line(role)}\n")

    with suppress(KeyError, *REFUSALS):
        repo.update(REF, rewritten)


def _path(role: str) -> str:
    return f"{safe_name(role.lower())}.txt"
