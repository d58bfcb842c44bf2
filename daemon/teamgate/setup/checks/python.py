"""Python: uv, Poetry, a venv, or whatever is on PATH."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path
from typing import Any

from teamgate.setup.survey import Checks, Survey

MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini")
FOR_CHECKING = ("dev", "test", "tests", "testing", "lint")
LINTERS = {"lint": ("ruff", "ruff check ."), "types": ("mypy", "mypy .")}


def find(survey: Survey) -> Checks:
    if survey.files.isdisjoint(MARKERS) and not survey.named("test_*.py", "tests/*.py"):
        return Checks()
    venv = "venv" if (survey.root / "venv/pyvenv.cfg").is_file() else ".venv"
    tools = _tools(survey, venv)
    if "uv.lock" in survey.files:
        # --inexact keeps what the user has installed beyond the lock file.
        setup = " --extra ".join(["uv sync --inexact", *_extras(survey)])
        enter, venv = "uv run --no-sync ", ".venv"
    elif "poetry.lock" in survey.files:
        # Poetry's usual place is under HOME, which `setup` and the gates do not share.
        setup = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
        enter, venv = "poetry run ", ".venv"
    elif (survey.root / venv).is_dir() or (_wanted(survey) and not _pytest_is_at_hand()):
        setup, enter = _pip(survey, venv, tools), f'PATH="$PWD/{venv}/bin:$PATH" '
    else:
        return Checks({name: f"python3 -m {tool}" for name, tool in tools.items()})
    gates = {name: f"{enter}python -m {tool}" for name, tool in tools.items()}
    return Checks(gates, (setup,) if setup else (), (venv,), ("*.egg-info",) if setup else (), enter)


def _tools(survey: Survey, venv: str) -> dict[str, str]:
    declared = survey.text(*MARKERS, "uv.lock", "poetry.lock", *_requirements(survey))
    settings, locked = _pyproject(survey).get("tool", {}), survey.text("uv.lock", "poetry.lock")

    def is_installed(tool: str) -> bool:
        return (survey.root / venv / "bin" / tool).exists() or f'name = "{tool}"' in locked

    tools = {
        name: command
        for name, (tool, command) in LINTERS.items()
        if (tool in settings or survey.named(f"{tool}.toml", f".{tool}.toml", f"{tool}.ini"))
        and is_installed(tool)
    }
    tests = survey.named("test_*.py", "*/test_*.py", "*_test.py")
    if tests and (
        "pytest" in declared or is_installed("pytest") or "TestCase" not in survey.text(*tests[:20])
    ):
        tools["tests"] = "pytest -q"
    elif tests:
        loose = survey.named("tests/test_*.py") and "tests/__init__.py" not in survey.files
        tools["tests"] = "unittest discover" + (" -s tests" if loose else "")
    return tools


def _pip(survey: Survey, venv: str, tools: dict[str, str]) -> str:
    """A lent venv only gains what a task adds. Where there is none to lend, this makes one."""
    is_foreign = (survey.root / venv).is_dir() and not (survey.root / venv / "bin/pip").exists()
    if is_foreign or not (wanted := _wanted(survey)):
        return ""
    modules = [name for tool in tools.values() if (name := tool.split()[0]) != "unittest"]
    install = shlex.join([f"{venv}/bin/python", "-m", "pip", "install", "-q", *wanted, *modules])
    return f"(test -d {venv} || python3 -m venv {venv}) && {install}"


def _wanted(survey: Survey) -> list[str]:
    """What the project declares, as pip's arguments."""
    wanted = [word for path in _requirements(survey) for word in ("-r", path)]
    if "setup.py" in survey.files or "build-system" in _pyproject(survey):
        wanted += ["-e", f".[{','.join(extras)}]" if (extras := _extras(survey)) else "."]
    return wanted


def _requirements(survey: Survey) -> list[str]:
    kinds = "|".join(FOR_CHECKING)
    pattern = re.compile(rf"(({kinds})[-_])?requirements([-_/]({kinds}))?\.txt")
    return sorted(filter(pattern.fullmatch, survey.files))


def _extras(survey: Survey) -> list[str]:
    offered = _pyproject(survey).get("project", {}).get("optional-dependencies", {})
    return [name for name in FOR_CHECKING if name in offered]


def _pyproject(survey: Survey) -> dict[str, Any]:
    try:
        return tomllib.loads(survey.text("pyproject.toml"))
    except tomllib.TOMLDecodeError:  # trying the gates shows it, in the tool's own words
        return {}


def _pytest_is_at_hand() -> bool:
    """As in a conda environment, or a venv kept outside the project."""
    python = shutil.which("python3")
    return bool(python and Path(python).with_name("pytest").exists())
