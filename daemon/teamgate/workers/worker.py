"""Dask's worker, with no port open to the network, which rejoins a scheduler that comes back."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dask
from distributed import Worker, get_worker
from distributed.security import Security

from teamgate.text import count
from teamgate.workers.job import WorkerState
from teamgate.workers.protocol import SILENCE, open_connection

PAUSE = 1  # seconds between two tries to join


class GateWorker(Worker):
    worker_state: WorkerState

    def start_http_server(self, *args: Any, **options: Any) -> None:
        """Dask would serve plain HTTP even with the dashboard off."""


async def gate(ticket: str) -> None:
    """The Dask task. As a coroutine it runs on the main thread, with which bubblewrap dies."""
    worker = get_worker()
    assert isinstance(worker, GateWorker)
    try:
        async with open_connection(worker.scheduler.address, worker.security, "worker", ticket) as connection:
            await worker.worker_state.serve(connection)
    except* OSError:
        pass  # the daemon has hung up; if it still wants the gate, it asks again


async def work(
    address: str, security: Security, worker_state: WorkerState, slots: int, say: Callable[[str], None]
) -> None:
    """Until it is cancelled."""
    dask.config.set({"distributed.worker.profile.enabled": False})
    say(f"Looking for the scheduler at {address}.")
    while True:
        with suppress(OSError):
            async with open_connection(address, security, "worker"):
                pass  # wrong keys or a wrong version show here, and not at the first gate
            worker = GateWorker(
                address,
                security=security,
                host="127.0.0.1",  # Dask insists on listening, but no result is ever fetched from it
                nthreads=slots,
                memory_limit=0,
                death_timeout=SILENCE,
                local_directory=str(worker_state.folder),
            )
            worker.worker_state = worker_state
            async with worker:
                say(f"Joined {address}, with {count(slots, 'slot')}.")
                await worker.finished()  # type: ignore[no-untyped-call]
            say("Lost the scheduler; looking for it again.")
        await asyncio.sleep(PAUSE)
