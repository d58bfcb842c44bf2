"""A tester's work: its tests must fail by assertion, and are then frozen."""

from dataclasses import replace

from teamgate.engine import gating, merge_queue, rounds
from teamgate.engine.state import Feedback, Work
from teamgate.engine.update import Board


def advance(board: Board, work: Work) -> None:
    if (candidate := gating.candidate_on(board, work, board.run.tip)) is None:
        return
    if candidate.conflicts or gating.red(candidate.built_in):
        merge_queue.reject(board, work, candidate)
        return
    faults = []
    for gate in gating.task_gates(board.config, work.unit):
        if gate.name == gating.BENCHMARK:
            continue
        if (result := gating.outcome(board, work, gate, candidate)) is None:
            return
        faults += gating.red([result])
        if not result.by_assertion:
            continue
        if (before := gating.outcome_before(board, work, gate, candidate)) is None:
            return
        if not before.by_assertion or board.run.spec.written.red_base:
            frozen = {path: blob for path, blob in candidate.blobs if blob}
            notes = tuple(each for each in work.feedback if each.kind in ("note", "answer"))
            ready = replace(work, phase="build", frozen=frozen, conversation="", feedback=notes)
            rounds.begin_turn(board, replace(ready, rounds=work.rounds_before))
            return
    if faults and all(fault.result == "error" for fault in faults):
        rounds.block(board, work, gating.describe(faults[0]), "tools")
    else:
        output = faults[0].output if faults else ""
        why = (
            "the new tests fail, but the output shows no new failed assertion"
            if faults
            else "the new tests already pass"
        )
        rounds.send_back(board, work, why, Feedback("tests", output, "broken" if faults else "passing"))
