"""bubblewrap: how it is called, and what to do when it cannot start."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.mounts import options
from teamgate.sandbox.unconfined import imports_checkout as imports_checkout

ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
WITHOUT = "or do without the sandbox in this clone: `teamgate init --no-sandbox`"
APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def command(spec: ProcessSpec) -> list[str]:
    """bubblewrap and its options, up to the command."""
    program = _program(os.environ.get("PATH"))
    if not program:
        raise FileNotFoundError(_missing())
    network = ["--share-net"] if spec.network else []
    return [program, *ISOLATION, *network, *options(spec), "--chdir", str(spec.project)]


def unavailable() -> str | None:
    """Why bubblewrap cannot start here, with the remedy."""
    program = _program(os.environ.get("PATH"))
    return _probe(program) if program else _missing()


def failure() -> str:
    """What to say after bubblewrap's own message, when it gave up before the command started."""
    return unavailable() or (
        "the sandbox could not be set up, so the command did not run. "
        "Check the path that bwrap names, and `read`, `write` and `share` under [sandbox] in .teamrc"
    )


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
