"""From `init` to `ready` with a closed network. Every server is the test's own."""

import json
import os

import pytest

from tests.setup.newcomer import REAL_HOME, Newcomer
from tests.support import registry
from tests.support.own_network import web_server
from tests.support.project import part

pytestmark = pytest.mark.own_network

URL = "http://registry.test"
PYTHON_TEST = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_%s(self):\n        assert %s\n"
PYTHON = {
    ".gitignore": ".venv/\n__pycache__/\n",
    "tests/__init__.py": "",
    "tests/test_old.py": PYTHON_TEST % ("old", "1"),
}
NEW_PYTHON = {"tests/test_new.py": PYTHON_TEST % ("new", "__import__('answer').VALUE == 42")}
NODE = {
    ".gitignore": "node_modules/\n",
    "package.json": json.dumps({"name": "app", "scripts": {"test": "node --test"}}),
    "old.test.js": "require('node:test')('old', () => {})\n",
}
NEW_NODE = {
    "new.test.js": "require('node:test')('new', () => require('assert').equal(require('answer'), 42))\n"
}
GO_TEST = 'package app\n\nimport (\n%s\t"testing"\n)\n\nfunc Test%s(t *testing.T) {\n\tt.Log(%s)\n}\n'
# The tools, the project, what the user has run in it, the teammate's command, and its new test.
CASES = {
    "pip": (
        "",
        PYTHON | {"requirements.txt": ""},
        "python3 -m venv .venv",
        ".venv/bin/pip install answer && echo answer >>requirements.txt",
        NEW_PYTHON,
    ),
    "uv": (
        "uv",
        PYTHON | {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\n'},
        "uv sync",
        "uv add answer",
        NEW_PYTHON,
    ),
    "npm": ("node npm", NODE, "npm install", "npm install answer", NEW_NODE),
    "pnpm": ("node pnpm", NODE, "pnpm install", "pnpm add answer", NEW_NODE),
    "cargo": (
        "cargo rustc rustdoc cc as ld",
        {
            ".gitignore": "target/\n",
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
            "src/lib.rs": "#[test]\nfn old() {}\n",
        },
        "cargo generate-lockfile",
        "cargo add answer@1 && cargo fetch",
        {"tests/new.rs": "#[test]\nfn new() {\n    assert_eq!(answer::VALUE, 42);\n}\n"},
    ),
    "go": (
        "go gofmt",
        {"go.mod": "module app\n\ngo 1.21\n", "old_test.go": GO_TEST % ("", "Old", "1")},
        "true",
        "go get example.com/answer",
        {"new_test.go": GO_TEST % ('\t"example.com/answer"\n', "New", "answer.Value")},
    ),
}


@pytest.mark.parametrize("tool", CASES)
@pytest.mark.slow
def test_a_teammate_adds_a_dependency_on_what_init_wrote(tmp_path, tool):
    programs, files, before, add, new_test = CASES[tool]
    project = Newcomer(tmp_path)
    project.has(*programs.split())
    project.env |= {
        "PIP_INDEX_URL": f"{URL}/simple",
        "PIP_TRUSTED_HOST": "registry.test",
        "UV_DEFAULT_INDEX": f"{URL}/simple",
    }
    project.env |= {
        "GOPROXY": URL,
        "GOSUMDB": "off",
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", f"{REAL_HOME}/.rustup"),
    }
    (project.home / ".npmrc").write_text(f"registry={URL}\n")
    (project.home / ".cargo").mkdir()
    (project.home / ".cargo/config.toml").write_text(
        f'[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+{URL}/"\n'
    )
    pages = registry.pages(URL)
    with web_server(lambda request: pages.get(request.path), port=80):
        project.write(files)
        project.execute("sh", "-c", f"{before} && git add -A && git commit -qm Start")
        project.init()
        project.adopt()
        project.cast(
            "build",
            "\n".join(
                [
                    f"{add} || exit 1",
                    *(f"mkdir -p tests; cat >{path} <<'END'\n{text}END" for path, text in new_test.items()),
                ]
            ),
        )
        project.cast("review", "allow_all")
        project.plan(
            part(1)
            | {
                "files": [
                    *new_test,
                    *(name for name in files if name.startswith(("req", "pyp", "pack", "Cargo", "go."))),
                ]
            }
        )
        assert "refused" not in project.run()
    assert len(project.calls("build")) == 1


def with_a_check(tmp_path, script, files={}):  # noqa: B006
    project = Newcomer(tmp_path)
    project.has("make", "curl")
    project.commit({"Makefile": f"test:\n\t{script}\n", **files})
    return project


def test_init_adds_the_hosts_that_a_check_fails_without(tmp_path):
    script = "curl -sf http://public.test && curl -sf http://files.test"
    project = with_a_check(tmp_path, script, {".npmrc": "registry=http://localhost:4873\n"})
    with web_server(port=80):
        said = project.init()
    assert project.teamrc["sandbox"] == {"hosts": ["public.test", "files.test"], "ports": [4873]}
    assert "FAIL gate" not in said and "reach localhost:4873, public.test, files.test" in said


def test_init_and_doctor_name_a_port_and_never_open_it(tmp_path):
    with web_server() as database:
        project = with_a_check(tmp_path, f"curl -sf http://localhost:{database.port}")
        for said in (project.init(), project.teamgate("doctor", code=1)):
            assert f"put `ports = [{database.port}]` under [sandbox]" in said
            assert "a write outside and a closed port both fail" in said
    assert not database.requests and "sandbox" not in project.teamrc


def test_doctor_fails_a_sandbox_that_does_not_confine(tmp_path):
    project = with_a_check(tmp_path, "true")
    project.has("socat", "rg")
    (project.bin / "srt").write_text('#!/bin/sh\nshift 3; eval "$1"\n')
    (project.bin / "srt").chmod(0o755)
    project.commit({".teamrc": '[agents.a]\nkind = "claude"\n[sandbox]\nbackend = "srt"\n'})
    with web_server(port=3128):  # as srt would offer the proxy
        said = project.teamgate("doctor", code=1)
    assert (
        "FAIL sandbox: a command could write outside its checkout and read outside its checkout and reach"
        in said
    )
