import argparse

from teamgate.cli import client
from teamgate.cli.terminal import say
from teamgate.git.repo import Repo
from teamgate.service.requests import Request


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    say(client.ask(repo, Request("clean", client.plan_argument(repo, args.plan or ""))))
    return 0
