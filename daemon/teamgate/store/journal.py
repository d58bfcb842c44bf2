"""What a change of state means, in words. These are the run ref's commit messages, and so `teamgate log`."""

from collections.abc import Iterator

from teamgate.engine import commands
from teamgate.engine.exceptions import ruled_since
from teamgate.engine.jobs import Ask, Committed, Event, Finished, Job, ProviderRefused, TurnEnded
from teamgate.engine.phases import PHASES
from teamgate.engine.state import (
    PLAN,
    Answer,
    Candidate,
    GateResult,
    Probed,
    Proof,
    ReviewResult,
    Run,
    TaskProgress,
)
from teamgate.text import one_line
from teamgate_gates.built_in import VERIFY

VERBS = {"pass": "passed", "exception": "found exceptions", "fail": "failed", "error": "could not run"}
DETAIL = 300  # characters


def of_command(run: Run, command: commands.Command) -> Iterator[str]:
    match command:
        case commands.Amend(spec):
            verb = "restored" if spec.fingerprint == run.spec.fingerprint else "amended"
            yield f"plan: {verb} by {spec.commit[:8]}"
        case commands.Resume():
            yield "run: resumed"
        case commands.Retry(note=note, onto=onto):
            yield (
                "run: retried" + (f" onto {onto.commit[:8]}" if onto else "") + (f": {note}" if note else "")
            )
        case commands.Allow(task=task):
            yield f"task {task}: you allowed its exceptions" if task else "run: you allowed the exceptions"
        case commands.UserCommit(task, head):
            yield f"task {task}: you committed {head[:8]} on its branch"
        case commands.Cancel() if run.ended:
            yield "run: its push is not tried again"
        case commands.MovePlan(path):
            yield f"plan: moved to {path}"
        case commands.Warn(text) if text:
            yield f"plan: {text}"


def of_event(run: Run, job: Job, event: Event) -> Iterator[str]:
    who = _who(job.task)
    aside = " in mid-turn" if run.work(job.task).state == "working" else ""
    match event:
        case Committed():
            yield f"{who}: new commit {event.head[:8]}"
        case TurnEnded() | ProviderRefused():
            yield f"{who}: {_call(job, event.answer)}"
        case Answer() if event.phase != "review" or event.reply is None:  # a review's result has its own line
            yield f"{who}: {_call(job, event)}"
        case Candidate() if event.conflicts and not aside:
            yield f"{who}: conflicts in {', '.join(event.conflicts)[:DETAIL]}"
        case Candidate() if not aside:
            yield from (f"{who}: {_gate(each, '')}" for each in event.built_in if each.is_red)
        case GateResult() if event.mends:
            yield f"{who}: gate {event.name} changed {', '.join(each.path for each in event.mends)[:DETAIL]}"
        case GateResult():
            yield f"{who}: {_gate(event, ' without its change' if event.stage == 'before' else aside)}"
        case Probed():
            yield from (f"{who}: {text}" for text in event.runs)
        case Proof():
            verb = "fails" if event.fails else "shows nothing"
            yield f"{who}: a finding's command {verb}: {event.command[:DETAIL]}"
        case Finished():
            pushed = f"pushed {run.branch}" if event.pushed else ""
            yield from (f"run: {text}" for text in (pushed, event.pull_request, event.error) if text)


def of_change(
    old: Run | None, new: Run, changed: list[tuple[TaskProgress | None, TaskProgress]]
) -> Iterator[str]:
    if old is None:
        yield f"plan: {new.spec.path} starts at {new.base[:8]}"
    known = set(old.notices if old else ())
    yield from (f"plan: warning: {notice}" for notice in new.notices if notice not in known)
    # What ends one task comes before what it lets start.
    for before, work in sorted(changed, key=lambda pair: pair[1].state == "working"):
        yield from (f"{_who(work.id)}: {text}" for text in _of_work(before or TaskProgress(work.group), work))
    if old and (keys := old.config.trusted().differences(new.config)) and new.state != "paused":
        yield f"run: goes on with {', '.join(keys)} as you last accepted them"
    state, reason = (old.state, old.reason) if old else ("running", None)
    if new.state != state or (new.reason not in (reason, None) and not new.outcome):
        yield f"run: {new.state}" + (f": {new.reason}" if new.reason else "")


def _of_work(before: TaskProgress, work: TaskProgress) -> Iterator[str]:
    yield from map(_review, work.reviews[len(before.reviews) :])
    if before.rounds and (granted := work.granted[len(before.granted) :]):
        yield f"the lead grants {', '.join(granted)}"
    for each in ruled_since(before, work):
        verb = (
            f"is allowed by the {' and the '.join(each.allowed_by)}" if each.allowed_by else "is not allowed"
        )
        yield f"exception in {each.exception.file or 'the tests'} {verb}: {each.exception.claim[:DETAIL]}"
    for flag in (flag for flag in work.flags if flag not in before.flags):
        yield f"flag {flag.kind}{f' in {flag.file}' if flag.file else ''}: {flag.claim[:DETAIL]}"
    if work.state == "queued" and work.reason and work.reason != before.reason:
        yield work.reason
    if work.id == PLAN:
        if work.attempt != before.attempt:
            yield "the final stage starts"
    elif work.state == "working" and work.attempt != before.attempt:
        what = "approach" if work.phase == "approach" else f"round {work.rounds}"
        what = f"tests, {what}" if work.phase == "tests" else what
        yield f"{what} starts: {work.group.steps[work.step].title}"
    elif work.state == "merged" != before.state:
        yield f"merged as {work.commit[:8]}"
    elif work.state != before.state and work.state in ("blocked", "skipped", "withdrawn"):
        yield work.state + (f": {work.reason}" if work.reason else "")


def _who(task: str) -> str:
    return f"task {task}" if task else "plan"


def _call(job: Job, answer: Answer) -> str:
    role, reply, took = PHASES[answer.phase].role, answer.reply, f"({answer.seconds:.1f} s)"
    if reply is None:
        return f"the {role}'s call failed: {answer.error[-DETAIL:]}"
    if isinstance(job, Ask) and answer.phase == "skeptic" and job.extra["exceptions"]:
        agrees = "agrees" if reply["verdict"] == "refuted" else "does not agree"
        return f"the skeptic {agrees} that the plan needs its exceptions {took}"
    if isinstance(job, Ask) and answer.phase == "skeptic":
        return f'the skeptic finds "{one_line(job.extra["claim"])[:DETAIL]}" {reply["verdict"]} {took}'
    if "status" in reply:
        return f"the {role} reports {reply['status']} {took}"
    return f"{role}, {answer.phase}: {reply.get('verdict', 'done')} {took}"


def _review(review: ReviewResult) -> str:
    if review.verdict == "request_changes":
        claims = "; ".join(str(finding) for finding in review.findings if finding.stops)
        return f"review {review.name} objects: {claims[:DETAIL]}"
    return f"review {review.name} {'approves' if review.verdict == 'approve' else 'gave no verdict'}"


def _gate(result: GateResult, when: str) -> str:
    name = f"{result.name} `{result.command[:80]}`" if result.name == VERIFY else result.name
    detail = f" ({result.seconds:.1f} s)" if result.command else f": {result.output[:DETAIL]}"
    return f"gate {name} {VERBS[result.result]}{when}{detail}"
