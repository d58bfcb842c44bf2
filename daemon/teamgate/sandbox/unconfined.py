"""The back end without a sandbox. It confines nothing, but leaves no process behind."""

import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from teamgate.sandbox import reaper
from teamgate.sandbox.base import GitAccess, ProcessSpec, Supervisor
from teamgate.sandbox.proxy import Proxy


class Unconfined:
    confines = remaps = False

    def unavailable(self) -> str | None:
        return None

    def seen_home(self, spec: ProcessSpec) -> Path:
        return spec.home

    def seen_git(self, git: GitAccess) -> tuple[Path, Path]:
        return git.private, git.history / "objects"

    def proxy_port(self, proxy: Proxy) -> int:
        return proxy.own_port

    def supervisor(self, spec: ProcessSpec, argv: Sequence[str], env: Mapping[str, str]) -> Supervisor:
        return Reaper(spec.tree, argv, env)


class Reaper:
    overuse = ""

    def __init__(self, cwd: Path, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self._ours, theirs = socket.socketpair()
        self._ours.setblocking(False)
        self._lifeline = theirs.detach()
        self.env = env
        self.inherited: tuple[int, ...] = (self._lifeline,)
        self.argv = [sys.executable, "-I", "-S", reaper.__file__, str(self._lifeline), str(cwd), *argv]

    def stop(self, pid: int) -> None:
        with suppress(OSError):
            self._ours.shutdown(socket.SHUT_WR)

    def started(self) -> bool:
        return True  # It exits with 126 or 127 by itself.

    def why_not_started(self) -> str:
        return ""

    def sweep(self) -> None:
        with suppress(OSError, ValueError):
            reaper.kill_group(int(self._ours.recv(32)))

    def close(self) -> None:
        self._ours.close()
        os.close(self._lifeline)
