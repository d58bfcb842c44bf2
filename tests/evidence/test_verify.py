import re
import shutil
import tempfile
from dataclasses import replace

import pytest
import tomli_w

from teamgate.cli.main import parser
from teamgate.cli.verify import run as verify_command
from teamgate.errors import UserError
from teamgate.evidence import notes, signing
from teamgate.evidence.verify import UNLANDED, Verification
from teamgate.git import changes, trees
from teamgate.store.summary import RUNS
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
        "team/work",
        *(changes.change_id(repo, list(trees.differences(repo, parent, each)), ()) for each in (tip, tree)),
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


# The function itself, on a history that is made in this process


def test_each_commit_is_reported_oldest_first_with_its_record_and_its_config(history):
    commits = [history.land(), history.land()]
    checked = history.verify().commits
    assert [(each.commit, each.fault, each.record.task) for each in checked] == [
        (commits[0], "", "1"),
        (commits[1], "", "2"),
    ]
    assert [gate.run for gate in checked[0].config.gate] == ["make unit"]


def test_it_says_when_only_the_notes_tell_where_the_branch_starts(history):
    history.land()
    assert history.verify().by_notes
    assert not history.verify(base=history.run.base).by_notes
    history.store_run()
    assert not history.verify().by_notes


@pytest.mark.parametrize("name", ["team/work", "origin/team/work~1", "HEAD"])
def test_the_run_is_found_by_the_branchs_name_or_else_by_the_notes(history, name):
    history.land()
    history.store_run()
    assert not history.verify(name=name).by_notes
    assert history.verify(name="team/another").by_notes


def test_a_run_that_cannot_be_read_or_is_of_another_history_is_ignored(history):
    history.land()
    history.run = replace(history.run, base=history.commit(history.first))
    history.store_run()
    assert history.verify().by_notes and history.faults() == [""]
    history.point(RUNS + "work", history.first)
    assert history.verify().by_notes and history.faults() == [""]


def test_with_no_note_the_run_still_says_where_the_branch_starts(history):
    tip = history.commit(history.commit(history.tip))
    [checked] = history.verify(tip, name="HEAD").commits
    assert (checked.commit, checked.fault) == (tip, UNLANDED)
    history.store_run()
    assert history.faults(tip) == [UNLANDED] * 2


def test_a_branch_with_nothing_beyond_its_base_has_nothing_to_report(history):
    assert history.verify(base=history.tip) == Verification([])


def test_a_base_that_is_given_need_not_be_beneath_the_branch_nor_the_one_in_the_notes(history):
    history.land()
    tip = history.land()
    assert history.faults(base=history.commit(history.run.base)) == ["", ""]
    assert history.faults(base=history.repo.parents(tip)[0]) == [""]


def test_notes_are_looked_for_beneath_strangers_and_malformed_notes(history):
    stranger = history.commit(history.land())
    history.write_note(stranger, "not TOML")
    checked = history.verify(history.commit(stranger)).commits
    assert [each.fault.partition(":")[0] for each in checked] == ["", "its note cannot be read", UNLANDED]
    assert checked[1].commit == stranger


def test_a_merge_is_unproven_and_what_it_brought_is_not_taken_for_the_branch(history):
    side = history.commit(history.run.base, message="Aside")
    tip = history.land()
    merge = history.repo.write_commit(history.repo.tree_of(tip), [tip, side], "Merge")
    assert history.faults(merge) == ["", UNLANDED]


def test_a_branch_that_was_merged_in_does_not_say_where_this_one_starts(history):
    main = history.commit(history.run.base)
    merge = history.repo.write_commit(history.repo.tree_of(main), [main, history.land()], "Merge")
    assert history.faults(merge) == [UNLANDED]


def test_a_file_that_is_named_like_a_commit_confuses_nothing(history):
    (history.repo.project / history.land()).touch()
    assert history.faults() == [""]


@pytest.mark.parametrize(
    ("edit", "says"), [({"reviews": ["code", "more"]}, "no more approval"), ({"reviews": []}, "leaves out")]
)
def test_a_commit_that_fails_keeps_its_record(history, edit, says):
    history.edit_record(commit := history.land(), **edit)
    [checked] = history.verify().commits
    assert (checked.commit, checked.record.task) == (commit, "1") and says in checked.fault


def test_a_newer_format_of_the_note_or_of_its_last_record_is_not_guessed_at(history):
    note = history.note(commit := history.land())
    [old] = note["landed"]
    for change in ({"format": 2}, {"landed": [old, old, old | {"format": 2}]}):
        history.write_note(commit, tomli_w.dumps(note | change))
        [checked] = history.verify().commits
        assert checked.commit == commit and "newer format" in checked.fault
    history.write_note(commit, tomli_w.dumps(note | {"landed": [old, old | {"format": 2}, old]}))
    assert history.faults() == [""]


def test_fetched_notes_count_only_where_this_clones_own_tell_of_no_landing(history):
    proven = tomli_w.dumps(history.note(commit := history.land()))
    history.write_note(commit, "format = 2", notes.FETCHED)
    assert history.faults() == [""]
    history.write_note(commit, proven, notes.FETCHED)
    history.write_note(commit, "format = 1")
    assert history.faults() == [""]


@pytest.mark.parametrize("case", ["missing", "aside", "unrelated"])
def test_a_base_that_does_not_lead_to_the_branch_fails_it_unless_the_clone_is_shallow(history, case):
    bases = {"missing": "1" * 40, "aside": history.commit(history.first), "unrelated": history.commit(None)}
    history.edit_record(tip := history.land(), base=bases[case])
    options = {"base": bases[case]} if case == "unrelated" else {}
    [checked] = history.verify(**options).commits
    assert checked.commit == tip and bases[case][:12] in checked.fault
    (history.repo.git_dir / "shallow").write_text(history.first + "\n")
    with pytest.raises(UserError, match="git fetch --unshallow"):
        history.verify(**options)


def test_a_note_that_names_another_base_than_the_run_fails(history):
    history.land()
    history.edit_record(history.land(), base=history.first)
    history.store_run()
    first, second = history.faults()
    assert not first and "another base" in second


def hidden_beneath_the_base(history, *, as_task):
    """An unproven commit that the notes call the base. It looks like a task, or is newer than the plan."""
    main = history.run.base
    history.start(hidden := history.commit(main, message="Part 0\n\nPlan: work\n" if as_task else "Mine"))
    if not as_task:
        history.amend(main)
    history.point("refs/heads/main", main)
    history.land()
    return hidden


@pytest.mark.parametrize("as_task", [True, False])
def test_a_suspect_base_that_only_teamgates_branches_hold_is_doubted(history, as_task):
    hidden = hidden_beneath_the_base(history, as_task=as_task)
    for ref in ("refs/heads/teammate/work/1", "refs/remotes/origin/team/work", "refs/tags/v1"):
        history.point(ref, hidden)
    assert "give --base" in history.faults()[0]
    history.store_run()
    assert history.faults() == [""]


@pytest.mark.parametrize("holder", ["refs/heads/mine", "refs/remotes/origin/main"])
def test_a_suspect_base_that_a_persons_branch_holds_is_believed(history, holder):
    history.point(holder, hidden_beneath_the_base(history, as_task=True))
    assert history.faults() == [""]


@pytest.mark.parametrize("amended", [False, True])
def test_the_plans_own_commit_is_believed_as_the_base_though_it_was_never_pushed(history, amended):
    if amended:
        history.amend(history.commit(history.run.base))
    history.land()
    history.point("refs/heads/main", history.first)
    assert history.faults() == [""]
