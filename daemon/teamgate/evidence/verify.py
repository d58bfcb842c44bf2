"""From git alone: does every commit of a branch carry passing evidence for its own tree and change?"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from teamgate.config import Config
from teamgate.engine.state import Run
from teamgate.errors import UserError
from teamgate.evidence import notes, proof, signing
from teamgate.evidence.proof import LandedRecord
from teamgate.evidence.requirements import Requirements
from teamgate.git.repo import Repo
from teamgate.store import runs
from teamgate.store.format import MALFORMED
from teamgate.store.summary import UnreadableRunError

MOST_STRANGERS = 50  # commits at the top in which to look for a note
UNLANDED = "no note says that teamgate landed it"
_SHALLOW = (
    "this clone is too shallow to show where the branch starts; run `git fetch --unshallow`,"
    " or check out with fetch-depth: 0"
)


@dataclass(frozen=True, slots=True)
class Checked:
    commit: str
    fault: str  # empty if it is proven
    record: LandedRecord | None = None
    config: Config | None = None  # the one whose requirements it met
    exceptions: tuple[str, ...] = ()  # that were allowed, in words
    flags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Verification:
    commits: list[Checked]  # oldest first
    by_notes: bool = False  # nothing but the notes says where the branch starts


def verify(
    repo: Repo, name: str, tip: str, base: str | None = None, signers: Path | None = None
) -> Verification:
    """`name` is what the user called `tip`."""
    newest = _newest_record(repo, tip)
    run = _own_run(repo, name, tip, newest)
    if not (start := base or (run.base if run else newest and newest.base)):
        return Verification([_check(repo, tip, Requirements(repo, tip), signers)])
    if not base and not _is_beneath(repo, start, tip):
        _refuse_if_shallow(repo)
        return Verification([Checked(tip, f"the base that the notes name, {start[:12]}, is not beneath it")])
    lines = repo.git("rev-list", "--first-parent", "--reverse", "--parents", tip, f"^{start}", "--")
    if not (lineage := [line.split() for line in lines.decode().splitlines()]):
        return Verification([])
    if len(lineage[0]) == 1:
        _refuse_if_shallow(repo)
        return Verification([Checked(tip, f"it shares no history with {start[:12]}")])
    requirements = Requirements(repo, lineage[0][1], base, run)
    checked = [_check(repo, commit, requirements, signers) for commit, *_ in lineage]
    if base:
        return Verification(checked)
    doubt = "" if run or not newest else _doubt(repo, newest)
    return Verification([_held_to(each, start, doubt) for each in checked], by_notes=not run)


def _check(repo: Repo, commit: str, requirements: Requirements, signers: Path | None) -> Checked:
    try:
        note = _note(repo, commit)
        if any(part.get("format", 1) > notes.FORMAT for part in (note, *note.get("landed", ())[-1:])):
            return Checked(commit, "its note is of a newer format; upgrade teamgate")
        if not (record := proof.record_in(note)):
            return Checked(commit, UNLANDED)
        if lack := proof.missing_evidence(repo, commit, note, record):
            return Checked(commit, lack, record)
        if signers and not signing.is_signed(repo, commit, record, note, signers):
            return Checked(commit, f"its evidence, as it stands, is not signed by a key in {signers}", record)
        exceptions = proof.exceptions_in(note, record)
        config, lack = requirements.judge(commit, record, exceptions)
        allowed = tuple(map(_describe, exceptions))
        flags = tuple(f"flag {each['kind']}: {_about(each)}" for each in note.get("flag", ()))
    except MALFORMED as error:
        return Checked(commit, f"its note cannot be read: {error!r}")
    return Checked(commit, lack, record, config, allowed, flags)


def final_stage(repo: Repo, tip: Checked) -> list[str] | None:
    """What stands against a proven tip. None if it has had no final stage."""
    try:
        return proof.final_stage(_note(repo, tip.commit), repo.tree_of(tip.commit), tip.config)
    except MALFORMED as error:
        return [f"the note of its final stage cannot be read: {error!r}"]


def _about(entry: Mapping[str, Any]) -> str:
    return ": ".join(filter(None, (entry.get("file"), entry["claim"])))


def _describe(entry: Mapping[str, Any]) -> str:
    return (
        f"{entry['kind']} exception, allowed by the {' and the '.join(entry['allowed_by'])}: {_about(entry)}"
    )


def _note(repo: Repo, commit: str) -> dict[str, Any]:
    own = notes.read(repo, commit)
    return own if "landed" in own else notes.read(repo, commit, notes.FETCHED) or own


def _newest_record(repo: Repo, tip: str) -> LandedRecord | None:
    for commit in repo.git("rev-list", "--first-parent", f"-{MOST_STRANGERS}", tip, "--").decode().split():
        with suppress(*MALFORMED):
            if record := proof.record_in(_note(repo, commit)):
                return record
    return None


def _own_run(repo: Repo, name: str, tip: str, newest: LandedRecord | None) -> Run | None:
    named = re.search("(?:^|/)team/([^~^@]+)", name)
    try:
        run = runs.read(repo, named[1] if named else newest.plan if newest else "")
    except UnreadableRunError:  # the notes stand by themselves
        return None
    return run if run and _is_beneath(repo, run.base, tip) else None


def _is_beneath(repo: Repo, ancestor: str, commit: str) -> bool:
    return repo.resolve(ancestor) == ancestor and repo.contains(commit, ancestor)


def _refuse_if_shallow(repo: Repo) -> None:
    if (repo.git_dir / "shallow").exists():
        raise UserError(_SHALLOW)


def _doubt(repo: Repo, record: LandedRecord) -> str:
    """A note could hide the commits beneath it by calling one of them the base."""
    holders = repo.refs(f"--contains={record.base}", "refs/heads", "refs/remotes")
    if any(not re.search("/team(mate)?/", ref) for ref in holders):
        return ""
    is_task = f"Plan: {record.plan}" in repo.commit(record.base).message.splitlines()
    if is_task or (record.spec != record.base and _is_beneath(repo, record.spec, record.base)):
        return f"its note names {record.base[:12]} as the base, which is on no other branch; give --base"
    return ""


def _held_to(each: Checked, base: str, doubt: str) -> Checked:
    if each.record and each.record.base != base:
        doubt = f"its note names another base than {base[:12]}"
    return replace(each, fault=each.fault or doubt)
