"""The back end on bubblewrap, and what to do when that cannot start."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from teamgate.sandbox import reaper
from teamgate.sandbox.base import GitAccess, ProcessSpec, Supervisor
from teamgate.sandbox.mounts import INSIDE, options

ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
WITHOUT = "or do without the sandbox in this clone: `teamgate init --no-sandbox`"
APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class Bubblewrap:
    confines = remaps = shares = True

    def unavailable(self) -> str | None:
        return unavailable()

    def seen_home(self, spec: ProcessSpec) -> Path:
        """In the user's place, so that tools find their files under ~."""
        real = Path.home()
        usable = real != real.parent and not real.is_relative_to(spec.project) and real.is_dir()
        return real if usable else Path("/run/home")

    def seen_git(self, git: GitAccess) -> tuple[Path, Path]:
        return INSIDE / "git", INSIDE / "objects"

    def supervisor(self, spec: ProcessSpec, argv: Sequence[str]) -> Supervisor:
        if not (program := _program(os.environ.get("PATH"))):
            raise FileNotFoundError(_missing())
        network = ["--share-net"] if spec.network else []
        return _Init([program, *ISOLATION, *network, *options(spec), "--chdir", str(spec.project)], argv)


class _Init:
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

    def why_not_started(self) -> str:
        """To follow bubblewrap's own message."""
        return unavailable() or (
            "the sandbox could not be set up, so the command did not run. "
            "Check the path that bwrap names, and `read`, `write` and `share` under [sandbox] in .teamrc"
        )

    def sweep(self) -> None:
        """--die-with-parent has seen to it."""

    def close(self) -> None:
        os.close(self._ours)
        os.close(self.lifeline)


def unavailable() -> str | None:
    program = _program(os.environ.get("PATH"))
    return _probe(program) if program else _missing()


@lru_cache(maxsize=4)
def _program(path: str | None) -> str | None:
    # A relative entry could name a file that a teammate wrote.
    folders = [entry for entry in (path or os.defpath).split(os.pathsep) if entry.startswith("/")]
    return shutil.which("bwrap", path=os.pathsep.join(folders))


def _missing() -> str:
    if sys.platform != "linux":
        return f"the sandbox needs Linux. Run teamgate in a Linux virtual machine, {WITHOUT}"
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
