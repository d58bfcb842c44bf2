"""Acts on commits that write, move or delete a plan."""

import logging

from teamgate.engine import commands
from teamgate.errors import DraftError, UserError
from teamgate.git.repo import HEADS
from teamgate.service.driver import Driver
from teamgate.service.runs import DELETED, Runs
from teamgate.service.seen_plans import PlanChange, SeenPlans
from teamgate.store import summary
from teamgate.store.summary import UnreadableRunError

log = logging.getLogger(__name__)


class PlanWatcher:
    """A daemon `watches`, and so starts new runs. Any service follows the plans of its own runs."""

    def __init__(self, runs: Runs, *, watches: bool) -> None:
        self.repo, self.runs, self._watches = runs.repo, runs, watches
        self._followed: dict[str, SeenPlans] = {}  # by run

    def read(self) -> None:
        seen_plans, accepted = self.runs.seen_plans, self.runs.trust.accepted
        watched = seen_plans.watched(self.repo, accepted.watch) if self._watches and accepted else {}
        for branch, tip in watched.items():
            if tip != seen_plans.tips.get(branch):
                for change in self._changes(seen_plans, branch, tip):
                    self._take(change)
                seen_plans.save(self.repo)
        drivers = [driver for driver in self.runs.drivers.values() if driver.active and not driver.run.ended]
        others = [driver for driver in drivers if driver.run.spec.branch not in watched]
        self._followed = {driver.run.id: self._follow(driver) for driver in others}

    def _follow(self, driver: Driver) -> SeenPlans:
        """With a record of its own, so that other plans on that branch are still news to the next daemon."""
        run, branch = driver.run, driver.run.spec.branch
        own = self._followed.get(run.id)
        own = own if own and branch in own.tips else SeenPlans.of_run(run)
        if (tip := self.repo.ref(HEADS + branch)) and tip != own.tips[branch]:
            for change in self._changes(own, branch, tip):
                if change.path == driver.run.spec.path:
                    self._take(change)
                    own.runs = {driver.run.spec.path: run.name}
                    self.runs.seen_plans.save(self.repo)
        return own

    def _changes(self, seen_plans: SeenPlans, branch: str, tip: str) -> list[PlanChange]:
        self.runs.refresh()
        authors = accepted.authors if (accepted := self.runs.trust.accepted) else ()
        return seen_plans.changes(self.repo, branch, tip, self.runs.config, authors)

    def _take(self, change: PlanChange) -> None:
        seen_plans = self.runs.seen_plans
        try:
            driver = self.runs.open(seen_plans.runs[change.path]) if change.path in seen_plans.runs else None
        except UnreadableRunError:
            driver = None  # a new text is then listed among those that start nothing, with this error
        # Another branch can bring a new text, but what it lacks or lags behind in is no decision.
        if driver and change.branch != driver.run.spec.branch and (change.kind != "written" or change.again):
            return
        if change.kind == "written":
            self._submit(change, driver)
            return
        seen_plans.invalid = {
            name: each for name, each in seen_plans.invalid.items() if each["path"] != change.path
        }
        if driver and change.kind == "moved":
            seen_plans.runs[change.to] = seen_plans.runs.pop(change.path)
            driver.apply(commands.MovePlan(change.to))
        elif driver and not driver.run.ended:
            driver.apply(commands.Cancel(DELETED))

    def _submit(self, change: PlanChange, driver: Driver | None) -> None:
        seen_plans = self.runs.seen_plans
        name = seen_plans.name_of(change.path)
        try:
            self.runs.submit(change.path, change.commit, change.branch)
        except Exception as error:  # ours too: a plan that cannot start must say so, not vanish
            self.runs.resources.require_room()
            if not isinstance(error, UserError):
                log.exception("could not start %s", change.path)
            if driver:
                refused = f"the amendment in {change.commit[:8]} was refused, and changes nothing: {error}"
                driver.apply(commands.Warn(refused))
            elif isinstance(error, DraftError) or summary.exists(self.repo, name):
                seen_plans.ignored[change.path] = str(error)
            else:
                seen_plans.ignored.pop(change.path, None)
                seen_plans.invalid[name] = {"path": change.path, "reason": str(error)}
                self.runs.notify(name, "invalid", str(error))
