import time
from itertools import combinations

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from teamgate.plan.graph import groups, priorities, team_size, turns, waves
from teamgate.plan.model import EVERYTHING, Plan, Task, TaskGroup
from teamgate_gates.paths import matches, overlap


def task(id: str, after: str = "", *files: str, **more) -> Task:
    return Task(id, id, files=files or (f"{id}.py",), depends_on=tuple(after), **more)


def graph(*tasks: Task) -> tuple[TaskGroup, ...]:
    return groups(Plan("p", tasks=tasks))


def test_a_diamond():
    found = graph(task("d", "bc"), task("a"), task("b", "a"), task("c", "a"))
    assert [[group.id for group in wave] for wave in waves(found)] == [["a"], ["b", "c"], ["d"]]
    assert priorities(found) == {"a": 3, "b": 2, "c": 2, "d": 1}
    assert team_size(found) == 2


def test_width_is_not_the_widest_wave():
    found = graph(task("a"), task("b", "a"), task("c", "a"), task("d"))
    assert (team_size(found), team_size(found, most=2)) == (3, 2)


def test_dependencies_pass_through_what_nobody_builds():
    found = graph(task("a"), task("b", "a", kind="manual"), task("c", "b", done=True), task("d", "c"))
    assert [group.todo for group in found] == [True, False, False, True] and found[3].needs == ("a",)


def test_tasks_that_land_together_take_in_what_lies_between():
    both, after = graph(
        task("a", lands_with="c", verify=("x",), restricted=("c.py", "z.py")),
        task("b", "a", lead_verify=("y",)),
        task("d", "a"),
        task("c", "b"),
    )
    assert (both.id, both.task_ids, both.files) == ("c", ("a", "b", "c"), ("a.py", "b.py", "c.py"))
    assert (both.verify, both.restricted, both.needs, after.needs) == (("x", "y"), ("z.py",), (), ("c",))


def test_phases_are_barriers():
    found = graph(
        task("a", phase="1"), task("b", phase="1"), task("c", phase="2", done=True), task("d", phase="3")
    )
    assert found[3].needs == ("a", "b")


def test_a_task_without_files_runs_alone():
    found = graph(task("a"), task("b"), Task("c", "c", states_files=False), task("d"))
    assert found[2].files == EVERYTHING
    assert [group.follows for group in found] == [(), (), ("a", "b"), ("c",)]


def test_a_long_title_is_cut_to_fit_a_subject():
    (group,) = graph(Task("a", "word " * 40))
    assert group.title == "word " * 19 + "word…"


def test_turns_skip_done_tasks_and_know_lock_files():
    found = graph(
        task("a", "", "go.mod"),
        task("b", "", "go.mod", done=True),
        task("c", "", "go.sum"),
        task("d", "c", "go.sum"),
    )
    assert turns(found) == {"a": [], "b": [], "c": ["a"], "d": []}


PATTERNS = ["a.py", "s/a.py", "s/b.md", "s/t/a.py", "s/", "s/t", "s/*.py", "*.md", "s/**", "st/a.py", "**"]
PATTERNS += ["s/*a.py", "s/*b.py", "s/b.py", "**/a.py", "s/*.md"]
FILES = [pattern for pattern in PATTERNS if "." in pattern and "*" not in pattern]


@settings(deadline=None, max_examples=200)
@given(
    st.lists(
        st.tuples(st.sets(st.integers(0, 6), max_size=2), st.sampled_from([*PATTERNS, *[""] * 9])), max_size=8
    )
)
@example([(set(), pattern) for pattern in ("s/*a.py", "s/*.py") * 2])
def test_order_and_width_agree_with_brute_force(rows):
    found = graph(
        *(
            task(str(n), "".join(str(e) for e in after if e < n), own or f"{n}.c")
            for n, (after, own) in enumerate(rows)
        )
    )
    before: dict[str, set[str]] = {}
    for group in found:
        before[group.id] = {id for other in group.needs + group.follows for id in {other} | before[other]}
        assert all(overlap(group.files, found[int(id)].files) for id in group.follows)
    for first, second in combinations(found, 2):
        if any(matches(first.files, path) and matches(second.files, path) for path in FILES):
            assert first.id in before[second.id]
    groups = (group for size in range(1, 9) for group in combinations(before, size))
    widths = [len(group) for group in groups if not any(before[id].intersection(group) for id in group)]
    assert team_size(found, most=8) == max(widths, default=1)


@pytest.mark.parametrize(
    "pattern", ["src/f{}.py", "src/", "src/p{}/**", "src/f{}_*.py", "src/*_{}.py", "**/f{}.py", "**"]
)
def test_a_long_chain_is_quick(pattern):
    tasks = [
        Task(str(n), "t", files=(pattern.format(n), f"src/g{n}.py"), depends_on=(str(n - 1),)[:n])
        for n in range(1200)
    ]
    began = time.process_time()
    found = graph(*tasks)
    assert (team_size(found), priorities(found)["0"]) == (1, 1200)
    assert time.process_time() - began < 2
