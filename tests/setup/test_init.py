import tomllib

import pytest

from teamgate.errors import ConfigError
from teamgate.setup.clone import without_sandbox
from tests.setup.newcomer import Newcomer, needs_sandbox
from tests.support.project import part

MAKE = {"Makefile": "test:\n\tgrep -q sound core.txt\n", "core.txt": "sound\n"}


def test_it_writes_a_working_config_and_leaves_the_index_alone(tmp_path):
    user = Newcomer(tmp_path, branch="trunk")
    user.has("make")
    user.has_stub("codex")
    head = user.commit(MAKE)
    user.write({"staged.txt": "mine"})
    user.git("add", "staged.txt")
    index = (user.path / ".git/index").read_bytes()
    said = user.init()
    assert "ok   gate tests: passes" in said
    assert "teamgate up" in said
    assert user.teamrc["watch"] == ["trunk"]
    assert user.teamrc["agents"] == {"codex": {"kind": "codex"}}
    assert user.teamrc["limits"].keys() == {"usd", "usd_per_day", "tokens", "hours"}
    assert ((user.path / ".git/index").read_bytes(), user.git("rev-parse", "HEAD")) == (index, head)
    assert user.git("status", "--porcelain").splitlines() == ["A  staged.txt", "?? .teamrc"]
    assert not list(user.state_folder.glob("*/scratch-*"))


def test_the_vendor_with_a_login_builds_and_the_other_reviews(user):
    user.has_stub("claude", "gemini")
    user.env["GEMINI_API_KEY"] = "dummy"
    assert "no login was found for claude" in user.init()
    assert list(user.teamrc["agents"]) == ["gemini", "claude"]
    assert {review["agent"] for review in user.teamrc["review"]} == {"claude"}
    assert not (user.root / "started").exists()


def test_with_no_agent_no_check_and_no_commit_it_shows_the_way_on(user):
    user.git("update-ref", "-d", "HEAD")
    said = user.init()
    assert "No agent CLI is on PATH" in said
    assert "Add a [[gate]]" in said
    assert user.teamrc["watch"] == ["main"]


def test_a_red_gate_and_one_that_cannot_start_are_told_apart(user):
    user.has("make")
    user.commit({"Makefile": "lint:\n\t@echo untidy; false\n", "Cargo.toml": ""})
    red, unstarted = user.init().split("FAIL gate ")[1:]
    assert red.startswith("lint: red")
    assert "| untidy" in red
    assert "red before this task" in red
    assert unstarted.startswith("tests: could not start")
    assert "put it on PATH" in unstarted


def test_a_second_init_keeps_the_file_and_does_the_steps_of_its_clone(user):
    text = "# Ours.\n[agents.a]\nkind = 'codex'\n"
    user.commit({".teamrc": text})
    user.git("config", "notes.displayRef", "refs/notes/mine")
    assert "Kept the .teamrc" in user.init()
    user.init()
    assert (user.path / ".teamrc").read_text() == text
    assert user.git("config", "--get-all", "notes.displayRef").split() == [
        "refs/notes/mine",
        "refs/notes/team",
    ]


def test_a_broken_config_is_refused_and_kept(user):
    user.write({".teamrc": "wacth = []\n"})
    assert "did you mean 'watch'" in user.init(code=2)
    assert (user.path / ".teamrc").read_text() == "wacth = []\n"


def test_a_plan_from_before_init_is_old_and_one_from_after_it_starts(user):
    user.commit({"docs/plans/old.md": "# Old\n\nA goal.\n", "lib/core.txt": ""})
    user.init()
    user.adopt()
    user.plan(part(1, verify=["true"]))
    user.teamgate("up")
    assert user.outcome() == "ready"
    assert [run["plan"] for run in user.status()["runs"]] == ["work"]
    assert "[[gate]]" in user.git("log", "-1", "team/work")


def test_without_bubblewrap_it_writes_nothing_until_told_to_do_without(user):
    (user.bin / "bwrap").unlink(missing_ok=True)
    assert "teamgate init --no-sandbox" in user.teamgate("init", code=2)
    assert not (user.path / ".teamrc").exists()
    user.write({".git/teamgate.toml": "# Mine.\n[team]\nsize = 2\n"})
    user.teamgate("init", "--no-sandbox")
    assert (
        user.path / ".git/teamgate.toml"
    ).read_text() == "# Mine.\n[team]\nsize = 2\n\n[sandbox]\nenabled = false\n"
    assert "enabled" not in (user.path / ".teamrc").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[sandbox]\nenabled = true",
        "[sandbox]\nenabled = false",
        "[sandbox] # ours\nread = ['a']\n[team]\nsize = 1",
        "sandbox.read = ['a']",
    ],
)
def test_turning_the_sandbox_off_keeps_comments_and_other_keys(text):
    before, after = tomllib.loads(text), without_sandbox(f"# Mine.\n{text}".encode()).decode()
    assert tomllib.loads(after) == before | {"sandbox": before.get("sandbox", {}) | {"enabled": False}}
    assert "# Mine." in after


def test_an_inline_table_is_rewritten_and_nonsense_is_refused():
    after = tomllib.loads(without_sandbox(b"sandbox = { read = ['a'] }").decode())
    assert after == {"sandbox": {"read": ["a"], "enabled": False}}
    with pytest.raises(ConfigError, match="should be a table"):
        without_sandbox(b"sandbox = 1")


@needs_sandbox
def test_a_hook_that_checks_what_is_staged_stops_a_task(user):
    user.write({"hooks/pre-commit": "#!/bin/sh\ngit diff --cached --check\n"})
    (user.path / "hooks/pre-commit").chmod(0o755)
    user.git("add", "hooks")
    user.commit({"lib/core.txt": ""})
    user.git("config", "core.hooksPath", "hooks")
    assert "ok   gate pre-commit hook" in user.init()
    user.adopt()
    user.cast("build", "echo 'x = 1 ' >lib/part_1.py", round=1)
    user.plan(part(1))
    user.run()
    assert "trailing whitespace" in user.calls("build")[1].prompt


def test_a_hook_that_no_checkout_has_is_named(user):
    user.write({".git/hooks/pre-commit": "#!/bin/sh\nexit 0\n"})
    (user.path / ".git/hooks/pre-commit").chmod(0o755)
    assert ".git/hooks/pre-commit checks as a [[gate]]" in user.init()
