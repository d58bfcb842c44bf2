"""A small plan in each dialect runs as it is, through the lead, to `ready`."""

import json

import pytest

SUPERPOWERS = """\
# Lanterns Implementation Plan

> **For agentic workers:** REQUIRED SUB-SKILL: Use superpowers:executing-plans to implement this plan.

### Task 1: Take the old wick out
**Files:**
- Modify: `lib/core.txt:1-2`

- [ ] **Step 1:** FIRST. The checks fail until the next task.

### Task 2: Put the new wick in
**Files:**
- Create: `lib/part_2.py`

- [ ] **Step 1:** SECOND. Run: `false`

### Task 3: Look over the glass
**Files:** none

### Task 4: Light one in the garden
- [ ] **Step 1:** Take matches.
"""
RAZORBACK = """\
# Lanterns

> REQUIRED SUB-SKILL: Use razorback:executing-plans.

## Task 1: Wick
**Files:**
- Create: `lib/part_1.py` (`Wick`)
- Reference: `notes.md`

**What to build:** FIRST

## Task 2: Glass
**Files:**
- Create: `lib/part_2.py`

**What to build:** SECOND
"""
RALPHEX = """\
# Lanterns

## Validation Commands
- `test -f lib/part_1.py`

## Implementation Steps

### Task 1: Wick
- [ ] FIRST

### Task 2: Glass
- [ ] SECOND
"""
SPEC_KIT = """\
# Tasks: Lanterns

## Phase 1: Setup
- [x] T001 Clear the bench

## Phase 2: User Story 1
- [ ] T002 [P] [US1] FIRST in lib/part_T002.py
- [ ] T003 [P] [US1] SECOND in lib/part_T003.py
"""
KIRO = """\
# Implementation Plan

- [ ] 1. Wick
  - [ ] 1.1 FIRST
    - _Requirements: 2.1_
- [ ] 2. Glass
  - [ ]* 2.1 SECOND
"""
OPENSPEC = "## 1. Wick\n- [ ] 1.1 FIRST\n\n## 2. Glass\n- [ ] 2.1 SECOND\n"
TASK_MASTER = {
    "master": {
        "tasks": [
            {"id": 1, "title": "Glass", "dependencies": [2], "subtasks": [{"id": 1, "title": "SECOND"}]},
            {"id": 2, "title": "Wick", "dependencies": [], "details": "FIRST"},
        ]
    }
}
RALPH = {
    "userStories": [
        {"id": "US-1", "title": "Glass", "priority": 2, "passes": False, "acceptanceCriteria": ["SECOND"]},
        {"id": "US-2", "title": "Wick", "priority": 1, "passes": False, "description": "FIRST"},
    ]
}
FREE_FORM = "# Lanterns\n\n1. FIRST, make a wick.\n2. SECOND, put glass around it.\n"


def run(project, plan):
    path = "plans/work.md" if isinstance(plan, str) else "plans/work.json"
    project.commit({path: plan if isinstance(plan, str) else json.dumps(plan)})
    project.run(plan=path)
    project.teamgate("verify", "team/work")


@pytest.mark.parametrize(
    ("plan", "order"),
    [
        pytest.param(RAZORBACK, ["1", "2"], id="razorback"),
        pytest.param(RALPHEX, ["1", "2"], id="ralphex"),
        pytest.param(OPENSPEC, ["1", "2"], id="openspec"),
        pytest.param(TASK_MASTER, ["2", "1"], id="taskmaster"),
        pytest.param(RALPH, ["US-2", "US-1"], id="ralph"),
        pytest.param(FREE_FORM, ["wick", "glass"], id="free-form"),
    ],
)
def test_tasks_land_in_the_plans_order_and_keep_their_text(project, plan, order):
    project.reply(
        "fill", {"tasks": [{"id": id, "title": id, "files": [f"lib/part_{id}.py"]} for id in order]}
    )
    run(project, plan)
    first, second = project.calls("build")
    assert project.landed() == order
    heard = second.prompt + first.prompt * (plan is FREE_FORM)  # shared text is given once a conversation
    assert "FIRST" in first.prompt and "SECOND" in heard


def test_superpowers_tasks_may_end_red_change_nothing_or_need_a_person(project):
    tasks = [{"id": "1", "lands_with": "2"}, {"id": "2"}, {"id": "3"}, {"id": "4", "kind": "manual"}]
    project.reply("fill", {"tasks": tasks})
    project.cast("build", "echo broken >lib/core.txt; save", task=1)
    project.cast("build", "sh check.sh || signal red; echo sound >lib/core.txt; build", task=2)
    project.cast("build", "true", task=3)
    run(project, SUPERPOWERS)
    assert project.signalled("red")
    assert project.states() == {"1": "merged", "2": "merged", "3": "merged", "4": "manual"}
    assert project.git("rev-list", "--count", "main..team/work") == "2"


def test_spec_kit_tasks_are_grouped_into_one_commit(project):
    project.reply("fill", {"tasks": [{"id": "T002", "covers": ["T002", "T003"]}]})
    run(project, SPEC_KIT)
    (call,) = project.calls("build")
    assert call.brief["task"]["files"] == ["lib/part_T002.py", "lib/part_T003.py"]
    assert project.states() == {"T001": "done", "T002": "merged", "T003": "merged"}


def test_kiro_runs_past_its_checkpoint_even_without_a_lead(project):
    project.cast("fill", "exit 1")
    project.cast("build", "true", task=3)
    run(project, KIRO + "- [ ] 3. Checkpoint - Ensure all tests pass\n")
    assert project.landed() == ["1", "2", "3"]
