import pygit2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamgate.plan.names import fingerprint, plan_name, safe_name


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("plans/auth.toml", "auth"),
        ("plans/plan.md", "plan"),
        ("specs/001-login/tasks.md", "001-login"),
        ("ralph/prd.json", "ralph"),
        ("tasks.md", "tasks"),
        ("plans/My plan: v2.md", "My-plan-v2"),
        ("plans/योजना.md", "योजना"),
    ],
)
def test_plan_name(path, name):
    assert plan_name(path) == name


@pytest.mark.parametrize("id", ["1", "4a", "1.1", "T-ERR", "US_001", "登录"])
def test_ordinary_ids_stay(id):
    assert safe_name(id) == id


names = st.text() | st.lists(st.sampled_from([".", "lock", "-", "/", "a", "@{", " ", "é" * 60])).map("".join)


@given(names, names)
def test_any_name_is_safe_and_distinct(one, other):
    for name in (safe_name(one), plan_name(one)):
        assert pygit2.reference_is_valid_name(f"refs/heads/{name}/x")
        assert "/" not in name and name[0] != "-" and len(name.encode()) <= 100
    assert (safe_name(one) == safe_name(other)) == (one == other)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("## Task 1\n- [ ] a\n  1. [-] b\n", "\ufeff## Task 1 ✅\r\n\r\n- [x] a\r\n  1. [X] b"),
        ('[[task]]\nid = "1"\n', '[[task]]\nid = "1"\ndone = true\n'),
        (
            '{"tasks": [{"id": 1, "status": "pending"}]}',
            '{"tasks":[{"status":"done","id":1,"updatedAt":"now"}]}',
        ),
        ('{"userStories": [{"id": 1, "passes": false}]}', '{"userStories": [{"id": 1, "passes": true}]}'),
    ],
)
def test_progress_is_no_change(before, after):
    assert fingerprint(before.encode()) == fingerprint(after.encode())
    assert fingerprint(before.encode()) != fingerprint(before.replace("1", "2").encode())
