"""A commit cannot authorise itself: a run goes by the settings that the user last accepted."""

import pytest

from teamgate.engine import commands
from tests.engine.script import Script

TWO_AGENTS = {"main": {"kind": "claude"}, "other": {"kind": "codex"}}
TRUSTED = {
    "watch": ["*"],
    "authors": ["stranger@example.invalid"],
    "notify": "say",
    "agents": TWO_AGENTS,
    "sandbox": {"enabled": False},
    "ship": {"push": True},
    "workers": {"scheduler": "tls://far:1"},
}


def is_paused(script):
    return (script.run.state, script.run.pause, script.pending) == ("paused", "config", [])


@pytest.mark.parametrize("key", TRUSTED)
def test_a_commit_that_changes_a_trusted_key_pauses_the_run_until_that_is_accepted(key):
    script = Script()
    script.amend(**{key: TRUSTED[key]})
    assert is_paused(script) and f"commit amendmen changes {key} in" in script.run.reason
    script.accept(**{key: TRUSTED[key]})
    assert script.pending == ["1 build"]


def test_a_commit_may_change_the_other_keys():
    script = Script()
    script.amend(team={"rounds": 9})
    assert (script.pending, script.run.config.team.rounds) == (["1 build"], 9)


def test_a_change_that_is_not_accepted_is_undone_and_the_rest_of_the_commit_stays():
    script = Script()
    script.amend(sandbox={"enabled": False}, notify="say", team={"rounds": 9})
    assert "notify, sandbox" in script.run.reason
    script.accept()
    settings = script.run.config
    assert (settings.sandbox.enabled, settings.notify, settings.team.rounds) == (True, "", 9)


def test_newly_accepted_settings_restart_a_turn_and_keep_a_warning():
    script = Script(sandbox={"enabled": False})
    script.apply(commands.Warn("an amendment was refused"))
    unconfined = script.until("1 build")
    script.accept()
    assert script.pending == ["1 build"] and unconfined not in script.jobs
    assert script.run.warning == "an amendment was refused"


def test_with_no_record_of_accepted_settings_nothing_runs():
    script = Script()
    script.accepted = None
    script.amend(notify="say")
    assert is_paused(script) and "no record" in script.run.reason


def test_a_run_pauses_if_the_accepted_settings_lack_its_reviewers_agent():
    script = Script(agents=TWO_AGENTS, review=[{"name": "code", "agent": "other"}])
    script.accept()
    assert is_paused(script)
    assert "'other'" in script.run.reason and "teamgate retry work" in script.run.reason


def test_once_only_shipping_is_left_only_that_setting_is_taken_over():
    script = Script(ship={"push": True}, sandbox={"enabled": False})
    script.until("final finish")
    script.accept()
    assert (script.run.config.ship.push, script.run.config.sandbox.enabled) == (False, False)
    assert script.pending == ["final finish"]
