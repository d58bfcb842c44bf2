"""Subscription logins are renewed outside the sandbox, against a server that stands in for the provider's."""

import base64
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from teamgate.agents import claude_login, codex_login, gemini_login, keychain
from teamgate.agents.sign_ins import ClaudeSignIn, CodexSignIn, GeminiSignIn
from teamgate.sandbox.route import DeniedError
from tests.support import clis
from tests.support.own_network import web_server

pytestmark = pytest.mark.own_network


def jwt(expires):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': expires}).encode()).decode().rstrip('=')}.x"


NEW = jwt(2**33)
CLAUDE = ClaudeSignIn(claude_login.LOGIN)
STALE = {"claudeAiOauth": {"accessToken": "old", "refreshToken": "first", "expiresAt": 1, "scopes": ["a"]}}
LOGINS = {
    "claude": (CLAUDE, STALE),
    "codex": (CodexSignIn(codex_login.LOGIN), {"tokens": {"access_token": jwt(1), "refresh_token": "first"}}),
    "gemini": (
        GeminiSignIn(gemini_login.LOGIN, clis.agent("gemini")["command"][0]),
        {"access_token": "old", "refresh_token": "first", "expiry_date": 1},
    ),
}


def renews(_):
    return json.dumps({"access_token": NEW, "refresh_token": "second", "expires_in": 3600}).encode()


@contextmanager
def signed_in(sign_in, stored, answer=renews):
    for name in set(os.environ) - {"HOME", "PATH"}:
        del os.environ[name]
    sign_in.login.store(stored)
    with web_server(answer) as provider:
        type(sign_in).address = f"http://127.0.0.1:{provider.port}"
        yield provider


@pytest.mark.parametrize("kind", ["claude", "codex", pytest.param("gemini", marks=clis.needs_clis)])
def test_many_calls_renew_a_token_once_and_the_user_keeps_a_working_login(kind):
    sign_in, stored = LOGINS[kind]
    with signed_in(sign_in, stored | {"other": "kept"}) as provider, ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: sign_in.token(), range(4))) == [NEW] * 4
    (asked,) = (json.loads(each.body) for each in provider.requests)
    assert (asked["grant_type"], asked["refresh_token"]) == ("refresh_token", "first") and asked["client_id"]
    path = sign_in.login.path(sign_in.login.file)
    assert all(word in path.read_text() for word in ('"second"', '"kept"'))
    assert path.stat().st_mode & 0o777 == 0o600 and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("answer", "status"), [((400, b""), 401), ((500, b""), 503), ((200, b"{}"), 401), ((200, b"<p>"), 401)]
)
def test_a_failed_renewal_leaves_the_login_as_it_was(answer, status):
    with signed_in(CLAUDE, STALE, lambda _: answer), pytest.raises(DeniedError) as denied:
        CLAUDE.token()
    assert denied.value.status == status and CLAUDE.login.credentials() == STALE


def test_a_half_written_login_is_left_as_it_is():
    sign_in, stored = LOGINS["gemini"]
    with signed_in(sign_in, stored), pytest.raises(DeniedError):
        (path := sign_in.login.path(sign_in.login.file)).write_text('{"acc')
        sign_in.token()
    assert path.read_text() == '{"acc'


def test_the_users_own_cli_may_win_the_race():
    def too_late(_):
        CLAUDE.login.store({"claudeAiOauth": {"accessToken": "theirs", "expiresAt": 2**42}})
        return 400, b""

    with signed_in(CLAUDE, STALE, too_late):
        assert CLAUDE.token() == "theirs"


def test_the_lock_of_a_dead_process_is_taken_over():
    with signed_in(CLAUDE, STALE):
        (lock := CLAUDE.login.path(".oauth_refresh.lock")).mkdir()
        os.utime(lock, (0, time.time() - 100))
        assert CLAUDE.token() == NEW


def test_a_login_in_the_keychain_is_renewed_there(tmp_path):
    item, program = tmp_path / "item", tmp_path / "security"
    item.write_text(json.dumps(STALE))
    write = f"""python3 -c 'print(bytes.fromhex(input().split(chr(34))[-2]).decode())' >{item}"""
    program.write_text(f'#!/bin/sh\nif [ "$1" = -i ]; then {write}; else cat {item}; fi\n')
    program.chmod(0o755)
    keychain.PROGRAM = str(program)
    with signed_in(CLAUDE, STALE):
        assert CLAUDE.token() == NEW
    assert '"second"' in item.read_text() and not CLAUDE.login.path(CLAUDE.login.file).exists()
