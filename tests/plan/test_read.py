"""Our own two forms."""

from dataclasses import replace

import pytest

from teamgate.errors import PlanError
from teamgate.plan.model import Plan, Task
from teamgate.plan.read import MAX_BYTES, read_plan

MARKDOWN = """\
---
red_base: true
---
# Refresh

Keep the API.

## Phase 1: Storage

### Task 1: Store
Files: `src/store.py`, `tests/**`
Depends on: none
Verify: `pytest -q`, `mypy src`
Restricted: `src/api.py`
Role: backend
Test first: yes
Lands with: 2

Build it.

## Phase 2: Use

### Task 2: Wire
Files: `src/api.py`
Depends on: 1
Kind: check
Removes tests: yes
Approve approach: yes
Benchmark: `python bench.py`

## Notes

Be brief.
"""
TOML = """\
title = "Refresh"
description = "Keep the API."
red_base = true

[[task]]
id = 1
title = "Store"
description = "Build it."
files = ["./src/store.py", "tests/**"]
verify = ["pytest -q", "mypy src"]
restricted = "src/api.py"
role = "backend"
test_first = true
lands_with = "2"
phase = "Phase 1: Storage"

[[task]]
title = "Wire"
files = ["src/api.py"]
depends_on = [1]
kind = "check"
removes_tests = true
approve_approach = true
benchmark = "python bench.py"
phase = "Phase 2: Use"
"""


def read(text: str, path: str = "p.md") -> Plan:
    return read_plan(text.encode(), path)


def meaning(plan: Plan) -> list[Task]:
    return [replace(task, text="", line=0) for task in plan.tasks]


def test_every_label_is_read():
    plan = read(MARKDOWN)
    store, wire = plan.tasks
    assert (plan.title, plan.dialect, plan.red_base, plan.complete) == ("Refresh", "teamgate", True, True)
    assert (store.files, store.verify) == (("src/store.py", "tests/**"), ("pytest -q", "mypy src"))
    assert (store.line, store.phase, store.lands_with) == (10, "Phase 1: Storage", "2")
    assert (wire.kind, wire.depends_on, wire.benchmark) == ("check", ("1",), "python bench.py")
    assert store.text.endswith("Build it.") and "Be brief" not in wire.text
    assert "Keep the API." in plan.text and "Be brief." in plan.text and not plan.warnings


def test_toml_says_the_same():
    assert meaning(read(TOML, "p.toml")) == meaning(read(MARKDOWN))
    assert read(TOML, "p.toml").text == "Keep the API."


@pytest.mark.parametrize(
    "changes",
    [
        {"\n": "\r\n"},
        {"\n": "\r"},
        {"\n": "\n\n"},
        {"\n": "  \n"},
        {"---\nred": "\ufeff\n---\nred"},
        {"Files:": "FILES:", "Task": "TASK", "none": "None", "check": "Check", "yes": "YES"},
        {"Files:": "**Files:**", "Verify:": "**Verify**:", "Kind: check": "**Kind: check**"},
        {"Files:": "- Files:", "Verify:": "* Verify:", "Depends on:": "- depends_on:"},
        {"`src/store.py`, `tests/**`": "\n- `src/store.py` (new)\n- tests/**"},
        {"`src/store.py`, `tests/**`": "src\\store.py,\n  tests/**", "on: 1": "on: Task 1 (the store)"},
        {"`pytest -q`, `mypy src`": "\n- `pytest -q` must pass\n- mypy src"},
    ],
)
def test_as_people_type_it(changes):
    text = MARKDOWN
    for old, new in changes.items():
        text = text.replace(old, new)
    assert meaning(read(text)) == meaning(read(MARKDOWN))


@pytest.mark.parametrize(
    ("written", "files"),
    [
        ("Makefile, docs", ("Makefile", "docs")),
        ("a.py b/c.py", ("a.py", "b/c.py")),
        ("`my notes (1).md`, `a, b.md`", ("my notes (1).md", "a, b.md")),
        ("`src/{a,b}.py:10-20`", ("src/a.py", "src/b.py")),
        ("`app/(shop)/[...id]/page.tsx`", ("app/(shop)/[...id]/page.tsx",)),
        ("`no.py`, `none/x.py`, `文档/说明.md`", ("no.py", "none/x.py", "文档/说明.md")),
        ("[a.py](../a.py) and `src/__init__.py`.", ("a.py", "src/__init__.py")),
        ("`**`", ("**",)),
        ("`.`", ("**",)),
        ("create `a.py` + `b/c.feature`;\nmodify `d.py` (and its `run`).", ("a.py", "b/c.feature", "d.py")),
        ("\n- `a.py`,\n  `b.py`", ("a.py", "b.py")),
        ("none", ()),
    ],
)
def test_files(written, files):
    (task,) = read(f"## Task 1: A\nFiles: {written}\n").tasks
    assert (task.files, task.states_files) == (files, True)


@pytest.mark.parametrize(
    ("written", "ids"),
    [("1, 3", "13"), ("Tasks 1-3", "123"), ("#1 and #2.", "12"), ("1 2", "12"), ("T2", "2"), ("—", "")],
)
def test_dependencies(written, ids):
    plan = read(f"## Task 1\n## Task 2\n## Task 3\n## Task 4\nDepends on: {written}\n")
    assert (plan.tasks[3].depends_on, plan.tasks[3].states_order) == (tuple(ids), True)


def test_a_task_that_states_nothing_follows_the_one_before():
    plan = read("## Task a: One\n\n## Task b: Two\n- [x] so\n- [X] so\n")
    assert [(t.depends_on, t.states_order, t.done) for t in plan.tasks] == [
        ((), False, False),
        (("a",), False, True),
    ]
    assert not plan.complete and plan.title == "p"


def test_a_script_under_verify_stops_at_its_first_failure():
    (task,) = read("## Task 1: A\nVerify:\n```sh\ncd web\nnpm test\n```\n").tasks
    assert task.verify == ("set -e\ncd web\nnpm test",)


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("Fles: `a.py`", "did you mean 'Files'"),
        ("Verify: The page loads.", "read as prose"),
        ("Files: whatever it takes", "backticks"),
        ("Depends on: the new store", "not a list of ids"),
        ("##Task 7: B", "task 7 is read as text"),
    ],
)
def test_a_doubtful_line_is_named(line, warning):
    plan = read(f"## Task 1: A\n{line}\n")
    assert len(plan.warnings) == 1 and plan.warnings[0].startswith("p.md:2: ") and warning in plan.warnings[0]
    assert not plan.tasks[0].verify and not plan.complete


@pytest.mark.parametrize(
    ("text", "method"),
    [
        ("# Goal\n\nUsers can export their data.", "full"),
        ("---\nmethod: plan\n---\nUsers can export their data.", "plan"),
        ("1. Export.\n2. Import.", "plan"),
        ("Long prose. " * 200, "plan"),
    ],
)
def test_a_plan_without_tasks(text, method):
    plan = read(text)
    assert (plan.tasks, plan.dialect, plan.method) == ((), "free-form", method)


def test_drafts():
    assert read("---\nDraft: True # soon\n---\nA goal.").draft
    assert read('draft = true\ndescription = "A goal."', "p.toml").draft


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("p.md", " \n", "p.md: the plan is empty"),
        ("p.md", "# Only a title\n", "p.md: the plan is empty"),
        ("p.toml", "", "p.toml: the plan is empty"),
        ("p.md", "## Task 1\nDepends on: 2\n## Task 2\n", "p.md:1: a cycle.*1 -> 2 -> 1.*task 2 states none"),
        ("p.md", "## Task 1\nDepends on: 1\n", "1 -> 1"),
        (
            "p.md",
            "# Phase 1\n## Task 1\nDepends on: 2\n# Phase 2\n## Task 2\nDepends on: -",
            "the end of Phase 1",
        ),
        ("p.md", "## Task 1\nDepends on: ghost\n", "'ghost', which is no task"),
        ("p.md", "## Task 1\nLands with: 7\n", "lands with '7'"),
        ("p.md", "## Task 1\n## Task 1\nDepends on: none", "p.md:2: the id '1' repeats '1' on line 1"),
        ("p.md", "## Task fix-1: A\n", "'fix-1' is kept"),
        ("p.md", "## Task 1\nFiles: `a/../../b`\n", "leaves the repository"),
        ("p.md", "## Task 1\nFiles: /etc/passwd\n", "leaves the repository"),
        ("p.md", "## Task 1\nRestricted: .git/config\n", "leaves the repository"),
        ("p.md", "## Task 1\nKind: chore\n", "p.md:2: kind: 'chore'.*change, check, manual"),
        ("p.md", "---\nmethod: quick\n---\nGoal", "p.md:2: method: 'quick'"),
        ("p.md", "a\0", "UTF-8"),
        ("p.toml", "[[task]]\nfile = []", "p.toml:1: task #1: unknown key 'file'; did you mean 'files'"),
        ("p.toml", "[[task]]\ndraft = true", "move it above"),
        ("p.toml", "[task]\nid = 1", "double brackets"),
        ("p.toml", "[[task]]\nid = 1.10", "id: 1.1 is not text"),
        ("p.toml", '[[task]]\nid = "a\\nb"', "visible characters"),
        ("p.toml", '[[task]]\nid = "a"\n[[task]]\nid = "A"', "repeats"),
        ("p.toml", "title = \n", "line 1"),
    ],
)
def test_refused(path, text, message):
    with pytest.raises(PlanError, match=message):
        read(text, path)


def test_limits():
    with pytest.raises(PlanError, match="larger than"):
        read("a" * (MAX_BYTES + 1))
    with pytest.raises(PlanError, match="more than 2,000 tasks"):
        read("".join(f"## Task {number}\n" for number in range(2001)))
    with pytest.raises(PlanError, match=r"p\.md:2: not UTF-8"):
        read_plan(b"# A\ncaf\xe9", "p.md")


TWO_TASKS = "# P\n\n## Task 1: a\nFiles: `a.py`\n\n## Task 2: b\nFiles: `b.py`\n"


@pytest.mark.parametrize(
    "text",
    [
        "## Step 3: c\nFiles: `c.py`",
        "## Taks 3: c",
        "**Task 3: c**",
        "##Task 3: c",
        "## Step 3",
        "## 3. c",
        "## Tsk 3 c",
        "# Phase 3: c\nFiles: `c.py`",
        "Test: `pytest -q`",
        "## Then\nFiles: `c.py`",
        "Verfy: `make`",
    ],
)
def test_a_plan_is_refused_where_a_task_or_a_check_would_be_lost(text):
    with pytest.raises(PlanError, match=r"p\.md:8: "):
        read_plan(f"{TWO_TASKS}{text}\n".encode(), "p.md")


@pytest.mark.parametrize(
    "text", ["Verification: `make`", "Verify with: `make`", "\n### Verify\n\n`make`", "Verify:\n\n    make"]
)
def test_a_check_is_read_under_its_other_names(text):
    assert read_plan(f"{TWO_TASKS}{text}\n".encode(), "p.md").tasks[1].verify == ("make",)


@pytest.mark.parametrize(
    ("written", "path"),
    [
        (r"src/my\_file.py", "src/my_file.py"),
        (r"\_\_init\_\_.py", "__init__.py"),
        (r"pkg\__init__.py", "pkg/__init__.py"),
        ("“src/a.py”", "src/a.py"),
    ],
)
def test_a_path_is_read_as_it_is_shown(written, path):
    assert read_plan(f"## Task 1: a\nFiles: {written}\n".encode(), "p.md").tasks[0].files == (path,)


@pytest.mark.parametrize(
    "top", ["draft: true", "# T\n---\nDraft: yes\n---", "+++\ndraft = true\n+++", "<!-- draft: true -->"]
)
def test_draft_counts_wherever_it_stands(top):
    assert read_plan(f"{top}\n\n{TWO_TASKS}".encode(), "p.md").draft


@pytest.mark.parametrize(
    "text",
    [
        "## Notes\nFiles: `c.py`",
        "Benchmarks: none needed",
        "Validate: `user_id`",
        "- `draft: true`",
        "## Phase 3",
    ],
)
def test_prose_that_only_looks_like_more_stays_prose(text):
    plan = read_plan(f"{TWO_TASKS}{text}\n".encode(), "p.md")
    assert (len(plan.tasks), plan.tasks[1].verify, plan.draft) == (2, (), False)
