"""Has the file system write out what a landing stored."""

import asyncio
import ctypes
import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path

LEAST_GAP = 2  # seconds between syncs; each makes the whole file system wait a little


class Syncer:
    """Against power loss. `kill -9` needs none, so no landing waits for it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._unsynced = folder, False
        self._task: asyncio.Task[None] | None = None

    def soon(self) -> None:
        self._unsynced = True
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._keep_up())

    async def _keep_up(self) -> None:
        while self._unsynced:
            await self._sync()
            await asyncio.sleep(LEAST_GAP)

    async def _sync(self) -> None:
        self._unsynced = False
        await asyncio.to_thread(_sync_file_system, self._folder)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
        if self._unsynced:
            await self._sync()


def _sync_file_system(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if sys.platform == "linux":
            ctypes.CDLL(None).syncfs(descriptor)
        else:
            os.sync()
            if full := getattr(
                fcntl, "F_FULLFSYNC", None
            ):  # on macOS, only this empties the drive's own cache
                with suppress(OSError):  # a network drive has none
                    fcntl.fcntl(descriptor, full)
    finally:
        os.close(descriptor)
