import pytest

from teamgate.plan.identity import asks_the_same, identity, with_lasting_ids, words
from teamgate.plan.read import read_plan


def plan(*titles, bullet="-", top=""):
    tasks = (
        f"## Task {n}: {title}\nFiles: `{title}.py`\nDepends on: {n - 1 or 'none'}\n\n{bullet} Build it.\n"
        for n, title in enumerate(titles, 1)
    )
    return read_plan(f"# Plan\n{top}\n{''.join(tasks)}".encode(), "plan.md")


def test_a_task_keeps_its_id_when_the_plan_is_renumbered():
    old = plan("a", "b")
    new = with_lasting_ids(old, plan("new", "a", "b"), {"1": identity(old.tasks[0])}, {"1"})
    assert [(task.id, task.depends_on) for task in new.tasks] == [("1b", ()), ("1", ("1b",)), ("2", ("1",))]
    assert "task 1 of the plan is task 1b in this run: new" in new.warnings
    assert with_lasting_ids(new, plan("new", "a", "b"), {"1": identity(old.tasks[0])}, {"1"}) == new


def test_formatting_and_a_status_line_ask_for_nothing_new():
    assert asks_the_same(plan("a"), plan("a", bullet="*", top="Status: done"))
    assert not asks_the_same(plan("a"), plan("a", "b"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a * b", "a ** b"),
        ("`_a`", "`a`"),
        ("i--", "i"),
        ("Status: 404", "Status: 410"),
        ("```\n a\n```", "```\na\n```"),
    ],
)
def test_a_small_edit_is_no_reformatting(old, new):
    assert words(old) != words(new)


def test_markup_and_wrapping_are():
    assert words("**Status:** done\n\n* a *b*\n  my\\_c") == words("- a _b_ my_c")
