"""The merge queue. Each candidate is stacked on those ahead and judged as if they had landed."""

from dataclasses import replace

from teamgate.config import Gate
from teamgate.engine import exceptions, file_waits, gating, review, rounds
from teamgate.engine.jobs import Land
from teamgate.engine.state import Candidate, Feedback, GateResult, ReviewResult, TaskProgress, TaskState
from teamgate.engine.task import unlanded_needs
from teamgate.engine.update import Update
from teamgate_gates.built_in import VERIFY
from teamgate_gates.paths import matches
from teamgate_gates.scripts import run_by


def advance(update: Update) -> dict[str, Candidate]:
    """Judge every task in the queue. Returns the candidates that are expected to land, in order."""
    stack: dict[str, Candidate] = {}
    parent: str | None = update.run.tip
    may_land, waits, queue = True, file_waits.waits(update.run), update.run.queue
    for position, id in enumerate(queue):
        work, before, owners = update.run.tasks[id], update.run, waits.get(id, {})
        if not owners.keys().isdisjoint(queue[position:]):  # it is to be stacked on them
            update.run = replace(before, queue=(*queue[:position], *queue[position + 1 :], id))
            return stack
        candidate = None
        if parent and _fits_on(update, work, stack) and owners.keys() <= stack.keys():
            candidate = gating.candidate_on(update, work, parent)
            parent = parent if candidate else None  # until it has a candidate, those behind have no parent
        waiting = (
            f"it waits for task {id}, which owns {file}" for id, file in owners.items() if id not in queue
        )
        if _judge(update, work, candidate, may_land, next(waiting, None)) and candidate:
            stack[id], parent = candidate, candidate.commit
        elif candidate and candidate.parent == update.run.tip:
            # It is red, and waits to learn whose fault that is. A landing now would restart that wait.
            may_land = False
        if update.run is not before:
            return stack
    for work in update.run.tasks.values():
        if parent and work.state == "working" and work.phase == "build" and work.head != work.turn_start:
            _gate_mid_turn(update, work, parent, stack)
    return stack


def _fits_on(update: Update, work: TaskProgress, stack: dict[str, Candidate]) -> bool:
    return all(need.id in stack for need in unlanded_needs(update, work))


def _gate_mid_turn(update: Update, work: TaskProgress, parent: str, stack: dict[str, Candidate]) -> None:
    """Gate a commit while its author works on. Red costs nothing here."""
    candidate = gating.candidate_on(update, work, parent) if _fits_on(update, work, stack) else None
    if candidate and not candidate.conflicts and not gating.red(candidate.built_in):
        _, pending = gating.progress(update, work, candidate)
        if not pending and not update.run.queue:  # its places are free
            gating.probed(update, work, candidate)


def _judge(
    update: Update, work: TaskProgress, candidate: Candidate | None, may_land: bool, wait: str | None
) -> bool:
    """Take `work` one step on. False if those behind should not count on `candidate`."""
    passes: list[GateResult] | None = None
    if candidate:
        is_front = candidate.parent == update.run.tip
        if gating.red(candidate.built_in) or (candidate.conflicts and is_front):
            reject(update, work, candidate)
            return False
        results, gate = ([], None) if candidate.conflicts else gating.progress(update, work, candidate)
        if gate and gating.red(results) and is_front:
            _fail(update, work, candidate, gate, results[-1])
            return False
        if candidate.conflicts or gating.red(results):
            _review(update, work)  # until those ahead have landed, the fault may be theirs
            return False
        probed = gating.probed(update, work, candidate)
        passes = None if gate or not probed else results
        if probed and passes is not None:
            flags = (*probed.flags, *(each for result in passes for each in result.flags))
            found = (*candidate.exceptions, *(each for result in passes for each in result.exceptions))
            gated = work.gated_candidate
            if not gated or (gated.change, gated.exceptions, work.flags) != (candidate.change, found, flags):
                update.put(replace(work, gated_candidate=replace(candidate, exceptions=found), flags=flags))
                return True
    before = update.run
    reviews = _review(update, work)
    if update.run is not before:
        return True
    state: TaskState = "gating" if passes is None else "reviewing" if reviews is None else "queued"
    if (state := "queued" if wait else state) != work.state or wait != work.reason:
        update.put(replace(work, state=state, reason=wait))
    elif may_land and candidate and is_front and passes is not None and reviews is not None:
        gates = (*candidate.built_in, *passes)
        update.jobs.append(Land(work.id, candidate, gates, tuple(reviews), work.exceptions))
    return True


def _review(update: Update, work: TaskProgress) -> list[ReviewResult] | None:
    """The reviews, if they let the change land. A review goes on while the change is gated anew."""
    subject = work.gated_candidate
    if not subject or (reviews := review.review_all(update, work, subject, "task")) is None:
        return None
    found = review.blocking_findings(reviews)
    mute = [each for each in reviews if each.required and each.verdict == "error"]
    ruling = exceptions.Ruling(work.exceptions) if mute else exceptions.rule(update, work, subject, reviews)
    if ruling is None:
        return None
    if ruling.results != work.exceptions:
        update.put(replace(work, exceptions=ruling.results))
    elif found or ruling.refused:
        _send_back(update, work, reviews, ruling)
    elif mute:
        rounds.block(update, work, f"the {mute[0].name} review gave no verdict: {mute[0].error}", "tools")
    elif work.unlifted:
        rounds.block(update, work, exceptions.describe(work.unlifted), "exception")
    else:
        return reviews
    return None


def _send_back(
    update: Update, work: TaskProgress, reviews: list[ReviewResult], ruling: exceptions.Ruling
) -> None:
    """Unless it has been sent back for that very exception, and has nothing else to mend."""
    found = review.blocking_findings(reviews)
    news = [Feedback("review", review.in_words(reviews, name, finding), name) for name, finding in found]
    news += (Feedback("minor", str(finding), name) for name, finding in review.minor_findings(reviews))
    why = [f"the {name} review objects: {finding}" for name, finding in found[:1]]
    if not ruling.refused:
        rounds.send_back(update, work, why[0], *news)
        return
    reason = "; ".join([exceptions.describe(ruling.refused), *why])
    is_unchanged = any(each.change == ruling.refused[0].change for each in work.refused)
    is_frozen = any(each.exception.file in work.frozen for each in ruling.refused)  # so it cannot be undone
    if is_frozen or (exceptions.was_refused_before(work, ruling) and (is_unchanged or not found)):
        rounds.block(update, work, reason, "exception")
        return
    news += (
        Feedback("exception", f"{each.exception.claim}. {each.reason}", each.exception.file)
        for each in ruling.refused
    )
    work = replace(work, refused=(*work.refused, *ruling.refused))
    rounds.send_back(update, work, reason, *news, cause="exception")


def reject(update: Update, work: TaskProgress, candidate: Candidate) -> None:
    """Act on a conflict or a red built-in gate."""
    faults = gating.red(candidate.built_in)
    if errors := [fault for fault in faults if fault.result == "error"]:
        rounds.block(update, work, gating.describe(errors[0]), "tools")
    elif faults:
        news = (Feedback("gate", fault.output, fault.name) for fault in faults)
        work = replace(work, blocked_by=faults[0].name)
        rounds.send_back(update, work, gating.describe(faults[0]), *news, cause="rule")
    else:
        paths = "\n".join(candidate.conflicts)
        why = f"it conflicts with what has landed, in {paths}"
        rounds.send_back(update, work, why, Feedback("conflict", paths), merge=candidate.parent)


def _fail(update: Update, work: TaskProgress, candidate: Candidate, gate: Gate, result: GateResult) -> None:
    """Send a red command back to the author, unless no change of theirs could mend it."""
    why, is_projects = gating.describe(result), gate in update.config.gate
    meant_to_be_red = update.run.spec.written.red_base or work.is_fix
    if result.result == "fail":
        theirs = meant_to_be_red or not is_projects or result.ran_no_test  # a first test mends that
    else:
        theirs = not is_projects and _runs_own_file(work, gate)
    refused, was_green = result.refused_hosts, False
    if not theirs:
        if (
            before := gating.outcome_before(update, work, gate, candidate, anew=result.result == "error")
        ) is None:
            return
        theirs = not before.is_red or (not is_projects and before.result == "fail")
        why = (
            why if theirs or result.result == "error" else f"red before this task: {gating.describe(before)}"
        )
        if was_green := not before.is_red:  # it passes without these, as it does without its telemetry
            refused = tuple(host for host in refused if host not in before.refused_hosts)
    news = Feedback("gate", f"$ {gate.run}\n{result.output}", gate.name)
    merge = candidate.parent if work.base != candidate.parent else ""
    if refusal := update.config.sandbox.refusal(refused):
        # No round is spent on a refusal. But a check that was red anyway may be so for the work's sake too.
        told = (each for each in work.feedback if each.kind == "network")
        is_unchanged = any(each.tree == result.tree and each.attempt < work.attempt for each in work.results)
        if theirs and not work.by_person and not any(each.attempt > work.attempt_before for each in told):
            work = rounds.add_feedback(work, news, Feedback("network", refusal))
            rounds.begin_turn(update, replace(work, rounds_before=work.rounds_before + 1), merge)
        elif theirs and not (was_green or is_unchanged):
            rounds.send_back(update, work, f"{why}; {refusal}", news, merge=merge, cause="network")
        else:
            rounds.block(update, work, f"{why}; {refusal}", "network")
    elif theirs:
        rounds.send_back(update, work, why, news, merge=merge)
    elif result.not_found and _is_the_leads(work, gate) and gating.task_gates(update.config, work.group)[1:]:
        _drop(update, work, gate)
    else:
        rounds.block(update, work, why, "tools" if result.result == "error" else "base")


def _runs_own_file(work: TaskProgress, gate: Gate) -> bool:
    """A check that cannot start may only lack a script that this task is to write."""
    return any(
        matches((*work.group.files, *work.granted), path) for path in run_by([gate.run], lambda _: None).files
    )


def _is_the_leads(work: TaskProgress, gate: Gate) -> bool:
    steps = work.group.steps
    return gate.name == VERIFY and not any(gate.run in step.verify for step in steps)


def _drop(update: Update, work: TaskProgress, gate: Gate) -> None:
    """The person did not ask for this check, and could not mend it in the plan."""
    spec, why = update.run.spec, f"Its check for task {work.id} could not start, and was dropped: {gate.run}"
    update.run = replace(update.run, spec=replace(spec, decisions=(*spec.decisions, why)))
    update.put(
        replace(work, group=replace(work.group, verify=tuple(c for c in work.group.verify if c != gate.run)))
    )
