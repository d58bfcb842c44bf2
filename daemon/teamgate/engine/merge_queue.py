"""The merge queue. Each candidate is stacked on those ahead and judged as if they had landed."""

from dataclasses import replace

from teamgate.config import Gate
from teamgate.engine import gating, review, rounds
from teamgate.engine.jobs import Land
from teamgate.engine.state import Candidate, Feedback, GateResult, Ruling, TaskState, Work
from teamgate.engine.task import unlanded_needs
from teamgate.engine.update import Board
from teamgate_gates.paths import matches
from teamgate_gates.scripts import run_by


def advance(board: Board) -> dict[str, Candidate]:
    """Judge every task in the queue. Returns the candidates that are expected to land, in order."""
    stack: dict[str, Candidate] = {}
    parent: str | None = board.run.tip
    may_land = True
    for id in board.run.queue:
        work, before = board.run.tasks[id], board.run
        candidate = None
        if parent and _fits_on(board, work, stack):
            candidate = gating.candidate_on(board, work, parent)
            parent = parent if candidate else None  # those behind wait to learn their parent
        if _judge(board, work, candidate, may_land) and candidate:
            stack[id], parent = candidate, candidate.commit
        elif candidate and candidate.parent == board.run.tip:
            may_land = False  # it is about to be sent back, and each landing would have it gated anew first
        if board.run is not before:
            return stack
    for work in board.run.tasks.values():
        if parent and work.state == "working" and work.phase == "build" and work.head != work.turn_start:
            _gate_in_passing(board, work, parent, stack)
    return stack


def _fits_on(board: Board, work: Work, stack: dict[str, Candidate]) -> bool:
    return all(need.id in stack for need in unlanded_needs(board, work))


def _gate_in_passing(board: Board, work: Work, parent: str, stack: dict[str, Candidate]) -> None:
    """Gate a commit while its author works on. Red costs nothing here."""
    candidate = gating.candidate_on(board, work, parent) if _fits_on(board, work, stack) else None
    if candidate and not candidate.conflicts and not gating.red(candidate.built_in):
        gating.progress(board, work, candidate)


def _judge(board: Board, work: Work, candidate: Candidate | None, may_land: bool) -> bool:
    """Take `work` one step on. False if those behind should not count on `candidate`."""
    passes: list[GateResult] | None = None
    if candidate:
        is_front = candidate.parent == board.run.tip
        if gating.red(candidate.built_in) or (candidate.conflicts and is_front):
            reject(board, work, candidate)
            return False
        results, gate = ([], None) if candidate.conflicts else gating.progress(board, work, candidate)
        if gate and gating.red(results) and is_front:
            _fail(board, work, candidate, gate, results[-1])
            return False
        if candidate.conflicts or gating.red(results):
            _review(board, work)  # until those ahead have landed, the fault may be theirs
            return False
        passes = None if gate else results
        if passes is not None and (not work.cleared or work.cleared.change != candidate.change):
            board.put(replace(work, cleared=candidate))
            return True
    before = board.run
    rulings = _review(board, work)
    if board.run is not before:
        return True
    state: TaskState = "gating" if passes is None else "reviewing" if rulings is None else "queued"
    if state != work.state:
        board.put(replace(work, state=state))
    elif may_land and candidate and is_front and passes is not None and rulings is not None:
        board.jobs.append(Land(work.id, candidate, (*candidate.built_in, *passes), tuple(rulings)))
    return True


def _review(board: Board, work: Work) -> list[Ruling] | None:
    """The rulings, if they let the change land. A review goes on while the change is gated anew."""
    rulings = review.panel(board, work, work.cleared, "task") if work.cleared else None
    if rulings is None:
        return None
    if found := review.standing(rulings):
        news = (Feedback("review", str(finding), name) for name, finding in found)
        rounds.send_back(board, work, f"the {found[0][0]} review objects: {found[0][1]}", *news)
    elif mute := [ruling for ruling in rulings if ruling.required and ruling.verdict != "approve"]:
        rounds.block(board, work, f"the {mute[0].name} review gave no verdict: {mute[0].error}", "tools")
    else:
        return rulings
    return None


def reject(board: Board, work: Work, candidate: Candidate) -> None:
    """Act on a conflict or a red built-in gate."""
    faults = gating.red(candidate.built_in)
    if errors := [fault for fault in faults if fault.result == "error"]:
        rounds.block(board, work, gating.describe(errors[0]), "tools")
    elif faults:
        news = (Feedback("gate", fault.output, fault.name) for fault in faults)
        rounds.send_back(board, work, gating.describe(faults[0]), *news)
    else:
        paths = "\n".join(candidate.conflicts)
        why = f"it conflicts with what has landed, in {paths}"
        rounds.send_back(board, work, why, Feedback("conflict", paths), merge=candidate.parent)


def _fail(board: Board, work: Work, candidate: Candidate, gate: Gate, result: GateResult) -> None:
    """Send a red command back to the author, unless no change of theirs could mend it."""
    why, is_projects = gating.describe(result), gate in board.config.gate
    meant_to_be_red = board.run.spec.written.red_base or work.id == f"fix-{board.run.fixes}"
    if result.result == "fail":
        theirs = meant_to_be_red or not is_projects
    else:
        theirs = not is_projects and _runs_own_file(work, gate)
    if not theirs:
        if (
            before := gating.outcome_before(board, work, gate, candidate, anew=result.result == "error")
        ) is None:
            return
        theirs = before.result == "pass" or (not is_projects and before.result == "fail")
        why = (
            why if theirs or result.result == "error" else f"red before this task: {gating.describe(before)}"
        )
    if theirs:
        news = Feedback("gate", f"$ {gate.run}\n{result.output}", gate.name)
        behind = work.base != candidate.parent
        rounds.send_back(board, work, why, news, merge=candidate.parent if behind else "")
    elif result.not_found and _is_the_leads(work, gate) and gating.task_gates(board.config, work.unit)[1:]:
        _drop(board, work, gate)
    else:
        rounds.block(board, work, why, "tools" if result.result == "error" else "base")


def _runs_own_file(work: Work, gate: Gate) -> bool:
    """A check that cannot start may only lack a script that this task is to write."""
    return any(
        matches((*work.unit.files, *work.granted), path) for path in run_by([gate.run], lambda _: None).files
    )


def _is_the_leads(work: Work, gate: Gate) -> bool:
    steps = work.unit.steps
    return gate.name == gating.VERIFY and not any(gate.run in step.verify for step in steps)


def _drop(board: Board, work: Work, gate: Gate) -> None:
    """The person did not ask for this check, and could not mend it in the plan."""
    spec, why = board.run.spec, f"Its check for task {work.id} could not start, and was dropped: {gate.run}"
    board.run = replace(board.run, spec=replace(spec, decisions=(*spec.decisions, why)))
    board.put(
        replace(work, unit=replace(work.unit, verify=tuple(c for c in work.unit.verify if c != gate.run)))
    )
