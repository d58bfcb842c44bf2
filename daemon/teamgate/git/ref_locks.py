"""A lock on one of teamgate's refs: a live git's is waited for, and a killed process's is removed."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

STALE, STALE_BESIDE_GIT = 2, 15  # seconds
# The commands that can hold such a lock for long: they lock many refs at once, or run a hook meanwhile.
_WRITERS = {b"pack-refs", b"update-ref", b"reflog", b"fetch", b"receive-pack", b"git-receive-pack", b"branch"}


def wait_for(lock: Path, folders: Sequence[Path]) -> bool:
    """Waits a moment. Returns whether there was a lock."""
    try:
        age = abs(time.time() - lock.stat().st_mtime)
        if age > STALE_BESIDE_GIT or (age > STALE and not _is_git_writing(folders)):
            lock.unlink()
    except (FileNotFoundError, NotADirectoryError):
        return False
    time.sleep(0.01)
    return True


def _is_git_writing(folders: Sequence[Path]) -> bool:
    """A lock does not name its owner, so any git that writes refs in this repository may be it."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_git = (process / "comm").read_bytes().startswith(b"git")
            writes = is_git and not _WRITERS.isdisjoint((process / "cmdline").read_bytes().split(b"\0"))
            if writes and any(map((process / "cwd").readlink().is_relative_to, folders)):
                return True
    return False
