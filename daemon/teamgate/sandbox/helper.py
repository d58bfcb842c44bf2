"""Prepares each new sandbox from outside: opens our sockets in its network namespace, and sets its limits.

Only a process with one thread can enter a user namespace, so this is a script, which forks for each:
python -I -S helper.py. Standard input is a socket. A request is the most processes and then the ports, with
three descriptors: bubblewrap's --info-fd, a socket for the reply, and a pipe on which the command waits.
The reply is the sandbox's pid with a listening socket for each port, or else an error.
"""

# ruff: noqa: PTH123  (pathlib would double the start-up time)
import ctypes
import fcntl
import os
import re
import resource
import signal
import socket

NS_GET_USERNS = 0xB701
FIRST_TO_GO = "500"  # if memory runs out, the kernel ends a sandbox before the user's own programs
_libc = ctypes.CDLL(None, use_errno=True)
_PID = re.compile(rb'"child-pid": *(\d+)\D')
# Before that, the limit counts all of the user's processes, and not those of one user namespace.
_COUNTS_BY_NAMESPACE = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14)


def _pid(info: int) -> int:
    said = b""
    while chunk := os.read(info, 4096):
        said += chunk
        if said.rstrip().endswith(b"}") and (found := _PID.search(said)):
            return int(found[1])
    raise EOFError


def _limit(pid: int, processes: int) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    if _COUNTS_BY_NAMESPACE and (hard < 0 or processes < hard):
        resource.prlimit(pid, resource.RLIMIT_NPROC, (processes, processes))
    try:
        with open(f"/proc/{pid}/oom_score_adj", "w") as file:
            file.write(FIRST_TO_GO)
    except PermissionError:
        return


def _listen(pid: int, ports: list[int]) -> list[socket.socket]:
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    for namespace in (fcntl.ioctl(network, NS_GET_USERNS), network):
        if _libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    # On every address, as the loopback may not be up yet. The namespace has no other.
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    return [
        socket.create_server(("", port), family=family, dualstack_ipv6=both, backlog=512) for port in ports
    ]


def _prepare(request: bytes, info: int, reply: socket.socket, go: int) -> None:
    processes, *ports = map(int, request.split())
    try:
        _limit(pid := _pid(info), processes)
        listeners = _listen(pid, ports) if ports else []
    except OSError as error:
        reply.send(str(error).encode())
    else:
        socket.send_fds(reply, [b"%d" % pid], [each.fileno() for each in listeners])
        os.write(go, b"\n")


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while (received := socket.recv_fds(requests, 65536, 3))[0]:
        request, (info, reply, go), _, _ = received
        if not os.fork():
            try:
                requests.close()
                _prepare(request, info, socket.socket(fileno=reply), go)
            finally:
                os._exit(0)
        for descriptor in (info, reply, go):
            os.close(descriptor)


if __name__ == "__main__":
    main()
