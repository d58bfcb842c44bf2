import json

import pytest

from teamgate import config
from teamgate.git.repo import Repo
from teamgate.setup import teamrc
from teamgate.setup.survey import Survey

IN_VENV = 'PATH="$PWD/.venv/bin:$PATH" '
PYTEST = {"tests/test_a.py": "def test_a(): pass"}


def package(**fields):
    return json.dumps(fields)


@pytest.fixture
def drafted(user, monkeypatch):
    monkeypatch.setenv("PATH", user.env["PATH"])

    def draft(files):
        user.write(files)
        repo = Repo.find(user.path)
        return config.load(teamrc.draft(repo, Survey.of(repo)).encode())

    return draft


@pytest.mark.parametrize(
    ("files", "gates"),
    [
        (PYTEST, {"tests": "python3 -m pytest -q"}),
        ({"tests/test_a.py": "class A(TestCase): ..."}, {"tests": "python3 -m unittest discover -s tests"}),
        (PYTEST | {"pyproject.toml": "not toml ["}, {"tests": "python3 -m pytest -q"}),
        (PYTEST | {"poetry.lock": ""}, {"tests": "poetry run python -m pytest -q"}),
        (
            PYTEST | {"uv.lock": 'name = "ruff"', "pyproject.toml": "[tool.ruff]\n[tool.mypy]"},
            {
                "lint": "uv run --no-sync python -m ruff check .",
                "tests": "uv run --no-sync python -m pytest -q",
            },
        ),
        (
            PYTEST | {".venv/pyvenv.cfg": "", "Makefile": "lint := x\nbuild test: all\n"},
            {"tests": f"{IN_VENV}make test"},
        ),
        ({"package.json": package(scripts={"test": 'echo "Error: no test specified"'})}, {}),
        ({"package.json": "[not json"}, {}),
        (
            {"package.json": package(scripts={"test": "t", "lint": "l"}), "yarn.lock": ""},
            {"lint": "yarn run lint", "tests": "yarn run test"},
        ),
        (
            {"go.mod": "", "web app/package.json": package(scripts={"test": "t"}), "examples/Cargo.toml": ""},
            {
                "web_app node tests": "cd 'web app' && npm run test",
                "go tests": 'GOCACHE="$PWD/.gocache" go test -count=1 ./...',
            },
        ),
    ],
)
def test_the_gates_of_each_kind_of_project(drafted, files, gates):
    assert [(gate.name, gate.run) for gate in drafted(files).gate] == list(gates.items())


def test_a_python_project_with_no_venv_gets_one_made(drafted):
    found = drafted(
        PYTEST | {"requirements.txt": "", "requirements-dev.txt": "", "requirements-docs.txt": ""}
    )
    assert "python3 -m venv .venv" in found.setup
    assert found.setup.endswith("-r requirements-dev.txt -r requirements.txt pytest")
    assert found.sandbox.share == (".venv",)


def test_each_hook_manager_becomes_a_gate(drafted):
    found = drafted(
        {".pre-commit-config.yaml": "repos: []", ".husky/pre-push": "", "lefthook.yml": "pre-commit:"}
    )
    assert [gate.name for gate in found.gate] == ["pre-commit", "lefthook", "husky pre-push"]


def test_plan_folders_in_use_are_watched(drafted):
    files = ("docs/superpowers/plans/a.md", ".kiro/specs/b/tasks.md", "openspec/project.md", "specs/api.yaml")
    assert drafted(dict.fromkeys(files, "")).plans == (
        "docs/superpowers/plans/*.md",
        "plans/*.md",
        "plans/*.toml",
        ".kiro/specs/*/tasks.md",
        "openspec/changes/*/tasks.md",
    )
