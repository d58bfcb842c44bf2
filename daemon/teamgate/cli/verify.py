import argparse
from pathlib import Path

from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.evidence import notes
from teamgate.evidence.verify import UNLANDED, final_stage, verify
from teamgate.git.repo import Repo
from teamgate.text import count, one_line


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    tip, base = _commit(repo, args.branch), None if args.base is None else _commit(repo, args.base)
    signers = None if args.signers is None else Path(args.signers)
    if signers and not signers.is_file():
        raise UserError(
            f"--signers {signers} is no file; give an SSH allowed-signers file, or a list of fingerprints"
        )
    verdict = verify(repo, args.branch, tip, base, signers)
    if not (checked := verdict.commits):
        remedy = "; if it is merged already, leave out --base" if base else ""
        say(f"{args.branch} has no commit beyond its base, so nothing is proven{remedy}.")
        return 1
    if args.rerun and not any(each.fault for each in checked):
        from teamgate.jobs.rerun import rerun

        checked = rerun(repo, checked)
    for each in checked:
        subject = one_line(repo.commit(each.commit).message.partition("\n")[0])
        say(f"{'FAIL' if each.fault else 'ok  '} {each.commit[:8]} {subject}")
        if each.fault:
            say(f"     {one_line(each.fault)}")
        for line in (*each.exceptions, *each.flags):
            say(f"     {one_line(line)}")
    if any(each.fault for each in checked):
        say(f"{args.branch} is not proven.")
        if checked[-1].fault == UNLANDED:
            # Never over notes that may be this clone's own.
            refspec = f"+{notes.REF}:{notes.FETCHED}" if repo.ref(notes.REF) else f"{notes.REF}:{notes.REF}"
            say(f"If another clone made it, fetch its evidence with: git fetch origin {refspec}")
        elif base and checked[0].fault == UNLANDED:
            say(f"If the first commits are your own, such as the plan's, put them on {args.base} first.")
        return 1
    if faults := (final := final_stage(repo, checked[-1])):
        say(*(f"FAIL {one_line(fault)}" for fault in faults))
        say(f"{args.branch} is not proven: its final stage failed. `teamgate retry PLAN` goes on.")
        return 1
    since = repo.parents(checked[0].commit)[0][:8]
    allowed = sum(len(each.exceptions) for each in checked)
    unreviewed = sum(not (each.record and each.record.reviews) for each in checked)
    proven = f"every commit since {since} ({len(checked)}) passed its gates"
    proven += "" if unreviewed else " and reviews"
    say(f"{args.branch} is proven: {proven}" + (f", with {count(allowed, 'exception')}." if allowed else "."))
    if unreviewed:
        say(f"{count(unreviewed, 'commit')} had no review.")
    if final is None:
        say("Its tip has had no final stage, so the branch was not judged as a whole.")
    if verdict.by_notes:
        say(f"Only the notes say that it starts at {since}. --base checks all that would be merged.")
    return 0


def _commit(repo: Repo, revision: str) -> str:
    if commit := repo.resolve(revision) or (revision and repo.resolve(f"origin/{revision}")):
        return commit
    raise UserError(f"{revision!r} names no commit here; fetch it, or give a branch such as team/<plan>")
