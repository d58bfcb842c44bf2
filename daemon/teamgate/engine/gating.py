"""Which gate commands a tree must pass, and what is known of each."""

from collections.abc import Iterable
from functools import lru_cache

from teamgate.config import Config, Gate
from teamgate.engine.jobs import MakeCandidate, Probe, RunGate
from teamgate.engine.state import PLAN, Candidate, GateResult, Probed, Stage, TaskProgress
from teamgate.engine.update import Update
from teamgate.plan.model import TaskGroup
from teamgate_gates.built_in import BENCHMARK, VERIFY


@lru_cache(maxsize=4096)
def plan_gate(name: str, command: str) -> Gate:
    return Gate.model_construct(name=name, run=command, exclusive=name == BENCHMARK)


def task_gates(config: Config, group: TaskGroup) -> list[Gate]:
    """Cheapest first: the task's own checks, the project's, then its benchmark."""
    return [
        *(plan_gate(VERIFY, command) for command in dict.fromkeys(group.verify)),
        *(gate for gate in config.gate if gate.stage == "task"),
        *(plan_gate(BENCHMARK, step.benchmark) for step in group.steps if step.benchmark),
    ]


def final_gates(config: Config, merged: Iterable[TaskGroup]) -> list[Gate]:
    commands = dict.fromkeys(command for group in merged for command in group.verify)
    return [*config.gate, *(plan_gate(VERIFY, command) for command in commands)]


def candidate_on(update: Update, work: TaskProgress, parent: str) -> Candidate | None:
    """The commit that would land `work` on `parent`. Asks for one if there is none."""
    candidate, gates = work.candidate, update.diff_gates if work.id != PLAN else ()
    if candidate and (candidate.head, candidate.parent) == (work.head, parent):
        # A gate may have been installed or removed since.
        is_judged = tuple(result.name for result in candidate.built_in) == gates
        if is_judged or candidate.conflicts:
            return candidate
    spec = update.run.spec.commit
    update.jobs.append(MakeCandidate(work.id, work.head, parent, work.attempt, work.granted, spec, gates))
    return None


def gate_job(update: Update, work: TaskProgress, gate: Gate, candidate: Candidate, stage: Stage) -> RunGate:
    landed = (update.run.tasks[id] for id in update.run.landed) if work.id == PLAN else ()
    found = (*candidate.exceptions, *(ruled.exception for each in landed for ruled in each.exceptions))
    return RunGate(
        task=work.id,
        gate=gate,
        tree=candidate.tree,
        against=candidate.parent_tree if gate.junit or gate.name == BENCHMARK else "",
        stage=stage,
        attempt=work.attempt,
        gate_config_version=update.run.spec.gate_config_version,
        workers=update.config.workers,
        commit=candidate.commit,
        against_commit=candidate.parent,
        subject=candidate.subject,
        speculative=work.state == "working",
        raised="\n".join(each.listed for each in found if each.kind == "test"),
    )


def probed(update: Update, work: TaskProgress, candidate: Candidate) -> Probed | None:
    """Asks for it if there is none. Flags are the change's, so they outlast a move to another parent."""
    version, known = update.run.spec.gate_config_version, work.probed
    if known and (known.change, known.gate_config_version) == (candidate.change, version):
        # On a tree that fails the gates, as for another task's fault, the runs show nothing.
        passed = {each.command for each in work.results if each.tree == known.tree and not each.is_red}
        commands = {gate.run for gate in task_gates(update.config, work.group)}
        if known.tree == candidate.tree or not known.runs or passed >= commands:
            return known
    job = Probe(
        work.id,
        candidate.change,
        candidate.tree,
        version,
        update.config.workers,
        candidate.commit,
        candidate.parent,
    )
    update.jobs.append(job)
    return None


def outcome(
    update: Update,
    work: TaskProgress,
    gate: Gate,
    candidate: Candidate,
    stage: Stage = "task",
    *,
    anew: bool = False,
) -> GateResult | None:
    """The result that counts for this round. Asks for one if there is none.

    A pass holds for the whole run. A failure gets one second try, in a later round, which shows a flaky gate.
    With `anew`, only this round's results count.
    """
    check = gate_job(update, work, gate, candidate, stage)
    own = [result for result in work.results if _answers(result, check)]
    own = [result for result in own if result.attempt == work.attempt] if anew else own
    if own and not own[-1].is_red:
        return own[-1]
    counted = [result for result in own if check.speculative or not result.mid_turn]
    tries = sum(result.attempt > work.attempt_before for result in counted)
    if counted and (counted[-1].attempt == work.attempt or tries > 1):
        return counted[-1]
    # Only the tip and the queue can have met this tree before.
    for id in (*update.run.landed[-1:], *update.run.queue) if stage == "task" else ():
        for result in update.run.tasks[id].results:
            if result.result == "pass" and not own and _answers(result, check):
                return result
    update.jobs.append(check)
    return None


def outcome_before(
    update: Update, work: TaskProgress, gate: Gate, candidate: Candidate, *, anew: bool = False
) -> GateResult | None:
    """The same gate without this task's change. The pass that the tip landed on is no answer: a service
    that the tests need may have gone down since, and every task would spend its rounds on that."""
    parent, tree = candidate.parent, candidate.parent_tree
    return outcome(
        update, work, gate, Candidate(parent, parent, tree, commit=parent, tree=tree), "before", anew=anew
    )


def progress(
    update: Update, work: TaskProgress, candidate: Candidate
) -> tuple[list[GateResult], Gate | None]:
    """The commands' results so far, and the gate that is pending or, if it has a result, red."""
    results = []
    for gate in task_gates(update.config, work.group):
        result = outcome(update, work, gate, candidate)
        if result:
            results.append(result)
        if not result or result.is_red:
            return results, gate
    return results, None


def red(results: Iterable[GateResult]) -> list[GateResult]:
    return [result for result in results if result.is_red]


def describe(result: GateResult) -> str:
    name = f"`{result.command}`" if result.name == VERIFY else f"the gate {result.name}"
    verb = "could not run" if result.result == "error" else "fails"
    return f"{name} {verb}: {result.output}" if result.output else f"{name} {verb}"


def _answers(result: GateResult, job: RunGate) -> bool:
    return (
        (result.tree, result.against, result.stage) == (job.tree, job.against, job.stage)
        and (result.name, result.command) == (job.gate.name, job.gate.run)
        and result.gate_config_version == job.gate_config_version
    )
