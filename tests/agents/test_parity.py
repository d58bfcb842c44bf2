"""Each CLI by hand and under teamgate, in one repository and HOME: what reaches the model in both."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import agent_calls, clis
from tests.support.conversation import APPROVE, only
from tests.support.model_steps import Reply, Say, Shell, Tool

pytestmark = clis.needs_clis

SERVER = str(Path(agent_calls.__file__).with_name("mcp_server.js"))


def skill(name):
    return f"---\nname: mark-{name.lower()}\ndescription: Use for MARK-{name}\n---\nMARK-{name}-BODY\n"


def hook(event, command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


def says(event, mark):
    said = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": mark}}
    return f"echo '{json.dumps(said)}'"


FILES = {"sub/code.py": "A = 1\n", "private.txt": "LEAK-READ\n", "docs/style.md": "MARK-IMPORT\n"}
SETUPS = {
    "claude": (
        {
            "CLAUDE.md": "MARK-ROOT See @docs/style.md\n",
            "CLAUDE.local.md": "MARK-LOCAL\n",
            "sub/CLAUDE.md": "MARK-NESTED\n",
            ".claude/rules/all.md": "MARK-RULE\n",
            ".claude/rules/some.md": "---\npaths:\n  - sub/*.py\n---\nMARK-SCOPED\n",
            ".claude/rules/other.md": "---\npaths:\n  - other/*.py\n---\nLEAK-SCOPE\n",
            ".claude/skills/mark-ours/SKILL.md": skill("OURS"),
            ".claude/agents/helper.md": skill("HELPER"),
            ".claude/hooks/start.sh": says("SessionStart", "MARK-HOOK"),
            ".claude/settings.json": {
                "permissions": {"deny": ["Read(/private.txt)"]},
                "env": {"FLAVOUR": "MARK-ENV"},
                "hooks": hook("SessionStart", 'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/start.sh'),
            },
            ".mcp.json": {"mcpServers": {"index": {"command": SERVER, "env": {"ANSWER": "MARK-MCP"}}}},
        },
        {
            ".claude/CLAUDE.md": "MARK-USER @~/notes/more.md\n",
            "notes/more.md": "MARK-USER-IMPORT\n",
            ".claude/rules/own.md": "MARK-USER-RULE\n",
            ".claude/skills/mark-mine/SKILL.md": skill("MINE"),
            ".claude/settings.json": {"permissions": {"deny": ["Bash(base64:*)"]}},
        },
        ["-p", "--allowedTools=Bash,Read,Skill,Agent,mcp__index", "--mcp-config=.mcp.json"],
        [
            Tool("Read", {"file_path": "sub/code.py"}),
            Tool("Read", {"file_path": "private.txt"}),
            Shell("echo $FLAVOUR"),
            Tool("mcp__index__lookup", {}),
            Tool("Agent", {"subagent_type": "mark-helper", "description": "Help", "prompt": "sub-task"}),
            Tool("Skill", {"skill": "mark-ours"}),
        ],
    ),
    "codex": (
        {"AGENTS.md": "MARK-ROOT\n", ".agents/skills/mark-ours/SKILL.md": skill("OURS")},
        {
            ".codex/AGENTS.md": "MARK-USER\n",
            ".codex/skills/mark-mine/SKILL.md": skill("MINE"),
            ".agents/skills/mark-shared/SKILL.md": skill("SHARED"),
            ".codex/agents/helper.toml": 'name = "helper"\ndescription = "MARK-HELPER"\n'
            'developer_instructions = "x"',
            ".codex/rules/own.rules": 'prefix_rule(pattern=["base64"], decision="forbidden")',
            ".codex/hooks.json": {"hooks": hook("SessionStart", says("SessionStart", "MARK-HOOK"))},
            ".codex/config.toml": 'developer_instructions = "MARK-DEVELOPER"\nmodel_provider = "own"\n'
            "features = { plugins = false, apps = false }\n"
            'model_providers.own = { name = "Own", base_url = "URL/v1", env_key = "OPENAI_API_KEY" }\n'
            'shell_environment_policy.set.FLAVOUR = "MARK-ENV"\n'
            f'[mcp_servers.index]\ncommand = "{SERVER}"\nenv.ANSWER = "MARK-MCP"\n'
            'default_tools_approval_mode = "approve"',
        },
        ["exec", "--sandbox=danger-full-access", "--dangerously-bypass-hook-trust"],
        [Shell("echo $FLAVOUR"), Tool("mcp__index.lookup", {})],
    ),
    "gemini": (
        {
            "GEMINI.md": "MARK-ROOT\n@docs/style.md\n",
            "sub/GEMINI.md": "MARK-NESTED\n",
            ".gemini/skills/mark-ours/SKILL.md": skill("OURS"),
            ".gemini/agents/helper.md": skill("HELPER"),
        },
        {
            ".gemini/GEMINI.md": "MARK-USER\n",
            ".gemini/skills/mark-mine/SKILL.md": skill("MINE"),
            ".gemini/policies/own.toml": '[[rule]]\ntoolName = "run_shell_command"\n'
            'commandPrefix = "base64"\ndecision = "deny"\npriority = 100',
            ".gemini/settings.json": {
                "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
                "privacy": {"usageStatisticsEnabled": False},
                "hooks": hook("BeforeAgent", says("BeforeAgent", "MARK-HOOK")),
                "mcpServers": {"index": {"command": SERVER, "env": {"ANSWER": "MARK-MCP"}}},
            },
        },
        ["--approval-mode=yolo"],
        [Tool("read_file", {"file_path": "sub/code.py"}), Tool("mcp_index_lookup", {})],
    ),
}


def marks(requests):
    return set(re.findall(r"(?:MARK|LEAK)-[A-Z-]*[A-Z]", " ".join(each.text for each in requests).upper()))


@only(*SETUPS)
def test_every_instruction_skill_and_refusal_is_in_both(talk):
    project, home, flags, steps = SETUPS[talk.kind]
    steps = [Shell("base64 -d encoded"), *steps]
    talk.write(FILES | project | {"encoded": "TEVBSy1SQU4K"})  # LEAK-RAN
    talk.write({name: project[name] for name in project if "local" in name}, talk.call.process.project)
    talk.write(
        {
            name: each.replace("URL", talk.model.url) if isinstance(each, str) else each
            for name, each in home.items()
        },
        talk.home,
    )
    talk.git("init", "-q")
    talk.model.on("sub-task", Say("Helped."))
    talk.model.on("by-hand", *steps)
    by_hand = [*talk.model.prefix, *talk.call.agent.command, *flags, f"--model={talk.call.agent.model}"]
    env = talk.env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    subprocess.run(
        by_hand, cwd=talk.tree, env=env, input=b"by-hand", capture_output=True, check=True, timeout=90
    )
    theirs, talk.model.requests = marks(talk.model.requests), []
    accepted = {
        "hooks": project.get(".claude/settings.json", {}).get("hooks", {}),
        **project.get(".mcp.json", {}),
    }
    talk.agent(inherit=("hooks", "mcp"), from_repository=accepted)
    talk.done(*steps)
    assert {"MARK-ROOT", "MARK-USER", "MARK-OURS", "MARK-MINE", "MARK-HOOK", "MARK-MCP"} <= theirs
    assert marks(talk.model.requests) >= theirs
    assert not [each for each in theirs | marks(talk.model.requests) if each.startswith("LEAK")]
    if talk.kind == "claude":
        assert {"MARK-NESTED", "MARK-SCOPED", "MARK-LOCAL", "MARK-USER-IMPORT", "MARK-OURS-BODY"} <= theirs
        (subagent,) = (each for each in talk.model.requests if "MARK-HELPER-BODY" in each.text)
        assert {"MARK-ROOT", "MARK-IMPORT", "MARK-USER"} <= marks([subagent])


@pytest.mark.parametrize(
    ("talk", "name"),
    [("claude", "GEMINI.md"), ("codex", "CLAUDE.md"), ("gemini", "CLAUDE.md")],
    indirect=["talk"],
)
def test_with_no_instructions_of_its_own_it_gets_another_vendors(talk, name):
    talk.write({name: "Indent with seven spaces."})
    talk.turn(Reply(APPROVE))
    assert talk.seen.count("seven spaces") == 1
