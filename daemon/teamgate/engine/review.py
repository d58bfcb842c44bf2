"""The reviewers of one change, the skeptics of their findings, and the lead's sorting of final ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Any

from teamgate.config import Config, Review
from teamgate.engine import exceptions
from teamgate.engine.amending import task_hash
from teamgate.engine.jobs import Prove
from teamgate.engine.replies import Challenge, ChangeVerdict, ReviewFinding, Sorting, Triage
from teamgate.engine.state import (
    Candidate,
    Dismissal,
    GateException,
    ReviewResult,
    Run,
    Stage,
    TaskProgress,
    digest,
    flag_id,
)
from teamgate.engine.update import CallResult, Calls, Update
from teamgate_gates.change import Flag
from teamgate_gates.paths import matches

MOST_CHALLENGED = 8  # findings; of more, it is not worth asking whether every one is false
MOST_PROOFS, MOST_MINOR = 3, 20


def reviewers_for(config: Config, stage: Stage, paths: Sequence[str]) -> list[Review]:
    """Only `review = []` lets a task land with no review."""
    found = listed_for(config, stage, paths)
    is_covered = stage != "task" or not config.review or any(review.required for review in found)
    return found if is_covered else [config.default_review, *found]


def listed_for(config: Config, stage: Stage, paths: Sequence[str]) -> list[Review]:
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


def in_words(reviews: Iterable[ReviewResult], name: str, finding: ReviewFinding) -> str:
    """With its proof, if it has one."""
    proof = next((each.proofs.get(str(finding)) for each in reviews if each.name == name), None)
    return f"{finding}\n\n{indent(proof, '    ')}" if proof else str(finding)


def minor_findings(reviews: Iterable[ReviewResult]) -> list[tuple[str, ReviewFinding]]:
    found = [
        (each.name, finding)
        for each in reviews
        for finding in each.findings
        if not (each.required and finding.stops)
    ]
    return found[:MOST_MINOR]


def _result(
    update: Update, work: TaskProgress, subject: Candidate, stage: Stage, review: Review
) -> ReviewResult | None:
    pending = exceptions.for_review(update.run, work, subject, review)
    blank = ReviewResult(
        name=review.name,
        verdict="approve",
        change=subject.change,
        task_hash=work.task_hash,
        subject=subject.subject,
        stage=stage,
        attempt=work.attempt,
        round=work.rounds,
        required=review.required,
        asked=tuple(each.id for each in pending),
        shown=tuple(flag_id(each) for each in work.flags if each.kind != "still-red"),
        notes=len(work.notes),
        parent=subject.parent,
        commit=subject.commit,
        patch=subject.patch,
    )
    own = [result for result in work.reviews if result.name == review.name]
    if known := next((result for result in reversed(own) if _still_counts(result, blank, work)), None):
        return known
    if approval := _approval_of_the_same(update.run, work, own, blank):
        minor = approval.findings if approval.stage == stage else ()
        return replace(blank, findings=minor, allowed=approval.allowed, settled=approval.settled)
    earlier = [_with_command(finding) for result in own for finding in result.findings if finding.stops]
    basis = digest(subject.change, work.task_hash, *blank.asked, *blank.shown)
    key = f"{review.name}.{work.attempt}.{basis[:8]}"
    parts, since = [], _last_read(own, blank)
    for number in range(len(subject.parts)):
        ask = Calls(update, work, subject.commit, subject, number, review)
        shown = [each for each in pending if number in _parts_with(subject, each.file)]
        flags = [each for each in work.flags if number in _parts_with(subject, each.file)]
        parts.append(_PartReview(ask, f"{key}.{number + 1}", blank, earlier, shown, flags, since).result())
    return None if None in parts else _combined(blank, [part for part in parts if part])


def _still_counts(old: ReviewResult, wanted: ReviewResult, work: TaskProgress) -> bool:
    """Handing in the same change again does not get it another reviewer."""
    if (old.change, old.task_hash, old.required) != (wanted.change, wanted.task_hash, wanted.required):
        return False
    is_current, is_since_retry = old.attempt == work.attempt, old.attempt > work.attempt_before
    if old.verdict != "approve":  # it may have objected to an exception that the person has since allowed
        stands = old.verdict == "request_changes" and is_since_retry
        return old.asked == wanted.asked and (is_current or stands)
    if not {*wanted.asked, *wanted.shown} <= {*old.asked, *old.shown}:
        return False
    is_kept = old.stage == "task" and old.notes == wanted.notes and (is_since_retry or not wanted.asked)
    return is_current or is_kept


def _with_command(finding: ReviewFinding) -> str:
    return f"{finding}\n\n{indent(f'$ {finding.command}', '    ')}" if finding.command else str(finding)


def _approval_of_the_same(
    run: Run, work: TaskProgress, own: list[ReviewResult], wanted: ReviewResult
) -> ReviewResult | None:
    """Nobody is asked again about what they have approved: on another base, or as the whole of a plan."""
    tasks = [each for each in run.tasks.values() if each.state != "withdrawn"]
    if not own and wanted.stage == "final" and len(tasks) == 1 and not work.notes:
        judged = (each for each in reversed(tasks[0].reviews) if each.name == wanted.name)
        old = next(judged, None)
        asked = run.spec.plan and task_hash(run.spec.plan, tasks[0].group)  # its text may have changed since
        is_same = old is not None and (old.change, old.task_hash) == (wanted.change, asked)
    elif old := own[-1] if own else None:
        # Only git has moved it: it is the teammate's same commit, or a replay of the one that landed.
        is_same_work = old.parent != wanted.parent and (
            old.subject == wanted.subject or work.head == work.commit
        )
        has_moved = is_same_work and bool(old.patch) and old.patch == wanted.patch
        is_same = has_moved or (old.stage == "final" and old.change == wanted.change)
        is_same = is_same and (old.task_hash, old.notes) == (wanted.task_hash, wanted.notes)
    if not (old and is_same and old.verdict == "approve" and old.required == wanted.required):
        return None
    return old if {*wanted.asked, *wanted.shown} <= {*old.allowed, *old.shown} else None


def _last_read(own: list[ReviewResult], wanted: ReviewResult) -> dict[str, str]:
    """A task that was reworded is read whole again. The whole plan's text changes with each new task."""
    old = own[-1] if own else None
    if not old or not old.commit or old.verdict == "error":
        return {}
    is_same_task = old.stage == "final" or (old.task_hash, old.notes) == (wanted.task_hash, wanted.notes)
    return {"parent": old.parent, "commit": old.commit} if is_same_task else {}


def _parts_with(subject: Candidate, file: str) -> list[int]:
    return [number for number, paths in enumerate(subject.parts) if file in paths] or [0]


def _combined(blank: ReviewResult, parts: list[ReviewResult]) -> ReviewResult:
    """Every part must approve, and every part that was asked about an exception must allow it."""
    verdicts = {part.verdict for part in parts}
    refused = {id for part in parts for id in part.asked if id not in part.allowed}
    return replace(
        blank,
        verdict="error"
        if "error" in verdicts
        else "approve"
        if verdicts == {"approve"}
        else "request_changes",
        findings=tuple(finding for part in parts for finding in part.findings),
        dismissed=tuple(each for part in parts for each in part.dismissed),
        flagged=tuple(each for part in parts for each in part.flagged),
        error=next((part.error for part in parts if part.error), ""),
        allowed={id: why for part in parts for id, why in part.allowed.items() if id not in refused},
        settled={id: why for part in parts for id, why in part.settled.items()},
        proofs={claim: output for part in parts for claim, output in part.proofs.items()},
    )


@dataclass(frozen=True)
class _PartReview:
    """One reviewer on one part of the diff."""

    ask: Calls
    key: str
    blank: ReviewResult
    earlier: list[str]
    exceptions: list[GateException]
    flags: list[Flag]
    since: dict[str, str]  # the `parent` and `commit` that this review last read, if any

    def result(self) -> ReviewResult | None:
        if (first := self._review(self.key, [])) is None:
            return None
        if first.reply is None:
            return replace(self.blank, verdict="error", error=first.error)
        return self._contest(first.reply, ()) if self.blank.required else self._of(first.reply)

    def _contest(self, verdict: ChangeVerdict, dropped: tuple[Dismissal, ...]) -> ReviewResult | None:
        """`dropped` are those that this reviewer has already given up."""
        result, objections = replace(self._of(verdict), dismissed=dropped), verdict.objections
        if not objections:
            return result
        if (sorting := self._triage(objections)) is None:
            return None
        reasons = {n: each.reason for n, each in sorting.items() if each.action == "flag"}
        flagged = tuple(Dismissal(each, reasons[n]) for n, each in enumerate(objections, 1) if n in reasons)
        if (proofs := self._proofs(objections)) is None:
            return None
        if proofs or len(objections) > MOST_CHALLENGED:
            return replace(result, flagged=flagged, proofs=proofs)
        refuted: list[Dismissal] = []
        # One at a time, as the first that stands settles the review. The lead's doubts come last.
        for number in sorted(
            range(1, len(objections) + 1), key=lambda n: n in sorting and sorting[n].action == "dismiss"
        ):
            finding = objections[number - 1]
            if (found := self._challenge(number, finding, sorting.get(number))) is None:
                return None
            if found.verdict != "refuted" or not found.evidence.strip():
                how = (
                    {str(finding): found.evidence} if found.verdict == "confirmed" and found.evidence else {}
                )
                return replace(result, flagged=flagged, proofs=how)
            refuted.append(Dismissal(finding, found.evidence.strip()))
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

    def _of(self, verdict: ChangeVerdict) -> ReviewResult:
        word = "request_changes" if verdict.objections else verdict.verdict
        asked = tuple(each.id for each in self.exceptions)
        reasons = {each.id.strip(): each.reason.strip() for each in verdict.allow}
        allowed = {id: reasons[id] for id in asked if reasons.get(id)}
        said = {each.id.strip(): each.reason.strip() for each in verdict.settle}
        settled = {id: said[id] for id in map(flag_id, self.flags) if said.get(id)}
        result = replace(self.blank, verdict=word, findings=tuple(dict.fromkeys(verdict.findings)))
        return replace(result, asked=asked, allowed=allowed, settled=settled)

    def _review(self, key: str, refuted: list[dict[str, str]]) -> CallResult[ChangeVerdict] | None:
        extra: dict[str, Any] = {"review": self.blank.name, "earlier": self.earlier, "refuted": refuted}
        extra["last_read"] = self.since
        return self.ask.twice(
            "review", key, ChangeVerdict, exceptions=self.exceptions, flags=self.flags, **extra
        )

    def _triage(self, objections: tuple[ReviewFinding, ...]) -> dict[int, Sorting] | None:
        if self.blank.stage != "final":
            return {}
        numbered = [{"number": n, "claim": str(finding)} for n, finding in enumerate(objections, 1)]
        if (called := self.ask.once("triage", self.key, Triage, findings=numbered)) is None:
            return None
        return {each.number: each for each in called.reply.findings} if called.reply else {}

    def _proofs(self, objections: tuple[ReviewFinding, ...]) -> dict[str, str] | None:
        """The output of each finding's command that fails."""
        update, work, subject = self.ask.update, self.ask.work, self.ask.subject
        assert subject
        known = {each.command: each for each in work.proofs if each.tree == subject.tree}
        shown = [each for each in objections if each.command.strip()][:MOST_PROOFS]
        missing = [each.command for each in shown if each.command not in known]
        version = update.run.spec.gate_config_version
        update.jobs += (
            Prove(work.id, each, subject.tree, version, subject.commit, subject.parent) for each in missing
        )
        if missing:
            return None
        return {
            str(each): f"$ {each.command}\n{known[each.command].output}"
            for each in shown
            if known[each.command].fails
        }

    def _challenge(self, number: int, finding: ReviewFinding, sorting: Sorting | None) -> Challenge | None:
        doubt = sorting.reason if sorting and sorting.action == "dismiss" else ""
        called = self.ask.once(
            "skeptic", f"{self.key}.{number}", Challenge, claim=str(finding), doubt=doubt, exceptions=[]
        )
        if called is None:
            return None
        return called.reply or Challenge(verdict="inconclusive")
