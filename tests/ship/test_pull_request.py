import pytest

from teamgate.engine.jobs import Finished
from teamgate.git import trees
from teamgate.report import formats
from tests.support.forge_server import TOKEN, GitHub, GitLab
from tests.support.gitea import free_port

one_forge = pytest.mark.parametrize("forge", [GitHub], indirect=True)


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, ended, monkeypatch):
    server = request.param()
    for name, value in zip(server.variables, (TOKEN, server.site), strict=True):
        monkeypatch.setenv(name, value)
    server.ship = lambda ship={}, **changes: ended.finish(
        {"pull_request": True, "api": server.api, **ship}, **changes
    )
    yield server
    server.close()


def test_one_pull_request_follows_the_run_in_and_out_of_draft(ended, forge):
    for state in ("partial", "ready", "ready", "partial"):
        finished = forge.ship(state=state)
        [pull] = forge.pulls
        assert finished == Finished(pull["url"])
        assert (pull["draft"], pull["title"]) == (
            (False, "work") if state == "ready" else (True, "Draft: work")
        )
        assert forge.statuses[-1] == (ended.git("rev-parse", "team/work"), "teamgate", state == "ready")
    assert (pull["head"], pull["base"], pull["state"]) == ("team/work", "main", "open")
    assert "```mermaid" in pull["body"] and "Build part 2" in pull["body"]


def test_ours_is_found_behind_pages_of_others(forge):
    ours = forge.add("team/work")
    forks = [forge.add("team/work", fork=True) for _ in range(3)]
    forge.add("team/work", state="closed")
    assert forge.ship() == Finished(ours["url"])
    assert ours["body"] and not any(pull["body"] for pull in forks)


def test_a_closed_pull_request_stays_closed_until_there_is_more_to_show(ended, forge):
    earlier = {"tip": ended.git("rev-parse", "team/work~"), "state": "partial"}
    first = forge.ship(**earlier)
    forge.pulls[0]["state"] = "closed"
    assert forge.ship(**earlier) == first
    assert forge.ship().pull_request != first.pull_request
    assert [pull["state"] for pull in forge.pulls] == ["closed", "open"]


def test_a_report_neither_exceeds_the_limit_nor_gives_orders(forge, monkeypatch):
    monkeypatch.setattr(formats, "markdown", lambda *_, **__: "/merge\n" * 10_000)
    assert not forge.ship().error
    assert forge.pulls[0]["state"] == "open"


@one_forge
def test_a_branch_that_is_merged_already_gets_no_pull_request(ended, forge):
    ended.git("push", "--quiet", "origin", "team/work:main")
    assert (forge.ship(), forge.pulls) == (Finished(), [])


@one_forge
def test_a_target_that_is_missing_or_behind_is_pointed_out(ended, forge):
    finished = forge.ship({"into": "next"})
    assert "git push origin next" in finished.error and not finished.transient
    ended.git("push", "--quiet", "origin", "main~:refs/heads/next")
    assert not forge.ship({"into": "next"}).error
    assert forge.pulls[0]["base"] == "next" and "`next` does not have yet" in forge.pulls[0]["body"]
    ended.git("push", "--quiet", "origin", "main:next")
    forge.ship({"into": "next"})
    assert "does not have yet" not in forge.pulls[0]["body"]


@one_forge
def test_where_there_are_no_drafts_the_title_says_it(forge):
    forge.has_drafts = False
    assert [forge.ship(state="partial").error for _ in range(2)] == ["", ""]
    assert [pull["title"] for pull in forge.pulls] == ["Draft: work"]


@one_forge
@pytest.mark.parametrize(
    ("word", "answer", "transient", "told"),
    [
        ("GET", (502, b"<html>", {}), True, "tried again"),
        ("POST", (403, {"message": "API rate limit exceeded"}, {}), True, "tried again"),
        ("statuses", (500, {}, {}), True, "tried again"),
        ("POST", (403, {"message": "Forbidden"}, {}), False, "may write to acme/app"),
        ("GET", (200, b"<html>Sign in", {}), False, "check ship.forge"),
        ("GET", (307, {}, {"Location": "/moved"}), False, "redirects"),
    ],
)
def test_trouble_is_named_and_loses_nothing(forge, word, answer, transient, told):
    forge.mishaps[word] = answer
    finished = forge.ship()
    assert finished.transient == transient and told in finished.error
    assert bool(finished.pull_request) == (word == "statuses") and "GET /moved" not in forge.requests
    assert forge.ship() == Finished(forge.pulls[0]["url"])
    assert (len(forge.pulls), len(forge.statuses)) == (1, 1)


@one_forge
def test_a_refused_token_is_named_but_not_shown(forge, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "hush-hush")
    finished = forge.ship()
    assert "renew the login from GH_ENTERPRISE_TOKEN" in finished.error and "hush" not in finished.error


@one_forge
def test_a_forge_that_is_down_is_passing_trouble_and_the_branch_is_pushed(ended, forge, monkeypatch):
    monkeypatch.setenv("GH_HOST", site := f"http://127.0.0.1:{free_port()}")
    assert forge.ship({"api": f"{site}/api/v3"}).transient
    assert "refs/heads/team/work" in ended.pushed()


def test_a_remote_with_no_forge_is_pushed_to_and_the_remedy_named(ended):
    finished = ended.finish({"pull_request": True})
    assert "pull_request = false" in finished.error and not finished.transient
    assert "refs/heads/team/work" in ended.pushed()


@one_forge
def test_the_body_compares_with_the_remotes_target_and_does_not_name_itself(ended, forge):
    repo, base = ended.repo, ended.git("rev-parse", "main")
    tree = trees.edit(repo, base, {"lib/part_1.py": trees.file(repo, "theirs = 1\n")})
    ended.git("push", "--quiet", "origin", f"{repo.write_commit(tree, [base], 'Theirs')}:refs/heads/main")
    url = forge.ship(pull_request=forge.ship().pull_request).pull_request
    body = forge.pulls[0]["body"]
    assert "has moved by 1 commit, and now conflicts" in body and url not in body
