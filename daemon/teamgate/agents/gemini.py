"""Gemini CLI."""

import json
import os
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import tomli_w

from teamgate.agents import activity, failures, files, gemini_login, instructions, mcp, output, program
from teamgate.agents.base import Call, Result
from teamgate.agents.cli import Cli
from teamgate.agents.files import Json
from teamgate.agents.inherited import Inherited
from teamgate.config import Agent
from teamgate.engine.usage import Failure, Usage
from teamgate.sandbox.run import Exit
from teamgate.store.agent_settings import table

READ_TOOLS = ["read_file", "grep_search", "glob", "list_directory", "activate_skill"]
WRITE_TOOLS = ["run_shell_command", "write_file", "replace"]
SECONDS = {"h": 3600, "m": 60, "s": 1}
NO_LOGIN = 41  # an exit code
# After an API error, the exit code is the HTTP status modulo 256.
STATUSES = {status % 256: status for status in (401, 403, 404, 429, 500, 502, 503, 504)}


class Gemini(Cli):
    login = gemini_login.LOGIN
    flags = ("--skip-trust", "--approval-mode", "--output-format", "--resume")
    transcripts = (".gemini/projects.json", ".gemini/tmp/*/.project_root", ".gemini/tmp/*/chats/*")

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.message = ""
        self.tokens: int | None = None
        self.since = datetime.now(UTC).isoformat(timespec="milliseconds")

    @classmethod
    def account(cls, agent: Agent, project: Path) -> str:
        return gemini_login.account()

    @classmethod
    def model(cls, agent: Agent, inherited: Inherited) -> str:
        return os.environ.get("GEMINI_MODEL") or str(table(inherited.settings, "model").get("name", ""))

    @classmethod
    def configure(cls, call: Call, servers: dict[str, Json]) -> Mapping[str, str]:
        theirs, (variables, auth) = call.inherited.settings, gemini_login.lend(call)
        settings: Json = {
            **{key: theirs[key] for key in ("model", "skills", "agents") if key in theirs},
            "tools": {
                key: value for key, value in table(theirs, "tools").items() if key in ("core", "exclude")
            },
            "security": {"auth": auth, "toolSandboxing": program.own_sandbox(call.process)},
            "general": {"maxAttempts": 2, "enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "hooksConfig": {"enabled": bool(call.inherited.hooks)},
            "hooks": call.inherited.hooks,
            "advanced": {"ignoreLocalEnv": True},
            "context": {"fileName": ["GEMINI.md", "AGENTS.md"]},
            "mcpServers": {name: each | {"timeout": mcp.PATIENCE * 1000} for name, each in servers.items()},
        }
        files.write(call.process.home, ".gemini/GEMINI.md", instructions.standing(call))
        files.write(call.process.home, ".gemini/settings.json", json.dumps(settings))
        if program.own_sandbox(call.process) and call.process.git:
            program.ignore(call.process, ".gitignore .geminiignore")
            # Its sandbox lets git write only to a directory that links back to the tree.
            files.write(call.process.git.private, "gitdir", str(call.process.tree / ".git"))
        # A relaunched process would inherit the trust of --skip-trust, and load the repository's settings.
        return variables | {"GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}

    def arguments(self) -> list[str]:
        call = self.call
        if not call.process.writable:
            files.write(call.process.home, ".gemini/policies/judge.toml", self._policy())
        options = {
            "output-format": "stream-json",
            "approval-mode": "yolo" if call.process.writable else "default",
            "extensions": "none",
            "allowed-mcp-server-names": ",".join(self.servers) or "none",
            "model": call.agent.model,
            "resume": self.session.id,
        }
        return ["--skip-trust", *(f"--{name}={value}" for name, value in options.items() if value)]

    def _policy(self) -> str:
        """Plan mode would not do for a judge: the model can leave it."""
        allowed: list[Json] = [{"toolName": READ_TOOLS}]
        allowed += [{"toolName": "*", "mcpName": name} for name in self.servers]
        rules = [
            rule | {"decision": "allow", "priority": 1} for rule in allowed
        ]  # the user's own refusals rank higher
        barred = {"toolName": WRITE_TOOLS, "decision": "deny", "priority": 999}  # and so may their allowances
        return tomli_w.dumps({"rule": [*rules, barred, {"toolName": "*", "decision": "deny", "priority": 0}]})

    def prompt(self) -> str:
        # In a plain prompt, each @word that resembles a file's name is rewritten, which garbles a diff.
        # What follows a custom command is left as it is. The repository cannot know this one's name.
        # Its own text is not empty, because a resumed session drops each message that starts with a slash.
        name = f"task-{self.call.conversation[:8]}"
        files.write(self.call.process.home, f".gemini/commands/{name}.toml", 'prompt = "> "')
        return f"/{name} {instructions.prompt(self.call, 'message', is_resumed=bool(self.session.id))}"

    def on_event(self, event: Json) -> None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.begin(session)
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.message += text
            case {"type": "tool_use", "tool_name": name, "parameters": arguments}:
                activity.note(self.call.log, self.message)
                activity.tool(self.call.log, name, arguments)
                self.message = ""
            case {"type": "result", "status": status}:
                activity.note(self.call.log, self.message)
                self.finished = status == "success"
                if not self.finished:
                    self.error = Failure("crash", event.get("error", {}).get("message", status))
                self.tokens = event["stats"]["total_tokens"] - event["stats"]["cached"]

    def failure(self, ended: Exit) -> Failure | None:
        if ended.code == NO_LOGIN:
            return Failure("login", "Gemini CLI is not logged in")
        if self.error:
            message = self.error.message
            return failures.from_error(message, STATUSES.get(ended.code), reset_time(message, time.time()))
        return super().failure(ended)

    def reply(self) -> Result:
        return output.closing(self.message)

    def usage(self) -> Usage:
        # Only the transcript has the context, and the tokens of a turn that did not complete.
        responses, context = {}, None
        pattern = f".gemini/tmp/*/chats/*-{self.session.id[:8]}.jsonl"
        for record in files.records(self.call.process.home, pattern, b'"tokens"'):
            match record:
                case {
                    "id": str(name),
                    "timestamp": str(at),
                    "tokens": {"total": int(used), "cached": int(cached)},
                }:
                    if at >= self.since:
                        responses[name], context = used - cached, used
        return Usage((sum(responses.values()) or None) if self.tokens is None else self.tokens, None, context)


def reset_time(message: str, now: float) -> float | None:
    found = re.search(r"(?:reset after|retry after|retry in) ((?:\d+(?:\.\d+)?[hms])+)\b", message)
    if not found:
        return None
    return now + sum(float(count) * SECONDS[group] for count, group in re.findall(r"([\d.]+)(.)", found[1]))


CLI, run = Gemini, Gemini.run
