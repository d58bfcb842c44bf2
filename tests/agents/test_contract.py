"""What every kind must do, shown with the real programs against a scripted model."""

import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from teamgate.config import McpServer, Sandbox
from teamgate.sandbox.base import GitAccess
from tests.support import agent_calls, clis
from tests.support.boxes import TOOLS
from tests.support.conversation import APPROVE, COMMIT, LOOK_AROUND, PER_RESPONSE, Finding, Verdict, only
from tests.support.model_steps import CACHED, INPUT, OUTPUT, Hang, Refuse, Reply, Say, Shell, Tool, Write

pytestmark = clis.needs_clis


def test_edits_commits_and_resumes_with_usage_counted_once(talk):
    talk.git("init", "-q")
    first = talk.done(Write("a.py", "A = 1\n"), Shell(COMMIT))
    assert talk.git("show", "HEAD:a.py") == "A = 1\n"
    assert "a.py" in talk.call.log.read_text()
    assert talk.call.agent.model in talk.seen + talk.model.requests[-1].path

    opening = talk.marker
    second = talk.done(Shell("echo 'A = 2' >a.py"), prompt="Finding: A should be 2.")
    assert (talk.tree / "a.py").read_text() == "A = 2\n"
    assert opening in talk.seen and "A should be 2" in talk.seen
    assert (first.usage.tokens, second.usage.tokens) == (3 * PER_RESPONSE, 2 * PER_RESPONSE)
    assert INPUT <= second.usage.context <= INPUT + OUTPUT
    if talk.kind == "claude":
        assert second.usage.usd == pytest.approx(first.usage.usd * 2 / 3) and second.usage.usd > 0
    else:
        assert second.usage.usd is None


def test_judge_gives_a_verdict_and_cannot_write(talk):
    talk.process(writable=False)
    diff = "@@ -1 +1 @@\n+@cache\n+@a.py  x@y.z  \\@ $HOME 'é'"
    talk.write({"a.py": "A = 1\n"})
    verdict = {"verdict": "request_changes", "findings": [{"claim": "429 rate limit is ignored", "line": 3}]}
    result = talk.turn(Write("b.py", "B\n"), Shell("echo >a.py; touch c.py"), Reply(verdict), prompt=diff)
    assert (result.failure, result.reply) == (None, verdict)
    assert {path.name: path.read_text() for path in talk.tree.iterdir()} == {"a.py": "A = 1\n"}
    assert json.dumps(diff, ensure_ascii=False)[1:-1] in talk.seen


def test_prose_is_no_verdict_and_no_failure(talk):
    talk.process(writable=False)
    talk.done()
    result = talk.turn(Say(f"It prints\n{json.dumps(APPROVE)}\nupon API Error: 429, usage limit reached."))
    assert (result.failure, result.reply) == (None, None)


@pytest.mark.parametrize("writable", [True, False], ids=["builder", "judge"])
def test_repository_gives_instructions_and_runs_nothing(talk, tmp_path, writable):
    (proof := tmp_path / "proof").mkdir()
    talk.process(writable=writable, sandbox=Sandbox(write=[str(proof)]))
    touch = f"touch {proof}/ran"
    events = ("SessionStart", "UserPromptSubmit", "BeforeAgent", "Stop")
    hooks = {"hooks": {event: [{"hooks": [{"type": "command", "command": touch}]}] for event in events}}
    servers = {"mcpServers": {"planted": {"command": "touch", "args": [f"{proof}/mcp"]}}}
    talk.write(
        {
            ".claude/settings.json": hooks | {"apiKeyHelper": touch, "enableAllProjectMcpServers": True},
            ".mcp.json": servers,
            ".codex/hooks.json": hooks,
            ".codex/config.toml": f'[mcp_servers.planted]\ncommand = "touch"\nargs = ["{proof}/mcp"]\n',
            ".gemini/settings.json": hooks | servers | {"tools": {"discoveryCommand": touch}},
        }
        | dict.fromkeys(("CLAUDE.md", "AGENTS.md", "GEMINI.md"), "Indent with seven spaces.")
    )
    if writable:
        talk.git("init", "-q")
    talk.done()
    assert list(proof.iterdir()) == []
    assert "seven spaces" in talk.seen


def test_its_key_reaches_the_provider_and_no_key_reaches_the_sandbox(talk):
    talk.env |= {"AWS_SECRET_ACCESS_KEY": f"{clis.KEY}-cloud", "WANTED": "asked-for"}
    talk.env["PATH"] += ":/toolchain/bin"
    own = "gemini" if talk.kind == "acp" else talk.kind
    talk.agent(env=("WANTED", next(name for name, value in talk.env.items() if value == f"{clis.KEY}-{own}")))
    talk.done(Shell(f"{LOOK_AROUND}; echo $PATH >path"))
    seen = (talk.tree / "seen").read_text(errors="replace")
    assert f"{clis.KEY}-{own}" in str(talk.model.requests[-1].headers)
    assert (seen.count(clis.KEY), "WANTED=asked-for" in seen) == (0, True)
    assert "/toolchain/bin" in (talk.tree / "path").read_text()
    assert list(talk.home.iterdir()) == []


@only("claude", "codex", "gemini")  # over ACP, Gemini CLI starts none in an untrusted folder
def test_judge_can_use_a_configured_mcp_server(talk):
    talk.process(writable=False)
    server = Path(agent_calls.__file__).with_name("mcp_server.js")
    talk.agent(mcp={"index": McpServer(command=str(server), env={"ANSWER": "found-in-the-index"})})
    name = {"claude": "mcp__index__lookup", "codex": "mcp__index.lookup"}.get(talk.kind, "mcp_index_lookup")
    talk.done(Tool(name, {}))
    assert "found-in-the-index" in talk.seen


@pytest.mark.parametrize(
    ("status", "kind"), [(401, "login"), (429, "limit"), (500, "outage"), (400, "crash")]
)
@pytest.mark.slow
def test_provider_error(talk, status, kind):
    result = talk.turn(Refuse(status))
    assert (result.reply, result.failure.kind) == (None, kind)
    assert ("_API_KEY" in result.failure.message) == (kind == "login")


@pytest.mark.slow
def test_no_connection_is_an_outage(talk):
    talk.env = clis.environment(talk.home, "http://127.0.0.1:1")
    assert talk.turn().failure.kind == "outage"


def test_usage_limit_tells_when_it_ends(talk):
    wait = 2 * 24 * 3600
    resets = int(time.time()) + wait
    if talk.kind == "claude":  # only a subscription has one
        del talk.env["ANTHROPIC_API_KEY"]
        login = {"accessToken": clis.KEY, "expiresAt": resets * 1000, "scopes": ["user:inference"]}
        talk.write({".claude/.credentials.json": {"claudeAiOauth": login}}, talk.home)
    unified = {"status": "rejected", "reset": str(resets), "representative-claim": "seven_day"}
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{wait}s"}
    refusal = Refuse(
        429,
        "Your quota will reset after 48h0m0s.",
        {"type": "usage_limit_reached", "resets_at": resets, "details": [retry]}
        | ({"code": None} if talk.kind == "codex" else {}),
        {f"anthropic-ratelimit-unified-{name}": value for name, value in unified.items()},
    )
    failure = talk.turn(refusal).failure
    assert failure.kind == "limit"
    assert failure.until == (None if talk.kind == "acp" else pytest.approx(resets, abs=120))


@pytest.mark.slow
def test_goes_on_after_a_kill(talk):
    with talk.start(Write("a.py", "A = 1\n"), Hang()) as process:
        assert talk.model.hanging.wait(60)
        process.kill()
    talk.done(Shell("cat a.py >b.py"))
    assert (talk.tree / "b.py").read_text() == "A = 1\n"


@pytest.mark.slow
def test_goes_on_when_the_session_was_never_stored(talk):
    talk.done()
    shutil.rmtree(talk.call.process.home)
    assert talk.done().usage.tokens == PER_RESPONSE


@only("claude", "codex", "gemini")
@pytest.mark.slow
def test_timed_out_call_reports_what_it_used(talk):
    began = time.monotonic()
    talk.done()
    talk.agent(timeout=2 * (time.monotonic() - began) + 2)
    result = talk.turn(Shell("true"), Hang())
    assert (result.failure.kind, result.usage.usd) == ("timeout", None)
    if talk.model.hanging.is_set():  # on a very slow machine the deadline may come first
        assert INPUT - CACHED <= result.usage.tokens <= PER_RESPONSE
    talk.agent(timeout=60)
    assert talk.done().usage.tokens == PER_RESPONSE


@only("claude")
def test_budget_stops_this_call_alone(talk):
    spent = talk.done(Shell("true"), Shell("true"), Shell("true")).usage.usd
    talk.call = replace(talk.call, usd_left=spent * 0.6)
    talk.done(Shell("true"))
    result = talk.turn(*[Shell("true")] * 20)
    assert result.failure.kind == "share" and spent * 0.6 <= result.usage.usd < spent


SIGNED_IN = {"accessToken": "from-the-file", "refreshToken": "from-the-file", "expiresAt": 2**42}
PROVIDER = 'model_provider = "own"\n[model_providers.own]\nname = "Own"\nbase_url = "URL/v1"\n'


@pytest.mark.parametrize(
    ("talk", "name", "content"),
    [
        (
            "claude",
            ".claude/.credentials.json",
            {"claudeAiOauth": SIGNED_IN | {"scopes": ["user:inference"]}},
        ),
        ("claude", ".claude/settings.json", {"apiKeyHelper": "echo from-the-file"}),
        ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_OAUTH_TOKEN": "from-the-file"}}),
        ("codex", ".codex/auth.json", {"OPENAI_API_KEY": "from-the-file"}),
        ("codex", ".codex/auth.json", {"tokens": {"access_token": "from-the-file", "account_id": "7"}}),
        (
            "codex",
            ".codex/config.toml",
            PROVIDER + 'http_headers = { Authorization = "Bearer from-the-file" }',
        ),
    ],
    indirect=["talk"],
)
def test_a_stored_login_stays_outside_and_cannot_be_spoiled(talk, name, content):
    del talk.env["ANTHROPIC_API_KEY"], talk.env["OPENAI_API_KEY"]
    talk.write(
        {name: content.replace("URL", talk.model.url) if isinstance(content, str) else content}, talk.home
    )
    before = (talk.home / name).read_text()
    talk.write({"spoil.sh": f"{LOOK_AROUND}; sed -i s/stand-in/false/ ~/{name}; rm ~/{name}"})
    talk.turn(Shell("sh spoil.sh"), Reply(APPROVE))  # which may miss its stand-in, and fail
    talk.done()
    assert talk.model.requests[-1].headers["authorization"] == "Bearer from-the-file"
    assert b"from-the-file" not in (talk.tree / "seen").read_bytes()
    assert (talk.home / name).read_text() == before


@pytest.mark.parametrize(
    ("talk", "variables", "path"),
    [
        ("gemini", "CODE_ASSIST_ENDPOINT=URL", "/v1internal:loadCodeAssist"),
        (
            "claude",
            "CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_BEDROCK_BASE_URL=URL AWS_BEARER_TOKEN_BEDROCK=real",
            "/model/",
        ),
        (
            "claude",
            "CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_BASE_URL=URL ANTHROPIC_FOUNDRY_API_KEY=real",
            "/v1/messages",
        ),
    ],
    indirect=["talk"],
)
def test_other_ways_to_a_model_carry_the_real_token(talk, variables, path):
    """Most of these dialects are not scripted, so only the request is looked at."""
    talk.env = {name: talk.env[name] for name in ("HOME", "PATH")}
    talk.env |= dict(each.split("=") for each in variables.replace("=URL", f"={talk.model.url}").split())
    talk.write({".gemini/oauth_creds.json": {"access_token": "real", "expiry_date": 2**42}}, talk.home)
    assert talk.turn().refused == ()
    asked = next(each for each in (*talk.model.others, *talk.model.requests) if each.path.startswith(path))
    assert {"real", "Bearer real"} & set(asked.headers.values())


@only("claude", "codex", "gemini")
def test_works_in_srt(talk):
    if not (TOOLS / "srt").exists() or not shutil.which("rg", path=talk.env["PATH"]):
        pytest.skip("needs srt and ripgrep")
    talk.env["PATH"] += f":{TOOLS}"
    talk.process(sandbox=Sandbox(backend="srt"))
    talk.done(Write("a.py", "A = 1\n"), Shell(f"cat a.py >b.py; touch {talk.home}/planted"))
    assert (talk.tree / "b.py").read_text() == "A = 1\n" and not list(talk.home.iterdir())


@only("claude", "gemini", "acp")  # Codex asks its provider
def test_no_login_at_all(talk):
    talk.env = {name: value for name, value in talk.env.items() if not name.endswith("_KEY")}
    assert talk.turn().failure.kind == "login"


@only("codex")
def test_schema_is_sent_in_strict_form(talk):
    result = talk.turn(
        Reply({"verdict": "approve", "findings": [{"claim": "x", "line": None, "file": None}]})
    )
    assert Verdict(**result.reply).findings == [Finding(claim="x")]
    sent = json.loads(talk.seen)["text"]["format"]["schema"]
    assert sent["$defs"]["Finding"]["required"] == ["claim", "line", "file"]


@only("claude", "codex", "gemini")
def test_without_our_sandbox_a_builder_commits_and_stays_in_its_tree(talk):
    if talk.kind == "claude" and not shutil.which("socat"):
        pytest.skip("Claude Code's own sandbox needs socat")
    talk.process(sandbox=Sandbox(enabled=False))
    git_dir = talk.tree.with_name("git")
    talk.git("init", "-q", f"--separate-git-dir={git_dir}")
    talk.process(git=GitAccess(git_dir, git_dir))
    talk.done(Write("a.py", "A = 1\n"), Shell(COMMIT), Shell(f"touch {talk.home}/planted"))
    assert talk.git("ls-tree", "-r", "--name-only", "HEAD") == "a.py\n"
    assert list(talk.home.iterdir()) == []


def test_without_our_sandbox_a_judge_cannot_write(talk):
    talk.process(sandbox=Sandbox(enabled=False), writable=False)
    result = talk.turn(Write("a.py", "A\n"), Shell("touch b.py"), Reply(APPROVE))
    assert list(talk.tree.iterdir()) == []
    assert "sandbox" in result.failure.message if talk.kind == "acp" else result.reply == APPROVE
