"""A task while it is `working`: the approach, the turn, and the lead's help."""

from dataclasses import replace

from teamgate.engine import file_waits, rounds
from teamgate.engine.jobs import Turn
from teamgate.engine.phases import PHASES
from teamgate.engine.replies import Clearance, Guidance, Proposal, Status
from teamgate.engine.state import IN_FLIGHT, OPEN, STUCK, Feedback, TaskProgress
from teamgate.engine.update import Calls, Update
from teamgate_gates.paths import is_glob, matches, overlap
from teamgate_gates.protected import is_forbidden, is_guarded

MOST_PROPOSALS = 3


def start(update: Update, work: TaskProgress) -> None:
    """Go to the first phase that the task has not been through."""
    steps = work.group.steps
    if work.skip_turn:
        rounds.submit(update, work)
    elif any(step.approve_approach for step in steps) and not work.approach:
        update.put(
            replace(work, state="working", phase="approach", attempt=work.attempt + 1, turn_start=work.head)
        )
    else:
        needs_tests = any(step.test_first for step in steps) and not work.frozen
        work = replace(work, phase="tests" if needs_tests else "build")
        # Work that is taken up again starts at the current tip too.
        behind = (work.past_heads or work.rounds) and work.base != update.run.tip
        rounds.begin_turn(update, work, merge=update.run.tip if behind else "")


def advance(update: Update, work: TaskProgress) -> None:
    if work.phase == "approach":
        _agree_on_approach(update, work)
    elif (turn := work.answers.get(work.turn_key())) is None:
        _take_turn(update, work)
    elif turn.reply is None:
        rounds.send_back(update, work, f"the turn failed: {turn.error}", Feedback("crash", turn.error))
    else:
        _follow_status(update, work, Status.model_validate(turn.reply))


def unlanded_needs(update: Update, work: TaskProgress) -> list[TaskProgress]:
    needs = (update.run.tasks[id] for id in work.group.needs)
    return [need for need in needs if need.state in OPEN | STUCK]


def _take_turn(update: Update, work: TaskProgress) -> None:
    reframing = ""
    if work.phase == "build" and rounds.used(work) == update.config.team.fresh_after + 1:
        called = Calls(update, work, work.head).once("reframe", str(work.attempt), Guidance)
        if called is None:
            return
        if called.reply:
            reframing = called.reply.answer
            if (wider := _grant(update, work, called.reply.grant)) != work:
                update.put(wider)
                return
    specialist = work.group.steps[work.step].role if work.phase == "build" else ""
    agent, model = update.agent_for(PHASES[work.phase].role, specialist)
    key, extra, speculative = work.turn_key(), {"reframing": reframing}, bool(unlanded_needs(update, work))
    update.jobs.append(Turn(work.id, key, work.phase, update.access(agent), agent, model, extra, speculative))


def _follow_status(update: Update, work: TaskProgress, status: Status) -> None:
    said = status.question or status.summary or "it gave no details"
    if not status.claims_done:
        work = replace(work, blocked_by=status.blocker.strip().lower())
    if _needs_a_person(work, status):
        rounds.block(update, work, f"the teammate needs a person ({status.blocker}): {said}", "question")
        return
    if not status.claims_done and rounds.used(work) >= update.config.team.rounds:
        rounds.block(update, work, f"its rounds are used up, and the teammate still asks: {said}", "question")
        return
    if not status.claims_done:
        wanted = [path for path in status.files if not matches(work.group.files, path.removeprefix("./"))]
        asked = {"question": status.question or status.summary, "status": status.status, "wanted": wanted}
        called = Calls(update, work, work.head).once("question", str(work.attempt), Guidance, **asked)
        if called is not None:
            guidance = called.reply or Guidance()
            work = rounds.add_feedback(work, Feedback("answer", guidance.answer, said))
            rounds.begin_turn(update, _grant(update, work, guidance.grant))
    elif work.unmerged:
        paths = "\n".join(work.unmerged)
        rounds.send_back(update, work, f"conflicts are unresolved in {paths}", Feedback("unmerged", paths))
    elif work.phase == "build" and work.step + 1 < len(work.group.steps):
        done, following = work.group.steps[work.step : work.step + 2]
        work = replace(work, conversation=work.conversation if done.role == following.role else "")
        rounds.begin_turn(update, replace(work, step=work.step + 1, rounds=work.rounds_before))
    else:
        rounds.submit(update, work)


def _needs_a_person(work: TaskProgress, status: Status) -> bool:
    """To update a test is ordinary work, unless it is frozen."""
    blocker = status.blocker.strip().lower()
    is_ordinary = blocker in ("", "none") or (blocker == "tests" and not work.frozen)
    return status.status == "BLOCKED" and not is_ordinary


def _grant(update: Update, work: TaskProgress, paths: tuple[str, ...]) -> TaskProgress:
    """Whatever the lead's answer says, the teammate is told what was really granted."""
    for path in dict.fromkeys(path.removeprefix("./") for path in paths):
        is_told = any(
            (each.kind, each.name, each.attempt) == ("grant", path, work.attempt) for each in work.feedback
        )
        if is_told or matches((*work.group.files, *work.granted), path):
            continue
        if why := _why_not_granted(update, work, path):
            work = replace(work, not_granted=work.not_granted | {path: why})
        else:
            others = {other: why for other, why in work.not_granted.items() if other != path}
            work = replace(work, granted=(*work.granted, path), not_granted=others, candidate=None)
        work = rounds.add_feedback(work, Feedback("grant", work.not_granted.get(path, ""), path))
    return work


def _why_not_granted(update: Update, work: TaskProgress, path: str) -> str:
    run, protected = update.run, update.config.protected
    if is_forbidden(path, protected) or overlap(work.group.restricted, [path]):
        return "this task may not change it at all"
    if is_glob(path) or {"", ".", ".."} & set(path.removesuffix("/").split("/")):
        return "only a plain path inside the repository can be"
    if is_guarded(path, protected):
        return "it defines the checks or steers agents"
    for other in run.tasks.values():
        if other.state in IN_FLIGHT and other.id != work.id and overlap(file_waits.given(run, other), [path]):
            return f"task {other.id} is at work on it"
    return ""


def _agree_on_approach(update: Update, work: TaskProgress) -> None:
    ask = Calls(update, work, work.head)
    earlier: list[dict[str, str]] = []
    for number in range(1, MOST_PROPOSALS + 1):
        key = f"{work.attempt}.{number}"
        if (proposed := ask.twice("propose", key, Proposal, earlier=earlier, round=number)) is None:
            return
        if proposed.reply is None:
            rounds.block(update, work, f"the teammate proposed no approach: {proposed.error}", "tools")
            return
        approach = proposed.reply.approach
        ruled = ask.twice("approach", key, Clearance, approach=approach, earlier=earlier, round=number)
        if ruled is None:
            return
        if ruled.reply is None:
            rounds.block(update, work, f"the lead did not rule on the approach: {ruled.error}", "tools")
            return
        if ruled.reply.verdict == "approve":
            start(update, replace(work, approach=f"{approach}\n\n{ruled.reply.answer}".strip()))
            return
        earlier = [*earlier, {"approach": approach, "answer": ruled.reply.answer}]
    rounds.block(
        update, work, f"the lead approved none of {MOST_PROPOSALS} approaches: {earlier[-1]['answer']}"
    )
