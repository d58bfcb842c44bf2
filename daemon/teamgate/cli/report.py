import argparse
import sys

from teamgate.cli import client
from teamgate.engine.state import Run
from teamgate.git.repo import Repo
from teamgate.report import data, formats, status
from teamgate.store import runs


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    found, stored = load(repo, status.name_of(repo, client.plan_argument(repo, args.plan)))
    if args.html:
        from teamgate.report import html

        text = html.render(repo, found, stored)
    else:
        text = (formats.as_json if args.json else formats.as_tsv if args.tsv else formats.as_markdown)(found)
    sys.stdout.buffer.write(text.encode())  # UTF-8 in any locale, as the page says it is
    return 0


def load(repo: Repo, name: str) -> tuple[data.Report, Run | None]:
    if stored := runs.read(repo, name):
        return data.gather(repo, stored), stored
    plan = status.invalid(repo)[name]
    return data.of_invalid(name, plan["path"], plan["reason"]), None
