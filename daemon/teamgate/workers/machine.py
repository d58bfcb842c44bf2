"""What `teamgate worker` keeps running on one machine: a worker, the scheduler, or both."""

import asyncio
import fcntl
import itertools
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from teamgate.config import Sandbox
from teamgate.errors import UserError
from teamgate.store import paths
from teamgate.workers import keys
from teamgate.workers.job import WorkerState
from teamgate.workers.scheduler import RelayScheduler
from teamgate.workers.worker import work


async def serve(
    address: str, folder: Path, sandbox: Sandbox, slots: int, scheduler: bool, say: Callable[[str], None]
) -> None:
    """Until it is stopped. Any way will do, as gates die with their worker. `folder` holds the keys."""
    logging.getLogger("distributed").setLevel(logging.ERROR)
    if scheduler and not folder.exists():
        keys.make(folder)
        say(f"Made keys in {folder}. Copy that folder to each worker's machine and to yours.")
    security = keys.security(folder)
    async with AsyncExitStack() as stack:
        if scheduler:
            try:
                await stack.enter_async_context(RelayScheduler(address, security))
            except (OSError, RuntimeError) as error:
                raise UserError(
                    f"cannot listen at {address} ({error.__cause__ or error}). "
                    "Give an address of this machine, and a free port"
                ) from error
            say(f'The scheduler is up. In .teamrc, under [workers], set scheduler = "{address}".')
        if slots:
            await work(address, security, WorkerState(_claim_folder(stack), sandbox, folder), slots, say)
        await asyncio.Event().wait()


def _claim_folder(stack: AsyncExitStack) -> Path:
    """The first that no other worker on this machine uses, so a restarted one finds its stores again."""
    root = (paths.all_state() / "workers").resolve()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in itertools.count():
        lock = stack.enter_context((root / f"{number}.lock").open("w"))
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
    return root / str(number)
