import argparse
import os
import subprocess
import sys

from teamgate.cli import client
from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.report import status
from teamgate.service.requests import Request
from teamgate.store import lock, paths

DETACHED = "TEAMGATE_DETACHED"


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    if args.foreground:
        return _serve(repo, detached=bool(os.environ.pop(DETACHED, "")))
    # The daemon speaks through these pipes until it is watching, and then lets go of them.
    daemon = subprocess.Popen(
        [sys.executable, "-P", "-m", "teamgate", "up", "--foreground"],
        cwd=repo.project,
        env=os.environ | {DETACHED: "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert daemon.stdout
    said, ready, _ = daemon.stdout.read().partition(b"\0")
    print(said.decode(errors="replace"), end="", file=sys.stdout if ready else sys.stderr)
    return 0 if ready else daemon.wait() or 3


def _serve(repo: Repo, detached: bool) -> int:
    other = lock.holder(repo)
    if other and other.kind == "run":
        raise UserError(
            f"`teamgate run` is at work here (pid {other.pid}); let it end, or stop it with `teamgate down`"
        )
    trusted = client.accepted_config(repo)

    def announce(watched: str) -> None:
        pid = holder.pid if (holder := lock.holder(repo)) else 0
        if pid != os.getpid() and not detached:
            raise UserError(f"a daemon is already up (pid {pid}); `teamgate down` stops it")
        say(f"teamgate is {'' if pid == os.getpid() else 'already '}up (pid {pid}), watching {watched}.")
        say("Commit a plan to start a run. `teamgate status --watch` follows it; `teamgate down` stops.")
        for why in status.unreadable(repo).values():
            say(f"Left out: {why}.")
        if detached:
            print(end="\0", flush=True)
            log = os.open(paths.state(repo) / "daemon.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            os.dup2(log, sys.stdout.fileno())
            os.dup2(log, sys.stderr.fileno())

    client.ask(repo, Request("accept", trusted=trusted), announce, kind="daemon")
    return 0
