"""What all the runs of one service share: checkouts for gates and judges, and the places for gates."""

import asyncio
import ctypes
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from teamgate.config import Config
from teamgate.git.checkout import remove
from teamgate.git.repo import Repo
from teamgate.process.gates import LocalRunner, Places, Runner
from teamgate.process.pool import Pool
from teamgate.process.remote.runner import RemoteRunner
from teamgate.process.site import Grounds
from teamgate.process.threads import off_loop
from teamgate.service import places

LOW_DISK = 4_000_000  # bytes free, below which a failure is blamed on the disk and not on the work


class Workshop:
    def __init__(self, repo: Repo, folder: Path | None = None) -> None:
        self.repo, self.folder = repo, folder or places.state(repo)
        self.grounds = Grounds(repo, self.folder)
        self.local, self.places = LocalRunner(self.grounds), Places()
        self.judges = Pool(repo, self.folder / "judges")
        self._syncing: asyncio.Task[None] | None = None
        self._unsynced = False

    def runner(self, config: Config) -> Runner:
        return RemoteRunner(config.workers, self.local) if config.workers.scheduler else self.local

    @property
    def disk_is_full(self) -> bool:
        folders = (folder for folder in (self.folder, self.repo.git_dir) if folder.exists())
        return any(shutil.disk_usage(folder).free < LOW_DISK for folder in folders)

    def require_room(self) -> None:
        if self.disk_is_full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def sync_soon(self) -> None:
        """Against power loss: once per landing, and not in its way. `kill -9` needs none."""
        self._unsynced = True
        if not self._syncing or self._syncing.done():
            self._syncing = asyncio.create_task(self._sync())

    async def _sync(self) -> None:
        while self._unsynced:
            self._unsynced = False
            await asyncio.to_thread(_sync_file_system, self.repo.git_dir)

    async def remove_checkouts(self) -> None:
        """Call only while no run is at work."""
        for pool in (self.local.pool, self.judges):
            await pool.close()
            await off_loop(remove, pool.folder)

    async def close(self) -> None:
        await asyncio.gather(self.local.pool.close(), self.judges.close(), *filter(None, [self._syncing]))


@asynccontextmanager
async def scratch_workshop(repo: Repo) -> AsyncIterator[Workshop]:
    """For a command that runs gates beside the service, and leaves nothing behind."""
    workshop = Workshop(repo, Path(tempfile.mkdtemp(prefix="scratch-", dir=places.state(repo))))
    try:
        yield workshop
    finally:
        await workshop.close()
        remove(workshop.folder)


def _sync_file_system(folder: Path) -> None:
    if sys.platform != "linux":
        os.sync()
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        ctypes.CDLL(None).syncfs(descriptor)
    finally:
        os.close(descriptor)
