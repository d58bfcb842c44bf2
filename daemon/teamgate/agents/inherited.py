"""What an agent gets of the set-up that its CLI has by hand, from the base and from the user's files."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

from teamgate.agents import files, hooks, house_rules, sources
from teamgate.agents.failures import ODD_SHAPES
from teamgate.agents.files import Json
from teamgate.agents.sources import DiskFiles, File, Files
from teamgate.config import Agent
from teamgate.errors import UserError
from teamgate.files import remove
from teamgate.redaction import by_rules
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.home import make_folders
from teamgate.store import agent_settings
from teamgate.store.agent_settings import merged, table

MOVED_BY = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}
# Folders of the CLI's own that hold no settings. Each is copied into the private HOME.
FOLDERS = {
    "claude": ("skills", "agents", "commands", "rules", "output-styles"),
    "codex": ("skills", "agents", "rules"),
    "gemini": ("skills", "agents", "policies"),
}
_OURS = re.compile(r"(?i)HOME|CLAUDE_CONFIG_DIR|\w*_PROXY|GIT_(DIR|WORK_TREE)|CLAUDE_CODE_SIMPLE")
_PRIVATE_FILE = re.compile(r"/(\.env(?!.*example)[^/]*|credentials[^/]*\.json|token\.json|[^/]*\.(pem|key))$")
PLUGINS = "teamgate-plugins"
_FRONT_MATTER_THAT_RUNS = re.compile(rb"(?m)^(hooks|mcpServers|mcp_servers):.*\n(?:(?:[ \t#].*|- .*|\r?)\n)*")


@dataclass
class Inherited:
    settings: Json = field(default_factory=dict)  # all layers; each CLI's adapter takes what it may
    variables: dict[str, str] = field(default_factory=dict)  # that its settings set, less the provider's
    instructions: dict[str, str] = field(default_factory=dict)  # by where each is from
    files: dict[str, File] = field(default_factory=dict)  # by their paths in HOME
    hooks: Json = field(default_factory=dict)
    servers: Json = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # in words


def users_folder(vendor: str) -> Path:
    return Path(os.environ.get(MOVED_BY.get(vendor, "")) or Path.home() / f".{vendor}")


def gather(agent: Agent, base: Files, project: Path, *, builds: bool) -> Inherited:
    """A judge gets nothing that runs code."""
    try:
        return _gather(agent, base, project, builds=builds)
    except ODD_SHAPES as error:  # to go on could leave a deny rule out
        raise UserError(
            f"the settings of {agent.vendor} are not as it reads them ({error!r}); mend them"
        ) from error


def _gather(agent: Agent, base: Files, project: Path, *, builds: bool) -> Inherited:
    if not (vendor := agent.vendor):
        return Inherited(
            instructions=house_rules.of_project("", base, project) if agent.kind == "acp" else {}
        )
    user = DiskFiles(users_folder(vendor))
    users, local = users_settings(vendor), local_settings(vendor, project)
    committed = agent_settings.read(vendor, lambda path: sources.read(base, path))
    found = Inherited(merged(_rooted(users, users_folder(vendor)), committed, local))
    named = table(found.settings, "context").get("fileName") or ()  # Gemini CLI's further instruction files
    more = sorted({*map(str, [named] if isinstance(named, str) else named)} - {"GEMINI.md", "AGENTS.md"})
    found.instructions = house_rules.of_user(vendor, user) | house_rules.of_project(
        vendor, base, project, more
    )
    # The repository's hooks and servers count only as they were accepted.
    accepted = merged(users, agent.from_repository, local)
    has_hooks = builds and "hooks" in agent.inherit
    _copy_folders(found, vendor, user, base, has_hooks=has_hooks)
    place = ("shell_environment_policy", "set") if vendor == "codex" else ("env",)
    _take_variables(found, agent, table(found.settings, *place), table(merged(users, local), *place))
    if vendor == "claude":
        found.files |= house_rules.nested(base) | _plugins(found, user, has_hooks=has_hooks)
    if has_hooks:
        found.files |= _copied(user, "hooks", f".{vendor}/hooks")
        found.hooks = hooks.with_base_scripts(table(accepted, "hooks"), base, found.files)
    elif table(found.settings, "hooks"):
        found.left_out.append('hooks: add "hooks" to `inherit`')
    off = [
        *(found.settings.get("disabledMcpjsonServers") or ()),
        *(table(found.settings, "mcp").get("excluded") or ()),
    ]
    for name, server in (agent_settings.servers(found.settings) | agent_settings.servers(accepted)).items():
        if not isinstance(server, dict) or name in off or server.get("enabled") is False or name in agent.mcp:
            continue
        if not agent.inherits_server(name):
            found.left_out.append(f'the MCP server {name}: add "mcp:{name}" to `inherit`')
        elif builds and (server := agent_settings.servers(accepted).get(name)):
            found.servers[name] = hooks.server_with_base_scripts(server, base, found.files)
    for path in [
        path for path in found.files if _PRIVATE_FILE.search(path) and not path.startswith(f"{hooks.COPY}/")
    ]:
        found.left_out.append(f"{path}, which may hold a secret")
        del found.files[path]
    return found


def install(found: Inherited, vendor: str, process: ProcessSpec) -> None:
    """Anew for each call, since the agent can write there."""
    home = process.home
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    for name in (*FOLDERS[vendor], "hooks", PLUGINS) if vendor else ():
        remove(make_folders(home, (f".{vendor}",)) / name)
    for path, file in found.files.items():
        files.write(home, path, file.data, is_executable=file.is_executable)
    if any(
        path.startswith(f"{hooks.COPY}/") for path in found.files
    ):  # where Node looks for a script's packages
        remove(link := make_folders(home, (hooks.COPY,)) / "node_modules")
        link.symlink_to(process.cwd / "node_modules")


def users_settings(vendor: str) -> Json:
    user, own = DiskFiles(users_folder(vendor)), f".{vendor}/"
    found = agent_settings.read(
        vendor, lambda path: sources.read(user, path.removeprefix(own)) if own in path else None
    )
    return found | ({"mcpServers": table(claude_state(), "mcpServers")} if vendor == "claude" else {})


def local_settings(vendor: str, project: Path) -> Json:
    """The user's own for this project, which no commit holds."""
    if vendor != "claude":
        return {}
    servers = {"mcpServers": table(claude_state(), "projects", str(project), "mcpServers")}
    if not sources.is_users_own(project, path := ".claude/settings.local.json"):
        return servers
    return agent_settings.parse(path, sources.read(DiskFiles(project), path)) | servers


def claude_state() -> Json:
    path = Path(os.path.realpath(Path(os.environ.get(MOVED_BY["claude"]) or Path.home(), ".claude.json")))
    return files.read_table(path.parent, path.name, files.MAX_TRANSCRIPT_BYTES)


def _rooted(settings: Json, folder: Path) -> Json:
    """In a rule of Claude Code's, `/path` starts at the folder of its settings, which merging would lose."""
    rules = table(settings, "permissions")
    rooted = {
        kind: [re.sub(r"\(/(?!/)", lambda _: f"(/{folder}/", str(rule)) for rule in rules[kind]]
        for kind in ("deny", "ask")
        if isinstance(rules.get(kind), list)
    }
    return settings | {"permissions": rules | rooted} if rooted else settings


def _take_variables(found: Inherited, agent: Agent, variables: Json, users: Json) -> None:
    for name, value in ((name, str(value)) for name, value in variables.items()):
        if name in users and name not in agent.env and _is_secret(name, value):
            found.left_out += [f"the variable {name}: add it to `env`"] * (
                not agent_settings.PROVIDER.fullmatch(name)
            )
        elif not agent_settings.PROVIDER.fullmatch(name) and not _OURS.fullmatch(name):
            found.variables[name] = value


def _is_secret(name: str, value: str) -> bool:
    is_named = re.search(r"(KEY|TOKEN|PASS|PWD|_PAT|AUTH|HEADERS)(_|$)|SECRET|PASSW|CREDENTIAL", name.upper())
    return bool(is_named or re.search(r"://[^/\s]*@", value)) or by_rules(value) != value


def _copy_folders(found: Inherited, vendor: str, user: Files, base: Files, *, has_hooks: bool) -> None:
    for name in FOLDERS[vendor]:
        place = f".{vendor}/{name}"
        layers = [_copied(user, name, place), _without_hooks(_copied(base, place, place))]
        if name == "skills" and vendor != "claude":  # these two also read a folder that they share
            layers = [_copied(DiskFiles(Path.home()), ".agents/skills", place), layers[0]]
        if name in ("rules", "policies"):  # both apply, though they have one name
            layers[1] = {
                posixpath.join(posixpath.dirname(path), f"project-{posixpath.basename(path)}"): file
                for path, file in layers[1].items()
            }
        for layer in reversed(layers) if (vendor, name) == ("claude", "skills") else layers:
            found.files |= layer if has_hooks else _without_hooks(layer)


def _copied(source: Files, folder: str, target: str) -> dict[str, File]:
    found = ((path, source.file(f"{folder}/{path}")) for path in source.below(folder))
    return {f"{target}/{path}": file for path, file in found if file and ".." not in path.split("/")}


def _without_hooks(layer: dict[str, File]) -> dict[str, File]:
    """A skill or a subagent can bring hooks and servers in its front matter."""

    def stripped(path: str, data: bytes) -> bytes:
        if path.endswith(".toml") and "/agents/" in path:
            settings = agent_settings.parse(path, data)
            return tomli_w.dumps(
                {key: settings[key] for key in settings if key not in ("hooks", "mcp_servers")}
            ).encode()
        front = re.match(rb"(?s)(?:\xef\xbb\xbf)?---\r?\n.*?\n---", data) if path.endswith(".md") else None
        return _FRONT_MATTER_THAT_RUNS.sub(b"", front[0]) + data[front.end() :] if front else data

    return {path: file._replace(data=stripped(path, file.data)) for path, file in layer.items()}


def _plugins(found: Inherited, user: Files, *, has_hooks: bool) -> dict[str, File]:
    """Their skills, subagents and commands."""
    listing = agent_settings.parse(".json", sources.read(user, "plugins/installed_plugins.json"))
    copies: dict[str, File] = {}
    for key, installs in table(listing, "plugins").items():
        name = key.partition("@")[0]
        if table(found.settings, "enabledPlugins").get(key) and re.fullmatch(r"\w[\w.-]*", name) and installs:
            plugin = DiskFiles(
                Path((installs[0] if isinstance(installs, list) else installs).get("installPath", os.devnull))
            )
            place = f".claude/{PLUGINS}/{name}"
            copies[f"{place}/.claude-plugin/plugin.json"] = File(b'{"name": "%s"}' % name.encode())
            for folder in ("skills", "agents", "commands", "scripts", *["hooks"] * has_hooks):
                copies |= _copied(plugin, folder, f"{place}/{folder}")
            if plugin.file(".mcp.json"):
                found.left_out.append(f"the MCP servers of the plugin {name}: add them under `mcp`")
    return copies if has_hooks else _without_hooks(copies)
