"""Codex."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import tomli_w

from teamgate.agents import activity, codex_login, failures, files, instructions, mcp, output, program
from teamgate.agents.base import Call, Result
from teamgate.agents.cli import Cli
from teamgate.agents.files import Json
from teamgate.agents.inherited import Inherited
from teamgate.config import Agent
from teamgate.engine.usage import Usage
from teamgate.store.agent_settings import table

# These run no code, and name no provider.
THEIR_SETTINGS = re.compile(
    r"model(_(reasoning\w+|verbosity|context_window|auto_compact\w+))?|personality|service_tier|web_search"
    r"|developer_instructions|compact_prompt|features|skills|tools|tool_output_token_limit"
)
UNWANTED_FEATURES = ("unbounded_connection_retries", "plugins", "apps")


class Codex(Cli):
    login = codex_login.LOGIN
    help = ("exec", "--help")
    flags = ("--json", "--output-schema", "--add-dir", "--dangerously-bypass-hook-trust")
    transcripts = (".codex/sessions/**/*.jsonl",)

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.message = ""
        self.total: Json | None = None

    @classmethod
    def account(cls, agent: Agent, project: Path) -> str:
        return codex_login.account()

    @classmethod
    def model(cls, agent: Agent, inherited: Inherited) -> str:
        return str(inherited.settings.get("model", ""))

    @classmethod
    def configure(cls, call: Call, servers: dict[str, Json]) -> Mapping[str, str]:
        theirs, (variables, settings) = call.inherited.settings, codex_login.lend(call)
        settings |= {key: value for key, value in theirs.items() if THEIR_SETTINGS.fullmatch(key)}
        features = dict.fromkeys(UNWANTED_FEATURES, False) | {"hooks": bool(call.inherited.hooks)}
        # A judge that has `run` needs no shell beside its verdict.
        features |= {"shell_tool": False} if call.run_command else {}
        settings |= {
            "approval_policy": "never",
            "allow_login_shell": False,  # /etc/profile would reset PATH
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": table(settings, "features") | features,
            "projects": {str(call.process.cwd): {"trust_level": "untrusted"}},
            "project_doc_max_bytes": 0,
            "sandbox_workspace_write": {"network_access": call.process.network},
            "shell_environment_policy": {"set": call.inherited.variables},
            "mcp_servers": {name: _server(each) for name, each in servers.items() if each["type"] != "sse"},
        }
        files.write(call.process.home, ".codex/config.toml", tomli_w.dumps(settings))
        files.write(call.process.home, ".codex/AGENTS.md", instructions.standing(call))
        files.write(call.process.home, ".codex/hooks.json", json.dumps({"hooks": call.inherited.hooks}))
        return variables

    def arguments(self) -> list[str]:
        call, spec = self.call, self.call.process
        # Inside our sandbox theirs is left off, because it may not be able to nest.
        mode = "workspace-write" if program.own_sandbox(spec) else "danger-full-access"
        options = {
            "cd": spec.cwd,
            "sandbox": mode if spec.writable or spec.backend.confines else "read-only",
            "add-dir": spec.git.private if spec.git and program.own_sandbox(spec) else None,
            "output-schema": program.write_home_file(
                spec, "schema.json", json.dumps(output.strict(call.schema))
            ),
            "model": call.agent.model,
        }
        flags = [f"--{name}={value}" for name, value in options.items() if value]
        resume = ["resume", self.session.id] if self.session.id else []
        flags += (
            ["--dangerously-bypass-hook-trust"] if call.inherited.hooks else []
        )  # the user has accepted them
        return ["exec", "--json", "--skip-git-repo-check", *flags, *resume, "-"]

    def prompt(self) -> str:
        return instructions.prompt(self.call, "constrained", is_resumed=bool(self.session.id))

    def on_event(self, event: Json) -> None:
        log = self.call.log
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.begin(thread)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.message = text
                activity.note(log, text)
            case {"type": "item.started", "item": item}:
                self.message = ""  # it was not the last word
                paths = " ".join(change["path"] for change in item.get("changes", ()))
                activity.tool(log, item.get("tool", item["type"]), item | {"file_path": paths})
            case {"type": "turn.completed", "usage": total}:
                self.finished, self.total = True, total
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.error = failures.from_error(message, until=reset_time(message, datetime.now()))

    def reply(self) -> Result:
        result = output.closing(self.message)
        return replace(result, reply=output.without_nulls(result.reply))

    def usage(self) -> Usage:
        total, context = self.total, None
        # Only the transcript has the context, and the total of a turn that did not complete.
        pattern = f".codex/sessions/*/*/*/*-{self.session.id}.jsonl"
        for record in files.records(self.call.process.home, pattern, b'"token_count"'):
            match record.get("payload"):
                case {"info": {"total_token_usage": so_far, "last_token_usage": {"total_tokens": int(last)}}}:
                    total, context = self.total or so_far, last
        match total:
            case {
                "input_tokens": int(read),
                "cached_input_tokens": int(cached),
                "output_tokens": int(written),
            }:
                tokens = read - cached + written
                replace(self.session, tokens=tokens).save(self.call)
                return Usage(max(tokens - self.session.tokens, 0), None, context)
        return Usage()


def _server(server: Json) -> Json:
    own = {
        key: server[key]
        for key in ("command", "args", "env", "url", *mcp.TOOL_FILTERS["codex"])
        if key in server
    }
    return own | {"default_tools_approval_mode": "approve", "tool_timeout_sec": mcp.PATIENCE}


def reset_time(message: str, now: datetime) -> float | None:
    """Codex tells it in prose: local time, to the minute, with the date unless it is today."""
    found = re.search(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)
    if not found:
        return None
    day = f"{found[1]} {found[2]}" if found[1] else f"{now:%b %d %Y}"
    return datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").timestamp() + 60


CLI, run = Codex, Codex.run
