import argparse
import time
from contextlib import ExitStack

from teamgate.cli import client
from teamgate.cli.live import conclude, following
from teamgate.cli.terminal import say
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.service.requests import Request
from teamgate.store import lock, summary

GLANCE = 0.05  # seconds


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    plan, (commit, branch) = client.plan_argument(repo, args.plan), client.head(repo)
    if trees.entry(repo, commit, plan) and commit == repo.ref("HEAD") and repo.is_edited(plan):
        say(f"{plan} has edits that are not committed. The committed text is what runs.")
    request = Request("run", plan, commit=commit, branch=branch, trusted=client.accepted_config(repo))
    before = repo.refs(summary.RUNS)
    with ExitStack() as display:

        def show(name: str) -> None:
            display.enter_context(following(repo, name, since=before.get(summary.RUNS + name)))

        name = client.ask(repo, request, show, kind="run")
        _see_through(repo, name)
    return conclude(repo, name)


def _see_through(repo: Repo, name: str) -> None:
    """Wait while another service has the run. If that one dies, hand it to the next, or take over."""
    service = lock.holder(repo)
    while _is_running(repo, name):
        if service and lock.holder(repo) == service:
            time.sleep(GLANCE)
        elif lock.is_flagged(repo, lock.STOPPED):
            raise KeyboardInterrupt
        else:
            client.ask(repo, Request("drive", name), kind="run")
            service = lock.holder(repo)


def _is_running(repo: Repo, name: str) -> bool:
    return (summary.header(repo, name) or {}).get("state") == "running"
