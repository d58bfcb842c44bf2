"""Signed evidence. A statement travels as a signed commit object, so every format that git signs works."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from teamgate.engine.jobs import Land
from teamgate.engine.state import Run
from teamgate.evidence import land, notes
from teamgate.evidence.proof import LandedRecord
from teamgate.git import trees
from teamgate.git.command import GitError
from teamgate.git.repo import Repo


def signs_commits(repo: Repo) -> bool:
    return repo.is_on("commit.gpgsign")


def signs_evidence(repo: Repo) -> bool:
    """`user.signingkey` alone does not count: a key that is kept for tags may prompt for each use."""
    return signs_commits(repo) or repo.is_on("teamgate.signevidence")


def _statement(repo: Repo, commit: str, record: LandedRecord, items: Iterable[notes.Item]) -> str:
    """The landed record, and a hash of each entry behind it. Other stages and replays add theirs later."""
    tree = repo.tree_of(commit)
    covered = {
        _hash((table, values))
        for table, values in items
        if table != "landed" and "stage" not in values and values.get("tree", tree) == tree
    }
    return record.statement(commit) + "".join(sorted(covered))


def _hash(item: notes.Item) -> str:
    return hashlib.sha256(json.dumps(item, sort_keys=True).encode()).hexdigest() + "\n"


def sign_landing(repo: Repo, run: Run, job: Land) -> str:
    """A signature for the note that landing `job` writes."""
    record = land.record_for(repo, run, job)
    commit = job.candidate.commit
    # A task that is replayed is judged on this very commit, so its note may have entries already.
    items = (*notes.items(notes.read(repo, commit)), *land.note_items(run, job, record, ""))
    return sign(repo, _statement(repo, commit, record, items))


def sign(repo: Repo, text: str) -> str:
    signed = repo.write_signed_commit(trees.edit(repo, None, {}), [], text)
    return repo.objects[signed].read_raw().decode(errors="replace")


def is_signed(repo: Repo, commit: str, record: LandedRecord, note: Mapping[str, Any], signers: Path) -> bool:
    signature = note["landed"][-1].get("signature", "")
    message = signature.partition("\n\n")[2]
    return message == _statement(repo, commit, record, notes.items(note)) and _is_by(repo, signature, signers)


def _is_by(repo: Repo, signature: str, signers: Path) -> bool:
    """`signers` is an SSH allowed-signers file, or lists OpenPGP fingerprints whose keys gpg has."""
    allowed = ("-c", f"gpg.ssh.allowedSignersFile={signers.resolve()}")
    show = ("show", "--no-notes", "--no-show-signature", "--no-patch", "--format=%G? %GF %GP")
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_OBJECT_DIRECTORY": scratch}
        try:
            id = repo.git("hash-object", "-t", "commit", "-w", "--stdin", env=env, stdin=signature.encode())
            validity, *keys = repo.git(*allowed, *show, id.decode().strip(), env=env).decode().split()
        except GitError:
            return False
    if keys and keys[0].startswith("SHA256:"):
        return validity == "G"
    lines = signers.read_text(errors="replace").upper().splitlines()
    listed = {"".join(line.partition("#")[0].split()) for line in lines}
    return validity in ("G", "U") and not listed.isdisjoint(keys)
