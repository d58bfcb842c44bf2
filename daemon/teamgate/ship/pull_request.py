"""Opens a run's one pull request, or brings it up to date. Nothing here merges, closes or reopens."""

from dataclasses import replace

from teamgate.engine.state import Run
from teamgate.git.repo import HEADS
from teamgate.redaction import redact
from teamgate.report import formats
from teamgate.ship.forges.base import Forge, PullRequestText
from teamgate.ship.push import Remote, ShipError
from teamgate.text import one_line

# GitHub's limits are the tightest: 65,536 and 256 characters.
BODY, REPORT, TITLE = 65_000, 60_000, 200


def publish(forge: Forge, remote: Remote, run: Run) -> str:
    """Returns its address; none if the branch was merged without one."""
    repo, closed = remote.repo, None
    into = run.config.ship.into or run.source or repo.default_branch()
    target = remote.fetch(HEADS + into)
    for pull in forge.pulls(run.branch):
        if pull.is_open:
            forge.update(pull, _proposal(remote, run, into, target))
            return pull.url
        if pull.body.startswith(_mark(run)):
            closed = pull
    if closed:  # a person has decided on this very result
        return closed.url
    if target is None:
        raise ShipError(
            f"{remote.name} has no branch {into} to merge into; push it with `git push {remote.name} {into}`,"
            " or name another as ship.into"
        )
    if repo.contains(target, run.tip):
        return run.pull_request
    return forge.create(_proposal(remote, run, into, target)).url


def _mark(run: Run) -> str:
    return f"<!-- teamgate: {run.tip} {run.state} -->"


def _proposal(remote: Remote, run: Run, into: str, target: str | None) -> PullRequestText:
    unlinked = replace(run, pull_request="")  # a pull request need not name itself
    there = (into, target) if target else None
    parts = [_mark(run), formats.markdown(remote.repo, unlinked, graph=True, most=REPORT, target=there)]
    remote.go_on()
    if target and not remote.repo.contains(target, run.base):
        parts.insert(
            1,
            f"> This run started from {run.base[:12]}, which `{into}` does not have yet. The commits up"
            " to that one are part of this pull request, and teamgate has not checked them.",
        )
    title = one_line(redact(run.spec.written.title))[:TITLE] or run.name
    return PullRequestText(
        run.branch, into, title, redact("\n\n".join(parts))[:BODY], draft=run.state != "ready"
    )
