import pytest

from teamgate.errors import PlanError
from teamgate.plan.fill import Filling, apply_filling, decisions
from teamgate.plan.graph import groups, team_size
from teamgate.plan.model import Plan
from teamgate.plan.read import read_plan

WRITTEN = read_plan(
    b"""\
## Task 1: Model
Files: `model.py`
Verify: `make model`
Restricted: `view.py`
Kind: change

## Task 2: Old
- [x] done

## Task 3: Build
Add a target to the Makefile.

## Task 4: View
Files: `view.py`
Depends on: 1
Kind: check
""",
    "p.md",
)
GOAL = read_plan(b"Users can export their data.", "p.md")


def fill(*entries: dict, plan: Plan = WRITTEN) -> Plan:
    return apply_filling(plan, Filling.model_validate({"tasks": entries, "why": "ignored"}), ["vendor/"])


def test_what_the_person_stated_survives():
    filled = fill(
        {"id": 1, "files": ["test_model.py"], "verify": ["make model", "true"], "kind": "manual"},
        {"id": 3, "files": ["Makefile"], "depends_on": []},
        {"id": 4, "depends_on": []},
    )
    model, old, build, view = filled.tasks
    assert (model.files, model.restricted, model.kind) == (
        ("model.py", "test_model.py"),
        ("view.py",),
        "change",
    )
    assert (model.verify, model.lead_verify) == (("make model",), ("true",))
    assert old.done and not build.states_order and (view.depends_on, view.kind) == (("1",), "check")
    assert team_size(groups(filled)) == 2
    assert decisions(WRITTEN, filled)[0] == "Task 1 also owns test_model.py; is checked by `true`."


def test_an_entry_without_dependencies_keeps_the_written_order():
    filled = fill({"id": "1"}, {"id": "2"}, {"id": "3"}, {"id": "4"})
    assert [group.needs for group in groups(filled) if group.todo] == [(), ("1",), ("1",)]
    assert decisions(WRITTEN, filled) == []


def test_a_group_carries_all_its_text_and_its_dependents():
    filled = fill({"id": "4"}, {"id": "core", "covers": ["3", "2", "1"], "description": "Both."})
    core, _, view = filled.tasks
    assert (core.covers, view.depends_on) == (("1", "3"), ("core",))
    assert all(words in core.text for words in ("Task 1: Model", "Add a target", "From the lead: Both."))
    assert decisions(WRITTEN, filled) == ["Task core covers 1, 3."]


def test_every_error_is_listed():
    with pytest.raises(PlanError) as error:
        fill(
            {"id": "1", "covers": ["1", "4", "9"], "files": ["../x", "vendor/a.py", "conftest.py"]},
            {"id": "4", "depends_on": ["ghost"]},
        )
    lines = str(error.value).splitlines()
    expected = [
        "3 is covered 0",
        "4 is covered 2",
        "'9'",
        "two apart",
        "ghost",
        "../x",
        "vendor/a.py",
    ]
    assert len(lines) == len(expected) and all(map(str.__contains__, lines, expected))


def test_a_cycle_with_a_stated_dependency_is_refused():
    with pytest.raises(PlanError, match="1 -> 4 -> 1"):
        fill({"id": "1", "depends_on": ["4"]}, {"id": "3"}, {"id": "4"})


def test_files_that_nobody_names_are_everything_and_none_are_nothing():
    plan = read_plan(b"## Task 1: A\n## Task 2: B\nFiles: none\n## Task 3: C\nFiles: none\n", "p.md")
    filled = fill({"id": "1", "kind": "check"}, {"id": "2"}, {"id": "3", "kind": "change"}, plan=plan)
    assert [(group.files, group.steps[0].kind) for group in groups(filled)] == [
        (("**",), "check"),
        ((), "check"),
        (("**",), "change"),
    ]
    with pytest.raises(PlanError, match="owns no file"):
        read_plan(b"## Task 1: A\nFiles: none\nKind: change\n", "p.md")


def test_no_task_can_land_with_a_persons_work():
    with pytest.raises(PlanError, match="no agent builds"):
        fill({"id": "1", "lands_with": "3"}, {"id": "3", "kind": "manual"}, {"id": "4"})


def test_the_lead_may_depend_on_what_has_landed():
    filling = Filling.model_validate({"tasks": [{"id": "b", "title": "B", "depends_on": ["a"]}]})
    assert apply_filling(GOAL, filling, [], landed=["a"]).tasks[0].depends_on == ()


def test_the_lead_writes_the_tasks_of_a_goal():
    filled = fill(
        {"id": "a", "title": "Export", "files": ["a.py"]}, {"id": "b", "description": "Link it."}, plan=GOAL
    )
    assert [(t.title, t.depends_on) for t in filled.tasks] == [("Export", ()), ("Link it.", ("a",))]
    assert decisions(GOAL, filled)[0] == 'Task a is new: "Export"; owns a.py.'


@pytest.mark.parametrize("entries", [[], [{"id": "a"}], [{"id": "fix-1", "title": "A"}]])
def test_a_goal_needs_real_tasks(entries):
    with pytest.raises(PlanError):
        fill(*entries, plan=GOAL)


def test_null_counts_as_left_out():
    filled = fill({"id": 1, "title": "Export", "lands_with": None, "verify": None}, plan=GOAL)
    assert filled.tasks[0].lands_with == ""
