"""The final stage: every gate again, a review of the whole diff, and the tasks that mend what fails."""

from dataclasses import replace

from teamgate.engine import gating, review, rounds
from teamgate.engine.state import STUCK, Candidate, GateResult, Outcome, Work, digest
from teamgate.engine.update import Board
from teamgate.plan.model import Task, Unit
from teamgate_gates.paths import overlap

MOST_FIXES = 2


def advance(board: Board) -> tuple[Outcome, str | None] | None:
    """How the run ends, once that is known. Every task has settled."""
    run = board.run
    stuck = [work.id for work in run.tasks.values() if work.state in STUCK]
    left = f"not landed: {', '.join(stuck)}" if stuck else None
    if not run.landed:
        return ("blocked", left) if stuck else ("ready", "the plan leaves nothing for an agent to do")
    if run.whole.head != run.tip:
        number = run.whole.rounds + 1
        board.put(replace(run.whole, head=run.tip, rounds=number, attempt=run.whole.attempt + 1))
        return None
    if (whole := gating.candidate_on(board, run.whole, run.base)) is None:
        return None
    if (results := _gate(board, whole)) is None:
        return None
    faults = gating.red(results)
    if errors := [fault for fault in faults if fault.result == "error"]:
        return "partial", f"at the end, {gating.describe(errors[0])}"
    if faults:
        return _mend(board, [f"The check `{fault.command}` fails:\n\n{fault.output}" for fault in faults])

    board.checkpoint(f"before final review {run.whole.rounds}")
    if (rulings := review.panel(board, run.whole, whole, "final")) is None:
        return None
    board.checkpoint(f"after final review {run.whole.rounds}")
    # One that an earlier review flagged has not gone away by not being repeated.
    since = (ruling for ruling in run.whole.rulings if ruling.attempt > run.whole.attempt_before)
    flagged = [each.finding for ruling in since for each in ruling.flagged]
    found = review.standing(rulings)
    if to_fix := [f"The {name} review found: {finding}" for name, finding in found if finding not in flagged]:
        return _mend(board, to_fix)
    if flagged:
        return "partial", f"a finding outside the plan needs you: {flagged[0]}"
    if mute := [ruling for ruling in rulings if ruling.required and ruling.verdict != "approve"]:
        return "partial", f"the final {mute[0].name} review gave no verdict: {mute[0].error}"
    still_red = [f"in the gate {each.name}, {each.output}" for each in results if each.output]
    return ("partial", left) if stuck else ("ready", rounds.shorten("; ".join(still_red)) or None)


def _gate(board: Board, whole: Candidate) -> list[GateResult] | None:
    """All at once, and never from the cache."""
    run, work = board.run, board.run.whole
    known = {
        (result.name, result.command): result for result in work.results if result.attempt == work.attempt
    }
    gates = gating.final_gates(run.config, (run.tasks[id].unit for id in run.landed))
    missing = [gate for gate in gates if (gate.name, gate.run) not in known]
    board.jobs += (
        gating.check_of(board, work, gate, whole, "final") for gate in missing[: 2 * run.config.limits.gates]
    )
    return None if missing else [known[gate.name, gate.run] for gate in gates]


def _mend(board: Board, faults: list[str]) -> tuple[Outcome, str] | None:
    run = board.run
    last = run.tasks.get(f"fix-{run.fixes}")
    if run.fixes - run.fixes_before >= MOST_FIXES or (last and last.state == "blocked"):
        return "partial", rounds.shorten(f"the final stage fails. {faults[0]}")
    id, title, text = f"fix-{run.fixes + 1}", "Mend what the final stage found", "\n\n".join(faults)
    merged = [run.tasks[id] for id in run.landed]
    files = tuple(dict.fromkeys(path for work in merged for path in work.unit.files))
    granted = tuple(dict.fromkeys(path for work in merged for path in work.granted))
    frozen = {path: blob for work in merged for path, blob in work.frozen.items()}
    # Tests that were frozen stay so, unless a later task changed them with its reviewer's approval.
    now = dict(run.whole.candidate.blobs) if run.whole.candidate else {}
    frozen = {path: blob for path, blob in frozen.items() if now.get(path) == blob}
    restricted = tuple(
        path
        for path in dict.fromkeys(path for work in merged for path in work.unit.restricted)
        if not any(overlap(w.unit.files, [path]) and not overlap(w.unit.restricted, [path]) for w in merged)
    )
    unit = Unit(
        id, (Task(id, title, text, files),), title, files, restricted, verify=(), needs=(), follows=()
    )
    board.run = replace(run, fixes=run.fixes + 1)
    board.put(Work(unit, intent=digest(text), granted=granted, frozen=frozen))
    return None
