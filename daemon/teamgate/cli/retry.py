import argparse

from teamgate.cli import client
from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.service.requests import Request
from teamgate.store import lock, summary


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    onto = repo.resolve(args.onto) if args.onto else None
    if args.onto and not onto:
        raise UserError(f"--onto {args.onto} names no commit; give a branch, a tag or a commit's id")
    plan, (commit, branch) = client.plan_argument(repo, args.plan), client.head(repo)
    name = client.ask(repo, Request("retry", plan, args.task, args.note, onto, args.allow, commit, branch))
    status = summary.status(repo, name)
    if status and status["state"] != "running":
        say(f"{name} is {status['state']}" + (f": {status['reason']}" if status["reason"] else "."))
    elif (holder := lock.holder(repo)) and holder.kind == "daemon":
        say(f"{name} goes on. `teamgate run {name}` follows it.")
    else:
        say(f"{name} is set to go on. Start it with `teamgate run {name}` or `teamgate up`.")
    return 0
