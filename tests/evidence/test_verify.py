import re
import shutil
import tempfile

import pytest

from teamgate.cli.main import parser
from teamgate.cli.verify import run as verify_command
from teamgate.errors import UserError
from teamgate.evidence import notes, signing
from teamgate.git import trees
from tests.support.project import part
from tests.support.shipped import NOTES, Ended


@pytest.fixture
def verify(monkeypatch, capsys):
    def verify(project, *args, branch="team/work", code=0):
        monkeypatch.chdir(project.path)
        actual = verify_command(parser().parse_args(["verify", branch, *map(str, args)]))
        said = capsys.readouterr().out
        assert actual == code, said
        return said

    return verify


@pytest.fixture
def other(ended):
    ended.finish()
    return ended.clone()


def marks(said):
    return [line.split()[0] for line in said.splitlines() if line.startswith(("ok  ", "FAIL"))]


def rebuild(project, stranger_at, message="Stranger", tip="origin/team/work"):
    """team/work with a commit slipped in that changes nothing, and every note copied. Returns that commit."""
    repo, commits = project.repo, project.git("rev-list", "--reverse", f"main..{tip}").split()
    made = [project.git("rev-parse", "main")]
    for old in (*commits[:stranger_at], None, *commits[stranger_at:]):
        made.append(repo.write_commit(repo.tree_of(old or made[-1]), made[-1:], "Copy" if old else message))
        if old:
            project.git("notes", "--ref=team", "copy", "--force", old, made[-1])
    project.git("branch", "--force", "team/work", made[-1])
    return made[stranger_at + 1]


def test_a_fresh_clone_verifies_before_and_after_the_merge(other, verify):
    assert "Only the notes say" in verify(other)
    assert marks(verify(other, "--base", "main")) == ["ok"] * 3
    other.git("merge", "--quiet", "--no-ff", "origin/team/work")
    assert marks(verify(other)) == ["ok"] * 3
    assert "leave out --base" in verify(other, "--base", "main", code=1)


@pytest.mark.parametrize("has_own_notes", [False, True])
def test_the_advice_on_missing_evidence_works(ended, verify, has_own_notes):
    ended.finish()
    other = ended.clone(notes=False)
    if has_own_notes:
        other.write_note("main", "format = 1\n")
    other.execute(*verify(other, code=1).rpartition("with: ")[2].split())
    verify(other)
    assert bool(other.note("main")) == has_own_notes


@pytest.mark.parametrize("options", [[], ["--base", "main"]])
def test_a_shallow_clone_is_told_to_deepen(ended, verify, options):
    ended.finish()
    other = ended.clone("--depth=1", "--no-single-branch")
    with pytest.raises(UserError, match="git fetch --unshallow"):
        verify(other, *options)
    other.git("fetch", "--quiet", "--unshallow")
    verify(other, *options)


def test_a_branch_at_its_base_proves_nothing(ended, other, verify):
    for clone in (ended, other):
        clone.git("branch", "--force", "team/work", "main")
    assert "no commit beyond its base" in verify(ended, code=1)
    assert marks(verify(other, code=1)) == ["FAIL"]


@pytest.mark.parametrize("place", [0, 1, 3])
def test_an_unproven_commit_is_found_wherever_it_is(other, verify, place):
    rebuild(other, place)
    assert marks(verify(other, code=1)) == ["ok"] * place + ["FAIL"] + ["ok"] * (3 - place)


def test_a_copied_note_proves_no_other_tree_or_change(other, verify):
    repo, tip = other.repo, other.git("rev-parse", "origin/team/work")
    amended = repo.write_commit(
        trees.edit(repo, tip, {"x": trees.file(repo, "x")}), repo.parents(tip), "Amended"
    )
    squashed = repo.write_commit(repo.tree_of(tip), [other.git("rev-parse", "main")], "Squashed")
    other.git("checkout", "--quiet", "--detach", "main")
    other.git("cherry-pick", tip)
    for commit, lack in (
        (amended, "for another tree"),
        (squashed, "for its change"),
        ("HEAD", "for another tree"),
    ):
        other.git("notes", "--ref=team", "copy", tip, commit)
        assert lack in verify(other, branch=commit, code=1)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('result = "pass"', 'result = "fail"', "no pass of the gate"),
        ('"approve"', '"request_changes"', "no code approval"),
        ('    "tests: sh check.sh",\n', "", "leaves out the gate `tests"),
        ('    "secrets",\n', "", "leaves out the gate `secrets"),
        ('    "code",\n', "", "leaves out the code review"),
        ("format = 1", "format = 2", "newer format"),
        ("format = 1", "not TOML", "cannot be read"),
        ('base = "', 'base = "--all', "cannot be read"),
    ],
)
def test_an_edited_note_fails_even_in_the_clone_that_made_it(ended, verify, old, new, told):
    ended.edit_note("team/work~", old, new)
    said = verify(ended, code=1)
    assert told in said and marks(said) == ["ok", "FAIL", "ok"]


@pytest.mark.parametrize("spec", ["main~2", "0" * 40])
def test_a_note_cannot_name_a_laxer_config(other, verify, spec):
    main, spec = other.git("rev-parse", "main", spec).split()
    other.edit_note("origin/team/work", f'spec = "{main}"', f'spec = "{spec}"')
    other.edit_note("origin/team/work", '    "tests: sh check.sh",\n', "")
    assert "leaves out the gate `tests" in verify(other, code=1)


@pytest.mark.parametrize("where", ["ended", "other"])
def test_notes_that_call_an_unproven_commit_the_base_are_not_believed(request, verify, where):
    clone = request.getfixturevalue(where)
    stranger = rebuild(clone, 0, tip="team/work" if where == "ended" else "origin/team/work")
    for depth in range(3):
        clone.edit_note(
            f"team/work~{depth}", f'base = "{clone.git("rev-parse", "main")}"', f'base = "{stranger}"'
        )
    assert "base" in verify(clone, code=1)
    assert marks(verify(clone, "--base", "main", code=1))[0] == "FAIL"


def test_a_note_cannot_name_a_base_that_is_not_there(other, verify):
    other.edit_note("origin/team/work", f'base = "{other.git("rev-parse", "main")}"', f'base = "{"1" * 40}"')
    assert "is not beneath it" in verify(other, code=1)


def test_this_clones_own_config_never_fails_an_honest_branch(project, verify):
    own = project.path / ".git/teamgate.toml"
    own.write_text('[[gate]]\nname = "quick"\nrun = "true"\n')
    project.plan(part(1))
    project.run()
    verify(project)
    own.write_text('[[gate]]\nname = "later"\nrun = "false"\n')
    verify(project, "--rerun")


def test_a_gate_added_in_this_clone_is_not_asked_of_anothers_branch(other, verify):
    (other.path / ".git/teamgate.toml").write_text('[[gate]]\nname = "later"\nrun = "false"\n')
    verify(other)


def test_rerun_exposes_a_forged_pass(other, verify):
    repo, tip = other.repo, other.git("rev-parse", "origin/team/work")
    [parent], tree = repo.parents(tip), trees.edit(repo, tip, {"lib/core.txt": trees.file(repo, "broken\n")})
    other.git("branch", "team/work", repo.write_commit(tree, [parent], "Forged"))
    other.git("notes", "--ref=team", "copy", tip, "team/work")
    other.edit_note("team/work", repo.tree_of(tip), tree)
    other.edit_note(
        "team/work", *(trees.change_id(list(trees.differences(repo, parent, each))) for each in (tip, tree))
    )
    verify(other)
    said = verify(other, "--rerun", code=1)
    assert marks(said) == ["ok", "ok", "FAIL"] and "run again" in said


def ssh_key(project, name):
    project.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := project.root / name)
    return str(key), f"{name} {key.with_suffix('.pub').read_text()}"


def openpgp_key(project, name):
    project.execute("gpg", "--batch", "--passphrase=", "--quick-generate-key", name, "ed25519", "sign")
    listing = project.execute("gpg", "--with-colons", "--list-keys", name).stdout
    fingerprint = listing.partition("\nfpr:")[2].split(":")[8]
    return fingerprint, f"{fingerprint.lower()}  # {name}\n"


@pytest.fixture
def signer(tmp_path, monkeypatch):
    project = Ended(tmp_path / "signer")
    with tempfile.TemporaryDirectory() as keys:  # short, as the path of gpg-agent's socket must be
        monkeypatch.setenv("GNUPGHOME", project.env.setdefault("GNUPGHOME", keys))
        yield project
        if shutil.which("gpgconf"):
            project.execute("gpgconf", "--kill", "gpg-agent")


@pytest.mark.parametrize(
    ("format", "program", "make_key", "switch"),
    [
        ("ssh", "ssh-keygen", ssh_key, "commit.gpgsign"),
        ("openpgp", "gpg", openpgp_key, "teamgate.signEvidence"),
    ],
)
def test_signers_accept_only_their_own_unaltered_notes(signer, verify, format, program, make_key, switch):
    if not shutil.which(program):
        pytest.skip(f"{program} is absent")
    (key, ours), (_, theirs) = make_key(signer, "owner"), make_key(signer, "stranger")
    signer.git("config", "gpg.format", format)
    signer.git("config", "user.signingkey", key)
    assert not signing.signs_evidence(signer.repo)
    signer.plan(part(1))
    signer.git("config", switch, "true")
    signer.run()
    assert ("gpgsig" in signer.git("cat-file", "commit", "team/work")) == (switch == "commit.gpgsign")
    (file := signer.root / "signers").write_text(f"{theirs}# {ours}")
    assert "not signed" in verify(signer, "--signers", file, code=1)
    file.write_text(theirs + ours)
    later = {
        "name": "new",
        "stage": "before",
        "run": "true",
        "result": "pass",
        "tree": signer.git("rev-parse", "team/work^{tree}"),
    }
    notes.append(signer.repo, {signer.git("rev-parse", "team/work"): [("gate", later)]})
    verify(signer, "--signers", file)
    honest = signer.git("rev-parse", NOTES)
    for old, new in (
        ("removes_tests = false", "removes_tests = true"),
        ('verdict = "approve"', 'verdict = "approve"\nrefuted = ["made up"]'),
        ("[[landed]]", '[[objection]]\nname = "made up"\n\n[[landed]]'),
        ('run = "sh check.sh"', 'run = "sh check.sh"\noutput = "made up"'),
        (
            re.search(r'signature = """.*"""', signer.git("notes", "--ref=team", "show", "team/work"), re.S)[
                0
            ],
            "",
        ),
    ):
        signer.edit_note("team/work", old, new)
        verify(signer)
        assert "not signed" in verify(signer, "--signers", file, code=1)
        signer.git("update-ref", NOTES, honest)


def test_ones_own_commits_beneath_the_run_are_not_blamed_on_missing_notes(ended):
    said = ended.teamgate("verify", "team/work", "--base", "main~", code=1)
    assert "put them on main~ first" in said and "git fetch" not in said
