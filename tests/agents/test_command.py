import asyncio
import json
from dataclasses import replace

import pytest

from teamgate.agents.base import Result
from teamgate.agents.registry import call_agent
from teamgate.engine.usage import Failure, Usage
from tests.support.agent_calls import make_call


def scripted(root, script, *, agent=None, **changes):
    table = {"kind": "command", "command": ["sh", "-c", f"R=$TEAMGATE_REPLY; {script}"]}
    return make_call(root, table | (agent or {}), **changes)


def run(call):
    return asyncio.run(call_agent(call))


def replying(root, reply, then=""):
    return run(scripted(root, f"echo '{json.dumps(reply)}' >$R; {then}"))


@pytest.mark.parametrize("sandbox", [True, False])
def test_gets_prompt_brief_and_variables(tmp_path, monkeypatch, sandbox):
    monkeypatch.setenv("ITS_KEY", "its own")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another's")
    brief = {"title": "Grüße", "file": "odd\udcff"}
    script = "cat >prompt; env >env; echo working; cp $TEAMGATE_BRIEF brief; cp brief $R"
    agent = {"env": ["ITS_KEY"], "model": "small"}
    call = scripted(tmp_path, script, agent=agent, sandbox=sandbox, brief=brief, prompt="Do \udcff it.")

    assert run(call) == Result(brief)
    prompt, env, written = ((call.process.tree / name).read_text() for name in ("prompt", "env", "brief"))
    assert prompt.startswith("Do \\udcff it.") and "TEAMGATE_REPLY" in prompt
    assert "Grüße" in written
    expected = {"ITS_KEY=its own", "TEAMGATE_PHASE=build", "TEAMGATE_ROUND=1", "TEAMGATE_MODEL=small"}
    assert expected <= set(env.splitlines())
    assert "another's" not in env
    assert call.log.read_text() == "working\n"


def test_earlier_reply_is_not_read_again(tmp_path):
    assert replying(tmp_path, {"verdict": "approve"}).reply == {"verdict": "approve"}
    assert run(scripted(tmp_path, "true")) == Result()


@pytest.mark.parametrize(
    "script",
    [
        "echo fine >$R",
        "printf '\\377' >$R",
        "mkfifo $R",
        "mkdir $R",
        "ln -s brief.json $R",
        "truncate -s 1G $R",
        "yes [ | head -n 100000 >$R",
    ],
)
def test_unusable_reply_is_malformed(tmp_path, script):
    result = run(scripted(tmp_path, script))
    assert (result.reply, result.failure.kind) == (None, "malformed")


def test_brief_is_not_written_through_a_planted_link(tmp_path):
    (victim := tmp_path / "victim").write_text("mine")
    run(scripted(tmp_path, f"ln -sf {victim} $TEAMGATE_BRIEF"))
    assert run(scripted(tmp_path, "true")) == Result()
    assert victim.read_text() == "mine"


def test_nonzero_exit_is_a_crash_whatever_was_written(tmp_path):
    result = replying(tmp_path, {"error": "limit", "usage": {"tokens": 5}}, "echo 429 rate limit; exit 3")
    assert (result.reply, result.failure.kind, result.usage) == (None, "crash", Usage(5))
    assert "429 rate limit" in result.failure.message


def test_deadline(tmp_path):
    result = run(scripted(tmp_path, "echo {} >$R; sleep 60", agent={"timeout": 0.2}))
    assert (result.reply, result.failure.kind) == (None, "timeout")


def test_reports_provider_trouble(tmp_path):
    result = replying(tmp_path, {"error": "limit", "message": "spent", "until": 2_000_000_000})
    assert result == Result(failure=Failure("limit", "spent", 2_000_000_000))


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"tokens": 7, "usd": 0.5, "context": 9}, Usage(7, 0.5, 9)),
        ({"tokens": -7, "usd": float("nan"), "context": True}, Usage()),
        ("a lot", Usage()),
    ],
)
def test_usage(tmp_path, usage, expected):
    assert replying(tmp_path, {"usage": usage}).usage == expected


@pytest.mark.parametrize("relative", [True, False])
def test_program_that_is_not_on_path(tmp_path, relative):
    script = tmp_path / ("tree" if relative else "elsewhere") / "my-agent"
    call = make_call(tmp_path, {"kind": "command", "command": ["./my-agent" if relative else str(script)]})
    missing = run(call).failure
    assert missing.kind == "login" and "my-agent" in missing.message and ".teamrc" in missing.message

    script.parent.mkdir(exist_ok=True)
    script.write_text("#!/bin/sh\necho [] >$TEAMGATE_REPLY\n")
    script.chmod(0o755)
    assert run(replace(call, process=replace(call.process, writable=False))) == Result([])
