"""Whether any of a teammate's commits adds a secret, even one that a later commit takes out again."""

from functools import lru_cache

from teamgate.git import changes, trees
from teamgate.git.repo import Repo
from teamgate.redaction import by_rules
from teamgate_gates import secrets
from teamgate_gates.change import Permissions


def has_secret(repo: Repo, base: str, head: str, allowed: tuple[str, ...]) -> bool:
    return any(_adds_secret(repo, commit, allowed) for commit in repo.commits_between(base, head))


@lru_cache(maxsize=1024)
def _adds_secret(repo: Repo, commit: str, allowed: tuple[str, ...]) -> bool:
    """A merge adds only what none of its parents had."""

    def against(parent: str) -> bool:
        changed = list(trees.differences(repo, parent, commit))
        return any(
            secrets.check(changes.change(repo, parent, commit, changed, Permissions(allow_secrets=allowed)))
        )

    message = repo.commit(commit).raw_message.decode(errors="replace")
    return by_rules(message) != message or all(map(against, repo.parents(commit) or [trees.EMPTY]))
