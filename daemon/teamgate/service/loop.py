"""The service. `up` runs it for good, `run` until its run ends, and other commands for one request."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import RotatingFileHandler

from teamgate.errors import UserError
from teamgate.git.repo import OURS, PrunedError, Repo
from teamgate.jobs.resources import Resources
from teamgate.service import handlers, requests
from teamgate.service.plan_watcher import PlanWatcher
from teamgate.service.requests import Request
from teamgate.service.runs import IDLE, Runs
from teamgate.service.watching import ANY, watching
from teamgate.store import lock, paths
from teamgate.store.summary import UnreadableRunError
from teamgate_gates import registry

SLOW_POLL = 30  # seconds, in case an event is missed
QUICK_POLL = 2  # when there are no events, or a run waits for room on the disk
LOG_BYTES = 5_000_000
log = logging.getLogger(__name__)


def serve(repo: Repo, kind: lock.Kind, first: Request, on_reply: Callable[[str], None]) -> str:
    """Call only while holding the lock. Returns the reply to `first`, once there is nothing more to do."""
    requests.discard_all(repo)
    service = Service(repo, kind)
    reply = asyncio.run(service.serve(first, on_reply))
    if kind == "daemon":
        return reply
    if service.interrupted:
        raise KeyboardInterrupt
    for name, error in service.runs.failures.items():
        if service.resources.disk_is_full:
            raise UserError(f"the disk is full. Nothing is lost: make room, then `teamgate run {name}`")
        raise error
    return reply


class Service:
    def __init__(self, repo: Repo, kind: lock.Kind) -> None:
        self.repo, self.kind, self.is_daemon = repo, kind, kind == "daemon"
        self.resources = Resources(repo)
        self.runs = Runs(self.resources, self.is_daemon, self._wake)
        self.interrupted = False
        self._tried = 0.0
        self._moved: set[str] = set()
        self._woken = asyncio.Event()
        _log_to(self.resources)
        self.plan_watcher = PlanWatcher(self.runs, watches=self.is_daemon)

    async def serve(self, first: Request, on_reply: Callable[[str], None]) -> str:
        """Raises UserError if `first` is refused. No job starts before new commits are read."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                loop.add_signal_handler(number, self._interrupt, number)
        try:
            with watching(self.repo, lambda name: loop.call_soon_threadsafe(self._wake, name)) as has_events:
                reply = await handlers.serve(self.runs, first)
                if self.is_daemon:  # a person may have committed on a blocked task
                    self.runs.unfinished(also=("partial", "blocked"))
                await self._look({ANY})
                on_reply(reply)
                if self.is_daemon or not self.runs.idle:
                    loop.run_in_executor(None, registry.warm)
                await self._go_on(SLOW_POLL if has_events else QUICK_POLL)
                return reply
        finally:
            await self.runs.close()
            await self.resources.close()

    async def _go_on(self, poll: float) -> None:
        while not self.interrupted and (self.is_daemon or not self.runs.idle or self._may_recover):
            self.runs.release_finished()
            try:
                await asyncio.wait_for(self._woken.wait(), QUICK_POLL if self.runs.failures else poll)
            except TimeoutError:
                self._moved.add(ANY)
            self._try_again()
            self._woken.clear()
            if not (paths.lock(self.repo).exists() and self.repo.project.exists()):  # deleted or moved
                return
            moved, self._moved = self._moved - {IDLE}, set()
            try:
                await self._look(moved)
            except Exception:
                if not self.is_daemon:
                    raise
                log.exception("could not read the branches")
                self._read_plans_again()

    async def _look(self, moved: set[str]) -> None:
        """`moved` names branches."""
        if any(not branch.startswith(OURS) or branch in self.runs.seen_plans.tips for branch in moved):
            self.plan_watcher.read()
        names = {branch.split("/")[1] for branch in moved if branch.startswith(OURS)}
        for name in (names | (set(self.runs.drivers) if ANY in moved else set())) - self.runs.failures.keys():
            if name in self.runs.drivers:
                self.runs.drivers[name].observe(anyway=False)
            elif self.is_daemon:
                with suppress(UnreadableRunError):
                    self.runs.open(name)
        # A one-shot service is soon over, and whoever is waiting then takes the lock.
        for path, request in requests.pending(self.repo) if ANY in moved and self.kind != "one-shot" else ():
            try:
                self.runs.refresh()
                requests.answer(path, await handlers.serve(self.runs, request))
                self.plan_watcher.read()
            except UserError as error:
                requests.answer(path, str(error), refused=True)
            except Exception as error:
                log.exception("could not serve %s", request.kind)
                requests.answer(path, f"{error!r}; see {self.resources.log}", refused=True)

    def _read_plans_again(self) -> None:
        """What was seen and not saved is then news once more."""
        try:
            self.runs.reload_plans()
            self.plan_watcher = PlanWatcher(self.runs, watches=True)
        except Exception as error:
            log.warning("could not read the plans: %s", error)

    @property
    def _may_recover(self) -> bool:
        """In the foreground too, a run goes on after `git gc` has pruned what it was writing."""
        failures = self.runs.failures.values()
        return self.kind == "run" and any(isinstance(error, PrunedError) for error in failures)

    def _try_again(self) -> None:
        is_due = (
            (self.is_daemon or self._may_recover)
            and self.runs.failures
            and time.monotonic() > self._tried + QUICK_POLL / 2
        )
        if is_due and not self.resources.disk_is_full:
            self._tried = time.monotonic()
            lock.flag(self.repo, lock.FINE)
            for name in list(self.runs.failures):
                try:
                    self.runs.reopen(name)
                except Exception as error:
                    log.warning("could not go on with %s: %s", name, error)

    def _wake(self, branch: str) -> None:
        self._moved.add(branch)
        self._woken.set()

    def _interrupt(self, number: int) -> None:
        self.interrupted = True
        if number == signal.SIGTERM or self.is_daemon:
            lock.flag(self.repo, lock.STOPPED)
        self._woken.set()


def _log_to(resources: Resources) -> None:
    handler = RotatingFileHandler(resources.log, maxBytes=LOG_BYTES, backupCount=1, delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.raiseExceptions = False  # the disk may be full
