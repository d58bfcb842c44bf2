import argparse
import sys

from teamgate.cli import client
from teamgate.engine.state import Run
from teamgate.git import store
from teamgate.git.repo import Repo
from teamgate.service import overview
from teamgate.ship import facts, report


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    found, stored = load(repo, overview.name_of(repo, client.plan_argument(repo, args.plan)))
    if args.html:
        from teamgate.ship import page

        text = page.render(repo, found, stored)
    else:
        text = (report.as_json if args.json else report.as_tsv if args.tsv else report.as_markdown)(found)
    sys.stdout.buffer.write(text.encode())  # UTF-8 in any locale, as the page says it is
    return 0


def load(repo: Repo, name: str) -> tuple[facts.Report, Run | None]:
    if stored := store.read(repo, name):
        return facts.gather(repo, stored), stored
    plan = overview.invalid(repo)[name]
    return facts.of_invalid(name, plan["path"], plan["reason"]), None
