"""Runs the git program, so that nothing a teammate wrote can run with it."""

import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from subprocess import PIPE
from typing import IO

# Inherited variables that say where the user's config and logins are. The rest could name another repository.
_KEPT = (
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_EXEC_PATH",
    "GIT_SS",
    "GIT_ASKPASS",
)
_SETTINGS = (
    "core.hooksPath=/dev/null",  # a relative one would point into the teammate's tree
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
_OPTIONS = (
    "--no-replace-objects",
    "--literal-pathspecs",
    *(word for each in _SETTINGS for word in ("-c", each)),
)
_LIFELINE, _ = os.pipe()
# The read ends only when the last writer of the lifeline is gone. `kill 0` then ends the whole session.
_TETHER = '{ read _ </dev/fd/$0; kill -9 0; } >/dev/null 2>&1 & "$@"; code=$?; kill -9 $!; exit $code'
PATIENCE = 3600  # seconds for the user's filters and merge drivers; git-lfs may have much to download
Stream = IO[bytes] | int | None


class GitError(Exception):
    pass


def _environment(more: Mapping[str, str] = {}) -> dict[str, str]:
    kept = {
        key: value for key, value in os.environ.items() if not key.startswith("GIT_") or key.startswith(_KEPT)
    }
    return kept | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **more}


def git(
    *args: str,
    cwd: Path,
    env: Mapping[str, str] = {},
    stdin: bytes = b"",
    accept: tuple[int, ...] = (0,),
    timeout: float | None = None,
) -> bytes:
    with start(*args, cwd=cwd, env=env, tethered=timeout is not None) as process:
        return finish(process, stdin, accept, timeout)


def start(
    *args: str,
    cwd: Path,
    env: Mapping[str, str] = {},
    stdin: Stream = PIPE,
    stdout: Stream = PIPE,
    tethered: bool = False,
) -> subprocess.Popen[bytes]:
    """In a session of its own: it has no terminal to prompt on, and Ctrl-C does not cut a write short.

    One that may run long, as with a filter, a signer or a remote, is `tethered`: it dies with this process.
    """
    return subprocess.Popen(
        [*(("sh", "-c", _TETHER, str(_LIFELINE)) if tethered else ()), "git", *_OPTIONS, *args],
        pass_fds=[_LIFELINE] if tethered else [],
        cwd=cwd,
        env=_environment(env),
        stdin=stdin,
        stdout=stdout,
        stderr=PIPE,
        start_new_session=True,
    )


def finish(
    process: subprocess.Popen[bytes],
    stdin: bytes = b"",
    accept: tuple[int, ...] = (0,),
    timeout: float | None = None,
) -> bytes:
    try:
        output, complaint = process.communicate(stdin, timeout)
    except subprocess.TimeoutExpired as error:
        os.killpg(process.pid, signal.SIGKILL)  # its ssh or its signer too
        raise GitError(f"git gave no answer in {timeout:g} s") from error
    if process.returncode not in accept:
        said = os.fsdecode(complaint or output or b"").strip()
        raise GitError(said or f"git exited with {process.returncode}")
    return output or b""


def fields(output: bytes) -> list[str]:
    """The entries of `-z` output."""
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def joined(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
