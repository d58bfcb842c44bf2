"""The final stage: every gate again, a review of the whole diff, and the tasks that mend what fails."""

from dataclasses import replace

from teamgate.engine import exceptions, gating, review, rounds
from teamgate.engine.state import (
    STUCK,
    Candidate,
    GateResult,
    Outcome,
    TaskProgress,
    digest,
)
from teamgate.engine.update import Update
from teamgate.plan.model import Task, TaskGroup
from teamgate_gates.paths import overlap

MOST_FIXES = 2


def advance(update: Update) -> tuple[Outcome, str | None] | None:
    """How the run ends, once that is known. Every task has settled."""
    run = update.run
    stuck = [work.id for work in run.tasks.values() if work.state in STUCK]
    left = f"not landed: {', '.join(stuck)}" if stuck else None
    if not run.landed:
        return ("blocked", left) if stuck else ("ready", "the plan leaves nothing for an agent to do")
    if run.plan_level.head != run.tip:
        number = run.plan_level.rounds + 1
        update.put(replace(run.plan_level, head=run.tip, rounds=number, attempt=run.plan_level.attempt + 1))
        return None
    if (whole := gating.candidate_on(update, run.plan_level, run.base)) is None:
        return None
    if (results := _gate(update, whole)) is None:
        return None
    faults = gating.red(results)
    if errors := [fault for fault in faults if fault.result == "error"]:
        return "partial", f"at the end, {gating.describe(errors[0])}"
    passed_without = {
        host
        for id in run.landed
        for each in run.tasks[id].results
        if not each.is_red
        for host in each.refused_hosts
    }
    for fault in faults:  # no fix is asked for what the sandbox refused
        if refusal := run.config.sandbox.refusal(
            host for host in fault.refused_hosts if host not in passed_without
        ):
            return "partial", rounds.shorten(f"at the end, {gating.describe(fault)}; {refusal}")
    if faults:
        return _add_fix(update, [f"The check `{fault.command}` fails:\n\n{fault.output}" for fault in faults])

    whole = replace(whole, exceptions=tuple(each for result in results for each in result.exceptions))
    update.checkpoint(f"before final review {run.plan_level.rounds}")
    if (reviews := review.review_all(update, run.plan_level, whole, "final")) is None:
        return None
    update.checkpoint(f"after final review {run.plan_level.rounds}")
    # One that an earlier review flagged has not gone away by not being repeated.
    since = (review for review in run.plan_level.reviews if review.attempt > run.plan_level.attempt_before)
    flagged = [each.finding for review in since for each in review.flagged]
    found = review.blocking_findings(reviews)
    if to_fix := [(name, finding) for name, finding in found if finding not in flagged]:
        texts = [f"The {name} review found: {review.in_words(reviews, name, each)}" for name, each in to_fix]
        minor = (
            f"Minor, so mend it only if that is quick: {each}" for _, each in review.minor_findings(reviews)
        )
        return _add_fix(update, [*texts, *minor])
    if flagged:
        return "partial", f"a finding outside the plan needs you: {flagged[0]}"
    if mute := [review for review in reviews if review.required and review.verdict != "approve"]:
        return "partial", f"the final {mute[0].name} review gave no verdict: {mute[0].error}"
    if (ruling := exceptions.rule(update, run.plan_level, whole, reviews)) is None:
        return None
    if ruling.results != run.plan_level.exceptions:
        update.put(replace(run.plan_level, exceptions=ruling.results))
        return None
    if ruling.refused:
        return _add_fix(update, [f"Undo this, as it is {exceptions.describe(ruling.refused)}"])
    if run.plan_level.unlifted:
        return "partial", rounds.shorten(f"at the end, {exceptions.describe(run.plan_level.unlifted)}")
    passes = (each for each in results if each.result == "pass")
    still_red = [f"in the gate {each.name}, {each.output}" for each in passes if each.output]
    return ("partial", left) if stuck else ("ready", rounds.shorten("; ".join(still_red)) or None)


def _gate(update: Update, whole: Candidate) -> list[GateResult] | None:
    """All at once, and never from the cache."""
    run, work = update.run, update.run.plan_level
    known = {
        (result.name, result.command): result for result in work.results if result.attempt == work.attempt
    }
    gates = gating.final_gates(run.config, (run.tasks[id].group for id in run.landed))
    missing = [gate for gate in gates if (gate.name, gate.run) not in known]
    update.jobs += (
        gating.gate_job(update, work, gate, whole, "final") for gate in missing[: 2 * run.config.limits.gates]
    )
    return None if missing else [known[gate.name, gate.run] for gate in gates]


def _add_fix(update: Update, faults: list[str]) -> tuple[Outcome, str] | None:
    run = update.run
    one_failed = any(work.is_fix and work.state == "blocked" for work in run.tasks.values())
    if run.fixes - run.fixes_before >= MOST_FIXES or one_failed:
        return "partial", rounds.shorten(f"the final stage fails. {faults[0]}")
    id, title, text = f"fix-{run.fixes + 1}", "Mend what the final stage found", "\n\n".join(faults)
    merged = [run.tasks[id] for id in run.landed]
    files = tuple(dict.fromkeys(path for work in merged for path in work.group.files))
    granted = tuple(dict.fromkeys(path for work in merged for path in work.granted))
    named = tuple(dict.fromkeys(path for work in merged for path in work.named))
    frozen = {path: blob for work in merged for path, blob in work.frozen.items()}
    # Tests that were frozen stay so, unless a later task changed them with its reviewer's approval.
    now = dict(run.plan_level.candidate.blobs) if run.plan_level.candidate else {}
    frozen = {path: blob for path, blob in frozen.items() if now.get(path) == blob}
    restricted = tuple(
        path
        for path in dict.fromkeys(path for work in merged for path in work.group.restricted)
        if not any(overlap(w.group.files, [path]) and not overlap(w.group.restricted, [path]) for w in merged)
    )
    group = TaskGroup(
        id, (Task(id, title, text, files),), title, files, restricted, verify=(), needs=(), follows=()
    )
    update.run = replace(run, fixes=run.fixes + 1)
    update.put(
        TaskProgress(group, task_hash=digest(text), is_fix=True, named=named, granted=granted, frozen=frozen)
    )
    return None
