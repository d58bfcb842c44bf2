import argparse
import os
import signal
import time
from contextlib import suppress

from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.store import lock

PATIENCE = 20  # seconds; after that it is killed, which loses nothing


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    if (holder := lock.holder(repo)) is None:
        say("No daemon is up.")
        return 0
    if not holder.pid:
        raise UserError(
            "the daemon runs where this shell cannot see it, such as another container; stop it there"
        )
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(holder.pid, number)
            os.kill(holder.pid, signal.SIGCONT)  # it may be suspended
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if lock.holder(repo) != holder:
                say("Stopped. Unfinished runs go on at the next `teamgate up` or `teamgate run`.")
                return 0
            time.sleep(0.01)
    raise UserError(f"process {holder.pid} does not end; look at it with `ps`")
