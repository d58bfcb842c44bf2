"""What a change of state means, in words. These are the run ref's commit messages, and so `teamgate log`."""

from collections.abc import Iterator

from teamgate.engine.jobs import Ask, Committed, Event, Finished, Job, Refused, Turned
from teamgate.engine.phases import PHASES
from teamgate.engine.state import WHOLE, Answer, Candidate, GateResult, Run, Work

VERBS = {"pass": "passed", "fail": "failed", "error": "could not run"}


def of_event(job: Job, event: Event) -> Iterator[str]:
    who = _who(job.task)
    match event:
        case Committed():
            yield f"{who}: new commit {event.head[:8]}"
        case Turned(answer=answer) | Refused(answer=answer) if answer.reply is None:
            yield f"{who}: the {PHASES[answer.phase].role}'s call failed: {answer.error[-300:]}"
        case Turned(answer=Answer(reply=dict(reply)) as answer):
            yield f"{who}: the {PHASES[answer.phase].role} reports {reply['status']} ({answer.seconds:.1f} s)"
        case Answer() if isinstance(job, Ask) and (event.phase != "review" or event.reply is None):
            said = (
                event.reply.get("verdict", "done")
                if event.reply is not None
                else f"failed: {event.error[-300:]}"
            )
            yield f"{who}: {PHASES[event.phase].role}, {event.phase}: {said} ({event.seconds:.1f} s)"
        case Candidate() if event.conflicts:
            yield f"{who}: conflicts in {', '.join(event.conflicts[:5])}"
        case Candidate():
            yield from (_gate(who, result) for result in event.built_in if result.result != "pass")
        case GateResult():
            yield _gate(who, event)
        case Finished():
            yield from (f"run: {text}" for text in (event.pull_request, event.error) if text)


def of_change(old: Run | None, new: Run, changed: list[tuple[Work | None, Work]]) -> Iterator[str]:
    for before, work in changed:
        who = _who(work.id)
        for ruling in work.rulings[len(before.rulings) if before else 0 :]:
            claims = "; ".join(str(finding) for finding in ruling.findings if finding.stops)[:300]
            verdict = {
                "approve": "approves",
                "request_changes": f"objects: {claims}",
                "error": "gave no verdict",
            }
            yield f"{who}: review {ruling.name} {verdict[ruling.verdict]}"
        if before and (granted := work.granted[len(before.granted) :]):
            yield f"{who}: the lead grants {', '.join(granted)}"
        if work.id == WHOLE:
            if before and work.attempt != before.attempt:
                yield "plan: the final stage starts"
        elif work.state == "working" and (not before or before.attempt != work.attempt):
            what = {
                "approach": "approach",
                "tests": f"tests, round {work.rounds}",
                "build": f"round {work.rounds}",
            }
            yield f"{who}: {what[work.phase]} starts: {work.unit.steps[work.step].title}"
        elif (
            before
            and before.state != work.state
            and work.state in ("merged", "blocked", "skipped", "withdrawn")
        ):
            detail = (
                f" as {work.commit[:8]}"
                if work.state == "merged"
                else f": {work.reason}"
                if work.reason
                else ""
            )
            yield f"{who}: {work.state}{detail}"
    if new.state != (old.state if old else "running") or (
        old and new.reason not in (old.reason, None) and not new.outcome
    ):
        yield f"run: {new.state}" + (f": {new.reason}" if new.reason else "")


def _who(task: str) -> str:
    return f"task {task}" if task else "plan"


def _gate(who: str, result: GateResult) -> str:
    name = f"{result.name} `{result.command[:80]}`" if result.name == "verify" else result.name
    detail = f" ({result.seconds:.1f} s)" if result.command else f": {result.output[:300]}"
    return f"{who}: gate {name} {VERBS[result.result]}{detail}"
