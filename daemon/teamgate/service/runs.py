"""The runs that a service has open. An ended run is released, so a daemon does not grow."""

import asyncio
import ctypes
import gc
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from teamgate.aio import Background
from teamgate.config import Config, Trusted
from teamgate.engine import commands
from teamgate.engine.state import Backoff, Run, Spec
from teamgate.errors import PlanError, UserError
from teamgate.git import pruning
from teamgate.git.repo import HEADS
from teamgate.jobs.resources import Resources
from teamgate.service import specs
from teamgate.service.budget import Budget
from teamgate.service.driver import Driver
from teamgate.service.notify import notify
from teamgate.service.seen_plans import SeenPlans
from teamgate.service.trust import Trust
from teamgate.store import config_source, lock, runs, summary
from teamgate.store.repair import repair
from teamgate.store.summary import UnreadableRunError
from teamgate.text import plain
from teamgate_gates import registry

MOST_FAILURES, MOST_PRUNINGS = 3, 10  # in a row
LONG_WAIT = 1800  # seconds for a limit to reset, past which the user is told
IDLE = ".."  # wakes the loop though no branch has moved; no branch can have this name
DELETED = "its plan was deleted"

log = logging.getLogger(__name__)


class Runs:
    def __init__(self, resources: Resources, drives_all: bool, wake: Callable[[str], None]) -> None:
        self.resources, self.repo, self._drives_all, self._wake = resources, resources.repo, drives_all, wake
        self.trust, self.budget = Trust(self.repo), Budget(self.repo)
        self.drivers: dict[str, Driver] = {}
        self.failures: dict[str, Exception] = {}  # runs whose ref could not be written
        self._failures_in_a_row: defaultdict[str, float] = defaultdict(float)
        self._backoffs: dict[str, Backoff] = {}
        self._chores = Background(self._chore_ended)
        self.reload_plans()

    def reload_plans(self) -> None:
        self.config: Config | None = None  # the user's own, for a commit whose `.teamrc` cannot be read
        with suppress(UserError):
            self.config = config_source.users_config(self.repo)
        self.seen_plans = SeenPlans.open(self.repo, self.config)

    @property
    def idle(self) -> bool:
        return not self._chores and all(driver.idle for driver in self.drivers.values())

    # Opening and starting

    def open(self, name: str) -> Driver | None:
        """Raises UnreadableRunError, which `status` then shows too."""
        if name not in self.drivers:
            if pruning.was_recent(self.repo.git_dir) and summary.exists(self.repo, name):
                repair(self.repo, name)
            try:
                store = runs.RunStore(self.repo, name)
                with summary.reading(name):  # recovery reads its branches and notes too
                    driver = self._add(store, store.run) if store.run else None
            except UnreadableRunError as error:
                self._set_aside(error)
                raise
            if driver:
                driver.observe()
        return self.drivers.get(name)

    def _set_aside(self, error: UnreadableRunError) -> None:
        self.failures.pop(error.name, None)
        self.seen_plans.unreadable[error.name] = str(error)
        self.seen_plans.save(self.repo)

    def find(self, plan: str) -> Driver:
        """By its name, or its plan's path."""
        if driver := self.open(plan) or self.open(self.seen_plans.name_of(plan)):
            return driver
        raise summary.no_such_run(self.repo, plan)

    def unfinished(self, also: tuple[str, ...] = ()) -> list[Driver]:
        """Opens every run that has not ended, has a push to make again, or is in one of the states `also`."""
        for name in summary.names(self.repo):
            with suppress(UnreadableRunError):
                if name in self.seen_plans.unreadable or summary.is_unfinished(self.repo, name, also):
                    self.open(name)
        return [driver for driver in self.drivers.values() if not driver.run.ended]

    def submit(self, path: str, commit: str, branch: str) -> Driver:
        """Start the plan's run, or amend it."""
        for _ in range(MOST_PRUNINGS):
            try:
                return self._submit(path, commit, branch)
            except Exception as error:
                # A run that failed to start has no driver. Its next store writes every object anew.
                if self.seen_plans.name_of(path) in self.drivers or not pruning.explains(
                    error, self.repo.git_dir
                ):
                    raise
        return self._submit(path, commit, branch)

    def _submit(self, path: str, commit: str, branch: str) -> Driver:
        name, spec = self.seen_plans.name_of(path), specs.read(self.repo, commit, path, branch)
        if driver := self.open(name):
            self._amend(driver, spec)
        else:
            driver = self._start(name, spec)
        self.seen_plans.started(name, spec)
        return driver

    def _start(self, name: str, spec: Spec) -> Driver:
        # We never adopt or overwrite a branch that we did not make.
        taken = [*self.repo.refs(f"{HEADS}team/{name}", f"{HEADS}teammate/{name}")]
        taken += filter(self.repo.ref, (f"{HEADS}team", f"{HEADS}teammate"))
        if taken:
            branch = taken[0].removeprefix(HEADS)
            raise UserError(f"the branch {branch} is in the way; rename it with `git branch -m`, or the plan")
        specs.require_sandbox(spec, self.trust.accepted)
        run = commands.start(commands.Start(uuid.uuid4().hex, name, spec, time.time()), self.trust.accepted)
        driver = self._add(runs.RunStore(self.repo, name), run)
        try:
            backoffs = {
                agent: backoff for agent, backoff in self._backoffs.items() if backoff.until > run.started
            }
            driver.apply(commands.BackOff(backoffs))
        except Exception:
            del self.drivers[name]
            raise
        driver.observe()
        return driver

    def _amend(self, driver: Driver, spec: Spec) -> None:
        run = driver.run
        if run.spec.path != spec.path:
            clash = f"{spec.path} would be the run {run.name}, as {run.spec.path} is"
            raise PlanError(f"{clash}; rename it, or free the name with `teamgate clean {run.name}`")
        is_restored = (run.state, run.reason) == ("cancelled", DELETED)
        if spec.fingerprint != run.spec.fingerprint or is_restored:
            specs.require_sandbox(spec, self.trust.accepted)
            is_merged = bool(run.landed) and self.repo.contains(spec.commit, run.tip)
            driver.apply(commands.Amend(spec, is_merged, is_restored))
        elif run.warning.startswith("the amendment"):
            driver.apply(commands.Warn(""))

    def _add(self, store: runs.RunStore, run: Run) -> Driver:
        self.failures.pop(run.name, None)
        self.seen_plans.unreadable.pop(run.name, None)
        driver = Driver(self.resources, self.trust, self.budget, store, run, self._changed, self._failed)
        self.drivers[run.name], driver.active = driver, self._drives_all
        return driver

    # What bears on every run

    def accept(self, settings: Trusted) -> None:
        self.trust.accept(settings)
        self.unfinished()
        for driver in list(self.drivers.values()):
            driver.apply(commands.Accept())

    def refresh(self) -> None:
        """The user may have installed something, or changed git's settings."""
        self.resources.workspace.refresh()
        for driver in list(self.drivers.values()) if registry.refresh() else ():
            driver.observe()

    def _changed(self, driver: Driver, before: Run | None) -> None:
        run = driver.run
        if run.state != "running" and run.state != (before.state if before else "running"):
            self.notify(run.name, run.state, run.reason or "")
        if before and run.tip != before.tip:
            self._failures_in_a_row.pop(run.name, None)
        if before and run.backoffs != before.backoffs:
            self._share_backoffs(run, before)
        if driver.idle and before is not None:
            self._wake(IDLE)

    def _share_backoffs(self, run: Run, before: Run) -> None:
        """A provider's limit is the account's, so it holds for every run."""
        new = {
            agent: backoff for agent, backoff in run.backoffs.items() if before.backoffs.get(agent) != backoff
        }
        new = {agent: backoff for agent, backoff in new.items() if backoff not in self._backoffs.values()}
        self._backoffs |= new
        for backoff in (backoff for backoff in new.values() if backoff.until > time.time() + LONG_WAIT):
            self.notify(run.name, "waiting", backoff.message)
        for other in list(self.drivers.values()) if new else ():
            if other.run is not run and other.run.state == "running":
                other.apply(commands.BackOff(new))

    def notify(self, name: str, state: str, reason: str) -> None:
        # The accepted command, and never the one in a commit.
        if (accepted := self.trust.accepted) and accepted.notify:
            self._chores.start(notify(accepted.notify, self.repo.project, name, state, reason))

    def _chore_ended(self, error: Exception | None) -> None:
        if error:
            log.error("a background task failed", exc_info=error)
        self._wake(IDLE)

    # A run whose ref cannot be written

    def _failed(self, driver: Driver, error: Exception) -> None:
        """What is in memory may be ahead of the ref, so it is dropped. The run goes on from the ref."""
        name = driver.run.name
        if name not in self.failures and self.drivers.get(name) is driver:
            is_pruned = pruning.explains(error, self.repo.git_dir)
            log.error("%s stopped: %r", name, error, exc_info=None if is_pruned else error)
            self.failures[name], driver.failed = error, True
            if self.resources.disk_is_full:
                lock.flag(self.repo, lock.DISK_FULL)
            else:
                self._failures_in_a_row[name] += MOST_FAILURES / MOST_PRUNINGS if is_pruned else 1
            self._chores.start(self.release(driver))

    def reopen(self, name: str) -> None:
        """After a full disk it simply goes on. Any other failure that recurs ends the run."""
        if name in self.drivers:  # its jobs are still ending
            return
        repair(self.repo, name)
        if self._failures_in_a_row[name] < MOST_FAILURES:
            if driver := self.open(name):
                driver.active = True
                driver.observe()
            return
        try:
            # Only the state is written, with no driver: it may be the notes that cannot be.
            self._stop(runs.RunStore(self.repo, name), self.failures[name])
        except UnreadableRunError as error:
            self._set_aside(error)
        self.failures.pop(name, None)
        self._failures_in_a_row.pop(name, None)

    def _stop(self, store: runs.RunStore, error: Exception) -> None:
        if store.run and not store.run.ended:
            why = f"teamgate could not record its work ({plain(str(error))}); see {self.resources.log}"
            run = commands.apply(store.run, commands.Stop(why), self.trust.accepted)
            store.save(run, [f"run: {run.state}: {why}"])
            self.notify(run.name, run.state, why)

    # Releasing

    async def release(self, driver: Driver) -> None:
        await driver.halt()
        self.drivers.pop(driver.run.name, None)

    def release_finished(self) -> None:
        had_runs = bool(self.drivers)
        self.drivers = {
            name: driver
            for name, driver in self.drivers.items()
            if not (driver.idle and driver.run.ended and driver.run.ship_after is None)
        }
        if had_runs and not self.drivers and self._drives_all:
            trim_memory()

    async def close(self) -> None:
        await asyncio.gather(*(driver.halt() for driver in self.drivers.values()))
        await self._chores.wait()


def trim_memory() -> None:
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps what is freed, unless asked
        trim(0)
