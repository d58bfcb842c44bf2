"""Takes teamgate's refs back to their last whole state, after objects were pruned from under them."""

from contextlib import suppress

from teamgate.git.repo import HEADS, REFUSALS, Repo
from teamgate.store import summary

SHARED = ("refs/notes/team", "refs/teamgate/memory")


def repair(repo: Repo, name: str) -> None:
    """A ref with no whole state is deleted, as it would make the user's own `git gc` fail."""
    loose = (
        path for kind in ("team", "teammate") for path in (repo.git_dir / HEADS / kind).glob(f"{name}/*")
    )
    own = [
        summary.RUNS + name,
        f"{HEADS}team/{name}",
        *(str(path.relative_to(repo.git_dir)) for path in loose),
    ]
    for ref in (*own, *SHARED):
        with suppress(*REFUSALS):
            if (tip := repo.ref(ref)) and not repo.is_whole(tip, None):
                _go_back(repo, ref, tip)


def _go_back(repo: Repo, ref: str, tip: str) -> None:
    # The reflog names the lost commits too, and gc reads it.
    logged = [str(move.oid_old) for move in repo.objects.references[ref].log()]
    line = [tip]
    while repo.has(line[-1]) and (parents := repo.parents(line[-1])):
        line.append(parents[0])
    (repo.git_dir / "logs" / ref).unlink(missing_ok=True)
    if whole := next((each for each in (*line[1:], *logged) if repo.is_whole(each, None)), None):
        repo.objects.references.create(ref, whole, force=True)
        (repo.git_dir / "logs" / ref).unlink(missing_ok=True)
    else:
        repo.objects.references.delete(ref)
