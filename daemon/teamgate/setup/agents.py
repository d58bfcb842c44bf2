"""What `doctor` says of each agent: its login and model, what it inherits, and whether it is new enough."""

import asyncio
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from teamgate.agents import inherited, program, registry
from teamgate.agents.cli import Cli
from teamgate.agents.inherited import Inherited
from teamgate.agents.sources import BaseFiles, DiskFiles
from teamgate.config import Agent, Config
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.sandbox.backends import backend_for
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.run import execute
from teamgate.setup.diagnosis import Diagnosis
from teamgate.store.agent_settings import table
from teamgate.text import count, plain

PATIENCE = 30  # seconds for `--help`


def in_detail(repo: Repo, config: Config) -> Iterator[Diagnosis]:
    head = repo.resolve("HEAD")
    for name, agent in config.agents.items():
        if not (cli := registry.vendor(agent)) or program.missing(agent, repo.project):
            continue
        if agent.kind != "acp" and (lacking := _lacking_flags(repo, config, agent, cli)):
            yield Diagnosis("FAIL", f"agent {name}", f"its CLI is too old, as it has no {lacking}; update it")
        base = BaseFiles(repo, head) if head else DiskFiles(repo.project)
        try:
            found = inherited.gather(agent, base, repo.project, builds=True)
        except UserError as error:
            yield Diagnosis("FAIL", f"agent {name}", str(error))
            continue
        model = agent.model or cli.model(agent, found) or "the CLI's default"
        lines = [f"login: {cli.account(agent, repo.project) or 'none'}; model: {model}"]
        lines += [f"inherits {', '.join(_inherited(agent, found, base)) or 'nothing'}"]
        lines += (f"does not inherit {each}" for each in found.left_out)
        yield Diagnosis("note" if found.left_out else "ok", f"agent {name}", plain("\n".join(lines)))


def _inherited(agent: Agent, found: Inherited, base: BaseFiles | DiskFiles) -> Iterator[str]:
    yield from (name.replace(str(Path.home()), "~", 1) for name in found.instructions)
    yield from (name for name in ("GEMINI.md", "AGENTS.md") if agent.vendor == "gemini" and base.file(name))
    kinds = Counter(_kind(path) for path in found.files)
    kinds["deny rule"] = sum(
        len(table(found.settings, "permissions").get(each) or ()) for each in ("deny", "ask")
    )
    kinds["variable"] = len(found.variables)
    yield from (count(number, kind) for kind, number in kinds.items() if kind and number)
    yield from (f"the {event} hooks" for event in found.hooks)
    yield from (f"the MCP server {name}" for name in found.servers)


def _kind(path: str) -> str:
    if path.endswith("/SKILL.md"):
        return "skill"
    names = {"agents": "subagent", "commands": "command", "rules": "rule file", "policies": "rule file"}
    return "" if "/skills/" in path else next((names[part] for part in path.split("/") if part in names), "")


def _lacking_flags(repo: Repo, config: Config, agent: Agent, cli: type[Cli]) -> str:
    """A program that gives no help at all is left to the first call."""
    with tempfile.TemporaryDirectory() as folder:
        (tree := Path(folder, "tree").resolve()).mkdir()
        argv = [*program.command(agent), *cli.help]
        own = (Path(argv[0]),) if argv[0].startswith("/") else ()
        spec = ProcessSpec(
            backend_for(config.sandbox),
            config.sandbox,
            repo.project,
            tree,
            tree.with_name("home"),
            False,
            False,
            programs=own,
        )
        said = asyncio.run(execute(spec, argv, timeout=PATIENCE)).tail
    return ", ".join(flag for flag in cli.flags if flag not in said) if "--help" in said else ""
