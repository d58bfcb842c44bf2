"""Where runs are started and amended, and held to the config that the user has accepted."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from teamgate.config import Config, Ship, Trusted
from teamgate.engine import steering
from teamgate.engine.state import Run, Spec
from teamgate.errors import ConfigError, PlanError, UserError
from teamgate.git import teamrc
from teamgate.git.repo import HEADS, Repo
from teamgate.plan.names import plan_name
from teamgate.process import sandbox
from teamgate.service import specs
from teamgate.service.driver import Driver
from teamgate.service.intake import UNKNOWN_BLOB, Intake
from teamgate.service.roster import Roster

DELETED = "its plan was deleted"


class Desk:
    def __init__(self, repo: Repo, roster: Roster) -> None:
        self.repo, self.roster = repo, roster
        self.config: Config | None = None  # the user's own, for a commit whose `.teamrc` cannot be read
        with suppress(UserError):
            self.config = teamrc.users_config(repo)
        self.intake = Intake.open(repo, self.config)

    @property
    def accepted(self) -> Trusted | None:
        return self.roster.trust.accepted

    @property
    def ship(self) -> Ship:
        return self.accepted.ship if self.accepted else Ship()

    def name_of(self, path: str) -> str:
        return self.intake.runs.get(path) or plan_name(path)

    def submit(self, path: str, commit: str, branch: str) -> Driver:
        """Start the plan's run, or amend it."""
        name, spec = self.name_of(path), specs.read(self.repo, commit, path, branch)
        if driver := self.roster.open(name):
            self._amend(driver, spec)
        else:
            self._require_free(name)
            run = Run(uuid.uuid4().hex, name, branch, base=commit, tip=commit, spec=spec, started=time.time())
            driver = self.roster.begin(self._held_to_accepted(run), f"plan: {path} starts at {commit[:8]}")
        self.intake.see(path, spec.fingerprint)
        self.intake.runs[path] = name
        if branch in self.intake.plans:  # so that the next daemon sees if it is moved or deleted meanwhile
            self.intake.plans[branch].setdefault(path, UNKNOWN_BLOB)
        self.intake.ignored.pop(path, None)
        self.intake.invalid.pop(name, None)
        return driver

    def _amend(self, driver: Driver, spec: Spec) -> None:
        run = driver.run
        if run.spec.path != spec.path:
            clash = f"{spec.path} would be the run {run.name}, as {run.spec.path} is"
            raise PlanError(f"{clash}; rename it, or free the name with `teamgate clean {run.name}`")
        if spec.fingerprint != run.spec.fingerprint:
            self.respecify(driver, spec, f"plan: amended by {spec.commit[:8]}")
        elif run.state == "cancelled" and run.reason == DELETED:
            self.respecify(driver, spec, f"plan: restored by {spec.commit[:8]}")
        elif run.warning:
            driver.change(replace(run, warning=""))

    def _require_free(self, name: str) -> None:
        """We never adopt or overwrite a branch that we did not make."""
        taken = [*self.repo.refs(f"{HEADS}team/{name}", f"{HEADS}teammate/{name}")]
        taken += filter(self.repo.ref, (f"{HEADS}team", f"{HEADS}teammate"))
        if taken:
            branch = taken[0].removeprefix(HEADS)
            raise UserError(f"the branch {branch} is in the way; rename it with `git branch -m`, or the plan")

    def respecify(
        self, driver: Driver, spec: Spec, why: str, then: Callable[[Run], Run] = steering.reopen
    ) -> None:
        driver.change(self._held_to_accepted(then(steering.respecify(driver.run, spec))), [why])

    def _held_to_accepted(self, run: Run) -> Run:
        """A commit cannot authorise itself."""
        if keys := specs.unaccepted(run.config, self.accepted):
            why = (
                f"commit {run.spec.commit[:8]} changes {', '.join(keys)} in .teamrc. Read the change; "
                "`teamgate up` or `teamgate run` then goes on with these settings as your HEAD has them"
            )
            return replace(run, state="paused", pause="config", reason=why)
        if run.config.sandbox.enabled and (trouble := sandbox.trouble()):
            raise ConfigError(trouble)
        return run

    def accept(self, trusted: Trusted) -> None:
        """From now on every run has these settings. One that waited for them, or for a login, goes on."""
        self.roster.trust.accept(trusted)
        unfinished = self.roster.unfinished()
        for driver in list(self.roster.drivers.values()):
            if driver.run.ended and driver.run.ship_after is not None and driver.run.config.ship != self.ship:
                driver.change(steering.with_ship(driver.run, self.ship))
        for driver in unfinished:
            run = driver.run
            try:
                config = specs.with_accepted(run.config, trusted)
            except ConfigError as error:
                why = f"{error}; then run `teamgate retry {run.name}`"
                driver.change(replace(run, state="paused", pause="config", reason=why))
                continue
            if config is not run.config:
                run = steering.respecify(run, replace(run.spec, config=config))
            driver.change(steering.reopen(run) if run.pause in ("config", "agent") else run)
