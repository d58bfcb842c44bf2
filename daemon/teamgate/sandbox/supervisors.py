"""The process that stands between us and a command. When it has exited, so has all that the command started.

Each keeper holds one end of a lifeline, whose other end only we hold, so it learns of our death too.
"""

import os
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from teamgate.sandbox import reaper


class Supervisor(Protocol):
    argv: list[str]
    lifeline: int  # the descriptor that it inherits

    def stop(self, pid: int) -> None:
        """Hasten its exit. Called again and again until it has exited."""

    def started(self) -> bool:
        """Whether it has come as far as the command, so that its exit code is the command's."""

    def sweep(self) -> None:
        """It was killed itself: end what can still be found."""

    def close(self) -> None: ...


class Bubblewrap:
    """A shell is process 1 of the sandbox. The kernel ends the others with it; bubblewrap waits for that."""

    def __init__(self, sandbox: Sequence[str], argv: Sequence[str]) -> None:
        self._ours, self.lifeline = os.pipe()
        os.set_blocking(self._ours, False)
        self._started = False
        # --die-with-parent misses a death that comes during set-up. The write fails after such a death.
        init = f'echo >/dev/fd/{self.lifeline} || exit; (exec "$@"); exit $?'
        self.argv = [*sandbox, "--as-pid-1", "--", "/bin/sh", "-c", init, "teamgate", *argv]

    def stop(self, pid: int) -> None:
        reaper.kill_children(pid)

    def started(self) -> bool:
        with suppress(BlockingIOError):
            self._started = self._started or bool(os.read(self._ours, 1))
        return self._started

    def sweep(self) -> None:
        """--die-with-parent has seen to it."""

    def close(self) -> None:
        os.close(self._ours)
        os.close(self.lifeline)


class Reaper:
    def __init__(self, cwd: Path, argv: Sequence[str]) -> None:
        self._ours, theirs = socket.socketpair()
        self._ours.setblocking(False)
        self.lifeline = theirs.detach()
        self.argv = [sys.executable, "-I", "-S", reaper.__file__, str(self.lifeline), str(cwd), *argv]

    def stop(self, pid: int) -> None:
        with suppress(OSError):
            self._ours.shutdown(socket.SHUT_WR)

    def started(self) -> bool:
        return True  # It exits with 126 or 127 by itself.

    def sweep(self) -> None:
        with suppress(OSError, ValueError):
            reaper.kill_group(int(self._ours.recv(32)))

    def close(self) -> None:
        self._ours.close()
        os.close(self.lifeline)
