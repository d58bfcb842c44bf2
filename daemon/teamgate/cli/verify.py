import argparse
from pathlib import Path

from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git import notes
from teamgate.git.repo import Repo
from teamgate.ship.verify import verify
from teamgate.text import one_line


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    tip, base = _commit(repo, args.branch), _commit(repo, args.base) if args.base else None
    signers = Path(args.signers) if args.signers else None
    if signers and not signers.is_file():
        raise UserError(
            f"--signers {signers} is no file; give an SSH allowed-signers file, or a list of fingerprints"
        )
    if not repo.ref(notes.REF):
        say(f"This clone has no evidence. Fetch it with: git fetch origin {notes.REF}:{notes.REF}")
        return 1
    checked = verify(repo, tip, base, signers)
    if args.rerun and not any(each.fault for each in checked):
        from teamgate.service.rerun import rerun

        checked = rerun(repo, checked)
    for each in checked:
        subject = one_line(repo.commit(each.commit).message.partition("\n")[0])
        say(
            f"{'FAIL' if each.fault else 'ok  '} {each.commit[:8]} {subject}"
            + f"\n     {each.fault}" * bool(each.fault)
        )
    faults = sum(bool(each.fault) for each in checked)
    if faults or not checked:
        say(
            f"{args.branch} is not proven."
            if checked
            else f"{args.branch} has no commit that {args.base} lacks."
        )
        return 1
    since = repo.parents(checked[0].commit)[0][:8]
    say(f"{args.branch} is proven: every commit since {since} ({len(checked)}) passed its gates and reviews.")
    return 0


def _commit(repo: Repo, revision: str) -> str:
    if (commit := repo.resolve(revision) or repo.resolve(f"origin/{revision}")) is None:
        raise UserError(f"{revision} names no commit here; fetch it, or give a branch such as team/<plan>")
    return commit
