"""Reads a plan and its config from a commit."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from teamgate import config
from teamgate.config import Config, Role, Trusted
from teamgate.engine.state import Spec
from teamgate.errors import ConfigError, DraftError, PlanError
from teamgate.git import additions, trees
from teamgate.git.repo import Repo
from teamgate.plan.model import Plan, Task
from teamgate.plan.names import fingerprint
from teamgate.plan.read import read_plan
from teamgate.prompts import render
from teamgate.sandbox.backends import backend_for
from teamgate.store.config_source import config_at
from teamgate_gates.paths import is_glob, is_test_path
from teamgate_gates.protected import is_forbidden

ROLES = ".claude/agents"


def read(repo: Repo, commit: str, path: str, branch: str) -> Spec:
    if (data := trees.read(repo, commit, path)) is None:
        raise PlanError(f"{path} is not in commit {commit[:12]}; commit it first")
    if (plan := read_plan(data, path)).draft:
        raise DraftError(f"{path} is a draft; take out `draft` to start it")
    spec = Spec(commit, path, fingerprint(data), _config_for(repo, commit, plan, path), plan, branch)
    return _with_append_only(repo, spec)


def reconfigured(repo: Repo, spec: Spec, commit: str) -> Spec:
    """The same plan, with the config of `commit`."""
    settings = _config_for(repo, commit, spec.written, spec.path)
    return _with_append_only(repo, replace(spec, commit=commit, config=settings))


def _with_append_only(repo: Repo, spec: Spec) -> Spec:
    planned = (path for task in spec.written.tasks for path in task.files)
    return replace(spec, append_only=additions.patterns(repo, spec.commit, spec.config, planned))


def _config_for(repo: Repo, commit: str, plan: Plan, path: str) -> Config:
    settings = config_at(repo, commit)
    is_gated = any(gate.stage == "task" for gate in settings.gate)
    no_gate = f"{config.FILE} has no [[gate]] for tasks. No check is not a pass: add one"
    if not is_gated and not plan.tasks:
        raise ConfigError(f"{no_gate}, as {path} has no tasks with checks of their own")
    for task in (task for task in plan.tasks if task.todo):
        place = f"{path}:{task.line}: task {task.id}" if task.line else f"{path}: task {task.id}"
        if not is_gated and not task.verify:
            raise ConfigError(f"{place} has no Verify, and {no_gate} or the other")
        if task.states_files and task.files and (fault := _hopeless(task, settings)):
            raise PlanError(f"{place} {fault}")
    render.check(repo, commit, settings)
    return settings.model_copy(update={"roles": _claude_roles(repo, commit, settings) | settings.roles})


def _hopeless(task: Task, settings: Config) -> str:
    """What would otherwise show only after all its rounds."""
    if all(not is_glob(path) and is_forbidden(path, settings.protected) for path in task.files):
        return f"owns only {task.files[0]}, which no task may change; make it `Kind: manual`"
    could_be_tests = (
        is_glob(path) or not PurePosixPath(path).suffix or is_test_path(path) for path in task.files
    )
    if task.test_first and not task.lands_with and not any(could_be_tests):
        return "is test first, but owns no test file; add one to its files"
    return ""


def _claude_roles(repo: Repo, commit: str, settings: Config) -> dict[str, Role]:
    roles = {}
    for path, entry in trees.files(repo, commit, ROLES).items():
        if path.endswith(".md") and entry.mode != trees.SUBMODULE:
            text = repo.blob(entry.id).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
            front = re.match(r"\s*---\n(.*?)\n---[ \t]*$", text, re.S | re.M)
            keys = dict(
                re.findall(r"^(name|model):[ \t]*[\"']?([^\"'\n]*[^\"'\s])", front[1] if front else "", re.M)
            )
            # Its model is a name that only Claude Code knows.
            is_claude = settings.agents[settings.agent_name(settings.team.teammate)].kind == "claude"
            model = keys.get("model", "") if is_claude and keys.get("model") != "inherit" else ""
            prompt = text[front.end() if front else 0 :].strip()
            listed = re.search(r"^tools:(.*(?:\n[ \t]*- .*)*)", front[1] if front else "", re.M)
            tools = tuple(re.findall(r"[A-Za-z][\w*-]*(?:\(.*?\))?", listed[1] if listed else ""))
            roles[keys.get("name", PurePosixPath(path).stem)] = Role(prompt=prompt, model=model, tools=tools)
    return roles


def require_sandbox(spec: Spec, accepted: Trusted | None) -> None:
    """Settings that are not accepted pause the run anyway, and that is said first."""
    is_accepted = accepted and not accepted.differences(spec.config)
    if is_accepted and (trouble := backend_for(spec.config.sandbox).unavailable()):
        raise ConfigError(trouble)
