"""The MCP servers of one call, in one form. The proxy adds the headers of those reached by HTTP."""

import os
import re
from pathlib import Path

from teamgate.agents import logins, run_tool
from teamgate.agents.base import Call
from teamgate.agents.files import Json
from teamgate.hosts import Host
from teamgate.store.agent_settings import table

TOOL_FILTERS = {"codex": ("enabled_tools", "disabled_tools"), "gemini": ("includeTools", "excludeTools")}
PATIENCE = 900  # seconds for a tool, which `run` may need


def servers(call: Call) -> dict[str, Json]:
    """The `type` `stdio` has a `command`, `args` and `env`; `http` and `sse` have a `url` and `headers`."""
    found = {
        name: _plain(call, server)
        | {key: server[key] for key in TOOL_FILTERS.get(call.agent.kind, ()) if key in server}
        for name, server in _given(call).items()
    }
    if url := run_tool.address(call):
        found[run_tool.SERVER] = {"type": "http", "url": f"{url}/mcp", "headers": {}}
    return found


def programs(call: Call) -> list[Path]:
    """Those that must be visible in the sandbox."""
    commands = (str(server.get("command", "")) for server in _given(call).values())
    return [Path(each) for each in commands if each.startswith("/")]


def _given(call: Call) -> dict[str, Json]:
    return call.inherited.servers | {name: server.model_dump() for name, server in call.agent.mcp.items()}


def _plain(call: Call, server: Json) -> Json:
    def expanded(text: object) -> str:
        known = os.environ | {"HOME": str(call.process.seen_home)}
        return re.sub(
            r"\$\{(\w+)(?::-([^}]*))?\}", lambda found: known.get(found[1]) or found[2] or "", str(text)
        )

    if not (url := expanded(server.get("httpUrl") or server.get("url") or "")):
        env = {name: os.environ[name] for name in server.get("env_vars") or () if name in os.environ}
        env |= {name: expanded(value) for name, value in table(server, "env").items()}
        words = {
            "command": expanded(server.get("command", "")),
            "args": list(map(expanded, server.get("args") or ())),
        }
        return {"type": "stdio", **words, "env": env}
    headers = {
        name: expanded(value)
        for name, value in (table(server, "headers") | table(server, "http_headers")).items()
    }
    headers |= {
        name: os.environ[each]
        for name, each in table(server, "env_http_headers").items()
        if each in os.environ
    }
    if token := os.environ.get(server.get("bearer_token_env_var", "")):
        headers["Authorization"] = f"Bearer {token}"
    if (
        server.get("type") == "sse"
    ):  # it names further addresses of its own, so the CLI must reach it directly
        logins.admit(call, Host.of_url(url).authority)
        return {"type": "sse", "url": url, "headers": headers}
    return {"type": "http", "url": logins.open_route(call, url, "$", headers).url, "headers": {}}
