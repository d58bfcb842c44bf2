"""Signed evidence. A statement travels as a signed commit object, so every format that git signs works."""

import tempfile
from pathlib import Path

from teamgate.git import trees
from teamgate.git.program import GitError
from teamgate.git.repo import Repo


def is_set_up(repo: Repo) -> bool:
    return repo.is_on("commit.gpgsign")


def sign(repo: Repo, statement: str) -> str:
    signed = repo.write_signed_commit(trees.edit(repo, None, {}), [], statement)
    return repo.objects[signed].read_raw().decode()


def is_signed(repo: Repo, statement: str, signature: str, signers: Path) -> bool:
    """`signers` is an SSH allowed-signers file, or lists OpenPGP fingerprints whose keys gpg has."""
    if signature.partition("\n\n")[2] != statement:
        return False
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_OBJECT_DIRECTORY": scratch}
        try:
            id = repo.git("hash-object", "-t", "commit", "-w", "--stdin", env=env, stdin=signature.encode())
            allowed = ("-c", f"gpg.ssh.allowedSignersFile={signers.resolve()}")
            shown = (
                "show",
                "--no-notes",
                "--no-show-signature",
                "-s",
                "--format=%G? %GF %GP",
                id.decode().strip(),
            )
            validity, *keys = repo.git(*allowed, *shown, env=env).decode().split()
        except GitError:
            return False
    if keys and keys[0].startswith("SHA256:"):
        return validity == "G"
    listed = signers.read_text(errors="replace").upper().split()
    return validity in ("G", "U") and any(key in listed for key in keys)
