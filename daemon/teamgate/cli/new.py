import argparse
import os

from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.setup import clone, starters


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    if repo.bare:
        raise UserError("there is no checkout here; write the plan in one, and push it")
    written = starters.write(repo, clone.current(repo), args.name.removesuffix(".md"), args.preset)
    path = os.path.relpath(repo.project / written)
    say(
        f"Wrote {path}. It is a draft, and starts nothing.",
        "",
        "Next:",
        "  1. Replace each <...> and the example paths, and delete the line `draft: true`.",
        f"  2. `teamgate check {path}` shows how it would run.",
        f"  3. Commit it. With `teamgate up` that starts the run; otherwise `teamgate run {path}` does.",
    )
    return 0
