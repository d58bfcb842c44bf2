"""What each clone needs for itself, because no commit carries it."""

import re
from contextlib import suppress

import tomli_w

from teamgate import config
from teamgate.config import Config
from teamgate.errors import ConfigError
from teamgate.evidence import notes
from teamgate.git.repo import Repo
from teamgate.service.seen_plans import SeenPlans
from teamgate.store import agent_settings, config_source

OFF = "enabled = false"


def settings(repo: Repo) -> bytes:
    path = repo.git_dir / config.CLONE_FILE
    return path.read_bytes() if path.is_file() else b""


def current(repo: Repo) -> Config:
    """With the edits that are not committed yet, so that they can be tried first."""
    path = repo.project / config.FILE
    if not path.is_file():
        return config_source.users_config(repo)
    loaded, head = config.load(path.read_bytes(), settings(repo)), repo.resolve("HEAD")
    return agent_settings.with_repositorys(repo, head, loaded) if head else loaded


def prepare(repo: Repo, loaded: Config) -> None:
    """Show the evidence in `git log`, and count the plans that are here as old."""
    shown = repo.git("config", "--get-all", "notes.displayRef", accept=(0, 1)).decode().split()
    if notes.REF not in shown:
        repo.git("config", "--local", "--add", "notes.displayRef", notes.REF)
    SeenPlans.open(repo, loaded)


def without_sandbox(data: bytes) -> bytes:
    """This clone's settings with the sandbox off. The text is edited, so that comments stay."""
    source = f".git/{config.CLONE_FILE}"
    table, text = config.parse(data, source), data.decode()
    if not isinstance(sandbox := table.get("sandbox", {}), dict):
        raise ConfigError(f"{source}: sandbox: should be a table of keys, as in .teamrc.example")
    wanted = table | {"sandbox": sandbox | {"enabled": False}}
    edits = (
        re.sub(r"\benabled\s*=\s*true", OFF, text),
        re.sub(r"(?m)^\s*\[sandbox\].*", rf"\g<0>\n{OFF}", text),
        f"{text}\n[sandbox]\n{OFF}\n".lstrip(),
        f"sandbox.{OFF}\n{text}",
    )
    for edit in map(str.encode, edits):
        with suppress(ConfigError):
            if config.parse(edit, source) == wanted:
                return edit
    return tomli_w.dumps(wanted).encode()
