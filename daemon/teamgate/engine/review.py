"""The reviewers of one change, the skeptics of their findings, and the lead's sorting of final ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from teamgate.config import Config, Review
from teamgate.engine.replies import Challenge, Finding, Sorting, Triage, Verdict
from teamgate.engine.state import Candidate, Dismissal, Ruling, Stage, Work, digest
from teamgate.engine.update import Asker, Board, Heard
from teamgate_gates.paths import matches


def roster(config: Config, stage: Stage, paths: Sequence[str]) -> list[Review]:
    return [
        review
        for review in config.review
        if review.stage in (stage, "both")
        and (not review.paths or any(matches(review.paths, p) for p in paths))
    ]


def panel(board: Board, work: Work, subject: Candidate, stage: Stage) -> list[Ruling] | None:
    """Every reviewer's ruling, once all have spoken. They work side by side."""
    rulings = [
        _ruling(board, work, subject, stage, review) for review in roster(board.config, stage, subject.paths)
    ]
    known = [ruling for ruling in rulings if ruling]
    if new := tuple(ruling for ruling in known if ruling not in work.rulings):
        board.put(replace(work, rulings=work.rulings + new))
        return None
    return known if len(known) == len(rulings) else None


def standing(rulings: Iterable[Ruling]) -> list[tuple[str, Finding]]:
    return [
        (each.name, finding)
        for each in rulings
        if each.required
        for finding in each.findings
        if finding.stops
    ]


def _ruling(board: Board, work: Work, subject: Candidate, stage: Stage, review: Review) -> Ruling | None:
    blank = Ruling(
        review.name,
        "approve",
        subject.change,
        work.intent,
        subject.subject,
        stage,
        work.attempt,
        work.rounds,
        review.required,
    )
    own = [ruling for ruling in work.rulings if ruling.name == review.name]
    for ruling in own:
        # Handing in the same change again does not get it another reviewer.
        stands = ruling.verdict == "request_changes" and ruling.attempt > work.attempt_before
        is_same = (ruling.change, ruling.intent) == (subject.change, work.intent)
        if is_same and (stands or ruling.attempt == work.attempt):
            return ruling
    earlier = [str(finding) for ruling in own for finding in ruling.findings if finding.stops]
    key = f"{review.name}.{work.attempt}.{digest(subject.change, work.intent)[:8]}"
    parts = [
        _Hearing(
            Asker(board, work, subject.commit, subject, part, review), f"{key}.{part + 1}", blank, earlier
        ).hold()
        for part in range(subject.parts)
    ]
    heard = [part for part in parts if part]
    if len(heard) < len(parts):
        return None
    verdicts = {part.verdict for part in heard}
    return replace(
        blank,
        verdict="error"
        if "error" in verdicts
        else "approve"
        if verdicts == {"approve"}
        else "request_changes",
        findings=tuple(finding for part in heard for finding in part.findings),
        dismissed=tuple(each for part in heard for each in part.dismissed),
        flagged=tuple(each for part in heard for each in part.flagged),
        error=next((part.error for part in heard if part.error), ""),
    )


@dataclass(frozen=True)
class _Hearing:
    """One reviewer on one part of the diff."""

    ask: Asker
    key: str
    blank: Ruling
    earlier: list[str]

    def hold(self) -> Ruling | None:
        if (first := self._review(self.key, [])) is None:
            return None
        if first.reply is None:
            return replace(self.blank, verdict="error", error=first.error)
        return self._contest(first.reply, ()) if self.blank.required else self._of(first.reply)

    def _contest(self, verdict: Verdict, dropped: tuple[Dismissal, ...]) -> Ruling | None:
        """`dropped` are those that this reviewer has already given up."""
        ruling, objections = replace(self._of(verdict), dismissed=dropped), verdict.objections
        if not objections:
            return ruling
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
            return replace(ruling, flagged=flagged)
        # The skeptics alone drop nothing: the reviewer must agree.
        shown = [{"claim": str(each.finding), "evidence": each.evidence} for each in (*dropped, *refuted)]
        if (second := self._review(f"{self.key}.refuted", shown)) is None:
            return None
        if second.reply is None:
            return replace(ruling, flagged=flagged)
        minor = tuple(
            each for each in verdict.findings if not each.stops and each not in second.reply.findings
        )
        again = second.reply.model_copy(update={"findings": (*minor, *second.reply.findings)})
        insists = {each.claim for each in again.objections} & {each.claim for each in objections}
        if insists or (again.objections and dropped):
            return replace(self._of(again), dismissed=dropped, flagged=flagged)
        # What it finds only now gets its own skeptics, once.
        return replace(self, key=f"{self.key}.new")._contest(again, (*dropped, *refuted))

    def _of(self, verdict: Verdict) -> Ruling:
        word = "request_changes" if verdict.objections else verdict.verdict
        return replace(self.blank, verdict=word, findings=verdict.findings)

    def _review(self, key: str, refuted: list[dict[str, str]]) -> Heard[Verdict] | None:
        extra: dict[str, Any] = {"review": self.blank.name, "earlier": self.earlier, "refuted": refuted}
        return self.ask.twice("review", key, Verdict, **extra)

    def _triage(self, objections: tuple[Finding, ...]) -> dict[int, Sorting] | None:
        if self.blank.stage != "final":
            return {}
        numbered = [{"number": n, "claim": str(finding)} for n, finding in enumerate(objections, 1)]
        if (heard := self.ask.once("triage", self.key, Triage, findings=numbered)) is None:
            return None
        return {each.number: each for each in heard.reply.findings} if heard.reply else {}

    def _challenge(self, number: int, finding: Finding, sorting: Sorting | None) -> str | None:
        """The evidence that refutes `finding`, or the empty string if it stands."""
        doubt = sorting.reason if sorting and sorting.action == "dismiss" else ""
        heard = self.ask.once("skeptic", f"{self.key}.{number}", Challenge, claim=str(finding), doubt=doubt)
        if heard is None:
            return None
        return heard.reply.evidence.strip() if heard.reply and heard.reply.verdict == "refuted" else ""
