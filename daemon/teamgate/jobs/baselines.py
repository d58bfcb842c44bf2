"""How each gate went before a change. One task's result is the next one's baseline."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from teamgate.checkouts.gate_runner import GateOutput, GateRequest, GateRunner
from teamgate.config import Gate
from teamgate.git.repo import Repo

MOST_KEPT = 16
Key = tuple[Gate, str]
Start = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class Baselines:
    """One run's, in memory. A command that it starts outlives the job that asked, as others will ask too."""

    def __init__(self, repo: Repo, start: Start = asyncio.create_task) -> None:
        self._repo, self._start, self._version = repo, start, 0
        self._known: dict[Key, GateOutput] = {}
        self._running: dict[Key, asyncio.Task[None]] = {}
        self._errors: dict[Key, Exception] = {}

    def follow(self, version: int, *, is_active: bool) -> None:
        """Nothing goes on for a run that has stopped, or is kept from other settings for gates."""
        if version != self._version:
            self._known.clear()
        if version != self._version or not is_active:
            while self._running:
                self._running.popitem()[1].cancel()
        self._version = version

    def keep(self, request: GateRequest, ran: GateOutput) -> None:
        """A test that has passed on this tree stays owed, though an outage may fail it now."""
        known = self._known.setdefault(key := self._key(request), ran)
        if ran.tests and (not known.tests or set(ran.tests.failing) <= set(known.tests.failing)):
            self._known[key] = ran
        while len(self._known) > MOST_KEPT:
            del self._known[next(iter(self._known))]

    def seconds(self, gate: Gate) -> float:
        """The longest that it has lately taken; zero if that is not known."""
        return max((ran.exit.seconds for (its, _), ran in self._known.items() if its == gate), default=0)

    def begin(self, runner: GateRunner, request: GateRequest, log: Path | None) -> None:
        async def run() -> None:
            try:
                self.keep(request, await runner.run(request, log))
            except Exception as error:
                self._errors[key] = error
            del self._running[key]

        if (key := self._key(request)) not in self._known and key not in self._running:
            self._errors.pop(key, None)
            self._running[key] = self._start(run())

    async def get(self, runner: GateRunner, request: GateRequest, log: Path | None) -> GateOutput:
        key = self._key(request)
        while key not in self._known:
            self.begin(runner, request, log)
            await asyncio.wait([self._running[key]])
            if key in self._errors:
                raise self._errors[key]
        ran = self._known[key]
        if ran.exit.code and not ran.tests:  # the cause may pass, so the next job asks again
            del self._known[key]
        return ran

    def _key(self, request: GateRequest) -> Key:
        return request.gate, self._repo.tree_of(request.commit)
