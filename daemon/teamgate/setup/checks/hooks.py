"""teamgate runs no git hooks, so what they check becomes gates."""

import re
import shlex
from pathlib import Path

from teamgate.git.repo import Repo
from teamgate.setup.survey import Checks, Survey

HOOKS = ("pre-commit", "pre-push")
# Hooks look at what is staged. In a gate's own git directory, this stages the change under test.
STAGED = "git reset -q --soft HEAD~ 2>/dev/null; "
NODE_TOOLS = 'PATH="$PWD/node_modules/.bin:$PATH" '
MANAGED = re.compile(r"git.lfs|pre-commit\.com|lefthook|husky")


def find(survey: Survey, folder: Path, enter: str) -> Checks:
    gates, share, cache = {}, list[str](), list[str]()
    if settings := survey.text(".pre-commit-config.yaml"):
        skip = "SKIP=no-commit-to-branch " if "no-commit-to-branch" in settings else ""
        gates["pre-commit"] = f'PRE_COMMIT_HOME="$PWD/.pre-commit-cache" {skip}{enter}pre-commit run'
        cache.append(".pre-commit-cache")
    if re.search(r"^\W?pre-commit\b", survey.text(*survey.named("lefthook.*", ".lefthook.*")), re.MULTILINE):
        gates["lefthook"] = f"{NODE_TOOLS}lefthook run pre-commit"
    for hook in HOOKS:
        if f".husky/{hook}" in survey.files:
            gates[f"husky {hook}"] = f"{NODE_TOOLS}sh -e .husky/{hook}"
            share.append(".husky/_")
        elif _is_own(folder / hook) and (path := _in_project(survey, folder / hook)):
            gates[f"{hook} hook"] = enter + shlex.quote(f"./{path}")
    return Checks({name: STAGED + run for name, run in gates.items()}, (), tuple(share), tuple(cache))


def folder(repo: Repo) -> Path:
    # `git rev-parse --git-path` would only repeat that teamgate has turned hooks off.
    named = repo.git("config", "--show-scope", "--type=path", "--get-all", "core.hooksPath").decode()
    paths = [line.partition("\t")[2] for line in named.splitlines() if not line.startswith("command")]
    return repo.project / paths[-1] if paths else repo.git_dir / "hooks"


def out_of_reach(survey: Survey, folder: Path) -> list[Path]:
    """Hooks that are not part of the project, so that no checkout has them."""
    hooks = (folder / hook for hook in HOOKS)
    return [hook for hook in hooks if _is_own(hook) and not _in_project(survey, hook)]


def _is_own(hook: Path) -> bool:
    """Whether someone wrote it, and no tool installed it. One of git-lfs would upload."""
    is_active = hook.is_file() and hook.stat().st_mode & 0o100 and ".husky" not in hook.parts
    return bool(is_active) and not MANAGED.search(hook.read_text(errors="replace"))


def _in_project(survey: Survey, hook: Path) -> str:
    real = hook.resolve()
    path = str(real.relative_to(survey.root)) if real.is_relative_to(survey.root) else ""
    return path if path in survey.files else ""
