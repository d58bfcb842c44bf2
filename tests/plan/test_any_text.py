"""No text makes a reader crash or hang."""

import json
import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teamgate.errors import PlanError
from teamgate.plan.graph import groups, team_size
from teamgate.plan.names import fingerprint
from teamgate.plan.read import read_plan

STARTS = [
    *("## Task 1: ", "### Task 2", "# Task a: ", "### T001 ", "## Task: ", "## Phase ", "## 1. ", "#", ""),
    *("- [ ] T001 ", "- [x] T002 [P] ", "- [ ] 1. ", "  - [ ]* 1.1 ", "- Modify: ", "## Validation Commands"),
    *("Files: ", "Depends on: ", "Verify: ", "Lands with: ", "Kind: ", "**Dependencies:** ", "Restricted: "),
    *("```", "```md", "- ```", "~~~", "<!--", "-->", "---", "===", "draft: "),
]
WORDS = [*"`*/.,:-()[]{}\\!#1 2a\t\u2028é", "a.py", "Task 1", "none", "depends on T001", "**", "..", "src/*"]
lines = st.tuples(st.sampled_from(STARTS), st.lists(st.sampled_from(WORDS), max_size=5).map("".join))
KEYS = ["tasks", "userStories", "id", "title", "dependencies", "status", "priority", "subtasks", "master"]
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.floats() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=6,
)


def survives(data: bytes, path: str) -> None:
    assert fingerprint(data)
    with suppress(PlanError):
        plan = read_plan(data, path)
        found = groups(plan)
        assert sorted(id for group in found for id in group.task_ids) == sorted(
            task.id for task in plan.tasks
        )
        assert 1 <= team_size(found) <= 4


@settings(deadline=None, max_examples=300)
@given(st.lists(lines.map("".join), max_size=12))
def test_markdown(lines):
    survives("\n".join(lines).encode(), "p.md")


@settings(deadline=None)
@given(
    st.sampled_from(KEYS[:2]),
    st.lists(st.dictionaries(st.sampled_from(KEYS), values, max_size=3), max_size=3),
)
def test_json(key, entries):
    survives(json.dumps({key: entries}).encode(), "p.json")


@settings(deadline=None)
@given(
    st.lists(
        st.dictionaries(st.sampled_from(["id", "files", "depends_on", "kind", "phase"]), values), max_size=3
    )
)
def test_toml(tables):
    rows = ("[[task]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items()) for table in tables)
    survives("".join(rows).encode(), "p.toml")


@settings(deadline=None)
@given(st.binary(), st.sampled_from(["p.md", "p.toml", "p.json"]))
def test_bytes(data, path):
    survives(data, path)


@pytest.mark.parametrize("start", ["## Task 1", "- [ ] T001 ", "Files: ", "Verify: ", "Depends on: ", "```"])
def test_long_repeats_take_linear_time(start):
    for word in [*" `*([{,-a", "a/", "` ", " (", "task 1 ", "\n", "\n```a", "\n<!--", "\nFiles:"]:
        began = time.process_time()
        survives(f"## Task 0: A\n{start}{word * (20_000 // len(word))}!".encode(), "p.md")
        assert time.process_time() - began < 1, word


@pytest.mark.parametrize(("path", "start"), [("p.json", b""), ("p.toml", b"a = ")])
def test_deep_nesting_is_refused(path, start):
    with pytest.raises(PlanError):
        read_plan(start + b"[" * 100_000, path)
