"""The macOS Keychain, through the system's own program. Elsewhere it is empty."""

import getpass
import subprocess
import sys

PROGRAM = "/usr/bin/security" if sys.platform == "darwin" else ""
LONGEST_LINE = 4000  # it would cut a longer one, and store that
PATIENCE = 10  # seconds; a locked Keychain asks for its password


def read(item: str) -> bytes:
    try:
        return _run("find-generic-password", "-a", getpass.getuser(), "-s", item, "-w") if PROGRAM else b""
    except OSError:
        return b""


def write(item: str, text: str) -> None:
    """On standard input, as other users can read a command line."""
    command = f'add-generic-password -U -a "{getpass.getuser()}" -s "{item}" -X "{text.encode().hex()}"\n'
    if len(command) > LONGEST_LINE:
        raise OSError("the login is too long for the Keychain's program")
    _run("-i", stdin=command.encode())


def _run(*words: str, stdin: bytes = b"") -> bytes:
    try:
        return subprocess.run(
            [PROGRAM, *words], input=stdin, capture_output=True, check=True, timeout=PATIENCE
        ).stdout
    except subprocess.SubprocessError as error:
        raise OSError("the Keychain refused") from error
