"""Whether the user has rewritten away the commit that a run stands on."""

from teamgate.git.repo import HEADS, OURS, Repo


def is_rewritten(repo: Repo, base: str, branch: str) -> bool:
    """`branch` held it once. A copy on another branch does not count, as it may be a backup of a mistake."""
    if not repo.has(base):
        return True
    if (tip := branch and repo.ref(HEADS + branch)) and repo.contains(tip, base):
        return False
    places = ("refs/remotes",) if tip else ("refs/remotes", HEADS, "refs/tags")
    names = (
        ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]
        for ref in repo.refs("--contains", base, *places)
    )
    head = None if tip else repo.resolve("HEAD")
    is_detached_on_it = head and not repo.current_branch() and repo.contains(head, base)
    return not is_detached_on_it and all(name.startswith(OURS) for name in names)


def why_held(name: str, base: str) -> str:
    return f"team/{name} stands on {base[:8]}, which you have since rewritten, so it holds what you took out"
