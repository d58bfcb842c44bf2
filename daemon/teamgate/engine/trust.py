"""Holds a run to the settings that the user has accepted, so that a commit cannot authorise itself."""

from dataclasses import replace

from teamgate import config
from teamgate.config import Trusted
from teamgate.engine import amending
from teamgate.engine.state import Run
from teamgate.errors import ConfigError

ACCEPTING = "`teamgate up` or `teamgate run` then goes on with these settings as your HEAD has them"


def pause_if_unaccepted(run: Run, accepted: Trusted | None) -> Run:
    """For a config that a commit has just brought. The user may not have seen it."""
    if accepted and (keys := accepted.differences(run.config)):
        changes = f"commit {run.spec.commit[:8]} changes {', '.join(keys)} in .teamrc"
        if any(agent.from_repository for agent in run.config.agents.values()) and "agents" in keys:
            changes += ", or the provider, hooks or MCP servers in the agents' own settings"
        return _paused(run, f"{changes}. Read the change; {ACCEPTING}")
    return run


def with_accepted(run: Run, accepted: Trusted | None) -> Run:
    """The running `run` under the accepted settings, or paused. Those that it had may have been revoked."""
    if accepted is None:
        return _paused(
            run, f"this clone has no record of settings that you accepted. Read .teamrc; {ACCEPTING}"
        )
    if run.outcome:
        return with_accepted_ship(run, accepted)
    if not accepted.differences(run.config):
        return run
    try:
        settings = config.validate(run.config.model_dump() | accepted.model_dump())
    except ConfigError as error:  # as when a review names an agent that is gone
        return _paused(run, f"{error}; then run `teamgate retry {run.name}`")
    return replace(amending.respecify(run, replace(run.spec, config=settings)), warning=run.warning)


def with_accepted_ship(run: Run, accepted: Trusted) -> Run:
    """Only shipping is left, and no other setting bears on it. The rest stay, as a record of the run."""
    if run.config.ship == accepted.ship:
        return run
    return replace(run, spec=replace(run.spec, config=run.config.model_copy(update={"ship": accepted.ship})))


def _paused(run: Run, why: str) -> Run:
    return replace(run, state="paused", pause="config", reason=why)
