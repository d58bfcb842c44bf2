"""A tester's work: its tests must fail by assertion, and are then frozen."""

from dataclasses import replace

from teamgate.engine import gating, merge_queue, rounds
from teamgate.engine.state import Feedback, TaskProgress
from teamgate.engine.update import Update
from teamgate_gates.built_in import BENCHMARK


def advance(update: Update, work: TaskProgress) -> None:
    if (candidate := gating.candidate_on(update, work, update.run.tip)) is None:
        return
    if candidate.conflicts or gating.red(candidate.built_in):
        merge_queue.reject(update, work, candidate)
        return
    results = []
    # All of them first, so that a formatter has had its say before the tests are frozen.
    for gate in (gate for gate in gating.task_gates(update.config, work.group) if gate.name != BENCHMARK):
        if (result := gating.outcome(update, work, gate, candidate)) is None:
            return
        results.append((gate, result))
    faults = gating.red(result for _, result in results)
    for gate in (gate for gate, result in results if result.by_assertion):
        if (before := gating.outcome_before(update, work, gate, candidate)) is None:
            return
        if not before.by_assertion or update.run.spec.written.red_base:
            frozen = {path: blob for path, blob in candidate.blobs if blob}
            notes = tuple(each for each in work.feedback if each.kind in ("note", "answer", "grant"))
            ready = replace(work, phase="build", frozen=frozen, conversation="", feedback=notes)
            rounds.begin_turn(update, replace(ready, rounds=work.rounds_before))
            return
    if faults and all(fault.result == "error" for fault in faults):
        rounds.block(update, work, gating.describe(faults[0]), "tools")
    else:
        output = faults[0].output if faults else ""
        why = (
            "the new tests fail, but the output shows no new failed assertion"
            if faults
            else "the new tests already pass"
        )
        rounds.send_back(update, work, why, Feedback("tests", output, "broken" if faults else "passing"))
