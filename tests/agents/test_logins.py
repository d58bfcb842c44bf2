import asyncio
import json

import pytest

from teamgate.agents.base import Result
from teamgate.agents.claude import Claude
from teamgate.agents.logins import sync, with_login
from teamgate.engine.usage import Failure
from tests.support.agent_calls import make_call

LOGIN, FILE = Claude.login, ".claude/.credentials.json"


def credentials(token, **more):
    return {"claudeAiOauth": {"refreshToken": token, "scopes": ["user:inference"], **more}}


def put(home, value):
    (home / FILE).parent.mkdir(exist_ok=True)
    (home / FILE).write_text(json.dumps(value))


def get(home):
    return json.loads((home / FILE).read_text())


@pytest.fixture
def user(own_home, monkeypatch):
    monkeypatch.delenv(LOGIN.moved_by, raising=False)
    put(own_home, credentials("first"))
    return own_home


@pytest.fixture
def call(tmp_path, user):
    call = make_call(tmp_path, {"kind": "claude"})
    sync(LOGIN, call)
    return call


def test_renewed_token_reaches_the_user_and_other_agents_in_mid_call(tmp_path, user, call):
    other, arrived = make_call(tmp_path / "other", {"kind": "claude"}), asyncio.Event()

    async def renew():
        put(call.process.home, credentials("second"))
        await arrived.wait()
        return Result()

    async def watch():
        while get(other.process.home) != credentials("second"):
            await asyncio.sleep(0.01)
        arrived.set()
        return Result()

    async def both():
        await asyncio.gather(with_login(LOGIN, other, watch), with_login(LOGIN, call, renew))

    asyncio.run(both())
    assert get(user) == credentials("second")
    assert (user / FILE).stat().st_mode & 0o777 == 0o600


def test_only_tokens_come_back(user, call):
    put(user, credentials("first") | {"mcpOAuth": "the user's"})
    put(call.process.home, credentials("second", scopes=["all"], helper="sh") | {"hooks": {}})
    sync(LOGIN, call)
    assert get(user) == credentials("second") | {"mcpOAuth": "the user's"}


@pytest.mark.parametrize("spoiled", [credentials(""), credentials(None), {"claudeAiOauth": 1}, {}, []])
def test_agent_cannot_log_the_user_out(user, call, spoiled):
    put(call.process.home, spoiled)
    sync(LOGIN, call)
    assert get(user) == credentials("first")


def test_users_newer_login_wins(user, call):
    put(call.process.home, credentials("agent's"))
    put(user, credentials("user's"))
    sync(LOGIN, call)
    assert get(user) == get(call.process.home) == credentials("user's")


def test_login_is_not_written_through_a_planted_link(tmp_path, call):
    (call.process.home / ".claude").rename(moved := tmp_path / "moved")
    (moved / ".credentials.json").unlink()
    (call.process.home / ".claude").symlink_to(moved)
    sync(LOGIN, call)
    assert list(moved.iterdir()) == []
    assert get(call.process.home) == credentials("first")


def test_losing_a_race_to_renew_is_not_a_bad_login(user, call):
    async def lose():
        put(user, credentials("second"))
        return Result(failure=Failure("login", "refresh token already used"))

    assert asyncio.run(with_login(LOGIN, call, lose)).failure.kind == "outage"
