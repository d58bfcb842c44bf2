"""The service. `up` runs it for good, `run` until its run ends, and other commands for one request."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import RotatingFileHandler

from teamgate.errors import UserError
from teamgate.git import memory, notes, summary
from teamgate.git.repo import HEADS, Repo
from teamgate.service import lock, requests
from teamgate.service.desk import Desk
from teamgate.service.intake import OURS
from teamgate.service.requests import Request
from teamgate.service.roster import IDLE, Roster
from teamgate.service.watching import watching
from teamgate.service.workshop import Workshop
from teamgate_gates import registry

SLOW_POLL, QUICK_POLL = (
    30,
    2,
)  # seconds: in case an event is missed, and when there are none or a run is stuck
log = logging.getLogger(__name__)


def serve(repo: Repo, first: Request, on_reply: Callable[[str], None], *, daemon: bool) -> str:
    """Call only while holding the lock. Returns the reply to `first`, once there is nothing more to do."""
    service = Service(repo, daemon=daemon)
    reply = asyncio.run(service.serve(first, on_reply))
    if service.interrupted and not daemon:
        raise KeyboardInterrupt
    for name, error in service.roster.failures.items() if not daemon else ():
        if service.workshop.disk_is_full:
            raise UserError(
                f"the disk is full. Nothing is lost: make room, and `teamgate run {name}` goes on"
            )
        raise error
    return reply


class Service:
    def __init__(self, repo: Repo, *, daemon: bool) -> None:
        self.repo, self.daemon = repo, daemon
        self.workshop = Workshop(repo)
        self.roster = Roster(self.workshop, daemon, self._wake)
        self.interrupted = False
        self._moved: set[str] = set()
        self._woken = asyncio.Event()
        handler = RotatingFileHandler(
            self.workshop.folder / "daemon.log", maxBytes=5_000_000, backupCount=1, delay=True
        )
        logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(message)s", force=True)
        logging.raiseExceptions = False
        ours = [
            f"{HEADS}{top}" for name in summary.names(repo) for top in (f"team/{name}", f"teammate/{name}/*")
        ]
        repo.clear_locks([notes.REF, memory.REF, f"{summary.RUNS}*", *ours])
        self.desk = Desk(repo, self.roster)

    async def serve(self, first: Request, on_reply: Callable[[str], None]) -> str:
        """Serve `first`, raising UserError if it is refused, and then go on for as long as there is reason to."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                loop.add_signal_handler(number, self._interrupt, number)
        if first.kind in ("accept", "run"):
            loop.run_in_executor(None, registry.warm)
        try:
            with watching(self.repo, lambda branch: loop.call_soon_threadsafe(self._wake, branch)) as has_events:
                reply = await self.desk.serve(first)
                if self.daemon:
                    self.roster.unfinished(
                        also=("partial", "blocked")
                    )  # a person may have committed on those
                await self._look({""})
                on_reply(reply)
                await self._go_on(SLOW_POLL if has_events else QUICK_POLL)
                return reply
        finally:
            await self.roster.close()
            await self.workshop.close()

    async def _go_on(self, poll: float) -> None:
        while not self.interrupted and (self.daemon or not self.roster.idle):
            self.roster.let_go()
            try:
                await asyncio.wait_for(self._woken.wait(), QUICK_POLL if self.roster.failures else poll)
            except TimeoutError:
                self._moved.add("")
                self._try_again()
            self._woken.clear()
            moved, self._moved = self._moved - {IDLE}, set()
            try:
                await self._look(moved)
            except Exception:
                if not self.daemon:
                    raise
                log.exception("could not read the branches")
                self.desk = Desk(self.repo, self.roster)  # what it had not saved, it reads again

    async def _look(self, moved: set[str]) -> None:
        """`moved` names branches; "" stands for any."""
        if self.daemon and any(
            not branch.startswith(OURS) or branch in self.desk.intake.tips for branch in moved
        ):
            self.desk.read_branches()
        names = {branch.split("/")[1] for branch in moved if branch.startswith(OURS)}
        for name in names | (set(self.roster.drivers) if "" in moved else set()):
            if name in self.roster.drivers:
                self.roster.drivers[name].observe()
            elif self.daemon and name not in self.roster.failures:
                self.roster.open(name)
        for path, request in requests.pending(self.repo) if "" in moved else ():
            try:
                requests.answer(path, await self.desk.serve(request))
            except UserError as error:
                requests.answer(path, str(error), refused=True)
            except Exception as error:
                log.exception("could not serve %s", request.kind)
                requests.answer(path, f"{error!r}; see {self.workshop.folder / 'daemon.log'}", refused=True)

    def _try_again(self) -> None:
        if self.daemon and self.roster.failures and not self.workshop.disk_is_full:
            lock.flag(self.repo, lock.FINE)
            for name in list(self.roster.failures):
                with suppress(Exception):
                    self.roster.open(name)

    def _wake(self, branch: str) -> None:
        self._moved.add(branch)
        self._woken.set()

    def _interrupt(self, number: int) -> None:
        self.interrupted = True
        if number == signal.SIGTERM or self.daemon:
            lock.flag(self.repo, lock.STOPPED)
        self._woken.set()
