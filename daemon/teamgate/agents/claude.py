"""Claude Code."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from teamgate.agents import activity, claude_login, failures, files, instructions, mcp, program
from teamgate.agents.base import Call, Result
from teamgate.agents.cli import Cli
from teamgate.agents.files import Json
from teamgate.agents.inherited import PLUGINS, Inherited
from teamgate.config import Agent
from teamgate.engine.usage import Failure, Usage
from teamgate.store.agent_settings import merged, table

SETTINGS = ".claude/settings.json"
READ_TOOLS = ("Read", "Grep", "Glob")
EDIT_TOOLS = ("Edit", "Write", "NotebookEdit")
BUILD_TOOLS = (*READ_TOOLS, *EDIT_TOOLS, "Bash", "Agent", "WebFetch", "WebSearch")
# These run no code, and name no provider.
THEIR_SETTINGS = (
    "model effortLevel alwaysThinkingEnabled availableModels fallbackModel modelOverrides outputStyle "
    "language attribution includeCoAuthoredBy includeGitInstructions autoCompactEnabled skillOverrides"
)
# What its own sandbox puts into the tree while a command runs.
PLACEHOLDERS = (
    ".bash_profile .bashrc .claude .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode "
    ".zprofile .zshrc"
)
QUIET = {
    "CLAUDE_CODE_MAX_RETRIES": "2",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # this HOME does not last
}


class Claude(Cli):
    login = claude_login.LOGIN
    flags = ("--json-schema", "--setting-sources", "--exclude-dynamic-system-prompt-sections")
    transcripts = (".claude/projects/*/*.jsonl",)

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.output: object = None
        self.resets: float | None = None
        self.context: int | None = None
        self.responses: dict[str, int] = {}  # tokens by message: all there is if the call is cut short
        self.billed: Usage | None = None

    @classmethod
    def account(cls, agent: Agent, project: Path) -> str:
        return claude_login.account(agent, project)

    @classmethod
    def model(cls, agent: Agent, inherited: Inherited) -> str:
        named = os.environ.get("ANTHROPIC_MODEL") or table(inherited.settings, "env").get("ANTHROPIC_MODEL")
        return str(named or inherited.settings.get("model", ""))

    @classmethod
    def configure(cls, call: Call, servers: dict[str, Json]) -> Mapping[str, str]:
        theirs, (variables, of_login) = call.inherited.settings, claude_login.lend(call)
        settings: Json = {key: theirs[key] for key in THEIR_SETTINGS.split() if key in theirs} | of_login
        settings["env"] = call.inherited.variables
        # Nobody is there to ask. `/path` started at the project's root.
        rules = (rule for kind in ("deny", "ask") for rule in table(theirs, "permissions").get(kind) or ())
        root = f"(/{call.process.cwd}/"
        settings["permissions"] = {
            "deny": [
                re.sub(r"\(/(?!/)", lambda _: root, str(rule))
                if re.match("Read|Edit|Write", str(rule))
                else rule
                for rule in rules
            ]
        }
        again = {
            "matcher": "compact",
            "hooks": [{"type": "command", "command": f"cat ~/{instructions.WHOLE}"}],
        }
        settings["hooks"] = merged(call.inherited.hooks, {"SessionStart": [again]})
        settings |= {} if call.process.writable else {"includeGitInstructions": False}
        rules_text = instructions.standing(call, reminds=False)
        files.write(call.process.home, ".claude/CLAUDE.md", rules_text)
        if program.own_sandbox(call.process):
            program.ignore(call.process, PLACEHOLDERS)
            settings["sandbox"] = {
                "enabled": True,
                "allowUnsandboxedCommands": False,
                "filesystem": {"allowWrite": [str(call.process.git.private)] if call.process.git else []},
                "network": {"allowLocalBinding": True},
            }
        files.write(call.process.home, SETTINGS, json.dumps(settings))
        timeouts = {"MCP_TOOL_TIMEOUT": str(mcp.PATIENCE * 1000)}
        return variables | QUIET | timeouts | ({"IS_SANDBOX": "1"} if call.process.backend.confines else {})

    def arguments(self) -> list[str]:
        call, spec = self.call, self.call.process
        tools = [*(BUILD_TOOLS if spec.writable else READ_TOOLS)]
        tools += ["Skill"] * any(re.search("/(skills|commands)/", path) for path in call.inherited.files)
        servers = [f"mcp__{name}" for name in self.servers]
        # Where our sandbox holds, it needs no leave for its temporary folder, or for files such as .npmrc.
        mode = (
            "dontAsk"
            if not spec.writable
            else "bypassPermissions"
            if spec.backend.confines
            else "acceptEdits"
        )
        unasked = [*(tool for tool in tools if tool not in EDIT_TOOLS or spec.backend.confines), *servers]
        if call.tools:  # a role may narrow a tool, as in Bash(git:*), which holds only if all else is refused
            own = [re.sub(r"^Task\b", "Agent", each) for each in call.tools]
            tools = [each for each in tools if each in {name.partition("(")[0] for name in own}]
            if servers or any("(" in each for each in own):
                mode, unasked = "dontAsk", own
        plugins = dict.fromkeys(
            path.split("/")[2] for path in call.inherited.files if path.startswith(f".claude/{PLUGINS}/")
        )
        options = {
            "output-format": "stream-json",
            "json-schema": json.dumps(dict(call.schema)),
            "permission-mode": mode,
            "tools": ",".join(tools) or '""',
            "allowedTools": ",".join(unasked),
            "mcp-config": program.write_home_file(spec, "mcp.json", json.dumps({"mcpServers": self.servers})),
            "model": call.agent.model,
            "max-budget-usd": None if call.usd_left is None else f"{max(call.usd_left, 0.0001):.4f}",
            "resume": self.session.id,
        }
        # It reads only the HOME that we have written, and so nothing of the tree's: no hook, no apiKeyHelper.
        flags = ["--print", "--verbose", "--setting-sources=user", "--strict-mcp-config"]
        flags += ["--exclude-dynamic-system-prompt-sections"]  # so that calls share the provider's cache
        flags += (f"--plugin-dir={spec.seen_home}/.claude/{PLUGINS}/{name}" for name in plugins)
        return flags + [f"--{name}={value}" for name, value in options.items() if value]

    def prompt(self) -> str:
        return instructions.prompt(self.call, "tool", is_resumed=bool(self.session.id))

    def on_event(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.begin(session)
            case {"type": "assistant", "message": message} if not event.get("error"):
                self._on_message(message, own=not event.get("parent_tool_use_id"))
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets}}:
                self.resets = float(resets)
            case {"type": "result"}:
                self.finished, self.output = True, event.get("structured_output", self.output)
                self.error = self._error(event) if event["is_error"] else None
                self._on_totals(event)
                if self.output is not None:
                    self.end_soon()

    def _on_message(self, message: Json, *, own: bool) -> None:
        for block in message["content"]:
            if block["type"] == "tool_use":
                activity.tool(self.call.log, block["name"], block["input"])
            elif block["type"] == "text":
                activity.note(self.call.log, block["text"])
        used = message["usage"]
        self.responses[message["id"]] = tokens = _tokens(used)
        if own:
            self.context = tokens + (used.get("cache_read_input_tokens") or 0)
        self.call.on_usage(self.usage())

    def _on_totals(self, result: Json) -> None:
        """They run on from a resumed session's in some versions, and start at zero in others."""
        kinds, before = ("inputTokens", "cacheCreationInputTokens", "outputTokens"), self.session
        tokens = sum(bill.get(kind) or 0 for bill in result["modelUsage"].values() for kind in kinds)
        usd = float(result["total_cost_usd"])
        own = max(sum(self.responses.values()), _tokens(result.get("usage", {})))
        runs_on = tokens >= before.tokens + own and usd >= before.usd
        self.billed = Usage(tokens - before.tokens, usd - before.usd) if runs_on else Usage(tokens, usd)
        if tokens:
            replace(before, tokens=tokens, usd=usd).save(self.call)

    def _error(self, result: Json) -> Failure:
        message = result.get("result") or "; ".join(result.get("errors", ())) or result["subtype"]
        match result["subtype"]:
            case "error_max_budget_usd":
                return Failure("share", message)
            case "error_max_structured_output_retries":
                return Failure("malformed", message)
        if result.get("api_error") == "connection_failed":
            return Failure("outage", message)
        if result.get("terminal_reason") == "api_error":
            return failures.from_error(message, result.get("api_error_status"), self.resets)
        return Failure("crash", message)

    def reply(self) -> Result:
        return Result(self.output)

    def usage(self) -> Usage:
        if self.billed and (self.billed.tokens or not self.responses):
            return replace(self.billed, context=self.context)
        return Usage(sum(self.responses.values()) or None, None, self.context)


def _tokens(used: Json) -> int:
    return sum(used.get(f"{kind}_tokens") or 0 for kind in ("input", "cache_creation_input", "output"))


CLI, run = Claude, Claude.run
