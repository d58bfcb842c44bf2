import re
import shlex
import sys
import tomllib

import pytest

from teamgate.engine.jobs import Finished
from teamgate.evidence import notes
from teamgate.git import trees
from tests.support.forge_server import GitHub
from tests.support.gitea import free_port
from tests.support.project import part, wait_for
from tests.support.shipped import NOTES

BRANCH = "refs/heads/team/work"


def remote_note(ended, commit):
    return tomllib.loads(ended.git("-C", ended.origin, "notes", "--ref=team", "show", commit))


def put_remote_notes(ended, files, ref=NOTES):
    repo = ended.repo
    tree = trees.edit(repo, None, {path: trees.file(repo, text) for path, text in files.items()})
    ended.git("push", "--quiet", ended.origin, f"{repo.write_commit(tree, [], 'Theirs')}:{ref}")


def hook(ended, name, script):
    (path := ended.origin / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_no_setting_makes_it_push_more_or_write_config(ended):
    ended.git("tag", "--annotate", "--message=v1", "v1", "team/work")
    for setting in (
        "push.followTags true",
        "push.autoSetupRemote true",
        "push.pushOption merge_request.merge_when_pipeline_succeeds",
        "remote.origin.mirror true",
        "remote.origin.push +refs/*:refs/*",
    ):
        ended.git("config", *setting.split())
    before = ended.git("config", "--list"), ended.git("for-each-ref")
    hook(ended, "update", 'echo "$1" >>order')
    assert ended.finish() == ended.finish() == Finished()
    assert (ended.origin / "order").read_text().split() == [NOTES, BRANCH]
    assert (ended.git("config", "--list"), ended.git("for-each-ref")) == before


def test_it_pushes_the_runs_tip_and_not_what_someone_put_on_the_branch(ended):
    tip = ended.git("rev-parse", "team/work")
    ended.git("branch", "--force", "team/work", ended.repo.write_commit(trees.EMPTY, [tip], "Stray"))
    ended.finish()
    assert ended.pushed()[BRANCH] == tip


@pytest.mark.parametrize("case", [{"landed": ()}, {"ship": {"push": False}}])
def test_nothing_is_pushed(ended, case):
    assert ended.finish(**case) == Finished()
    assert list(ended.pushed()) == ["refs/heads/main"]


def test_a_push_without_a_pull_request_imports_no_http_client(ended):
    ended.execute(sys.executable, "-c", "import sys, teamgate.ship.ship; assert 'httpx' not in sys.modules")


def test_a_rewritten_url_is_rewritten_once(ended):
    ended.git("remote", "set-url", "origin", f"{ended.root}/app.git")
    ended.git("config", f"url.{ended.root}/acme/.insteadOf", f"{ended.root}/")
    assert ended.finish() == Finished()
    assert BRANCH in ended.git("ls-remote", "origin")


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_notes_of_two_clones_merge_at_any_fanout(ended, depth):
    tip, other = ended.git("rev-parse", "team/work", "main").split()
    theirs = 'format = 1\n\n[[gate]]\nname = "theirs"\nresult = "fail"\ntree = "0"\n'
    put_remote_notes(
        ended, {re.sub("(..)", r"\1/", id, count=depth) if depth else id: theirs for id in (tip, other)}
    )
    ended.git("config", "--add", "remote.origin.fetch", "+refs/notes/*:refs/notes/*")
    ours, own = ended.git("rev-parse", NOTES), ended.note(tip)
    assert ended.finish() == Finished()
    first = ended.pushed()
    assert remote_note(ended, other) == tomllib.loads(theirs)
    assert remote_note(ended, tip) == own | {"gate": tomllib.loads(theirs)["gate"] + own["gate"]}
    assert ended.git("rev-parse", NOTES) == ours
    assert (ended.finish(), ended.pushed()) == (Finished(), first)
    assert "is proven" in ended.clone().teamgate("verify", "team/work")


@pytest.mark.parametrize(
    "text", ["Looks good!\n", "format = 1\ngate = 3\n", "format = 1\n[[a]]\n[a.gate]\n", "format = 2\n"]
)
def test_a_remote_note_that_is_not_ours_is_quoted_and_spoils_nothing(ended, text):
    own = ended.note(tip := ended.git("rev-parse", "team/work"))
    put_remote_notes(ended, {tip: text})
    assert ended.finish() == Finished()
    assert (ended.note(tip), remote_note(ended, tip)) == (own, own | {"foreign": [{"text": text}]})


def test_notes_that_arrive_between_fetch_and_push_are_kept(ended):
    other = ended.git("rev-parse", "main")
    put_remote_notes(ended, {other: "format = 1\n"}, "refs/other/notes")
    race = f"git -C {ended.origin} update-ref {NOTES} refs/other/notes '' 2>/dev/null; git receive-pack"
    ended.git("config", "remote.origin.receivepack", race)
    assert ended.finish() == Finished()
    assert remote_note(ended, other) == {"format": 1}
    assert "landed" in remote_note(ended, "team/work")


def test_an_entry_that_is_the_start_of_another_is_still_added_and_only_once(ended):
    repo, commit = ended.repo, ended.git("rev-parse", "main")
    entries = [{"name": "a", "output": "x"}, {"name": "a"}]
    for entry in entries * 2:
        notes.append(repo, {commit: [("gate", entry)]})
    assert ended.note(commit)["gate"] == entries


def test_a_branch_that_has_diverged_is_left_alone_and_the_remedy_works(ended):
    former = ended.repo.write_commit(trees.EMPTY, [ended.git("rev-parse", "main")], "Former")
    ended.git("push", "--quiet", "origin", f"{former}:{BRANCH}")
    finished = ended.finish()
    assert not finished.transient and "retry --onto" in finished.error
    assert ended.pushed()[BRANCH] == former
    ended.execute(*shlex.split(re.search("`(git push .*?)`", finished.error)[1]))
    assert ended.finish() == Finished()


def test_commits_that_a_person_added_on_the_remote_stay(ended):
    later = ended.repo.write_commit(trees.EMPTY, [ended.git("rev-parse", "team/work")], "Later")
    ended.git("push", "--quiet", "origin", f"{later}:{BRANCH}")
    assert (ended.finish(), ended.pushed()[BRANCH]) == (Finished(), later)


def test_the_branch_is_not_pushed_if_its_notes_are_refused(ended):
    hook(ended, "update", f'test "$1" != {NOTES} || {{ echo no notes here; exit 1; }}')
    finished = ended.finish()
    assert (
        not finished.transient and "no notes here" in finished.error and "teamgate run work" in finished.error
    )
    assert BRANCH not in ended.pushed()


def test_a_branch_named_team_on_the_remote_is_no_passing_trouble(ended):
    ended.git("push", "--quiet", "origin", "main:team")
    finished = ended.finish()
    assert "'refs/heads/team' exists" in finished.error and not finished.transient


def test_a_missing_remote_is_named(ended):
    finished = ended.finish({"remote": "elsewhere"})
    assert "git remote add" in finished.error and not finished.transient


@pytest.mark.parametrize(("status", "transient"), [(None, True), (503, True), (403, False)])
def test_only_an_outage_is_transient_and_no_error_holds_the_login(ended, status, transient):
    server = GitHub()
    server.mishaps["GET"] = (status, b"who is hush-hush?", {"Content-Type": "text/plain"})
    port = server.server_port if status else free_port()
    ended.git("remote", "set-url", "origin", f"http://me:hush-hush@127.0.0.1:{port}/acme/app.git")
    finished = ended.finish()
    server.close()
    assert finished.transient == transient and "127.0.0.1" in finished.error and "hush" not in finished.error


def test_the_daemon_pushes_once_the_remote_is_back(project):
    origin = project.root / "origin.git"
    project.git("remote", "add", "origin", origin)
    project.configure(ship={"push": True})
    project.teamgate("up")
    project.plan(part(1))
    assert project.outcome() == "ready"
    assert "Then: `teamgate run work`" in project.teamgate("report", "work")
    calls = len(project.calls())
    project.git("init", "--quiet", "--bare", origin)
    wait_for(lambda: not project.summary()["warning"])
    assert BRANCH in project.git("ls-remote", "origin") and len(project.calls()) == calls
