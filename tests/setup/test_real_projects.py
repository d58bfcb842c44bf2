"""Each project runs on what `init` wrote. Its teammate first breaks it, on the task's branch only."""

import json
import os

import pytest

from tests.setup.newcomer import REAL_HOME, needs_sandbox

pytestmark = needs_sandbox

PYTHON = {
    ".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n",
    "src/calc/__init__.py": "def add(a, b):\n    return a + b\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
PROJECT = "[project]\nname = 'calc'\nversion = '1'\ndescription = 'Sums'\nrequires-python = '>=3.11'\n"
BUILT_BY = "[build-system]\nrequires = ['{}']\nbuild-backend = '{}'\n"
EXTRAS = "[project.optional-dependencies]\ntest = ['pytest']\n"


def goes_red_and_then_ready(user, path):
    sound = (user.path / path).read_text()
    user.git("add", "--all")
    user.git("commit", "--quiet", "--message=The project")
    said = user.init()
    assert "ok   gate" in said, said
    assert "FAIL gate" not in said, said
    user.adopt()
    user.teammate_writes({path: sound.replace("a + b", "a - b")}, round=1)
    user.teammate_writes({path: sound.replace("a + b", "b + a")}, round=2)
    user.plan({"id": "1", "title": "Turn the sum round", "files": [path]})
    said = user.run()
    assert "task 1: gate tests failed" in said
    assert "uncommitted files" not in said, "`setup` littered the teammate's tree"
    assert user.summary()["tasks"][0]["rounds"] == 2
    assert "b + a" in user.show(path)
    assert user.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_python_with_an_editable_install_in_a_venv(user):
    user.write(
        PYTHON | {"pyproject.toml": PROJECT + EXTRAS + BUILT_BY.format("flit_core", "flit_core.buildapi")}
    )
    user.installs("python3 -m venv .venv && .venv/bin/pip install -e '.[test]'")
    goes_red_and_then_ready(user, "src/calc/__init__.py")


@pytest.mark.slow
def test_python_with_uv(user):
    user.has("uv")
    user.write(PYTHON | {"pyproject.toml": PROJECT + EXTRAS + BUILT_BY.format("uv_build", "uv_build")})
    user.installs("uv sync --extra test")
    goes_red_and_then_ready(user, "src/calc/__init__.py")


def test_python_with_poetry(user):
    user.has("poetry")
    group = "[tool.poetry.group.dev.dependencies]\npytest = '*'\n"
    user.write(
        PYTHON
        | {"pyproject.toml": PROJECT + group + BUILT_BY.format("poetry-core", "poetry.core.masonry.api")}
    )
    user.installs("poetry install")
    goes_red_and_then_ready(user, "src/calc/__init__.py")


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn"])
@pytest.mark.slow
def test_a_node_workspace(user, manager):
    user.has("node", *{"npm", manager})
    app = {"name": "app", "version": "1.0.0", "scripts": {"test": "node test.js"}}
    app["dependencies"] = {"@here/calc": "workspace:*" if manager == "pnpm" else "1.0.0"}
    user.write(
        {
            ".gitignore": "node_modules/\n",
            "package.json": json.dumps({"private": True, "workspaces": ["packages/*"]}),
            "packages/calc/package.json": json.dumps({"name": "@here/calc", "version": "1.0.0"}),
            "packages/calc/index.js": "exports.add = (a, b) => a + b;\n",
            "packages/app/package.json": json.dumps(app),
            "packages/app/test.js": "require('assert').equal(require('@here/calc').add(2, 3), 5);\n",
        }
        | ({"pnpm-workspace.yaml": "packages: ['packages/*']\n"} if manager == "pnpm" else {})
    )
    user.execute(manager, "install", "--offline")
    goes_red_and_then_ready(user, "packages/calc/index.js")


def test_rust(user):
    user.has("cargo", "rustc", "rustdoc", "cc", "ld")
    (user.home / ".rustup").symlink_to(os.environ.get("RUSTUP_HOME", REAL_HOME / ".rustup"))
    user.write(
        {
            ".gitignore": "/target\n",
            "Cargo.toml": "[package]\nname = 'calc'\nversion = '1.0.0'\nedition = '2021'\n",
            "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a + b }\n",
            "tests/sum.rs": "#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5); }\n",
        }
    )
    user.execute("cargo", "generate-lockfile", "--offline")
    goes_red_and_then_ready(user, "src/lib.rs")


def test_go(user):
    user.has("go")
    test = "func TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n"
    user.write(
        {
            "go.mod": "module calc\n\ngo 1.19\n",
            "calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
            "calc_test.go": f'package calc\n\nimport "testing"\n\n{test}',
        }
    )
    goes_red_and_then_ready(user, "calc.go")
