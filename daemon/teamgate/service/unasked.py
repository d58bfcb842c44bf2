"""Commits that touch a plan, and are still no request to build it. A text in reply says why."""

from teamgate.errors import PlanError
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.plan.identity import asks_the_same, identity
from teamgate.plan.model import Plan
from teamgate.plan.names import plan_name
from teamgate.plan.read import read_plan
from teamgate.store.archive import ARCHIVE


def only_edited(repo: Repo, path: str, old_blob: str, new_blob: str, tip: str) -> str:
    """For a plan that was there before, and has no run."""
    old, new = (_read(repo, blob, path) for blob in (old_blob, new_blob))
    if not old or not new or old.draft or new.draft:
        return ""
    start = f"`teamgate run {plan_name(path)}` starts it"
    if asks_the_same(old, new):
        return f"it was edited, but asks for nothing new; {start}"
    repeats = {identity(task) for task in old.tasks} & {identity(task) for task in new.tasks if task.todo}
    if repeats and (repo.refs(f"{ARCHIVE}{plan_name(path)}") or _has_landed(repo, path, tip)):
        return f"some of its tasks were built before. Tick those, and then {start}"
    return ""


def built_elsewhere(repo: Repo, path: str, tip: str, known: list[str], *, is_fetched: bool) -> str:
    """`known` excludes the commits that were seen before. A squashed run leaves only its work as a trace."""
    name, folder = plan_name(path), path.rpartition("/")[0] + "/"
    is_built = _has_landed(repo, path, tip, *known) and not repo.refs(f"{ARCHIVE}{name}")
    if is_fetched and not is_built:
        *_, first = repo.git("rev-list", tip, *known, "--", path).decode().split()
        is_followed = any(not each.path.startswith(folder) for each in trees.differences(repo, first, tip))
        is_built = is_followed or bool(repo.refs(f"refs/remotes/*/team/{name}"))
    return f"it came with work that may have built it; `teamgate run {name}` starts it" if is_built else ""


def is_draft(repo: Repo, commit: str, path: str) -> bool:
    entry = trees.entry(repo, commit, path)
    return bool(entry and (plan := _read(repo, entry.id, path)) and plan.draft)


def _has_landed(repo: Repo, path: str, *revisions: str) -> bool:
    found = repo.git(
        "log", "--fixed-strings", f"--grep=Plan: {plan_name(path)}", "--format=%B", "-20", *revisions, "--"
    )
    return f"Plan: {plan_name(path)}" in found.decode(errors="replace").splitlines()


def _read(repo: Repo, blob: str, path: str) -> Plan | None:
    try:
        return read_plan(repo.blob(blob), path) if repo.has(blob) else None
    except PlanError:
        return None
