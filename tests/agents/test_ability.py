"""With the real programs: the right account, no night lost, and nothing read twice."""

from dataclasses import replace
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from teamgate.config import Agent, McpServer, Sandbox
from tests.support import clis
from tests.support.conversation import APPROVE, only
from tests.support.model_steps import Refuse, Reply, Say, Shell, Tool, Write

pytestmark = clis.needs_clis

SIGNED_IN = {"claudeAiOauth": {"accessToken": "subscribed", "expiresAt": 2**42, "scopes": ["user:inference"]}}


def test_a_judge_runs_the_project_through_its_tool(talk):
    talk.process(writable=False)
    talk.call = replace(talk.call, phase="review")
    name = {"claude": "mcp__teamgate__run", "codex": "mcp__teamgate.run"}.get(talk.kind, "mcp_teamgate_run")
    talk.done(Shell("echo beside-the-$((1 + 1))"), Tool(name, {"command": "make test"}))
    assert "ran MAKE TEST" in talk.seen and "exit 3" in talk.seen and "beside-the-2" not in talk.seen


@only("claude", "codex", "gemini")
def test_a_fork_has_the_conversation_so_far_and_gets_only_what_is_new(talk):
    talk.call = replace(talk.call, sections=["THE-RULES"])
    talk.done(prompt="THE-RULES")
    first, folder = talk.call, talk.call.folder.with_name(talk.call.conversation)
    first.folder.rename(folder)
    first.process.home.rename(folder / "home")
    talk.model.on("THE-NEXT-TASK", Reply(APPROVE))
    talk.call = replace(
        first, conversation=str(uuid4()), forked_from=folder, sections=["THE-RULES", "THE-NEXT-TASK"]
    )
    talk.call.folder.mkdir()
    assert talk.turn(prompt="THE-RULES THE-NEXT-TASK").reply == APPROVE
    assert talk.seen.count("THE-RULES") == talk.seen.count("THE-NEXT-TASK") == 1


@only("claude")
def test_a_key_that_was_declined_is_not_used(talk):
    declined = {"customApiKeyResponses": {"rejected": [talk.env["ANTHROPIC_API_KEY"][-20:]]}}
    talk.write({".claude/.credentials.json": SIGNED_IN, ".claude.json": declined}, talk.home)
    talk.done()
    assert talk.model.requests[-1].headers["authorization"] == "Bearer subscribed"
    assert clis.KEY not in str(talk.model.requests[-1].headers)


@only("claude")
@pytest.mark.parametrize("cloud", ["MANTLE", "NEWER_THAN_US"])
def test_a_companys_cloud_never_falls_back_on_a_personal_login(talk, cloud):
    talk.write({".claude/.credentials.json": SIGNED_IN}, talk.home)
    talk.env |= {f"CLAUDE_CODE_USE_{cloud}": "1", "AWS_BEARER_TOKEN_BEDROCK": "company"}
    talk.env["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"] = talk.model.url
    del talk.env["ANTHROPIC_API_KEY"]
    talk.turn(Reply(APPROVE))
    sent = str([each.headers for each in talk.model.requests])
    assert "subscribed" not in sent and ("company" in sent) == (cloud == "MANTLE")


@only("gemini")
def test_a_key_goes_before_a_stale_sign_in(talk):
    talk.write({".gemini/oauth_creds.json": {"access_token": "stale", "expiry_date": 1}}, talk.home)
    talk.done()


@pytest.mark.parametrize(
    ("talk", "refusal"),
    [
        ("claude", Refuse(400, "You're out of extra usage. Add more and keep going.")),
        ("claude", Refuse(404, "model: no-such", {"type": "not_found_error"})),
        ("codex", Refuse(429, "No.", {"type": "usage_not_included", "code": None})),
        ("codex", Refuse(400, "The 'no-such' model is not supported when using Codex.")),
        ("gemini", Refuse(400, "User location is not supported for the API use.")),
        ("gemini", Refuse(404, "models/no-such is not found for API version v1beta")),
    ],
    indirect=["talk"],
)
def test_what_no_other_turn_would_mend_pauses(talk, refusal):
    assert talk.turn(refusal).failure.kind == "setup"


@only("claude", "codex", "gemini")
def test_a_cli_that_lacks_a_flag_pauses(talk):
    talk.agent(command=(*talk.call.agent.command, "--newer-than-it"))
    failure = talk.turn().failure
    assert failure.kind == "setup" and "update the CLI" in failure.message


@only("claude")
def test_a_server_in_the_background_does_not_hold_a_finished_turn(talk):
    talk.agent(timeout=40)
    talk.done(Tool("Bash", {"command": "sleep 500", "run_in_background": True}))


@only("claude")
def test_it_may_write_the_files_of_its_task_and_its_temporary_folder(talk):
    paths = (".npmrc", ".husky/pre-commit", ".vscode/settings.json", "/tmp/scratch")
    talk.done(*(Write(path, "{}") for path in paths), Shell("cp /tmp/scratch ."))
    assert all((talk.tree / path.removeprefix("/tmp/")).exists() for path in paths)


@only("claude")
def test_a_roles_tools_are_all_that_it_gets(talk):
    talk.call = replace(talk.call, tools=("Read", "Bash(mkdir:*)"))
    talk.done(Shell("touch ran"), Shell("mkdir made"), Write("written", "A"))
    assert [path.name for path in talk.tree.iterdir()] == ["made"]


@only("claude")
def test_the_task_comes_back_after_compaction(talk):
    talk.model.on("summary of the conversation", Say("<summary>SUMMARISED</summary>"))
    talk.model.on("SUMMARISED", Reply(APPROVE))
    talk.turn(
        *[Shell("true")] * 4,
        Refuse(400, "prompt is too long: 200100 tokens > 200000 maximum"),
        prompt="THE-WHOLE-TASK",
    )
    after = [each.text for each in talk.model.requests if "SUMMARISED" in each.text]
    assert after and "THE-WHOLE-TASK" in after[0]


@only("claude", "codex", "gemini")
def test_an_http_server_gets_its_token_from_outside(talk):
    talk.env["DOCS_TOKEN"] = "for-the-docs"
    server = McpServer(url=f"{talk.model.url}/mcp/", headers={"X-Token": "${DOCS_TOKEN}"})
    talk.agent(mcp={"docs": server})
    talk.done(Shell("grep -rl 'for-the-doc[s]' ~ /proc/self/environ >found"))
    assert (talk.model.others[0].path, talk.model.others[0].headers["x-token"]) == ("/mcp/", "for-the-docs")
    assert not (talk.tree / "found").read_text()


@only("acp")
def test_opencode_builds_resumes_and_judges_with_the_login_that_is_named(talk):
    table = clis.opencode(talk.home, talk.model.url)
    talk.call = replace(talk.call, agent=Agent(**table), schema={"type": "object"})
    talk.process(sandbox=Sandbox(ports=[urlsplit(talk.model.url).port]))
    talk.write({"CLAUDE.md": "Indent with seven spaces."})
    reply = Say('```json\n{"verdict": "approve"}\n```')
    assert (
        talk.turn(Tool("bash", {"command": "touch made", "description": "Make it"}), reply).reply == APPROVE
    )
    assert (talk.tree / "made").exists() and "seven spaces" in talk.seen
    assert talk.model.requests[-1].headers["x-api-key"] == "for-opencode"
    opening, talk.call = talk.marker, replace(talk.call, phase="review")
    talk.process(writable=False)
    assert talk.turn(Tool("teamgate_run", {"command": "make"}), reply).reply == APPROVE
    assert opening in talk.seen and "ran MAKE" in talk.seen
    talk.model.requests.clear()
    talk.agent(login=(), model="")
    assert "set its `model`" in talk.turn().failure.message and not talk.model.requests
