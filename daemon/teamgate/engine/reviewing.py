"""The reviewers of one change, the skeptics of their findings, and the lead's sorting of final ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from teamgate.config import Config, Review
from teamgate.engine.board import Asker, Board, Heard
from teamgate.engine.replies import Challenge, Finding, Sorting, Triage, Verdict
from teamgate.engine.state import Candidate, Dismissal, Ruling, Stage, Work, digest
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
        review.name, "approve", subject.change, work.intent, subject.head, stage, work.attempt, work.rounds,
        review.required,
    )  # fmt: skip
    own = [ruling for ruling in work.rulings if ruling.name == review.name]
    for ruling in own:
        if (ruling.change, ruling.intent, ruling.attempt) == (subject.change, work.intent, work.attempt):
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
        ruling, objections = self._of(first.reply), first.reply.objections
        if not objections or not self.blank.required:
            return ruling
        if (sorting := self._triage(objections)) is None:
            return None
        challenges = [self._challenge(n, finding, sorting.get(n)) for n, finding in enumerate(objections, 1)]
        if None in challenges:
            return None
        refuted = tuple(
            Dismissal(each, proof) for each, proof in zip(objections, challenges, strict=True) if proof
        )
        flagged = tuple(
            Dismissal(finding, sorting[n].reason)
            for n, finding in enumerate(objections, 1)
            if n in sorting and sorting[n].action == "flag"
        )
        if len(refuted) < len(objections):
            return replace(ruling, flagged=flagged)
        # The skeptics alone drop nothing: the reviewer must agree.
        shown = [{"claim": str(each.finding), "evidence": each.evidence} for each in refuted]
        if (second := self._review(f"{self.key}.refuted", shown)) is None:
            return None
        if second.reply is None or second.reply.objections:
            return replace(self._of(second.reply) if second.reply else ruling, flagged=flagged)
        minor = dict.fromkeys(f for f in (*first.reply.findings, *second.reply.findings) if not f.stops)
        return replace(self.blank, findings=tuple(minor), dismissed=refuted)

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
