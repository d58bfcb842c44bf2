"""What all the runs of one service share: checkouts for gates and judges, and the slots for gates."""

import asyncio
import errno
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import GateRunner, LocalRunner, Slots
from teamgate.checkouts.pool import Pool
from teamgate.checkouts.prepare import Workspace
from teamgate.config import Config
from teamgate.files import remove_large
from teamgate.git.repo import Repo
from teamgate.store import paths
from teamgate.store.sync import Syncer
from teamgate.workers.runner import RemoteRunner

LOW_DISK = 4_000_000  # bytes free, below which a failure is blamed on the disk and not on the work


class Resources:
    def __init__(self, repo: Repo, folder: Path | None = None) -> None:
        self.repo, self.folder = repo, folder or paths.state(repo)
        self.workspace = Workspace(repo, self.folder, (paths.state(repo),), paths.state(repo) / "packs")
        self.local, self.gate_slots = LocalRunner(self.workspace), Slots()
        # Judges' commands have checkouts, caches and objects of their own, which no gate uses.
        self.judging = LocalRunner(replace(self.workspace, folder=self.folder / "judging"))
        self.judges, self.agent_slots = Pool(repo, self.folder / "judges"), Slots()
        self.syncer, self.log = Syncer(repo.git_dir), self.folder / "daemon.log"

    def runner(self, config: Config) -> GateRunner:
        return RemoteRunner(config.workers, self.local) if config.workers.scheduler else self.local

    @property
    def disk_is_full(self) -> bool:
        folders = (folder for folder in (self.folder, self.repo.git_dir) if folder.exists())
        return any(shutil.disk_usage(folder).free < LOW_DISK for folder in folders)

    def require_room(self) -> None:
        if self.disk_is_full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    async def remove_checkouts(self) -> None:
        """Call only while no run is at work."""
        for pool in (self.local.pool, self.judging.pool, self.judges):
            await pool.close()
            await off_loop(remove_large, pool.folder)
        for workspace in (self.workspace, self.judging.workspace):
            await off_loop(workspace.history.remove)
        await off_loop(self.workspace.trash.empty)

    async def close(self) -> None:
        await asyncio.gather(
            self.local.pool.close(), self.judging.pool.close(), self.judges.close(), self.syncer.close()
        )
        await off_loop(self.workspace.trash.empty)


@asynccontextmanager
async def temporary_resources(repo: Repo) -> AsyncIterator[Resources]:
    """For a command that runs gates beside the service, and leaves nothing behind."""
    resources = Resources(repo, Path(tempfile.mkdtemp(prefix="scratch-", dir=paths.state(repo))))
    try:
        yield resources
    finally:
        await resources.close()
        remove_large(resources.folder)
