"""The agent CLIs' settings files, and the parts of a repository's that count only once they are accepted."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from teamgate.config import Agent, Config
from teamgate.git import trees
from teamgate.git.repo import Repo

Json = dict[str, Any]
Read = Callable[[str], bytes | None]
# By their paths in a repository. Under HOME they have the same.
FILES = {
    "claude": (".claude/settings.json", ".mcp.json"),
    "codex": (".codex/config.toml", ".codex/hooks.json"),
    "gemini": (".gemini/settings.json",),
}
# They say where Claude Code's requests go, and on whose account.
PROVIDER = re.compile(
    r"ANTHROPIC_(?!ADMIN)\w+|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+|SKIP_\w+_AUTH)"
    r"|AWS_\w+|CLOUD_ML_REGION|VERTEX_REGION_\w+|GOOGLE_APPLICATION_CREDENTIALS"
)
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.S)


def parse(path: str, data: bytes | None) -> Json:
    """Empty if the CLI could not read it either."""
    text = (data or b"").decode("utf-8-sig", errors="replace")
    try:
        found = tomllib.loads(text) if path.endswith(".toml") else json.loads(_COMMENT.sub(r"\1", text))
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def merged(*layers: Json) -> Json:
    """Later ones win. Lists add up, as deny rules and hooks do."""
    whole: Json = {}
    for key, value in (item for layer in layers for item in layer.items()):
        old = whole.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            # A server is replaced whole, or one's token could go to another's address.
            value = old | value if key in ("mcpServers", "mcp_servers") else merged(old, value)
        elif isinstance(old, list) and isinstance(value, list):
            value = [*old, *(each for each in value if each not in old)]
        whole[key] = value
    return whole


def table(settings: Json, *keys: str) -> Json:
    for key in keys:
        settings = found if isinstance(found := settings.get(key), dict) else {}
    return settings


def read(vendor: str, file: Read) -> Json:
    return merged(*(parse(path, file(path)) for path in FILES[vendor]))


def servers(settings: Json) -> Json:
    return table(settings, "mcpServers") | table(settings, "mcp_servers")


def with_repositorys(repo: Repo, commit: str, config: Config) -> Config:
    def filled(agent: Agent) -> Agent:
        settings = read(agent.vendor, lambda path: trees.read(repo, commit, path)) if agent.vendor else {}
        parts = {
            "env": {
                name: value for name, value in table(settings, "env").items() if PROVIDER.fullmatch(name)
            },
            "hooks": table(settings, "hooks") if "hooks" in agent.inherit else {},
            "mcpServers": {
                name: each for name, each in servers(settings).items() if agent.inherits_server(name)
            },
        }
        plain = json.loads(json.dumps({key: part for key, part in parts.items() if part}, default=str))
        return agent.model_copy(update={"from_repository": plain})

    return config.model_copy(
        update={"agents": {name: filled(agent) for name, agent in config.agents.items()}}
    )
