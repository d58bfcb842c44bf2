"""Runs the git program, so that nothing a teammate wrote can run with it."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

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


class GitError(Exception):
    pass


def command(*args: str) -> list[str]:
    return ["git", *_OPTIONS, *args]


def environment(more: Mapping[str, str] = {}) -> dict[str, str]:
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
    try:
        done = subprocess.run(
            command(*args),
            cwd=cwd,
            env=environment(env),
            input=stdin,
            capture_output=True,
            timeout=timeout,
            start_new_session=True,  # no terminal to prompt on, and Ctrl-C does not cut a write short
        )
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git gave no answer in {timeout:g} s") from error
    if done.returncode not in accept:
        raise GitError(
            os.fsdecode(done.stderr or done.stdout).strip() or f"git exited with {done.returncode}"
        )
    return done.stdout


def fields(output: bytes) -> list[str]:
    """The entries of `-z` output."""
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def joined(paths: list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
