"""`teamgate clean`: archives ended runs, and those that cannot be read, and removes their folders."""

from contextlib import suppress

from teamgate.aio import off_loop
from teamgate.engine.state import Run
from teamgate.errors import UserError
from teamgate.files import remove_large
from teamgate.git.command import GitError
from teamgate.git.repo import HEADS, Repo
from teamgate.service.runs import Runs
from teamgate.store import archive, paths, summary
from teamgate.store.repair import repair
from teamgate.store.summary import UnreadableRunError


async def clean(runs: Runs, plan: str) -> str:
    """With no `plan`, it cleans what it can and says why it leaves the rest."""
    seen_plans = runs.seen_plans
    invalid = [name for name in seen_plans.invalid if not plan or name == seen_plans.name_of(plan)]
    lines = [f"Forgot {name}, which never started." for name in invalid if seen_plans.invalid.pop(name)]
    if plan:
        return "".join(lines) or await _clean(runs, plan, named=True)
    for name in summary.names(runs.repo):
        try:
            lines.append(await _clean(runs, name, named=False))
        except (UserError, GitError) as error:
            lines.append(f"Left as it is: {error}.")
    if not runs.unfinished():
        await runs.resources.remove_checkouts()
    return "\n".join(lines) or "Nothing to clean."


async def _clean(runs: Runs, plan: str, *, named: bool) -> str:
    repo, run = runs.repo, None
    try:
        driver = runs.find(plan)
    except UnreadableRunError as error:
        if error.is_newer and not named:  # the version that wrote it may be far from done with it
            raise
        _require_switched_away(repo, name := error.name)
        id = summary.run_id(repo, name)
    else:
        _require_ended(driver.run)
        _require_switched_away(repo, driver.run.name)
        await runs.release(driver)
        with suppress(KeyError, GitError):  # the commit that those files were changed from is lost
            await driver.save_unfinished()
        run = driver.run
        name, id = run.name, run.id
    await off_loop(repair, repo, name)
    place, left = await off_loop(archive.archive, repo, name, id, run)
    await off_loop(remove_large, paths.run_folder(runs.resources.folder, id))
    runs.seen_plans.forget(name)
    sentences = [f"Cleaned {name}."]
    sentences += (f"{branch} has commits that are not the run's, so it stays." for branch in left)
    if repo.ref(f"{place}/team"):
        sentences.append(f"To have its branch back: git branch team/{name} {place}/team")
    return " ".join(sentences)


def _require_ended(run: Run) -> None:
    name = run.name
    if not run.ended:
        raise UserError(f"{name} is {run.state}; `teamgate cancel {name}` ends it")
    if run.ship_after is not None:
        raise UserError(
            f"{name} is still to be pushed; `teamgate run {name}` tries now, and `cancel` gives it up"
        )


def _require_switched_away(repo: Repo, name: str) -> None:
    for ref in sorted(repo.checked_out() & archive.branches(repo, name).keys()):
        raise UserError(f"{ref.removeprefix(HEADS)} is checked out; switch to another branch first")
