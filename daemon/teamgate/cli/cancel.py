import argparse

from teamgate.cli import client
from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.service.requests import Request


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    if args.plan == "":
        raise UserError("the name is empty; give a run's name, or --all")
    say(client.ask(repo, Request("cancel", "" if args.all else client.plan_argument(repo, args.plan))))
    return 0
