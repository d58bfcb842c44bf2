"""Which files of a commit are plans."""

import re

from teamgate.config import Config
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate_gates.paths import is_glob, matches


def is_plan(config: Config, path: str) -> bool:
    anchored = (f"/{pattern.removeprefix('./').lstrip('/')}" for pattern in config.plans)
    return matches(anchored, path) and path.rpartition("/")[2].lower() != "readme.md"


def plans_at(repo: Repo, config: Config, commit: str) -> dict[str, str]:
    """Each plan's path, with its blob's id."""
    found: dict[str, trees.Entry] = {}
    for top in {_top(pattern.removeprefix("./").strip("/")) for pattern in config.plans}:
        entry = trees.entry(repo, commit, top) if top else None
        found |= {top: entry} if entry and entry.mode != trees.FOLDER else trees.files(repo, commit, top)
    return {path: entry.id for path, entry in found.items() if trees.is_file(entry) and is_plan(config, path)}


def _top(pattern: str) -> str:
    return re.split(r"[*?[]", pattern)[0].rpartition("/")[0] if is_glob(pattern) else pattern
