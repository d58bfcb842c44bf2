"""The back end on bubblewrap, and what to do when that cannot start."""

import asyncio
import itertools
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from teamgate.sandbox import reaper, usage
from teamgate.sandbox.base import GitAccess, ProcessSpec, Supervisor
from teamgate.sandbox.mounts import INSIDE, options
from teamgate.sandbox.proxy import Proxy
from teamgate.sandbox.toolchains import find_program

ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
WITHOUT = "or do without the sandbox in this clone: `teamgate init --no-sandbox`"
PROXY_PORT = 61080  # above those that Linux hands out, and unlikely to be a project's own
GLANCE = 1  # seconds between looks at its memory
APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class Bubblewrap:
    confines = remaps = True

    def unavailable(self) -> str | None:
        return unavailable()

    def seen_home(self, spec: ProcessSpec) -> Path:
        """In the user's place, so that tools find their files under ~."""
        real = Path.home()
        usable = real != real.parent and not real.is_relative_to(spec.project) and real.is_dir()
        return real if usable else Path("/run/home")

    def seen_git(self, git: GitAccess) -> tuple[Path, Path]:
        return INSIDE / "git", INSIDE / "objects"

    def proxy_port(self, proxy: Proxy) -> int:
        return next(port for port in itertools.count(PROXY_PORT) if port not in proxy.ports)

    def supervisor(self, spec: ProcessSpec, argv: Sequence[str], env: Mapping[str, str]) -> Supervisor:
        if not (program := find_program("bwrap")):
            raise FileNotFoundError(_missing())
        mounts = options(spec, has_sizes=_has_sizes(program))
        ports = [self.proxy_port(spec.proxy), *spec.proxy.ports] if spec.proxy else []
        return _Init(spec, [program, *ISOLATION, *mounts, "--chdir", str(spec.project)], ports, argv, env)


class _Init:
    """A shell is process 1 of the sandbox. The kernel ends the others with it; bubblewrap waits for that."""

    def __init__(
        self,
        spec: ProcessSpec,
        sandbox: list[str],
        ports: list[int],
        argv: Sequence[str],
        env: Mapping[str, str],
    ) -> None:
        self._spec, self._ports, self.env = spec, ports, env
        self._started, self._trouble, self.overuse = False, "", ""
        self._watching: asyncio.Task[None] | None = None
        (self._ours, lifeline), (info_out, info), (go, go_in) = os.pipe(), os.pipe(), os.pipe()
        os.set_blocking(self._ours, False)
        self.inherited: tuple[int, ...] = (lifeline, info, go)
        self._reply, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._reply.setblocking(False)
        with theirs:  # the helper works while bubblewrap mounts, so the command does not wait for it
            _ask_helper([spec.sandbox.processes, *ports], [info_out, theirs.fileno(), go_in])
        os.close(info_out)
        os.close(go_in)
        asyncio.get_running_loop().add_reader(self._reply, self._take_reply)
        # --die-with-parent misses a death that comes during set-up. The write fails after such a death.
        init = f'read _ </dev/fd/{go} && echo >/dev/fd/{lifeline} || exit 1; (exec "$@"); exit $?'
        self.argv = [
            *sandbox,
            "--info-fd",
            str(info),
            "--as-pid-1",
            "--",
            "/bin/sh",
            "-c",
            init,
            "teamgate",
            *argv,
        ]

    def _take_reply(self) -> None:
        asyncio.get_running_loop().remove_reader(self._reply)
        said, listeners, _, _ = socket.recv_fds(self._reply, 4096, len(self._ports))
        if not said.isdigit():
            self._trouble = said.decode(errors="replace")
            return
        for listener, forwarded in zip(listeners, [0, *self._ports[1:]], strict=False):
            assert self._spec.proxy
            os.set_inheritable(listener, False)
            self._spec.proxy.serve(socket.socket(fileno=listener), forwarded)
        self._watching = asyncio.create_task(self._watch(int(said)))

    async def _watch(self, pid: int) -> None:
        while not self.overuse:
            await asyncio.sleep(GLANCE)
            self.overuse = await asyncio.to_thread(usage.overuse, pid, self._spec.sandbox)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    def stop(self, pid: int) -> None:
        reaper.kill_children(pid)

    def started(self) -> bool:
        with suppress(BlockingIOError):
            self._started = self._started or bool(os.read(self._ours, 1))
        return self._started

    def why_not_started(self) -> str:
        """To follow bubblewrap's own message."""
        cause = f" ({self._trouble})" if self._trouble else ""
        return unavailable() or (
            f"the sandbox could not be set up{cause}, so the command did not run. "
            "Check the path that bwrap names, and `read`, `write` and `share` under [sandbox] in .teamrc"
        )

    def sweep(self) -> None:
        """--die-with-parent has seen to it."""

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()
        asyncio.get_running_loop().remove_reader(self._reply)
        self._reply.close()
        for descriptor in (self._ours, *self.inherited):
            os.close(descriptor)


def _ask_helper(numbers: list[int], descriptors: list[int]) -> None:
    if _helper()[0].poll() is not None:
        _helper.cache_clear()
    socket.send_fds(_helper()[1], [" ".join(map(str, numbers)).encode()], descriptors)


@cache
def _helper() -> tuple[subprocess.Popen[bytes], socket.socket]:
    """It ends when our end of the socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    argv = [sys.executable, "-I", "-S", str(Path(__file__).with_name("helper.py"))]
    with theirs:
        quiet = subprocess.DEVNULL
        return subprocess.Popen(
            argv, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, cwd="/", env={}, start_new_session=True
        ), ours


@cache
def _has_sizes(program: str) -> bool:
    """Since version 0.7."""
    return b"--size" in subprocess.run([program, "--help"], env={}, input=b"", capture_output=True).stdout


def unavailable() -> str | None:
    program = find_program("bwrap")
    return _probe(program) if program else _missing()


def _missing() -> str:
    if sys.platform != "linux":
        return f'bubblewrap needs Linux. On macOS, set backend = "srt" under [sandbox] in .teamrc, {WITHOUT}'
    return f"bubblewrap is not installed. Install it (on Debian: `sudo apt install bubblewrap`), {WITHOUT}"


@cache
def _probe(program: str) -> str | None:
    mounts = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
    argv = [program, *ISOLATION, *mounts, "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(argv, env={}, input="", capture_output=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap cannot start ({error}). Install it again, {WITHOUT}"
    if done.returncode == 0:
        return None
    return f"bubblewrap cannot start ({done.stderr.strip()}). {_remedy(program)}, {WITHOUT}"


def _remedy(program: str) -> str:
    with suppress(OSError):
        if APPARMOR.read_text().strip() == "1":
            profile = (
                f"abi <abi/4.0>, profile bwrap {Path(program).resolve()} flags=(unconfined) {{ userns, }}"
            )
            return (
                f"AppArmor restricts user namespaces. Allow them for bubblewrap: `echo '{profile}' | "
                "sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`"
            )
    return (
        "It needs user namespaces: allow them (the sysctl settings user.max_user_namespaces and "
        "kernel.unprivileged_userns_clone; in a container, its seccomp profile and an unmasked /proc)"
    )
