"""A tester's work: its tests must fail by assertion, and are then frozen."""

from dataclasses import replace

from teamgate.engine import gating, queueing, rounds
from teamgate.engine.board import Board
from teamgate.engine.state import Feedback, Work


def advance(board: Board, work: Work) -> None:
    if (candidate := gating.candidate_on(board, work, board.run.tip)) is None:
        return
    if candidate.conflicts or gating.red(candidate.built_in):
        queueing.reject(board, work, candidate)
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
        if not before.by_assertion:
            frozen = {path: blob for path, blob in candidate.blobs if blob}
            ready = replace(work, phase="build", frozen=frozen, conversation="")
            rounds.begin_turn(board, replace(ready, rounds=work.rounds_before))
            return
    if faults and all(fault.result == "error" for fault in faults):
        rounds.block(board, work, gating.describe(faults[0]), "tools")
    else:
        output = faults[0].output if faults else ""
        why = (
            "the new tests fail, but not by an assertion of their own"
            if faults
            else "the new tests already pass"
        )
        rounds.send_back(board, work, why, Feedback("tests", output, "broken" if faults else "passing"))
