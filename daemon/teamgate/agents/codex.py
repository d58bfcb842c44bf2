"""Codex."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

import tomli_w

from teamgate.agents import activity, codex_login, failures, files, instructions, output, program
from teamgate.agents.base import Call, Result
from teamgate.agents.cli import Cli
from teamgate.agents.files import Json
from teamgate.engine.usage import Usage

THEIR_SETTINGS = ("model", "model_reasoning_effort")
UNWANTED_FEATURES = ("unbounded_connection_retries", "hooks", "plugins", "apps")


class Codex(Cli):
    login = codex_login.LOGIN

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.message = ""
        self.total: Json | None = None

    @classmethod
    def logged_in(cls) -> bool:
        return codex_login.exists()

    @classmethod
    def configure(cls, call: Call) -> Mapping[str, str]:
        theirs, (variables, settings) = codex_login.their_settings(), codex_login.lend(call)
        settings |= {key: theirs[key] for key in THEIR_SETTINGS if key in theirs}
        settings |= {
            "approval_policy": "never",
            "allow_login_shell": False,  # /etc/profile would reset PATH
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": dict.fromkeys(UNWANTED_FEATURES, False),
            "projects": {str(call.process.cwd): {"trust_level": "untrusted"}},
            "project_doc_max_bytes": 0,
            "developer_instructions": instructions.of_repository(call.process.tree, "AGENTS.md"),
            "sandbox_workspace_write": {"network_access": call.process.network},
            "mcp_servers": {
                name: server.model_dump() | {"default_tools_approval_mode": "approve"}
                for name, server in call.agent.mcp.items()
            },
        }
        files.write(call.process.home, ".codex/config.toml", tomli_w.dumps(settings))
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
        return ["exec", "--json", "--skip-git-repo-check", "--ignore-rules", *flags, *resume, "-"]

    def prompt(self) -> str:
        return instructions.prompt(self.call, "constrained")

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


def reset_time(message: str, now: datetime) -> float | None:
    """Codex tells it in prose: local time, to the minute, with the date unless it is today."""
    found = re.search(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)
    if not found:
        return None
    day = f"{found[1]} {found[2]}" if found[1] else f"{now:%b %d %Y}"
    return datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").timestamp() + 60


CLI, run = Codex, Codex.run
