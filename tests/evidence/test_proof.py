"""What a note's entries say, and when they prove a commit."""

from dataclasses import replace

import pytest

from teamgate.engine.replies import ReviewFinding
from teamgate.engine.state import Dismissal, GateResult, ReviewResult
from teamgate.evidence import proof
from teamgate.store.format import MALFORMED

ENTRY = {
    "plan": "work",
    "task": "1",
    "base": "b" * 40,
    "spec": "c" * 40,
    "intent": "i",
    "gates": ["unit: make"],
    "reviews": [],
    "sandbox": True,
    "removes_tests": False,
}
GATE = GateResult("unit", "pass", "tree", "head", "make", seconds=1.2345)
REVIEW = ReviewResult("code", "approve", "change", "0123456789abcdef-and-more", "head", "task", 1, 1)


# Entries


def test_the_signed_statement_keeps_its_bytes_so_that_old_signatures_hold():
    assert proof.LandedRecord(**ENTRY).statement("abc") == (
        f'{{"base": "{"b" * 40}", "commit": "abc", "gates": ["unit: make"], "intent": "i", "plan": "work", '
        f'"removes_tests": false, "reviews": [], "sandbox": true, "spec": "{"c" * 40}", "task": "1", '
        '"teamgate": 1}\n'
    )


def test_the_last_record_counts_and_its_plan_is_read_as_text():
    note = {"landed": [ENTRY, ENTRY, ENTRY | {"plan": 7, "signature": "any"}]}
    assert proof.record_in(note) == proof.LandedRecord(**ENTRY | {"plan": "7"})
    assert proof.record_in({"landed": []}) is None


@pytest.mark.parametrize("edit", [{"base": "--all"}, {"spec": "c" * 12}, {"base": "B" * 40}, {"more": 1}])
def test_a_record_with_anything_but_full_ids_and_known_keys_is_malformed(edit):
    with pytest.raises(MALFORMED):
        proof.record_in({"landed": [ENTRY | edit]})


def test_a_gates_entry_has_only_what_there_is_to_say():
    said = {"name": "unit", "result": "pass", "tree": "tree"}
    assert proof.gate_item(replace(GATE, command=""), sandbox=False) == ("gate", said)
    assert proof.gate_item(GATE, sandbox=True) == ("gate", said | {"run": "make", "seconds": 1.23})
    assert proof.gate_item(replace(GATE, stage="final"), sandbox=True)[1]["stage"] == "final"


def test_of_a_long_output_the_entry_keeps_the_end_without_escapes():
    output = proof.gate_item(replace(GATE, output="x" * 9000 + "\x1b[31m2 failed"), True)[1]["output"]
    assert output.endswith("x2 failed") and len(output) < 2000


def test_a_reviews_entry_has_each_finding_on_one_line():
    finding = ReviewFinding(severity="minor", file="a.py", line=3, claim="a\ntypo")
    review = replace(REVIEW, findings=(finding,), dismissed=(Dismissal(finding, "no\nsuch"),), error="a\nb")
    said = {"name": "code", "verdict": "approve", "change": "change", "intent": "0123456789abcdef"}
    assert proof.review_item(REVIEW) == ("review", said)
    assert proof.review_item(review)[1] == said | {
        "findings": ["minor: a.py:3: a typo"],
        "refuted": ["a.py:3: a typo (no such)"],
        "error": "a b",
    }


@pytest.mark.parametrize(
    ("verdict", "stage", "required", "table"),
    [
        ("request_changes", "task", True, "review"),
        ("request_changes", "task", False, "objection"),
        ("error", "final", True, "objection"),
        ("approve", "final", False, "review"),
    ],
)
def test_an_objection_that_does_not_bear_on_landing_stands_apart(verdict, stage, required, table):
    name, entry = proof.review_item(replace(REVIEW, verdict=verdict, stage=stage, required=required))
    assert (name, entry.get("stage", "task")) == (table, stage)


# Proof

NO_GATE, NO_REVIEW = "no pass of the gate `unit: make unit` for its tree", "no code approval for its change"


@pytest.fixture
def note(history):
    return history.note(history.land())


def lacks(history, note, commit=None):
    return proof.missing_evidence(history.repo, commit or history.tip, note, proof.record_in(note))


@pytest.mark.parametrize(
    ("table", "edit", "says"),
    [
        ("gate", {"result": "fail"}, NO_GATE),
        ("gate", {"result": "error"}, NO_GATE),
        ("gate", {"run": "true"}, NO_GATE),
        ("gate", {"tree": "another"}, NO_GATE),
        ("gate", {"stage": "before"}, NO_GATE),
        ("review", {"verdict": "error"}, NO_REVIEW),
        ("review", {"change": "another"}, NO_REVIEW),
        ("review", {"intent": "another"}, NO_REVIEW),
        ("review", {"stage": "final"}, NO_REVIEW),
    ],
)
def test_only_a_pass_or_an_approval_of_this_very_thing_counts(history, note, table, edit, says):
    note[table][-1] |= edit
    assert lacks(history, note) == says


@pytest.mark.parametrize(
    ("table", "red", "says"),
    [("gate", {"result": "fail"}, NO_GATE), ("review", {"verdict": "error"}, NO_REVIEW)],
)
def test_the_newest_entry_counts_but_not_one_of_a_later_stage(history, note, table, red, says):
    good = note[table][-1]
    note[table] = [good | red, *note[table], good | red | {"stage": "final"}]
    assert lacks(history, note) == ""
    note[table].append(good | red)
    assert lacks(history, note) == says


def test_a_note_with_no_evidence_lacks_every_piece(history, note):
    assert lacks(history, {"landed": note["landed"]}).endswith(f"{NO_GATE}; {NO_REVIEW}")


def test_a_note_for_another_tree_is_told_apart(history, note):
    assert "amended or rebased" in lacks(history, note, history.commit(history.run.base, {"1.py": "other"}))


def test_no_note_proves_a_merge_or_a_root(history, note):
    for parents in ([], [history.run.base, history.first]):
        commit = history.repo.write_commit(history.repo.tree_of(history.tip), parents, "The same tree")
        assert "one parent" in lacks(history, note, commit)
