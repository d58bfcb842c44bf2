"""What a judge sees of a change: neither its builder's instructions nor its builder's words."""

from functools import lru_cache

from teamgate.git import changes, trees
from teamgate.git.repo import Repo
from teamgate_gates.protected import instruction_sources, is_instruction


@lru_cache(maxsize=16)
def view(repo: Repo, base: str, commit: str) -> str:
    """The commit's tree, with the base's instruction files: a builder cannot brief its own judge."""
    linked, changed = instruction_sources(changes.lookup(repo, base)), trees.differences(repo, base, commit)
    return trees.edit(
        repo, commit, {path: old for path, old, _ in changed if is_instruction(path) or path in linked}
    )


def two_commits(repo: Repo, base: str, parent: str, commit: str) -> str:
    """The change as a history of its own. It is the same for each judge, so they can share a checkout."""
    before = repo.write_blank_commit(view(repo, base, parent), [])
    return repo.write_blank_commit(view(repo, base, commit), [before])
