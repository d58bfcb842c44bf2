"""Who has allowed each exception of a change: the person, or its reviewers and for most kinds a skeptic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from teamgate.config import Review
from teamgate.engine.replies import Challenge
from teamgate.engine.state import (
    PLAN,
    Candidate,
    ExceptionResult,
    GateException,
    GateResult,
    ReviewResult,
    Run,
    TaskProgress,
    digest,
)
from teamgate.engine.update import Calls, Update
from teamgate_gates.paths import matches

CLAIM = "This change removes a test or alters a guarded file, and the plan does not need that."
MOST_NAMED = 3  # in a reason; `status` and the report list them all


@dataclass(frozen=True, slots=True)
class Ruling:
    results: tuple[ExceptionResult, ...]
    refused: tuple[ExceptionResult, ...] = ()  # for the teammate to undo; any others wait for the person


def needs_more_than_review(kind: str) -> bool:
    return kind != "unowned"


def sees(review: Review, file: str) -> bool:
    return review.required and (not review.paths or matches(review.paths, file))


def before_review(run: Run, work: TaskProgress, candidate: Candidate) -> tuple[ExceptionResult, ...]:
    """Each exception, lifted if the person has allowed it."""
    # The person's word is for the teammate's commit, and so outlasts what lands beneath it.
    same = (each for each in work.allowed if each.change == candidate.change or each.subject == work.head)
    given = {each.exception.id: each.reason for each in same}
    groups = [run.tasks[id].group for id in run.landed] if work.id == PLAN else [work.group]
    removes_tests = any(group.removes_tests for group in groups)
    results = []
    for each in candidate.exceptions:
        reason = given.get(each.id, "")
        if each.is_named:
            reason = "The plan lists this file"
        elif each.kind == "test" and removes_tests:
            reason = "The plan says that tests are removed"
        result = ExceptionResult(each, candidate.change, candidate.subject)
        results.append(replace(result, allowed_by=("person",), reason=reason) if reason else result)
    return tuple(results)


def for_review(run: Run, work: TaskProgress, candidate: Candidate, review: Review) -> list[GateException]:
    pending = (each.exception for each in before_review(run, work, candidate) if not each.allowed_by)
    return [each for each in pending if sees(review, each.file)]


def rule(
    update: Update, work: TaskProgress, subject: Candidate, reviews: Sequence[ReviewResult]
) -> Ruling | None:
    """Once every review has a verdict. None while a skeptic is at work."""
    results = [
        each if each.allowed_by else _by_reviewers(each, reviews)
        for each in before_review(update.run, work, subject)
    ]
    asked = {id for review in reviews for id in review.asked}
    refused = tuple(e for e in results if not e.allowed_by and not e.reviews and e.exception.id in asked)
    contested = [each for each in results if not each.allowed_by and each.reviews]
    if not contested:
        return Ruling(tuple(results), refused)
    if refused or any(each.required and each.verdict != "approve" for each in reviews):
        # It goes back anyway, so no skeptic is paid.
        settled = [replace(each, reason="The change went back for other reasons") for each in contested]
    elif update.config.team.exceptions == "person":
        settled = [
            replace(each, reason=f"Only you can allow it. The reviewer would: {each.reason}")
            for each in contested
        ]
    elif (found := _by_skeptic(update, work, subject, reviews, contested)) is None:
        return None
    else:
        settled, refused = found
    by_id = {each.exception.id: each for each in settled}
    return Ruling(tuple(by_id.get(each.exception.id, each) for each in results), refused)


def _by_reviewers(result: ExceptionResult, reviews: Sequence[ReviewResult]) -> ExceptionResult:
    id = result.exception.id
    if not (asked := [review for review in reviews if id in review.asked]):
        return replace(result, reason="No review covers this file, so only the person can allow it")
    if against := [review.name for review in asked if id not in review.allowed]:
        return replace(result, reason=f"The {against[0]} review did not allow it")
    reasons = "; ".join(dict.fromkeys(review.allowed[id] for review in asked))
    result = replace(result, reviews=tuple(review.name for review in asked), reason=reasons)
    return (
        result if needs_more_than_review(result.exception.kind) else replace(result, allowed_by=("reviewer",))
    )


def _by_skeptic(
    update: Update,
    work: TaskProgress,
    subject: Candidate,
    reviews: Sequence[ReviewResult],
    contested: list[ExceptionResult],
) -> tuple[list[ExceptionResult], tuple[ExceptionResult, ...]] | None:
    """All of them as they then stand, and those that are refused. It is not told the reviewers' reasons."""
    exceptions = [each.exception for each in contested]
    # An answer lasts as long as the reviews that it follows.
    basis = digest(subject.change, work.task_hash, len(work.notes), [each.id for each in exceptions])
    key = f"exceptions.{max(review.attempt for review in reviews)}.{basis[:8]}"
    ask = Calls(update, work, subject.commit, subject)
    called = ask.twice("skeptic", key, Challenge, claim=CLAIM, doubt="", exceptions=exceptions)
    if called is None:
        return None
    if called.reply is None:  # no fault of the teammate's
        return [
            replace(each, reason=f"The skeptic gave no verdict: {called.error}") for each in contested
        ], ()
    verdict, evidence = called.reply.verdict, called.reply.evidence.strip()
    if verdict == "refuted" and evidence:
        return [
            replace(each, allowed_by=("reviewer", "skeptic"), evidence=evidence) for each in contested
        ], ()
    finding = "does not call for it" if verdict == "confirmed" else "may not call for it"
    reason = f"A skeptic finds that the plan {finding}" + (f": {evidence}" if evidence else "")
    refused = [replace(each, reason=reason) for each in contested]
    return refused, tuple(refused)


def less_those_ruled_on(run: Run, result: GateResult) -> GateResult:
    """At the end, a task gate finds again the tests that the tasks were allowed to lose."""
    if result.stage != "final" or result.result != "exception":
        return result
    ran_on_each = any((gate.name, gate.stage) == (result.name, "task") for gate in run.config.gate)
    were_allowed = any(
        each.exception.kind == "test" for id in run.landed for each in run.tasks[id].exceptions
    )
    return (
        replace(result, result="pass", output="", exceptions=()) if ran_on_each and were_allowed else result
    )


def ruled_since(before: TaskProgress | None, work: TaskProgress) -> list[ExceptionResult]:
    if before and before.exceptions is work.exceptions:
        return []
    known = set(before.exceptions if before else ())
    return [each for each in work.exceptions if each.reason and each not in known]


def was_refused_before(work: TaskProgress, ruling: Ruling) -> bool:
    """Whether one has come back with nothing changed in its file."""
    earlier = {(each.exception.id, each.exception.blob) for each in work.refused}
    return any((each.exception.id, each.exception.blob) in earlier for each in ruling.refused)


def describe(unlifted: Sequence[ExceptionResult]) -> str:
    named = [": ".join(filter(None, (each.exception.file, each.exception.claim))) for each in unlifted]
    more = f"; and {len(named) - MOST_NAMED} more" if len(named) > MOST_NAMED else ""
    return f"not allowed: {'; '.join(named[:MOST_NAMED])}{more}"


def allow(work: TaskProgress, note: str) -> TaskProgress:
    """The person's word, for the change as it stands."""
    reason = note or "You allowed it with `retry --allow`"
    new = [replace(each, reason=reason) for each in work.unlifted]
    return replace(work, allowed=(*work.allowed, *new))
