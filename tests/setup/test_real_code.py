"""Scripted teammates restore a real library, gated by its own tests. It is downloaded, never committed."""

import ast
import hashlib
import sys
import tarfile

import pytest

LIBRARY = "toolz==1.0.0"
SHA256 = "2c86e3d9a04798ac556793bced838816296a2f085017664e4995cb40a1047a02"
# Each module, with those that it imports.
MODULES = {
    "itertoolz": [],
    "dicttoolz": [],
    "recipes": ["itertoolz"],
    "sandbox/core": ["itertoolz"],
    "sandbox/parallel": ["itertoolz"],
}


def emptied(source):
    module = ast.parse(source)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            node.body = (
                node.body[: bool(ast.get_docstring(node))] + ast.parse("raise NotImplementedError").body
            )
    return ast.unparse(module)


def name(module):
    return module.replace("/", "-")


@pytest.mark.slow
def test_a_red_suite_turns_green_task_by_task(user):
    user.installs(
        f"'{sys.executable}' -m pip download --quiet --no-deps --no-binary toolz --dest .. {LIBRARY}"
    )
    (archive,) = user.root.glob("toolz-*.tar.gz")
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == SHA256
    with tarfile.open(archive) as sources:
        files = {
            member.name.partition("/")[2]: sources.extractfile(member).read().decode()
            for member in sources
            if member.name.endswith(".py") and member.name.split("/")[1] in ("toolz", "tlz")
        }
    for module in MODULES:
        path = f"toolz/{module}.py"
        user.teammate_writes({path: files[path]}, task=name(module))
        files[path] = emptied(files[path])
    user.commit(files)
    pytest = f"'{sys.executable}' -m pytest -q --tb=no --junitxml=report.xml toolz"
    gate = {"name": "tests", "run": pytest, "junit": "report.xml"}
    user.configure(gate=[gate], sandbox={"read": [sys.prefix, sys.base_prefix]})
    tasks = (
        {
            "id": name(module),
            "title": f"Restore {module}",
            "files": [f"toolz/{module}.py"],
            "depends_on": needs,
        }
        for module, needs in MODULES.items()
    )
    user.plan(*tasks)
    assert "failing tests" in user.teamgate("doctor")
    user.run()
    assert sorted(user.landed()) == sorted(map(name, MODULES))
    assert {task["rounds"] for task in user.summary()["tasks"]} == {1}
    assert "is proven" in user.teamgate("verify", "team/work")
    user.git("switch", "--quiet", "--detach", "team/work")
    assert "180 passed" in user.execute("sh", "-c", pytest).stdout
