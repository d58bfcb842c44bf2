import asyncio
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from teamgate.agents.registry import call_agent
from teamgate.engine.usage import Usage
from tests.support.agent_calls import make_call


@pytest.fixture
def call(tmp_path):
    mcp = {"index": {"command": "index", "env": {"A": "b"}}}
    call = make_call(
        tmp_path, {"kind": "acp", "command": [sys.executable, "acp_agent.py"], "model": "m", "mcp": mcp}
    )
    shutil.copy(Path(__file__).parents[1] / "support/acp_agent.py", call.process.tree)
    return call


def run(call, **changes):
    return asyncio.run(call_agent(replace(call, **changes)))


def test_gets_servers_and_model_and_no_access_through_us(call):
    sent = run(call).reply
    server = {"name": "index", "command": "index", "args": [], "env": [{"name": "A", "value": "b"}]}
    assert sent["session/new"]["mcpServers"] == [server]
    assert sent["session/set_config_option"] == {"sessionId": "s", "configId": "brain", "value": "m"}
    assert "error" in sent["fs/read_text_file"]


@pytest.mark.parametrize(("writable", "chosen"), [(True, "allow_once"), (False, "reject_once")])
def test_only_a_builder_may_edit(call, writable, chosen):
    if not writable and not call.process.sandbox.enabled:
        pytest.skip("an ACP judge needs bubblewrap")
    sent = run(call, process=replace(call.process, writable=writable)).reply
    assert sent["session/request_permission"]["result"]["outcome"]["optionId"] == chosen


def test_running_cost_is_counted_once(call):
    assert [run(call).usage for _ in range(3)] == [Usage(None, 0.25, 70)] * 3


def test_replayed_history_is_not_a_reply(call):
    run(call)
    result = run(call, prompt="misbehave:silent")
    assert (result.reply, result.failure) == (None, None)


@pytest.mark.parametrize(
    ("word", "said"), [("exit", "out of luck"), ("refuse", "refusal"), ("odd", "protocol")]
)
def test_bad_end_is_a_crash(call, word, said):
    result = run(call, prompt=f"misbehave:{word}")
    assert (result.reply, result.failure.kind) == (None, "crash")
    assert said in result.failure.message


def test_deadline(call):
    agent = call.agent.model_copy(update={"timeout": 0.3})
    assert run(call, prompt="misbehave:hang", agent=agent).failure.kind == "timeout"
