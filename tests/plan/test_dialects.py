"""Plans written for other tools."""

import json

import pytest

from teamgate.errors import PlanError
from teamgate.plan.graph import groups, team_size
from teamgate.plan.model import EVERYTHING, Plan
from teamgate.plan.read import read_plan


def read(text: str) -> Plan:
    return read_plan(text.encode(), "p.md")


def read_json(value: object) -> Plan:
    return read_plan(json.dumps(value).encode(), "p.json")


def ids(plan: Plan) -> list[str]:
    return [task.id for task in plan.tasks]


def test_superpowers():
    plan = read("""# Cart
## Task overview: three parts
### Task 1 — Model
**Files:**

- Create: `cart/model.py` (add `Cart.total`)
- Modify: `cart/db.py:13-16,66-79`、`cart/log.py`（`warn`）
- Rename: `old.py` → `new.py`
- Test: extend `tests/test_cart.py`.
- Reference: `docs/cart.md`

- [ ] **Step 1**
Run: `pytest | tail`
**Verify:** the `total` field is right
#### Task 1.1: A step
### Task 2a: View
**文件：**
- Modify: `~/.config/cart.toml`
### Task 3: Ship
**DEPENDENCY: Task 1 must land first**
""")
    model, view, ship = plan.tasks
    assert (plan.dialect, ids(plan), model.title) == ("superpowers", ["1", "2a", "3"], "Model")
    assert model.files == (
        "cart/model.py",
        "cart/db.py",
        "cart/log.py",
        "old.py",
        "new.py",
        "tests/test_cart.py",
    )
    assert model.states_files and not model.verify and "A step" in model.text
    assert (view.files, view.states_files) == ((), False) and "p.md:17: ~/.config" in plan.warnings[0]
    assert (ship.requires, ship.depends_on, ship.states_order) == (("1",), ("1", "2a"), False)


def test_ralphex_validation_commands_check_every_task():
    plan = read(
        "## Validation Commands\n- `go vet`\n- Tests: `go test ./...`\n"
        "### Task 1: A\n- [x] a\n### Task 2: B\n- [~] b"
    )
    assert plan.dialect == "ralphex"
    assert [(t.verify, t.done) for t in plan.tasks] == [
        (("go vet", "go test ./..."), done) for done in (True, False)
    ]


def test_phases_that_each_count_from_one():
    plan = read("## Phase A\n### Task 1: A\n## Phase B\n### Task 1: B\n")
    assert ids(plan) == ["1", "1-2"] and "p.md:4" in plan.warnings[0]


@pytest.mark.parametrize(
    ("between", "warning"),
    [
        ("```md\n## Task 9: Sample\n```", "p.md:3: task 9 is read as a sample"),
        ("<!--\n## Task 9: Dropped\n-->", "p.md:3: task 9 is read as a sample"),
        ("```markdown\n```sh\nmake\n```\n## Task 1: Sample\n```", None),
        ("````\n```\n## Task 2: Sample\n```\n````", None),
        ("- ```sh\n  make\n  ```", None),
        ("<div> a --> b", None),
        ("```python\nx = 1", "p.md:4: task 2 is read as a task, though it is inside the fence"),
        ("```", "opens on line 2"),
    ],
)
def test_fences_neither_add_nor_hide_a_task(between, warning):
    plan = read(f"## Task 1: A\n{between}\n## Task 2: B\nFiles: b.py\n```sh\nmake\n```\n## Task 3: C\n")
    assert ids(plan) == ["1", "2", "3"] and plan.tasks[1].files == ("b.py",)
    assert warning in plan.warnings[0] if warning else not plan.warnings


def test_a_leaked_heading_does_not_end_a_task():
    first, _ = read("## Task 1: A\n## Usage\nmore\n\nTask 2: B\n---------\n").tasks
    assert first.text.endswith("more")


def test_spec_kit():
    plan = read("""# Tasks
## Phase 1: Setup
- [X] **T001** Set up Node.js as plan.md says
## Phase 2: Core
- [ ] T002 [P] [US1] Add a screen in app/(tabs)/home.tsx
- [ ] T003 [P] Add `src/b.ts`,
  wrapped over two lines
- [ ] T003a Join them in src/c.ts (depends on T001)
### Checks
- [ ] No T-id here
```
- [ ] T002 again
```
""")
    assert (plan.dialect, ids(plan)) == ("spec-kit", ["T001", "T002", "T003", "T003a"])
    assert [t.files for t in plan.tasks] == [(), ("app/(tabs)/home.tsx",), ("src/b.ts",), ("src/c.ts",)]
    assert [t.depends_on for t in plan.tasks] == [(), ("T001",), ("T001",), ("T002", "T003", "T001")]
    assert plan.tasks[1].title.startswith("Add a screen") and "wrapped" in plan.tasks[2].text
    assert plan.tasks[0].done and team_size(groups(plan)) == 2
    assert [warning[:8] for warning in plan.warnings] == ["p.md:10:"]


def test_spec_kit_with_a_heading_for_each_task():
    assert ids(read("### T001: A\n- [ ] a\n### T002 — B\n")) == ["T001", "T002"]
    assert ids(read("- [ ] T001 A\n- [ ] T002 B\n### T002 in detail\n")) == ["T001", "T002"]


def test_kiro():
    plan = read("""- [x] 1. Model
- [x] 1.1 Write src/model.ts
  - _Requirements: 2.1_
- [ ]* 1.2 Optional test

- [-] 2. View
  - [ ] 2.1 Draw
    - [ ] 1. A step of a step
""")
    assert (plan.dialect, ids(plan)) == ("kiro", ["1", "2"])
    assert [(t.title, t.done, t.depends_on) for t in plan.tasks] == [
        ("Model", True, ()),
        ("View", False, ("1",)),
    ]
    assert plan.tasks[0].files == ("src/model.ts",) and groups(plan)[0].files == EVERYTHING


def test_a_checkpoint_may_change_nothing_but_our_own_form_must_say_so():
    titles = ["Checkpoint - All green", "Verify the export", "Run all tests", "Checkpoint store", "Run jobs"]
    plan = read("".join(f"- [ ] {number}. {title}\n" for number, title in enumerate(titles, 1)))
    assert [task.kind for task in plan.tasks] == ["check"] * 3 + ["change"] * 2
    assert read("## Task 1: Verify the export\n").tasks[0].kind == "change"


def test_verify_in_a_list_of_files_names_a_file_and_is_never_run():
    (task,) = read(
        "## Task 1: A\n**Files:**\n- Verify: `out/a.json`\n- Modify: `b.py`\n- Verify: `make b`\n"
    ).tasks
    assert (task.files, task.verify) == (("b.py",), ("make b",))


def test_the_order_to_use_another_tool_reaches_no_teammate():
    plan = read(
        "> **For agents:** REQUIRED SUB-SKILL: Use superpowers:executing-plans\n> for this plan.\n\n"
        "**Goal:** Speed.\n## Task 1: A\n"
    )
    assert (plan.dialect, plan.text) == ("superpowers", "**Goal:** Speed.")


def test_a_name_and_its_folder_make_one_path():
    assert read("- [ ] T001 Create `Menu.tsx` in `web/parts/`\n").tasks[0].files == ("web/parts/Menu.tsx",)


def test_open_spec():
    plan = read(
        "## 1. Core\n### 1.1 Part\n- [x] a\n## 1.5 Extra\n- [ ] b\n## 2. Docs\n- [ ] 2.1 c\n## Status\nLate."
    )
    assert (plan.dialect, ids(plan), plan.text) == ("openspec", ["1", "1.5", "2"], "## Status\nLate.")
    assert [task.done for task in plan.tasks] == [True, False, False]


@pytest.mark.parametrize(
    "text",
    [
        "## 1. Why\nSlow.\n## 2. How\nCache.\n## 3. Done\n- [ ] quick",
        "# Task: Add login\n\n- [ ] 3 providers work\n- [ ] T-Shirt sizes",
    ],
)
def test_prose_that_only_looks_like_a_list(text):
    plan = read(text)
    assert (plan.dialect, plan.text) == ("free-form", text)


def test_task_master():
    tasks = [
        {"id": 1, "title": "A", "status": "done", "dependencies": []},
        {
            "id": 2,
            "title": "B",
            "testStrategy": "Try it.",
            "dependencies": ["1.2"],
            "subtasks": [{"title": "Sub"}],
        },
    ]
    plan = read_json({"master": {"tasks": tasks}, "next": {"tasks": tasks}})
    assert [(t.id, t.done, t.depends_on) for t in plan.tasks] == [("1", True, ()), ("2", False, ("1",))]
    assert "Try it." in plan.tasks[1].text and "Sub" in plan.tasks[1].text and "'next'" in plan.warnings[0]
    assert read_json({"tasks": tasks}).tasks == plan.tasks


def test_ralph_runs_by_priority():
    stories = [
        {"id": "US-1", "title": "A", "priority": "P2", "acceptanceCriteria": ["It works"]},
        {"id": "US-2", "title": "B", "priority": 1},
    ]
    plan = read_json({"project": "Shop", "description": "Why", "userStories": stories})
    assert (plan.title, plan.dialect, ids(plan)) == ("Shop", "ralph-prd", ["US-1", "US-2"])
    assert [group.id for group in groups(plan)] == ["US-2", "US-1"] and "- It works" in plan.tasks[0].text


@pytest.mark.parametrize(
    "data", [b"{", b"{}", b'{"tasks": []}', b'{"userStories": [1]}', b'[{"id": "\\ud800"}]']
)
def test_other_json_is_refused(data):
    with pytest.raises(PlanError, match=r"p\.json"):
        read_plan(data, "p.json")


def test_spec_kit_ids_with_marks_around_them():
    plan = read("- [ ] T001[P] a\n- [ ] [P] T002 [US1] b\n- [x] ✅ T003 c\n- [ ] t004：d\n- [ ] [T005] e\n")
    assert ids(plan) == ["T001", "T002", "T003", "t004", "T005"]
    assert [task.title for task in plan.tasks] == list("abcde")
    assert plan.tasks[1].depends_on == ()


def test_ralphex_closing_tasks_that_kept_the_letter_n():
    plan = read("### Task 1: A\n### Task N: Verify acceptance criteria\n### Task N+1: Update documentation\n")
    assert ids(plan) == ["1", "N", "N+1"]
    assert plan.tasks[1].kind == "check"


def test_the_last_task_keeps_steps_of_its_own_level():
    plan = read("### Task 1: A\n### Step 1: Write\nthe test\n### Notes\nfor all\n")
    assert "the test" in plan.tasks[0].text
    assert "for all" in plan.text


@pytest.mark.parametrize(
    "text",
    [
        "## Task 1: A\n\n## Final task: B\n",
        "## 1. A\n- [ ] 1.1 a\n```py\n## 2. B\n- [ ] 2.1 b\n",
    ],
)
def test_what_may_be_a_lost_task_is_named(text):
    assert len(read(text).warnings) == 1


def test_one_heading_for_several_tasks_is_refused():
    with pytest.raises(PlanError, match=r"p\.md:3: this looks like a task"):
        read("## Task 1: A\n\n## Tasks 2-3: B\n")


@pytest.mark.parametrize(
    "overview",
    ["| Task | Depends on |\n|--|--|\n| 1 | 3 |\n| Task 3: C | 1 |", "- **Task 3** depends on Task 1"],
)
def test_dependencies_stated_outside_the_tasks(overview):
    plan = read(f"{overview}\n\n## Task 1: A\n## Task 2: B\n## Task 3: C\n")
    assert [task.requires for task in plan.tasks] == [(), (), ("1",)]


def test_a_choice_may_carry_a_remark():
    assert read("## Task 1: A\nKind: manual (needs a login)\n").tasks[0].kind == "manual"


def test_openspec_sections_that_are_called_phases():
    plan = read("## Phase 1: Model\n- [x] 1.1 a\n## Phase 2 — View\n- [ ] 2.1 b\n")
    assert [(task.id, task.title, task.done) for task in plan.tasks] == [
        ("1", "Model", True),
        ("2", "View", False),
    ]
