import pytest

from teamgate_gates import changed, manifests, ownership, protected
from tests.gates.changes import Link, blob, change, flagged


def test_an_empty_change_needs_permission():
    assert list(changed.check(change({}, {})))
    assert not list(changed.check(change({}, {}, may_be_empty=True)))


def test_a_task_changes_what_it_owns_or_was_granted_unless_restricted():
    edits = dict.fromkeys(("src/a.py", "src/b.py", "lib/c.py", "d.py"), "")
    allowed = {"files": ("src",), "granted": ("lib/c.py",), "restricted": ("src/b.py",)}
    assert flagged(ownership, {}, edits, **allowed) == ["src/b.py", "d.py"]


def test_a_frozen_test_must_be_there_even_if_the_change_omits_it():
    frozen = {"files": ("**",), "frozen": {"test_a.py": blob("one").id}}
    assert not flagged(ownership, {}, {"test_a.py": "one"}, **frozen)
    assert (
        flagged(ownership, {}, {"test_a.py": "two"}, **frozen) == flagged(ownership, {}, {}, **frozen) != []
    )


def test_a_file_outside_the_task_is_an_exception_and_a_restricted_one_a_failure():
    found = ownership.check(change({}, {"a": "", "b": ""}, files=("c",), restricted=("b",)))
    assert [(each.path, each.kind) for each in found] == [("a", "unowned"), ("b", None)]


@pytest.mark.parametrize(
    ("before", "files", "path", "owned"),
    [
        ({"src/db/index.py": ""}, "index.py", "src/db/index.py", True),
        ({"src/db/index.py": ""}, "db/", "src/db/index.py", True),
        ({"src/db/index.py": "", "web/index.py": ""}, "index.py", "src/db/index.py", False),
        ({"src/reindex.py": ""}, "index.py", "src/reindex.py", False),
        ({"GUIDE.md": Link("docs/guide.md")}, "GUIDE.md", "docs/guide.md", True),
        ({}, "web/a.test.ts", "web/__snapshots__/a.test.ts.snap", True),
        ({}, "web/a.test.ts", "web/__snapshots__/b.test.ts.snap", False),
        ({}, "cmd/run_test.go", "cmd/testdata/help.golden", True),
    ],
)
def test_a_task_owns_what_is_plainly_its_own(before, files, path, owned):
    assert (not flagged(ownership, before, {path: "new"}, files=(files,))) == owned


@pytest.mark.parametrize(
    ("text", "free"), [("# Log\n- new\n- old\n", True), ("# Log\n- new\n", False), (None, False)]
)
def test_anyone_may_add_to_an_append_only_file_and_do_no_more(text, free):
    found = flagged(ownership, {"NEWS": "# Log\n- old\n"}, {"NEWS": text}, append_only=("NEWS",))
    assert (not found) == free


def test_a_tester_changes_only_tests():
    edits = dict.fromkeys(("tests/data.json", "src/a.test.ts", "src/a.ts"), "")
    assert flagged(ownership, {}, edits, files=("**",), tests_only=True) == ["src/a.ts"]


def test_a_manifest_brings_its_own_and_its_workspaces_lock_file():
    edits = dict.fromkeys(("pnpm-lock.yaml", "web/yarn.lock", "api/yarn.lock", "uv.lock"), "")
    assert flagged(ownership, {}, edits, files=("web/package.json",)) == ["api/yarn.lock", "uv.lock"]
    assert all(map(manifests.is_manifest, edits))


@pytest.mark.parametrize("path", [".teamrc", ".teamgate/templates/review.md", "keys/a"])
def test_naming_a_forbidden_file_does_not_help(path):
    assert flagged(protected, {}, {path: ""}, files=(path,), protected=("keys/",)) == [path]
    assert protected.is_forbidden(path, ("keys/",))


GUARDED = """Makefile a/conftest.py tox.ini sitecustomize.py a.pth vitest.config.ts .mocharc.yml tsconfig.json
    .cargo/config.toml .github/workflows/ci.yml .husky/pre-commit .gitattributes a/CLAUDE.md
    .claude/settings.json .mcp.json pytest.py unittest/__init__.py"""


@pytest.mark.parametrize("path", GUARDED.split())
def test_only_the_persons_own_list_allows_a_guarded_file(path):
    def found(**permissions):
        return [(each.kind, each.is_named) for each in protected.check(change({}, {path: ""}, **permissions))]

    assert protected.is_guarded(path, ())
    assert found(named=("**", "a/"), files=(path,), granted=(path,), mentioned=(path,)) == [
        ("guarded", False)
    ]
    assert found(named=(path,)) == [("guarded", True)]


@pytest.mark.parametrize("folder", [".github/workflows/", ".github/workflows/*.yml", ".github"])
def test_the_plan_may_name_a_guarded_folder(folder):
    [found] = protected.check(change({}, {".github/workflows/ci.yml": ""}, named=(folder,)))
    assert found.is_named


@pytest.mark.parametrize(
    ("path", "command", "more", "guarded"),
    [
        ("docs/Makefile", "make test", {}, False),
        ("docs/Makefile", "make -C docs html", {}, True),
        ("examples/web/tsconfig.json", "npm test", {}, False),
        ("examples/web/tsconfig.json", "npm test", {"package.json": '{"workspaces": ["examples/*"]}'}, True),
        ("examples/conftest.py", "pytest tests", {}, False),
        ("examples/conftest.py", "pytest", {}, True),
        ("tests/examples/conftest.py", "pytest tests", {}, True),
        ("src/demo/.eslintrc.json", "eslint src", {}, True),
        ("examples/.ruff.toml", "ruff check .", {}, True),
        ("docs/Makefile", "ruff check .", {}, False),
        ("docs/Makefile", "tox", {"tox.ini": "commands = make -C docs html"}, True),
        (".github/actions/docs/action.yml", "make test", {}, True),
        ("docs/CLAUDE.md", "make test", {}, True),
    ],
)
def test_a_setting_in_docs_or_examples_is_guarded_only_if_a_check_goes_there(path, command, more, guarded):
    assert bool(flagged(protected, more, {path: "x"}, commands=(command,))) == guarded


@pytest.mark.parametrize(
    ("command", "path", "guarded"),
    [
        ("./ci.sh", "ci.sh", True),
        ("./ci.sh", "tools/inner.py", True),
        ("cd tools && A=1 uv run python -B inner.py", "tools/inner.py", True),
        ("sh -c 'python -m tools.inner'", "tools/inner.py", True),
        ("make test", "tools/inner.py", True),
        ("npm test", "tools/inner.js", True),
        ("python -m pytest", "argparse.py", True),
        ("make test", "src/a.py", False),
        ("test -f src/a.py", "src/a.py", False),
        ("grep -c src/a.py README", "src/a.py", False),
        ("pytest tests/test_x.py && python tests/test_x.py", "tests/test_x.py", False),
    ],
)
def test_what_a_command_runs_is_guarded_but_not_what_it_names(command, path, guarded):
    before = {
        "ci.sh": "#!/bin/sh\npython tools/inner.py\n",
        "Makefile": "PY = python\ntest: unit\nunit:\n\t@$(PY) tools/inner.py\nserve:\n\tpython src/a.py\n",
        "package.json": '{"scripts": {"test": "npm run unit", "unit": "node tools/inner.js"}}',
    }
    assert bool(flagged(protected, before, {path: "x"}, commands=(command,))) == guarded


@pytest.mark.parametrize(
    ("path", "old", "new", "guarded"),
    [
        ("pyproject.toml", "", '[project]\ndependencies = ["a"]', False),
        ("pyproject.toml", "", '[tool.pytest.ini_options]\naddopts = "-k a"', True),
        ("pyproject.toml", "", "[broken", True),
        ("setup.cfg", "", "[metadata]\nname = a", False),
        ("setup.cfg", "", "[tool:pytest]\naddopts = -k a", True),
        ("package.json", "{}", '{"scripts": {"start": "a"}, "workspaces": ["a"]}', False),
        ("package.json", "{}", '{"scripts": {"pretest": "a"}}', True),
        ("package.json", '{"workspaces": ["a", "b"]}', '{"workspaces": ["a"]}', True),
        ("Cargo.toml", "", '[dependencies]\na = "1"', False),
        ("Cargo.toml", "", "[lib]\ntest = false", True),
    ],
)
def test_only_a_manifests_checks_are_guarded(path, old, new, guarded):
    assert bool(flagged(protected, {path: old}, {path: new}, files=("**",))) == guarded


def test_what_an_instruction_file_links_to_is_guarded():
    assert flagged(protected, {"CLAUDE.md": Link("docs/rules.md")}, {"docs/rules.md": "x"})


@pytest.mark.parametrize("path", ["build/rules.make", "build/deeper.inc", "local.make", "parts/new.rules"])
def test_what_a_makefile_includes_is_guarded(path):
    before = {
        "Makefile": "DIR = build\ninclude $(DIR)/rules.make $(wildcard parts/*.rules)\n-include local.make\n",
        "build/rules.make": "include build/deeper.inc\n",
    }
    assert flagged(protected, before, {path: "x", "build/other.txt": "x"}, commands=("make test",)) == [path]
