"""What happens when a run ends: the push, the pull request and the report. Safe to do again."""

from collections.abc import Callable
from dataclasses import replace

from teamgate.engine.jobs import Finished
from teamgate.engine.state import Run
from teamgate.git import rewritten
from teamgate.git.repo import Repo
from teamgate.report import formats
from teamgate.report.remedies import move_command
from teamgate.ship.push import Remote, ShipError


def finish(repo: Repo, run: Run, is_revoked: Callable[[], bool] = bool) -> tuple[Finished, str]:
    """`is_revoked` says whether the user has accepted other settings since. No further step is then taken."""
    run = replace(run, ship_error="")
    finished = _ship(repo, run, is_revoked) if run.config.ship.push and run.landed else Finished()
    run = replace(run, pull_request=finished.pull_request or run.pull_request, ship_error=finished.error)
    return finished, formats.markdown(repo, run)


def _ship(repo: Repo, run: Run, is_revoked: Callable[[], bool]) -> Finished:
    def go_on() -> None:
        if is_revoked():
            raise ShipError("[ship] was changed while it was at work", transient=True)

    if rewritten.is_rewritten(repo, run.base, run.base_branch):
        return Finished(
            error=f"{rewritten.why_held(run.name, run.base)}. Run `{move_command(run.name, run.source)}`."
        )
    pushed = False
    try:
        remote = Remote(repo, run.config.ship.remote, go_on)
        remote.push_notes()  # first, so that a check which the branch sets off finds them
        remote.push_branch(run.branch, run.tip)
        pushed = True
        finished = _propose(remote, run) if run.config.ship.pull_request else Finished()
    except ShipError as error:
        finished = _failed(run, error)
    return replace(finished, pushed=pushed)


def _propose(remote: Remote, run: Run) -> Finished:
    from teamgate.ship import pull_request
    from teamgate.ship.forges.registry import connect

    url = ""
    try:
        forge = connect(remote, run.config.ship)
        if url := pull_request.publish(forge, remote, run):
            forge.set_status(run.tip, run.state == "ready", f"The run is {run.state}", url)
    except ShipError as error:
        return _failed(run, error, url)
    except (ValueError, LookupError, TypeError, AttributeError) as error:  # a login page, or another forge
        why = f"the forge's address or answer is not as expected ({type(error).__name__})"
        return _failed(run, ShipError(f"{why}; check ship.forge and ship.api"), url)
    return Finished(url)


def _failed(run: Run, error: ShipError, url: str = "") -> Finished:
    then = (
        "It will be tried again while the daemon is up."
        if error.transient
        else f"Then run `teamgate run {run.name}`."
    )
    return Finished(url, f"{error}. {then}", error.transient)
