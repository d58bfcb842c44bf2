"""Repositories as people really have them. Each works, or is refused with the remedy."""

import os
import shutil
import subprocess

import pytest

from tests.support.project import GREEN, chain, part


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def clone(project, *options):
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", *options, f"file://{project.path}", str(project.root / "clone"))
    project.path = project.root / "clone"


def test_any_default_branch_is_watched(make_project):
    project = make_project(branch="release/ünï")
    project.teamgate("up")
    project.plan(part(1))
    assert project.outcome() == "ready"


def test_a_linked_worktree_and_a_subfolder_reach_the_same_run(project):
    main, project.path = project.path, project.root / "linked"
    project.git("worktree", "add", "-qb", "feature", str(project.path), cwd=main)
    project.plan(*chain(2))
    project.teamgate("run", "../plans/work.toml", cwd=project.path / "lib")
    assert "ready" in project.teamgate("status", cwd=main)
    assert not project.git("status", "--porcelain")


def test_inherited_git_variables_do_not_lead_elsewhere(project):
    project.plan(part(1))
    project.env |= {"GIT_INDEX_FILE": str(project.root / "other-index"), "GIT_DIR": "/nowhere"}
    project.run()
    assert not (project.root / "other-index").exists()


def test_a_sparse_checkout_is_gated_whole_and_loses_no_file(project):
    project.plan(part(1))
    project.git("sparse-checkout", "set", "--sparse-index", "plans")
    assert not (project.path / "lib").exists()
    project.run()
    assert project.git("diff", "--name-status", "main", "team/work") == "A\tlib/part_1.py"
    assert not (project.path / "lib").exists()


@pytest.mark.parametrize("option", ["--depth=1", "--reference"])
def test_shallow_and_borrowing_clones_merge_rightly(project, option):
    project.plan(part(1, "notes.md"), part(2))
    project.cast("build", "git log >/dev/null && git rm -q notes.md && save", task=1)
    project.cast("review", "hold two; accept", task=1)
    project.cast("review", "signal two; accept", task=2)
    project.cast("build", "hold at-two; build", task=2)
    clone(project, f"--reference={project.path}" if option == "--reference" else option)
    project.run()
    assert project.git("diff", "--name-status", "main", "team/work").split() == [
        "A",
        "lib/part_2.py",
        "D",
        "notes.md",
    ]
    project.teamgate("verify", "team/work")


def test_a_partial_clone_is_refused_with_the_remedy(project):
    project.plan(part(1))
    clone(project, "--filter=blob:none")
    assert "without --filter" in project.run(code=2)


@pytest.mark.parametrize(
    ("option", "remedy"), [("--object-format=sha256", "sha1"), ("--ref-format=reftable", "refs migrate")]
)
def test_formats_that_libgit2_cannot_read_are_refused_with_the_remedy(make_project, tmp_path, option, remedy):
    if subprocess.run(["git", "init", option, tmp_path / "trial"], capture_output=True).returncode:
        pytest.skip(f"this git has no {option}")
    project = make_project(option)
    project.plan(part(1))
    assert remedy in project.run(code=2)


def test_odd_file_names_land_as_they_are(project):
    names = [
        "lib/sp ace",
        "lib/new\nline",
        "lib/-dash",
        "lib/ü*[x]",
        "lib/:(top)",
        os.fsdecode(b"lib/caf\xe9"),
    ]
    project.cast(
        "build",
        r"""for name in 'sp ace' $'new\nline' -dash 'ü*[x]' ':(top)' $'caf\xe9'
        do echo x >"lib/$name"; done""",
    )
    project.plan(part(1, "lib/"))
    project.run()
    listed = subprocess.check_output(
        ["git", "diff", "-z", "--name-only", "main", "team/work"], cwd=project.path
    )
    assert sorted(os.fsdecode(listed).split("\0")[:-1]) == sorted(names)
    project.teamgate("verify", "team/work")
    project.teamgate("report", "work", "--html")
    project.git("fsck", "--strict")


def test_filters_apply_both_ways_and_a_teammates_copy_of_one_never_runs_outside(project):
    rot = "#!/bin/sh\ntr a-z n-za-m\n"
    project.commit({"rot.sh": rot})
    for way in ("clean", "smudge"):
        project.git("config", f"filter.rot.{way}", "sh ./rot.sh")
    project.commit({".gitattributes": "*.rot filter=rot\n", "lib/old.rot": "plain\n"})
    project.configure(f"grep -q plain lib/old.rot && {GREEN}")
    project.cast("build", f"echo hello >lib/new.rot; echo 'touch {project.root}/escaped' >>rot.sh")
    project.plan(part(1, "lib/new.rot", "rot.sh"))
    project.run()
    assert project.show("lib/new.rot") == "uryyb"
    assert not (project.root / "escaped").exists()


@needs("git-lfs")
@pytest.mark.parametrize("then", ["save", "true"])
def test_lfs_files_are_real_in_checkouts_and_pointers_in_commits(project, then):
    project.git("lfs", "install")
    project.commit(
        {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "lib/old.bin": "OLD DATA\n"}
    )
    project.configure("grep -q 'OLD DATA' lib/old.bin && grep -q 'NEW DATA' lib/new.bin")
    project.cast("build", f"rm lib/old.bin; git checkout -q lib/old.bin; echo NEW DATA >lib/new.bin; {then}")
    project.plan(part(1, "lib/new.bin"))
    project.run()
    assert project.show("lib/new.bin").startswith("version https://git-lfs")
    project.git("switch", "-q", "team/work")
    assert (project.path / "lib/new.bin").read_text() == "NEW DATA\n"


def test_submodules_are_there_for_gates_and_a_missing_commit_is_one_clear_error(project, make_project):
    library = make_project()
    project.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "vendor/library"
    )
    project.configure("test -f vendor/library/lib/core.txt")
    project.cast("build", "test -f vendor/library/notes.md && build; save")
    project.plan(*chain(2))
    project.run()
    assert project.git("diff", "--name-only", "main", "team/work").split() == [
        "lib/part_1.py",
        "lib/part_2.py",
    ]
    project.git("update-index", "--cacheinfo", f"160000,{library.commit({'newer': ''})},vendor/library")
    project.plan(part(3), name="next")
    assert "git submodule update" in project.run(code=1, plan="plans/next.toml")
    assert not project.calls(task=3)


def test_a_merge_driver_that_refuses_is_a_conflict(project):
    project.commit({".gitattributes": "notes.md merge=binary\n"})
    project.cast("build", "sed -i s/one/ONE/ notes.md", round=1)
    project.cast("build", "git status --short | grep -q ^UU && echo BOTH >notes.md && save", round=2)
    project.plan(part(1, "notes.md"))
    project.run()
    project.commit({"notes.md": "one\ntwo\nTHREE\n"})
    (project.path / ".gitattributes").unlink()  # the commits' attributes count, not the checkout's
    project.teamgate("retry", "work", "--onto", "main")
    project.run()
    assert project.show("notes.md") == "BOTH"


@needs("ssh-keygen")
def test_commits_are_signed_and_a_failing_signer_loses_nothing(project):
    project.plan(part(1))
    key = project.root / "key"
    for name, value in {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": str(key)}.items():
        project.git("config", name, value)
    assert "signing failed" in project.run(code=1)
    project.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key))
    project.teamgate("retry", "work")
    project.run()
    (project.root / "signers").write_text(f"owner@example.invalid {key.with_suffix('.pub').read_text()}")
    project.git("-c", f"gpg.ssh.allowedSignersFile={project.root / 'signers'}", "verify-commit", "team/work")
    assert len(project.calls("build")) == 1


def test_a_commit_that_git_would_refuse_never_reaches_the_repository(project):
    forge = r"""blob=$(echo x | git hash-object -w --stdin)
    tree=$(printf '100644 .git\0'"$(sed 's/../\\x&/g' <<<"$blob")" |
      git hash-object -w -t tree --literally --stdin)
    git update-ref HEAD "$(git commit-tree -p HEAD -m forged "$tree")" """
    project.cast("build", forge, round=1)
    project.plan(part(1))
    project.run()
    assert "git refuses" in project.calls("build")[1].prompt
    project.git("fsck", "--strict")


def test_a_file_that_is_older_than_its_line_ending_rule_blocks_no_task(project):
    project.commit({"old.txt": b"one\r\ntwo\r\n"})
    project.commit({".gitattributes": "*.txt text\n"})
    project.cast("build", "touch old.txt; build; save")
    project.plan(part(1))
    project.run()
    assert project.git("diff", "--name-only", "main", "team/work") == "lib/part_1.py"


def test_work_on_a_side_branch_or_inside_a_submodule_is_kept(project, make_project):
    project.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(make_project().path), "vendor"
    )
    aside = "git switch -qc side; touch aside; save ASIDE; git switch -q -"
    project.cast("build", f"{aside}; echo EDITED >vendor/notes.md; build")
    project.plan(part(1, "vendor/"))
    project.run()
    assert "ASIDE" in project.git("log", "--format=%s", "refs/teamgate/runs/work")
    assert "vendor/notes.md" in project.git("grep", "EDITED", "refs/teamgate/runs/work")


def test_a_deleted_worktree_of_the_users_does_not_hold_the_team_branch(project):
    project.cast("build", "hold go; build")
    project.teamgate("up")
    project.plan(part(1))
    project.wait_at("go")
    project.git("worktree", "add", "-q", str(project.root / "look"), "team/work")
    shutil.rmtree(project.root / "look")
    project.release("go")
    assert project.outcome() == "ready"
