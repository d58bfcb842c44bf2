"""What teammates, reviewers and the lead had to say, sorted by what came of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from teamgate.engine.checkpoint import statuses
from teamgate.engine.replies import ReviewFinding
from teamgate.engine.state import ReviewResult, TaskProgress

Kind = Literal[
    "flagged", "open", "concern", "decision", "grant", "refuted", "fixed", "advisory", "minor", "unsaved"
]


@dataclass(frozen=True, slots=True)
class Remark:
    kind: Kind
    task: str  # empty for the whole plan
    text: str
    file: str = ""
    line: int | None = None
    review: str = ""
    why: str = ""  # the reason for a decision or a flag; the evidence for a refutation


def remarks(works: Iterable[TaskProgress]) -> list[Remark]:
    """Each once, though later rounds often repeat it."""
    current = (work for work in works if work.state != "withdrawn")
    return list(dict.fromkeys(each for work in current for each in (*_of_builders(work), *_of_reviews(work))))


def _of_builders(work: TaskProgress) -> Iterator[Remark]:
    for status in statuses(work):
        unnamed = [status.summary or "It named none."] if status.status == "DONE_WITH_CONCERNS" else []
        yield from (Remark("concern", work.id, text) for text in status.concerns or unnamed)
        for call in status.decisions:
            yield Remark("decision", work.id, call.choice, call.file, call.line, why=call.reason)
    yield from (Remark("grant", work.id, path) for path in work.granted)
    if work.unsaved:
        yield Remark("unsaved", work.id, work.unsaved)


def _of_reviews(work: TaskProgress) -> Iterator[Remark]:
    last = {review.name: review for review in work.reviews if review.verdict != "error"}
    refuted = {each.finding for review in work.reviews for each in review.dismissed}

    def remark(kind: Kind, review: ReviewResult, finding: ReviewFinding, why: str = "") -> Remark:
        return Remark(kind, work.id, finding.claim, finding.file, finding.line, review.name, why)

    for review in work.reviews:
        final = last.get(review.name, review)
        flags = {each.finding: each.evidence for each in review.flagged}
        yield from (remark("refuted", review, each.finding, each.evidence) for each in review.dismissed)
        for finding in review.findings:
            if not finding.stops:
                yield remark("minor", review, finding)
            elif not review.required:
                yield remark("advisory", review, finding)
            elif review is final:
                yield remark(
                    "flagged" if finding in flags else "open", review, finding, flags.get(finding, "")
                )
            elif final.verdict == "approve" and finding not in refuted:
                yield remark("fixed", review, finding)
