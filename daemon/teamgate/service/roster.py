"""The runs that a service has open. An ended run is let go, so a daemon does not grow."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from dataclasses import replace

from teamgate.engine.record import stop
from teamgate.engine.state import Hold, Run
from teamgate.git import store, summary
from teamgate.process.launch import execute_as_user
from teamgate.service import lock
from teamgate.service.driver import Driver
from teamgate.service.trust import Trust
from teamgate.service.upkeep import give_back_memory
from teamgate.service.workshop import Workshop
from teamgate.text import plain

NOTIFY_TIMEOUT = 60  # seconds
MOST_FAILURES = 3
LONG_WAIT = 1800  # for a limit to reset, past which the user is told
IDLE = ".."  # wakes the loop though no branch has moved; no branch can have this name
log = logging.getLogger(__name__)


class Roster:
    def __init__(self, workshop: Workshop, drives_all: bool, wake: Callable[[str], None]) -> None:
        self.workshop, self.repo, self._drives_all, self._wake = workshop, workshop.repo, drives_all, wake
        self.trust = Trust(self.repo)
        self.drivers: dict[str, Driver] = {}
        self.failures: dict[str, Exception] = {}  # runs whose ref could not be written
        self._strikes: Counter[str] = Counter()
        self._holds: dict[str, Hold] = {}
        self._chores: set[asyncio.Task[None]] = set()

    @property
    def idle(self) -> bool:
        return not self._chores and all(driver.idle for driver in self.drivers.values())

    def open(self, name: str) -> Driver | None:
        if name not in self.drivers and (keeper := store.Store(self.repo, name)).run:
            self._enrol(keeper, keeper.run).observe()
        return self.drivers.get(name)

    def reopen(self, name: str) -> None:
        """After a full disk it simply goes on. Any other failure that recurs ends the run."""
        if name in self.drivers:  # its jobs are still letting go
            return
        error, keeper = self.failures[name], store.Store(self.repo, name)
        if self._strikes[name] >= MOST_FAILURES and keeper.run and not keeper.run.ended:
            why = f"teamgate could not record its work ({plain(str(error))}); see {self.workshop.log}"
            keeper.save(stopped := stop(keeper.run, why), [f"run: {stopped.state}: {why}"])
            self.notify(name, stopped.state, why)
            del self._strikes[name]
        self.open(name)

    def begin(self, run: Run, why: str) -> Driver:
        run = replace(
            run, holds={agent: hold for agent, hold in self._holds.items() if hold.until > run.started}
        )
        driver = self._enrol(store.Store(self.repo, run.name), run)
        try:
            driver.change(run, [why])
        except Exception:
            del self.drivers[run.name]
            raise
        driver.observe()
        return driver

    def _enrol(self, keeper: store.Store, run: Run) -> Driver:
        self.failures.pop(run.name, None)
        driver = self.drivers[run.name] = Driver(self.workshop, keeper, run, self._changed, self._failed)
        driver.active = self._drives_all
        return driver

    def activate(self, driver: Driver) -> None:
        driver.active = True
        driver.observe()

    def unfinished(self, also: tuple[str, ...] = ()) -> list[Driver]:
        """Opens every run that has not ended, has a push to make again, or is in one of the states `also`."""
        for ref, commit in self.repo.refs(summary.RUNS).items():
            with summary.reading(name := ref.removeprefix(summary.RUNS)):
                header = summary.header(self.repo, commit)
            if header["state"] in ("running", "paused", *also) or "ship_after" in header:
                self.open(name)
        return [driver for driver in self.drivers.values() if not driver.run.ended]

    def let_go(self) -> None:
        had_runs = bool(self.drivers)
        self.drivers = {
            name: driver
            for name, driver in self.drivers.items()
            if not (driver.idle and driver.run.ended and driver.run.ship_after is None)
        }
        if had_runs and not self.drivers and self._drives_all:
            give_back_memory()

    def _changed(self, driver: Driver, before: Run | None) -> None:
        run = driver.run
        if run.state != "running" and run.state != (before.state if before else "running"):
            self.notify(run.name, run.state, run.reason or "")
        if before and run.tip != before.tip:
            del self._strikes[run.name]
        if before and run.holds != before.holds:
            self._share_holds(run, before)
        if driver.idle and before is not None:
            self._wake(IDLE)

    def _share_holds(self, run: Run, before: Run) -> None:
        """A provider's limit is the account's, so it holds for every run."""
        new = {agent: hold for agent, hold in run.holds.items() if before.holds.get(agent) != hold}
        new = {agent: hold for agent, hold in new.items() if hold not in self._holds.values()}
        self._holds |= new
        for hold in (hold for hold in new.values() if hold.until > time.time() + LONG_WAIT):
            self.notify(run.name, "waiting", hold.message)
        for other in list(self.drivers.values()) if new else ():
            if other.run is not run and other.run.state == "running":
                other.change(replace(other.run, holds=other.run.holds | new))

    def _failed(self, driver: Driver, error: Exception) -> None:
        """What is in memory may be ahead of the ref, so it is dropped. The run goes on from the ref."""
        name = driver.run.name
        if name not in self.failures and self.drivers.get(name) is driver:
            log.error("%s stopped", name, exc_info=error)
            self.failures[name], driver.failed = error, True
            if self.workshop.disk_is_full:
                lock.flag(self.repo, lock.DISK_FULL)
            else:
                self._strikes[name] += 1
            self._chore(self._drop(driver))

    async def _drop(self, driver: Driver) -> None:
        await driver.halt()
        self.drivers.pop(driver.run.name, None)

    async def retire(self, driver: Driver) -> None:
        await self._drop(driver)
        await driver.save_unfinished()

    def notify(self, name: str, state: str, reason: str) -> None:
        # The accepted command, and never the one in a commit.
        if command := self.trust.accepted and self.trust.accepted.notify:
            self._chore(
                self._notify(
                    command, {"PLAN": name, "STATE": state, "REASON": reason, "BRANCH": f"team/{name}"}
                )
            )

    async def _notify(self, command: str, values: dict[str, str]) -> None:
        env = {f"TEAMGATE_{key}": plain(value)[:10_000] for key, value in values.items()}
        ended = await execute_as_user(command, cwd=self.repo.project, env=env, timeout=NOTIFY_TIMEOUT)
        if ended.code:
            log.warning("notify exited with %s: %s", ended.code, ended.tail)

    def _chore(self, work: Coroutine[None, None, None]) -> None:
        self._chores.add(task := asyncio.create_task(work))
        task.add_done_callback(self._chores.discard)
        task.add_done_callback(lambda _: self._wake(IDLE))

    async def close(self) -> None:
        await asyncio.gather(*(driver.halt() for driver in self.drivers.values()))
        await asyncio.gather(*self._chores, return_exceptions=True)
