"""Reads a plan and its config from a commit, and holds the config to what the user has accepted."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from teamgate import config
from teamgate.config import Config, Role
from teamgate.engine.state import Spec
from teamgate.errors import ConfigError, PlanError
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.git.teamrc import config_at
from teamgate.plan.names import fingerprint
from teamgate.plan.read import read_plan
from teamgate.service import prompts

Trusted = Mapping[str, Any]
ROLES = ".claude/agents"


def read(repo: Repo, commit: str, path: str) -> Spec:
    if (data := trees.read(repo, commit, path)) is None:
        raise PlanError(f"{path} is not in commit {commit[:12]}; commit it first")
    plan, settings = read_plan(data, path), config_at(repo, commit)
    unchecked = [task for task in plan.tasks if not (task.verify or task.done or task.kind == "manual")]
    if not settings.gate and (unchecked or not plan.tasks):
        what = (
            f"{path}:{unchecked[0].line}: task {unchecked[0].id} has no Verify"
            if unchecked
            else f"{path} has no tasks"
        )
        raise ConfigError(
            f"{what}, and {config.FILE} has no [[gate]]. No check is not a pass: add one or the other"
        )
    prompts.check(repo, commit, settings)
    roles = _claude_roles(repo, commit, settings) | settings.roles
    return Spec(commit, path, fingerprint(data), settings.model_copy(update={"roles": roles}), plan)


def _claude_roles(repo: Repo, commit: str, settings: Config) -> dict[str, Role]:
    roles = {}
    for path, entry in trees.files(repo, commit, ROLES).items():
        if path.endswith(".md") and entry.mode != trees.SUBMODULE:
            text = repo.blob(entry.id).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
            front = re.match(r"\s*---\n(.*?)\n---[ \t]*$", text, re.S | re.M)
            keys = dict(re.findall(r"^(name|model):[ \t]*[\"']?([^\"'\s]+)", front[1] if front else "", re.M))
            # Its model is a name that only Claude Code knows.
            is_claude = settings.agents[settings.agent_name(settings.team.teammate)].kind == "claude"
            model = keys.get("model", "") if is_claude and keys.get("model") != "inherit" else ""
            prompt = text[front.end() if front else 0 :].strip()
            roles[keys.get("name", PurePosixPath(path).stem)] = Role(prompt=prompt, model=model)
    return roles


def unaccepted(settings: Config, accepted: Trusted) -> list[str]:
    return [key for key, value in settings.trusted().items() if value != accepted.get(key, value)]


def with_accepted(settings: Config, accepted: Trusted) -> Config:
    return (
        config.validate(settings.model_dump() | dict(accepted))
        if unaccepted(settings, accepted)
        else settings
    )
