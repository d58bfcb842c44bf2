"""`git gc --prune=now` deletes every object that no ref has yet, even one that is about to get one."""

import time
from contextlib import suppress
from pathlib import Path

from teamgate.git.command import GitError

CAUTION = 600  # seconds after a gc in which a job may still hold objects from before it


def wait_for_gc(git_dir: Path) -> None:
    """A ref that is written while it runs could lose objects later. An ordinary gc spares new ones."""
    while _is_pruning(git_dir):
        time.sleep(0.02)


def was_recent(git_dir: Path, since: float = 0) -> bool:
    """Every gc writes this file."""
    try:
        return (git_dir / "objects/info/packs").stat().st_mtime > max(since, time.time() - CAUTION)
    except OSError:
        return False


def _is_pruning(git_dir: Path) -> bool:
    with suppress(OSError, ValueError, IndexError):
        pid = int((git_dir / "gc.pid").read_text().split()[0])
        words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
        is_stopped = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"T"
        return b"gc" in words and any(word.endswith((b"=now", b"=all")) for word in words) and not is_stopped
    return False


def explains(error: Exception, git_dir: Path) -> bool:
    """A missing object is a KeyError to libgit2."""
    return isinstance(error, GitError | KeyError) and was_recent(git_dir)
