import os
from datetime import datetime

import pytest

from teamgate.agents import activity, codex, failures, registry
from teamgate.config import Agent


@pytest.fixture
def programs(tmp_path, own_home, monkeypatch):
    """An environment with nothing in it but stand-ins on PATH, which are never run."""
    monkeypatch.setattr(os, "environ", {"HOME": str(own_home), "PATH": str(tmp_path)})
    for name in ("claude", "codex", "codex-acp"):
        (tmp_path / name).touch(0o755)


def test_installed(programs):
    assert registry.installed() == ["claude", "codex"]
    assert "gemini is not on PATH" in registry.unavailable(Agent(kind="gemini"))


@pytest.mark.parametrize(
    ("agent", "variable"),
    [
        (Agent(kind="claude"), "CLAUDE_CODE_OAUTH_TOKEN"),
        (Agent(kind="codex"), "CODEX_API_KEY"),
        (Agent(kind="acp", command=["codex-acp"]), "CODEX_API_KEY"),
    ],
)
def test_missing_login_names_its_remedy(programs, agent, variable):
    assert variable in registry.unavailable(agent)
    os.environ[variable] = "dummy"
    assert registry.unavailable(agent) is None


def test_login_in_the_users_settings_counts(programs, own_home):
    (own_home / ".claude").mkdir()
    (own_home / ".claude/settings.json").write_text('{"env": {"ANTHROPIC_AUTH_TOKEN": "dummy"}}')
    assert registry.unavailable(Agent(kind="claude")) is None


def test_activity_is_one_short_line_without_control_codes(tmp_path):
    activity.note(tmp_path / "log", "\x1b[2Jone\ntwo " + "x" * 999)
    assert (tmp_path / "log").read_text() == "one two ".ljust(activity.MAX_LINE, "x") + "\n"


def test_codex_limit_that_ends_today():
    until = codex.reset_time("or try again at 3:05 PM.", datetime(2027, 1, 2, 9))
    assert until == datetime(2027, 1, 2, 15, 6).timestamp()


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Selected model is at capacity.", "outage"),
        ("Usage limit. Upgrade to Plus, or try again at 3:00 PM.", "limit"),
    ],
)
def test_what_passes_by_itself_does_not_pause(message, kind):
    assert failures.from_error(message).kind == kind
