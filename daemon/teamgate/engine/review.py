"""The reviewers of one change, the skeptics of their findings, and the lead's sorting of final ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from teamgate.config import Config, Review
from teamgate.engine.replies import Challenge, ReviewFinding, Sorting, Triage, Verdict
from teamgate.engine.state import Candidate, Dismissal, ReviewResult, Stage, TaskProgress, digest
from teamgate.engine.update import CallResult, Calls, Update
from teamgate_gates.paths import matches


def reviewers_for(config: Config, stage: Stage, paths: Sequence[str]) -> list[Review]:
    return [
        review
        for review in config.review
        if review.stage in (stage, "both")
        and (not review.paths or any(matches(review.paths, p) for p in paths))
    ]


def review_all(
    update: Update, work: TaskProgress, subject: Candidate, stage: Stage
) -> list[ReviewResult] | None:
    """Every reviewer's result, once all have answered. They work side by side."""
    reviews = [
        _result(update, work, subject, stage, review)
        for review in reviewers_for(update.config, stage, subject.paths)
    ]
    known = [result for result in reviews if result]
    if new := tuple(result for result in known if result not in work.reviews):
        update.put(replace(work, reviews=work.reviews + new))
        return None
    return known if len(known) == len(reviews) else None


def blocking_findings(reviews: Iterable[ReviewResult]) -> list[tuple[str, ReviewFinding]]:
    return [
        (each.name, finding)
        for each in reviews
        if each.required
        for finding in each.findings
        if finding.stops
    ]


def _result(
    update: Update, work: TaskProgress, subject: Candidate, stage: Stage, review: Review
) -> ReviewResult | None:
    blank = ReviewResult(
        review.name,
        "approve",
        subject.change,
        work.task_hash,
        subject.subject,
        stage,
        work.attempt,
        work.rounds,
        review.required,
    )
    own = [result for result in work.reviews if result.name == review.name]
    for result in own:
        # Handing in the same change again does not get it another reviewer.
        stands = result.verdict == "request_changes" and result.attempt > work.attempt_before
        is_same = (result.change, result.task_hash) == (subject.change, work.task_hash)
        if is_same and (stands or result.attempt == work.attempt):
            return result
    earlier = [str(finding) for result in own for finding in result.findings if finding.stops]
    key = f"{review.name}.{work.attempt}.{digest(subject.change, work.task_hash)[:8]}"
    parts = [
        _PartReview(
            Calls(update, work, subject.commit, subject, part, review), f"{key}.{part + 1}", blank, earlier
        ).result()
        for part in range(subject.parts)
    ]
    called = [part for part in parts if part]
    if len(called) < len(parts):
        return None
    verdicts = {part.verdict for part in called}
    return replace(
        blank,
        verdict="error"
        if "error" in verdicts
        else "approve"
        if verdicts == {"approve"}
        else "request_changes",
        findings=tuple(finding for part in called for finding in part.findings),
        dismissed=tuple(each for part in called for each in part.dismissed),
        flagged=tuple(each for part in called for each in part.flagged),
        error=next((part.error for part in called if part.error), ""),
    )


@dataclass(frozen=True)
class _PartReview:
    """One reviewer on one part of the diff."""

    ask: Calls
    key: str
    blank: ReviewResult
    earlier: list[str]

    def result(self) -> ReviewResult | None:
        if (first := self._review(self.key, [])) is None:
            return None
        if first.reply is None:
            return replace(self.blank, verdict="error", error=first.error)
        return self._contest(first.reply, ()) if self.blank.required else self._of(first.reply)

    def _contest(self, verdict: Verdict, dropped: tuple[Dismissal, ...]) -> ReviewResult | None:
        """`dropped` are those that this reviewer has already given up."""
        result, objections = replace(self._of(verdict), dismissed=dropped), verdict.objections
        if not objections:
            return result
        if (sorting := self._triage(objections)) is None:
            return None
        proofs = [self._challenge(n, finding, sorting.get(n)) for n, finding in enumerate(objections, 1)]
        if None in proofs:
            return None
        refuted = tuple(
            Dismissal(each, proof) for each, proof in zip(objections, proofs, strict=True) if proof
        )
        reasons = {n: each.reason for n, each in sorting.items() if each.action == "flag"}
        flagged = tuple(Dismissal(each, reasons[n]) for n, each in enumerate(objections, 1) if n in reasons)
        if len(refuted) < len(objections):
            return replace(result, flagged=flagged)
        # The skeptics alone drop nothing: the reviewer must agree.
        shown = [{"claim": str(each.finding), "evidence": each.evidence} for each in (*dropped, *refuted)]
        if (second := self._review(f"{self.key}.refuted", shown)) is None:
            return None
        if second.reply is None:
            return replace(result, flagged=flagged)
        minor = tuple(
            each for each in verdict.findings if not each.stops and each not in second.reply.findings
        )
        again = second.reply.model_copy(update={"findings": (*minor, *second.reply.findings)})
        insists = {each.claim for each in again.objections} & {each.claim for each in objections}
        if insists or (again.objections and dropped):
            return replace(self._of(again), dismissed=dropped, flagged=flagged)
        # What it finds only now gets its own skeptics, once.
        return replace(self, key=f"{self.key}.new")._contest(again, (*dropped, *refuted))

    def _of(self, verdict: Verdict) -> ReviewResult:
        word = "request_changes" if verdict.objections else verdict.verdict
        return replace(self.blank, verdict=word, findings=verdict.findings)

    def _review(self, key: str, refuted: list[dict[str, str]]) -> CallResult[Verdict] | None:
        extra: dict[str, Any] = {"review": self.blank.name, "earlier": self.earlier, "refuted": refuted}
        return self.ask.twice("review", key, Verdict, **extra)

    def _triage(self, objections: tuple[ReviewFinding, ...]) -> dict[int, Sorting] | None:
        if self.blank.stage != "final":
            return {}
        numbered = [{"number": n, "claim": str(finding)} for n, finding in enumerate(objections, 1)]
        if (called := self.ask.once("triage", self.key, Triage, findings=numbered)) is None:
            return None
        return {each.number: each for each in called.reply.findings} if called.reply else {}

    def _challenge(self, number: int, finding: ReviewFinding, sorting: Sorting | None) -> str | None:
        """The evidence that refutes `finding`, or the empty string if it stands."""
        doubt = sorting.reason if sorting and sorting.action == "dismiss" else ""
        called = self.ask.once("skeptic", f"{self.key}.{number}", Challenge, claim=str(finding), doubt=doubt)
        if called is None:
            return None
        return called.reply.evidence.strip() if called.reply and called.reply.verdict == "refuted" else ""
