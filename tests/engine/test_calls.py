"""Calls that are not made: for a finding that is settled, and for a change that is approved."""

from dataclasses import replace

import pytest

from teamgate.engine import commands
from teamgate.plan.model import Task
from tests.engine.script import CONFIRMED, REFUTED, Script, task, verdict

BOTH = [{"name": "code", "stage": "both"}]


@pytest.mark.parametrize(("findings", "answers"), [(5, [CONFIRMED]), (5, [REFUTED, CONFIRMED]), (200, [])])
def test_the_first_finding_that_stands_settles_a_review(findings, answers):
    script = Script()
    script.reply("1 review", verdict(*(f"claim {n}" for n in range(findings)), minor=["small"]))
    for answer in answers:
        script.reply("1 skeptic", answer)
    assert script.pending == ["1 build"] and ("minor", "code", "small") in script.told(1)


@pytest.mark.parametrize(("command", "skeptics"), [("it fails", 0), ("it passes", 1)])
def test_a_command_that_fails_needs_no_skeptic(command, skeptics):
    script = Script()
    finding = {"severity": "major", "claim": "wrong", "command": command}
    script.reply("1 review", {"verdict": "request_changes", "findings": [finding]})
    script.until("1 build")
    assert len(script.past("1 skeptic")) == skeptics
    assert ("its output" in script.told(1)[0][2]) == (not skeptics)


def test_a_later_review_is_told_what_the_last_one_read():
    script = Script()
    first = script.reply("1 review", verdict("wrong"))
    assert script.until("1 review").extra["last_read"] == {"parent": "base", "commit": first.commit}


@pytest.mark.parametrize(("patch", "reviews"), [("same", 1), ("other", 2)])
def test_an_approval_moves_to_a_base_on_which_the_diff_reads_the_same(patch, reviews):
    script = Script().always(1, patch="same")
    script.play()
    script._blobs["newer"] = {}
    onto = commands.NewBase(commit="newer", branch="main", parents={script[1].commit: "base"})
    script.always(1, patch=patch).apply(commands.Retry(script.run.spec, onto=onto))
    assert script.play().state == "ready" and len(script.past("1 review")) == reviews


@pytest.mark.parametrize(("tasks", "final_reviews"), [(1, 0), (2, 1)])
def test_a_plans_only_task_is_not_read_again_at_the_end(tasks, final_reviews):
    script = (
        Script(*(task(n + 1) for n in range(tasks)), review=BOTH)
        .always(1, change="all")
        .always("", change="all")
    )
    assert script.play().state == "ready" and len(script.past("final review")) == final_reviews


@pytest.mark.parametrize(
    "written", [task(1), Task("1", "Part 1", states_files=False)], ids=["complete", "filled"]
)
def test_new_shared_text_restarts_no_turn_and_voids_the_approvals(written):
    script = Script(written)
    if script.pending == ["final fill"]:
        script.reply("final fill", {"tasks": [{"id": "1", "files": ["1.py"]}]})
    turn, before, spec = script.until("1 build"), script[1].task_hash, script.run.spec
    script.apply(commands.Amend(replace(spec, written=replace(spec.written, text="In other words"))))
    assert script.jobs == [turn] and script[1].task_hash != before


def test_an_approval_does_not_pass_to_another_commit_that_reads_the_same():
    script = Script(task(1), task(2)).always(2, patch="same").hold("1 build", "2 land")
    script.until("2 land")
    script._blobs["newer"] = {}
    script.apply(commands.UserCommit("2", "another"))
    script.apply(
        commands.Retry(script.run.spec, onto=commands.NewBase(commit="newer", branch="main", parents={}))
    )
    assert script.until("2 review").subject.head == "another"


def test_a_plans_only_task_is_read_again_if_the_plans_text_has_changed():
    script = Script(review=BOTH).always(1, change="all").always("", change="all")
    script.until("final gate")
    spec = script.run.spec
    script.apply(commands.Amend(replace(spec, written=replace(spec.written, text="Never log a token"))))
    assert script.until("final review")


def test_lookahead_starts_from_a_copy_of_the_conversation():
    script = Script(task(1), task(2, needs=[1]), team={"lookahead": True}).hold("1 review")
    script.until("2 build")
    assert script[2].forked_from == script[1].conversation != script[2].conversation
