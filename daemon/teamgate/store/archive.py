"""Moves a run's refs aside, which frees its name."""

from teamgate.engine.state import Run
from teamgate.git.repo import HEADS, Repo
from teamgate.store import summary
from teamgate.store.runs import task_branch

ARCHIVE = "refs/teamgate/archive/"


def branches(repo: Repo, name: str) -> dict[str, str]:
    return repo.refs(f"{HEADS}team/{name}", f"{HEADS}teammate/{name}")


def archive(repo: Repo, name: str, id: str, run: Run | None) -> tuple[str, list[str]]:
    """Returns where they are now, and the branches that stay because they hold a person's commits.

    `run` is None if it cannot be read. Whose commits are whose is then unknown, and all are archived.
    """
    place, left, ours = f"{ARCHIVE}{name}/{id[:8]}", [], None
    base = run.base if run and repo.has(run.base) else ""
    if run:
        ours = {task_branch(name, work.id): work.past_heads for work in run.tasks.values()}
        ours[run.branch] = (run.tip, run.former_tip)
    for ref, commit in branches(repo, name).items():
        branch = ref.removeprefix(HEADS)
        if ours is None or commit in ours.get(branch, ()):
            _move(repo, ref, f"{place}/{branch.replace(f'/{name}', '', 1)}", commit, base=base)
        else:
            left.append(branch)
    # The run's own ref goes last, so that an interrupted `clean` can be run again.
    if own := repo.refs(summary.RUNS + name):
        _move(repo, summary.RUNS + name, f"{place}/run", own[summary.RUNS + name], base=base)
    else:  # git neither lists nor deletes a ref whose file a power cut has emptied
        (repo.git_dir / summary.RUNS / name).unlink(missing_ok=True)
    return place, left


def _move(repo: Repo, old: str, new: str, commit: str, *, base: str) -> None:
    # A ref to a history that has lost objects would make the user's own `git gc` fail.
    if repo.is_whole(commit, base):
        repo.update(new, lambda _: commit)
    repo.update(old, lambda _: None)  # clears a stale lock, on which the git program would fail
    repo.git("update-ref", "-d", old, commit)
