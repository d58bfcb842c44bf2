"""What a signature covers, and whose counts."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import tomli_w

from teamgate.evidence import notes, proof, signing


def run(*argv):
    if not shutil.which(argv[0]):
        pytest.skip(f"{argv[0]} is absent")
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def configure(history, settings):
    for name, value in settings.items():
        history.repo.objects.config[name] = value
    history.repo.reread_settings()


def land_signed(history):
    job = history.ready()
    return history.land(job, signing.sign_landing(history.repo, history.run, job))


def is_accepted(history, signers):
    [checked] = history.verify(signers=signers).commits
    assert (checked.commit, checked.record.task) == (history.tip, "1")
    assert not checked.fault or "not signed" in checked.fault
    return not checked.fault


@pytest.mark.parametrize(
    ("setting", "commits", "evidence"),
    [
        ("commit.gpgSign", True, True),
        ("teamgate.signEvidence", False, True),
        ("user.signingKey", False, False),
    ],
)
def test_signing_is_switched_on_by_name_and_not_by_having_a_key(history, setting, commits, evidence):
    configure(history, {setting: "true"})
    assert (signing.signs_commits(history.repo), signing.signs_evidence(history.repo)) == (commits, evidence)


# SSH


@pytest.fixture
def signers(history, tmp_path):
    """The file that lists the key with which the tip's evidence is signed."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := tmp_path / "key")
    configure(history, {"gpg.format": "ssh", "user.signingkey": str(key)})
    (file := tmp_path / "signers").write_text(f"owner {key.with_suffix('.pub').read_text()}")
    land_signed(history)
    return file


def test_only_a_listed_ssh_key_counts_and_its_fingerprint_is_no_listing(history, signers):
    assert is_accepted(history, signers)
    signers.write_text(run("ssh-keygen", "-l", "-f", signers.with_name("key")).split()[1])
    assert not is_accepted(history, signers)


def test_the_signature_covers_the_record_and_a_hash_of_each_entry_in_a_form_that_never_changes(
    history, signers
):
    note = history.note(history.tip)
    statement, *hashes = note["landed"][0]["signature"].partition("\n\n")[2].splitlines(keepends=True)
    assert statement == proof.record_in(note).statement(history.tip)
    tree = history.repo.tree_of(history.tip)
    entry = f'["gate", {{"name": "secrets", "result": "pass", "tree": "{tree}"}}]'
    assert hashlib.sha256(entry.encode()).hexdigest() + "\n" in hashes
    assert signing._hash(("gate", {"b": 1, "a": 2})) == signing._hash(("gate", {"a": 2, "b": 1}))
    assert len(hashes) == len(note["gate"]) + len(note["review"])


def test_entries_of_later_stages_and_other_trees_leave_the_signature_good(history, signers):
    gate = history.note(history.tip)["gate"][0]
    later = [("gate", gate | {"stage": "final"}), ("gate", gate | {"tree": "another"})]
    notes.append(history.repo, {history.tip: later})
    assert is_accepted(history, signers)


def test_an_edit_of_the_record_or_of_any_entry_voids_the_signature(history, signers):
    for table, edit in (("landed", {"removes_tests": True}), ("gate", {"output": "x"}), ("review", {"x": 1})):
        note = history.note(history.tip)
        honest = tomli_w.dumps(note)
        note[table][0] |= edit
        history.write_note(history.tip, tomli_w.dumps(note))
        assert not is_accepted(history, signers)
        history.write_note(history.tip, honest)


def test_the_last_record_must_be_the_signed_one(history, signers):
    record = proof.record_in(history.note(history.tip))
    notes.append(history.repo, {history.tip: [("landed", record.entry())]})
    assert not is_accepted(history, signers)


def test_the_right_statement_without_a_good_signature_is_refused(history, signers):
    head, _, statement = history.note(history.tip)["landed"][0]["signature"].partition("\n\n")
    for forged in ("no commit", head.partition("\ngpgsig")[0], head.replace("author ", "author Not ")):
        history.edit_record(history.tip, signature=f"{forged}\n\n{statement}")
        assert not is_accepted(history, signers)


def test_checking_needs_no_object_of_the_signers_and_writes_none(history, signers):
    signature = history.note(history.tip)["landed"][0]["signature"].encode()
    id = history.repo.git("hash-object", "-t", "commit", "--stdin", stdin=signature).decode().strip()
    (loose := history.repo.git_dir / "objects" / id[:2] / id[2:]).unlink()
    configure(history, {"log.showSignature": "true"})
    assert is_accepted(history, signers) and not loose.exists()


# OpenPGP


@pytest.fixture
def keyring(monkeypatch):
    run("gpg", "--version")
    with tempfile.TemporaryDirectory() as folder:  # short, as the path of gpg-agent's socket must be
        monkeypatch.setenv("GNUPGHOME", folder)
        yield Path(folder)
        run("gpgconf", "--kill", "gpg-agent")


def test_an_openpgp_key_counts_if_it_is_listed_whether_or_not_gpg_trusts_it(history, keyring):
    run("gpg", "--batch", "--passphrase=", "--quick-generate-key", "owner", "ed25519", "sign")
    key = run("gpg", "--with-colons", "--list-keys").partition("\nfpr:")[2].split(":")[8]
    configure(history, {"user.signingkey": key})
    land_signed(history)
    (signers := keyring / "signers").write_text(f"# {key}\n")
    assert not is_accepted(history, signers)
    signers.write_bytes(f"{key[:20]} {key[20:].lower()}  # Zoë, key #2\n".encode("latin-1"))
    assert is_accepted(history, signers)
    (keyring / "trustdb.gpg").unlink()
    assert is_accepted(history, signers)
    signature = history.note(history.tip)["landed"][0]["signature"]
    history.edit_record(history.tip, signature=signature.replace("author ", "author Not "))
    assert not is_accepted(history, signers)
