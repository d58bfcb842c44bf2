"""A network namespace that has only loopback, and a socket inside it for the test to serve.

A socket stays in the namespace where it was made. So the server runs in the test's own process,
and only the commands behind `prefix` can reach it.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@dataclass
class Offline:
    listener: socket.socket
    prefix: list[str]  # put this before a command to run it in the namespace


@contextmanager
def offline() -> Iterator[Offline]:
    root = os.geteuid() == 0
    create = [] if root else ["--user", "--map-current-user", "--keep-caps"]
    join = [] if root else ["--user", "--preserve-credentials"]
    ours, theirs = socket.socketpair()
    argv = ["unshare", *create, "--net", sys.executable, "-I", __file__]
    with subprocess.Popen(argv, stdin=theirs) as holder, ours:
        theirs.close()
        _, descriptors, _, _ = socket.recv_fds(ours, 1, 1)
        assert descriptors, "could not make a network namespace"
        with socket.socket(fileno=descriptors[0]) as listener:
            yield Offline(listener, ["nsenter", f"--target={holder.pid}", *join, "--net", "--"])


def _hold() -> None:
    """Keeps the namespace alive until the test closes its end."""
    with socket.socket(fileno=0) as test:
        fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            socket.send_fds(test, [b"."], [listener.fileno()])
        test.recv(1)


if __name__ == "__main__":
    _hold()
