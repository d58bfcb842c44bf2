"""What counts as an approval, and what it takes to drop a finding."""

import pytest

from tests.engine.script import APPROVE, CONFIRMED, REFUTED, SILENCE, Script, task, verdict


def claims(findings):
    return [getattr(each, "finding", each).claim for each in findings]


def objections(script):
    """Those with which task 1 was sent back."""
    assert script.pending == ["1 build"]
    return [text for _, _, text in script.told(1)]


def approval(script):
    [review] = script.until("1 land").reviews
    assert review.verdict == "approve"
    return review


# Who is asked, and about what


def test_reviewers_are_chosen_by_stage_and_by_path():
    script = Script(
        task(1, "ui/page.html", "1.py"),
        review=[
            {"name": "code", "stage": "both"},
            {"name": "ux", "paths": ["ui/"]},
            {"name": "sql", "paths": ["db/"]},
            {"name": "security", "stage": "final"},
        ],
    )
    script.until("1 review")
    assert script.pending == ["1 review code", "1 review ux"]
    script.until("final review")
    assert script.pending == ["final review code", "final review security"]


def test_a_reviewer_sees_the_candidate_through_its_own_agent_and_model():
    agents = {"main": {"kind": "claude"}, "other": {"kind": "codex"}}
    script = Script(agents=agents, review=[{"name": "code", "agent": "other", "model": "large"}])
    job, candidate = script.until("1 review"), script[1].candidate
    assert (job.agent, job.model, job.commit, job.subject) == ("other", "large", candidate.commit, candidate)
    assert (job.extra["earlier"], job.extra["refuted"]) == ([], [])


def test_an_approval_is_bound_to_the_change_and_the_task_and_keeps_minor_findings():
    script = Script()
    script.reply("1 review", verdict(minor=["a typo"]))
    review, work = approval(script), script[1]
    assert (review.change, review.task_hash) == (work.candidate.change, work.task_hash)
    assert (review.subject, review.stage, review.round, review.error) == (work.head, "task", 1, "")
    assert claims(review.findings) == ["a typo"]
    assert not script.past("1 skeptic")


def test_one_reviewers_approval_waits_for_the_other():
    script = Script(review=[{"name": "code"}, {"name": "security"}]).hold("1 review security")
    script.play()
    assert script.pending == ["1 review security"]
    script.reply("1 review security", APPROVE)
    assert [each.name for each in script.until("1 land").reviews] == ["code", "security"]


def test_an_approval_with_a_major_finding_is_an_objection():
    script = Script()
    script.reply("1 review", verdict("it leaks") | APPROVE)
    script.reply("1 skeptic", CONFIRMED)
    assert objections(script) == ["it leaks"]
    assert script[1].reviews[-1].verdict == "request_changes"


def test_a_silent_reviewer_is_asked_once_more_and_then_blocks_the_task():
    script = Script()
    script.reply("1 review", SILENCE, SILENCE)
    assert (script[1].state, script[1].cause) == ("blocked", "tools")
    assert "code" in script[1].reason and "it crashed" in script[1].reason
    script.retry()
    assert approval(script) and len(script.past("1 build")) == 1


@pytest.mark.parametrize(
    ("replies", "word"), [([verdict("it is vague")], "request_changes"), ([SILENCE, SILENCE], "error")]
)
def test_an_advisory_review_gets_no_skeptic_and_stops_nothing(replies, word):
    script = Script(review=[{"name": "code"}, {"name": "docs"}])
    script.reply("1 review docs", *replies)
    assert [each.verdict for each in script.until("1 land").reviews] == ["approve", word]
    assert not script.past("1 skeptic")


# A diff in parts


def in_two_parts():
    script = Script()
    script.candidate(1, parts=(("a",), ("b",)))
    return script


def test_one_parts_approval_waits_for_the_other():
    script = in_two_parts()
    assert script.reply("1 review", APPROVE).part == 0
    assert script.pending == ["1 review code"]
    assert script.reply("1 review", APPROVE).part == 1
    assert approval(script)


@pytest.mark.parametrize("replies", [[APPROVE, verdict("it leaks")], [verdict("it leaks"), APPROVE]])
def test_one_parts_objection_rejects_the_whole(replies):
    script = in_two_parts()
    script.reply("1 review", *replies)
    assert script.reply("1 skeptic", CONFIRMED).part == 1 - replies.index(APPROVE)
    assert objections(script) == ["it leaks"]
    assert script[1].reviews[-1].verdict == "request_changes"


def test_silence_on_one_part_is_no_verdict_on_the_whole():
    script = in_two_parts()
    script.reply("1 review", APPROVE, SILENCE, SILENCE)
    assert (script[1].state, script[1].reviews[-1].verdict) == ("blocked", "error")
    assert "it crashed" in script[1].reason


# Skeptics


def test_a_finding_falls_when_a_skeptic_refutes_it_and_the_reviewer_agrees():
    script = Script()
    script.reply("1 review", verdict("it leaks", minor=["a typo", "a long line"]))
    skeptic = script.reply("1 skeptic", REFUTED)
    assert (skeptic.extra["claim"], skeptic.extra["doubt"]) == ("it leaks", "")
    second = script.reply("1 review", verdict(minor=["a long line", "a poor name"]))
    assert second.extra["refuted"] == [{"claim": "it leaks", "evidence": "see line 3"}]
    review = approval(script)
    assert [(each.finding.claim, each.evidence) for each in review.dismissed] == [("it leaks", "see line 3")]
    assert claims(review.findings) == ["a typo", "a long line", "a poor name"]
    assert not script.past("1 triage")


@pytest.mark.parametrize(
    "challenge",
    [
        CONFIRMED | {"evidence": "see line 3"},
        {"verdict": "inconclusive", "evidence": "perhaps"},
        {"verdict": "refuted"},
        {"verdict": "refuted", "evidence": " \n"},
        SILENCE,
    ],
)
def test_anything_but_a_refutation_with_evidence_leaves_the_finding_standing(challenge):
    script = Script()
    script.reply("1 review", verdict("it leaks"))
    script.reply("1 skeptic", challenge)
    assert [text.split("\n")[0] for text in objections(script)] == ["it leaks"]


def test_while_one_finding_stands_the_refuted_one_is_not_dropped():
    script = Script()
    script.reply("1 review", verdict("it leaks", "it races"))
    assert script.pending == ["1 skeptic"]
    script.reply("1 skeptic", REFUTED, CONFIRMED)
    assert objections(script) == ["it leaks", "it races"]
    assert not script[1].reviews[-1].dismissed


def refuted_once():
    script = Script()
    script.reply("1 review", verdict("it leaks"))
    script.reply("1 skeptic", REFUTED)
    return script


def test_a_reviewer_that_is_silent_after_the_refutation_has_not_agreed():
    script = refuted_once()
    script.reply("1 review", SILENCE, SILENCE)
    assert objections(script) == ["it leaks"]


def test_a_reviewer_that_insists_prevails_without_another_skeptic():
    script = refuted_once()
    script.reply("1 review", verdict("it leaks", "it races"))
    assert objections(script) == ["it leaks", "it races"]
    assert not script[1].reviews[-1].dismissed


def test_a_finding_that_is_new_in_the_second_review_gets_its_own_skeptic():
    script = refuted_once()
    script.reply("1 review", verdict("it races"))
    assert script.reply("1 skeptic", CONFIRMED).extra["claim"] == "it races"
    assert objections(script) == ["it races"]
    assert claims(script[1].reviews[-1].dismissed) == ["it leaks"]


def refuted_twice():
    script = refuted_once()
    script.reply("1 review", verdict("it races"))
    script.reply("1 skeptic", REFUTED)
    return script


def test_the_new_finding_can_fall_too():
    script = refuted_twice()
    third = script.reply("1 review", APPROVE)
    assert [each["claim"] for each in third.extra["refuted"]] == ["it leaks", "it races"]
    assert claims(approval(script).dismissed) == ["it leaks", "it races"]


def test_a_finding_that_is_new_in_the_third_review_stands_unchallenged():
    script = refuted_twice()
    script.reply("1 review", verdict("it hangs"))
    assert objections(script) == ["it hangs"]
    assert claims(script[1].reviews[-1].dismissed) == ["it leaks"]


def test_each_part_has_its_own_skeptics_in_the_second_review_too():
    script = in_two_parts().hold("1 skeptic")
    script.reply("1 review", verdict("it leaks"), verdict("it leaks"))
    script.reply("1 skeptic", REFUTED, REFUTED)
    script.reply("1 review", verdict("it races"), verdict("it hangs"))
    assert [job.extra["claim"] for job in script.jobs] == ["it races", "it hangs"]


# Later rounds


def rejected(**settings):
    script = Script(**settings)
    script.reply("1 review code", verdict("it leaks", minor=["a typo"]))
    script.until("1 build")
    return script


def test_a_reviewer_is_reminded_of_its_own_earlier_objections_only():
    script = rejected(review=[{"name": "code"}, {"name": "security"}])
    assert script.until("1 review code").extra["earlier"] == ["it leaks"]
    assert script.until("1 review security").extra["earlier"] == []


def test_the_same_change_handed_in_again_gets_no_other_reviewer():
    script = rejected()
    script.hand_in_unchanged(1)
    script.until("1 build")
    assert objections(script) == ["it leaks", "a typo"] * 2
    assert len(script.past("1 review")) == 1


def test_a_retry_gets_the_same_change_a_new_review():
    script = Script(team={"rounds": 1})
    script.reply("1 review", verdict("it leaks"))
    assert script.play().state == "blocked"
    script.retry()
    script.hand_in_unchanged(1)
    assert approval(script)


def test_a_change_that_a_landing_has_altered_is_reviewed_anew():
    script = Script(task(1), task(2)).hold("1 review")
    script.play()
    assert script[2].state == "queued"
    script.reply("1 review", verdict("it leaks"))
    script.hold("1 build").candidate(2, change="another change")
    assert [each.change for each in script.until("2 land").reviews] == ["another change"]
    assert len(script.past("2 review")) == 2


def test_an_objection_is_recorded_in_the_word_that_notes_use():
    script = Script(review=[{"name": "code"}, {"name": "docs"}])
    script.reply("1 review docs", verdict("it is stale") | APPROVE)
    script.play()
    assert {each.name: each.verdict for each in script[1].reviews} == {
        "code": "approve",
        "docs": "request_changes",
    }
