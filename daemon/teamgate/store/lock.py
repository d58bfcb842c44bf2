"""One service per repository. The kernel frees the lock when its holder dies, so it is never stale."""

import fcntl
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from teamgate.git.repo import Repo
from teamgate.store import paths
from teamgate.store.format import FORMAT

RECORD = 32  # bytes; always rewritten in place, so that it can be written on a full disk
# The record's last byte. STOPPED: the user ended the service, so nobody who follows a run takes over.
FINE, STOPPED, DISK_FULL = b" ", b"!", b"F"
Kind = Literal["daemon", "run", "one-shot"]  # run: in the foreground; one-shot: for one request


@dataclass(frozen=True, slots=True)
class Holder:
    pid: int
    kind: str
    format: int = 1  # of the requests that it reads; format 1 did not say

    @property
    def is_suspended(self) -> bool:
        try:
            return Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"T"
        except OSError:  # it has ended, or this is not Linux
            return False


def acquire(repo: Repo, kind: Kind) -> IO[bytes] | None:
    """Held until the file is closed."""
    file = _open(repo)
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if holder(repo):
                file.close()
                return None
            time.sleep(0.001)  # it was only someone looking
        else:
            os.pwrite(file.fileno(), f"{os.getpid()} {kind} {FORMAT}".ljust(RECORD).encode(), 0)
            return file


def holder(repo: Repo) -> Holder | None:
    if not paths.lock(repo).exists():
        return None
    with _open(repo) as file:
        for _ in range(200):
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return None
            except BlockingIOError:
                words = os.pread(file.fileno(), RECORD - 1, 0).decode().split()
            if words and _is_alive(int(words[0])):
                return Holder(int(words[0]), words[1], *map(int, words[2:3]))
            time.sleep(0.005)  # its new holder is about to sign
    return Holder(
        0, "daemon", *map(int, words[2:3])
    )  # one that this process cannot see, as in another container


def flag(repo: Repo, news: bytes) -> None:
    with _open(repo) as file:
        os.pwrite(file.fileno(), news, RECORD - 1)


def is_flagged(repo: Repo, news: bytes) -> bool:
    with _open(repo) as file:
        return os.pread(file.fileno(), 1, RECORD - 1) == news


def _open(repo: Repo) -> IO[bytes]:
    paths.control(repo).mkdir(exist_ok=True)
    return os.fdopen(os.open(paths.lock(repo), os.O_RDWR | os.O_CREAT, 0o644), "r+b", buffering=0)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
