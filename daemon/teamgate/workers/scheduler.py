"""Dask's scheduler, with no HTTP port, and with a relay for the connections between daemons and workers."""

import asyncio
from contextlib import suppress
from typing import Any

from distributed import Scheduler
from distributed.comm.core import Comm
from distributed.scheduler import TaskState
from distributed.security import Security

from teamgate.workers.protocol import SILENCE, VERSION, Role

NEWS = 0.5  # seconds between two messages to a daemon whose gate has no slot yet


class RelayScheduler(Scheduler):
    def __init__(self, address: str, security: Security) -> None:
        super().__init__(host=address, security=security, dashboard=False, worker_ttl=SILENCE)
        self.WORKER_SATURATION = 1.0
        self.handlers["teamgate"] = self._answer
        self._waiting: dict[str, tuple[Comm, asyncio.Future[Comm]]] = {}  # daemons, by ticket

    def start_http_server(self, *args: Any, **options: Any) -> None:
        """Dask would serve plain HTTP even with the dashboard off."""

    def is_rootish(self, ts: TaskState) -> bool:
        """Dask keeps such tasks here until a slot is free, so none waits behind a slow gate."""
        return True

    async def _answer(self, comm: Comm, role: Role, ticket: str) -> None:
        """Each end's handler carries what that end says."""
        with suppress(OSError):
            await comm.write({"version": VERSION})
            if role == "daemon":
                await _forward(comm, await self._await_worker(comm, ticket))
            elif ticket in self._waiting:  # if not, the gate was cancelled or has gone to another worker
                daemon, worker = self._waiting.pop(ticket)
                worker.set_result(comm)
                await _forward(comm, daemon)
        await comm.close()

    async def _await_worker(self, daemon: Comm, ticket: str) -> Comm:
        worker: asyncio.Future[Comm] = asyncio.Future()
        self._waiting[ticket] = daemon, worker
        try:
            with suppress(OSError):
                while not worker.done():
                    await daemon.write({"workers": len(self.running)})
                    await asyncio.wait([worker], timeout=NEWS)
        finally:
            self._waiting.pop(ticket, None)
        if not worker.done():
            raise ConnectionError("the daemon has gone")
        return worker.result()


async def _forward(source: Comm, target: Comm) -> None:
    try:
        while True:
            await target.write(await source.read())
    finally:
        await target.close()
