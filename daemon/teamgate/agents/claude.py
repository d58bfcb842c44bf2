"""Claude Code."""

import json
from collections.abc import Mapping
from dataclasses import replace

from teamgate.agents import activity, claude_login, failures, files, instructions, program
from teamgate.agents.base import Call, Result
from teamgate.agents.cli import Cli
from teamgate.agents.files import Json
from teamgate.engine.usage import Failure, Usage

SETTINGS = ".claude/settings.json"
READ_TOOLS = ("Read", "Grep", "Glob")
EDIT_TOOLS = ("Edit", "Write", "NotebookEdit")
BUILD_TOOLS = (*READ_TOOLS, *EDIT_TOOLS, "Bash", "Agent", "WebFetch", "WebSearch")
# What its own sandbox puts into the tree while a command runs.
PLACEHOLDERS = (
    ".bash_profile .bashrc .claude .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode "
    ".zprofile .zshrc"
)
QUIET = {"CLAUDE_CODE_MAX_RETRIES": "2", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


class Claude(Cli):
    login = claude_login.LOGIN

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.output: object = None
        self.resets: float | None = None
        self.context: int | None = None
        self.responses: dict[str, int] = {}  # tokens by message: all there is if the call is cut short
        self.billed: Usage | None = None

    @classmethod
    def logged_in(cls) -> bool:
        return claude_login.exists()

    @classmethod
    def configure(cls, call: Call) -> Mapping[str, str]:
        theirs = cls.login.read("settings.json")
        variables, of_login = claude_login.lend(call)
        settings: Json = {key: theirs[key] for key in ("model", "effortLevel") if key in theirs}
        settings |= {**of_login, "disableAllHooks": True}
        if program.own_sandbox(call.process):
            program.ignore(call.process, PLACEHOLDERS)
            settings["sandbox"] = {
                "enabled": True,
                "allowUnsandboxedCommands": False,
                "filesystem": {"allowWrite": [str(call.process.git.private)] if call.process.git else []},
                "network": {"allowLocalBinding": True},
            }
        files.write(call.process.home, SETTINGS, json.dumps(settings))
        return variables | QUIET

    def arguments(self) -> list[str]:
        call, spec = self.call, self.call.process
        tools = BUILD_TOOLS if call.process.writable else READ_TOOLS
        unasked = (
            tool for tool in tools if tool not in EDIT_TOOLS
        )  # the mode allows edits, in the tree only
        servers = program.servers(call.agent)
        rules = instructions.of_repository(call.process.tree, "CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
        options = {
            "output-format": "stream-json",
            "json-schema": json.dumps(dict(call.schema)),
            "permission-mode": "acceptEdits" if call.process.writable else "dontAsk",
            "tools": ",".join(tools),
            "allowedTools": ",".join([*unasked, *(f"mcp__{name}" for name in servers)]),
            "settings": spec.seen_home / SETTINGS,
            "mcp-config": program.write_home_file(spec, "mcp.json", json.dumps({"mcpServers": servers})),
            "append-system-prompt-file": program.write_home_file(spec, "house-rules.md", rules),
            "model": call.agent.model,
            "max-budget-usd": None if call.usd_left is None else f"{max(call.usd_left, 0.0001):.4f}",
            "resume": self.session.id,
        }
        # With no setting sources, nothing of the repository's runs: hooks, plugins, apiKeyHelper.
        flags = ["--print", "--verbose", "--setting-sources=", "--strict-mcp-config"]
        flags += [] if call.process.writable else ["--restricted"]
        return flags + [f"--{name}={value}" for name, value in options.items() if value]

    def prompt(self) -> str:
        return instructions.prompt(self.call, "tool")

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
