"""A task while it is `working`: the approach, the turn, and the lead's help."""

from dataclasses import replace

from teamgate.engine import rounds
from teamgate.engine.jobs import Turn
from teamgate.engine.phases import PHASES
from teamgate.engine.replies import Clearance, Guidance, Proposal, Status
from teamgate.engine.state import IN_FLIGHT, OPEN, STUCK, Feedback, Work
from teamgate.engine.update import Asker, Board
from teamgate_gates.paths import is_glob, matches, overlap
from teamgate_gates.protected import is_guarded

MOST_PROPOSALS = 3


def start(board: Board, work: Work) -> None:
    """Go to the first phase that the task has not been through."""
    steps = work.unit.steps
    if work.built:
        rounds.submit(board, work)
    elif any(step.approve_approach for step in steps) and not work.approach:
        board.put(
            replace(work, state="working", phase="approach", attempt=work.attempt + 1, turn_start=work.head)
        )
    else:
        needs_tests = any(step.test_first for step in steps) and not work.frozen
        work = replace(work, phase="tests" if needs_tests else "build")
        # Work that is taken up again starts at the current tip too.
        behind = (work.tips or work.rounds) and work.base != board.run.tip
        rounds.begin_turn(board, work, merge=board.run.tip if behind else "")


def advance(board: Board, work: Work) -> None:
    if work.phase == "approach":
        _agree_on_approach(board, work)
    elif (turn := work.answers.get(turn_key(work))) is None:
        _take_turn(board, work)
    elif turn.reply is None:
        rounds.send_back(board, work, f"the turn failed: {turn.error}", Feedback("crash", turn.error))
    else:
        _follow_status(board, work, Status.model_validate(turn.reply))


def turn_key(work: Work) -> str:
    return f"{work.phase}.{work.attempt}"


def unlanded_needs(board: Board, work: Work) -> list[Work]:
    needs = (board.run.tasks[id] for id in work.unit.needs)
    return [need for need in needs if need.state in OPEN | STUCK]


def _take_turn(board: Board, work: Work) -> None:
    reframing = ""
    if work.phase == "build" and rounds.used(work) == board.config.team.fresh_after + 1:
        heard = Asker(board, work, work.head).once("reframe", str(work.attempt), Guidance)
        if heard is None:
            return
        if heard.reply:
            reframing = heard.reply.answer
            if (wider := _grant(board, work, heard.reply.grant)) is not work:
                board.put(wider)
                return
    specialist = work.unit.steps[work.step].role if work.phase == "build" else ""
    agent, model = board.player(PHASES[work.phase].role, specialist)
    key, extra, speculative = turn_key(work), {"reframing": reframing}, bool(unlanded_needs(board, work))
    board.jobs.append(Turn(work.id, key, work.phase, board.access(agent), agent, model, extra, speculative))


def _follow_status(board: Board, work: Work, status: Status) -> None:
    said = status.question or status.summary or "it gave no details"
    if status.status == "BLOCKED" and status.blocker:
        rounds.block(board, work, f"the teammate needs a person ({status.blocker}): {said}", "question")
        return
    if not status.claims_done and rounds.used(work) >= board.config.team.rounds:
        rounds.block(board, work, f"its rounds are used up, and the teammate still asks: {said}", "question")
        return
    wanted = [path for path in status.files if not matches(work.unit.files, path.removeprefix("./"))]
    if wanted or not status.claims_done:
        asked = {"question": status.question or status.summary, "status": status.status, "wanted": wanted}
        heard = Asker(board, work, work.head).once("question", str(work.attempt), Guidance, **asked)
        if heard is None:
            return
        guidance = heard.reply or Guidance()
        work = rounds.tell(_grant(board, work, guidance.grant), Feedback("answer", guidance.answer, said))
    if not status.claims_done:
        rounds.begin_turn(board, work)
    elif work.unmerged:
        paths = "\n".join(work.unmerged)
        rounds.send_back(board, work, f"conflicts are unresolved in {paths}", Feedback("unmerged", paths))
    elif work.phase == "build" and work.step + 1 < len(work.unit.steps):
        done, following = work.unit.steps[work.step : work.step + 2]
        work = replace(work, conversation=work.conversation if done.role == following.role else "")
        rounds.begin_turn(board, replace(work, step=work.step + 1, rounds=work.rounds_before))
    else:
        rounds.submit(board, work)


def _grant(board: Board, work: Work, paths: tuple[str, ...]) -> Work:
    """The lead may give only plain paths that are not guarded and that no task in flight owns."""
    others = (other for other in board.run.tasks.values() if other.state in IN_FLIGHT and other.id != work.id)
    taken = [
        *work.unit.restricted,
        *(path for other in others for path in (*other.unit.files, *other.granted)),
    ]
    new = tuple(
        path
        for path in dict.fromkeys(path.removeprefix("./") for path in paths)
        if path not in work.granted
        and not is_glob(path)
        and not {"", ".", "..", ".git"} & set(path.removesuffix("/").split("/"))
        and not is_guarded(path, board.config.protected)
        and not overlap(taken, [path])
    )
    return replace(work, granted=work.granted + new, candidate=None) if new else work


def _agree_on_approach(board: Board, work: Work) -> None:
    ask = Asker(board, work, work.head)
    earlier: list[dict[str, str]] = []
    for number in range(1, MOST_PROPOSALS + 1):
        key = f"{work.attempt}.{number}"
        if (proposed := ask.twice("propose", key, Proposal, earlier=earlier, round=number)) is None:
            return
        if proposed.reply is None:
            rounds.block(board, work, f"the teammate proposed no approach: {proposed.error}", "tools")
            return
        approach = proposed.reply.approach
        ruled = ask.twice("approach", key, Clearance, approach=approach, earlier=earlier, round=number)
        if ruled is None:
            return
        if ruled.reply is None:
            rounds.block(board, work, f"the lead did not rule on the approach: {ruled.error}", "tools")
            return
        if ruled.reply.verdict == "approve":
            start(board, replace(work, approach=f"{approach}\n\n{ruled.reply.answer}".strip()))
            return
        earlier = [*earlier, {"approach": approach, "answer": ruled.reply.answer}]
    rounds.block(
        board, work, f"the lead approved none of {MOST_PROPOSALS} approaches: {earlier[-1]['answer']}"
    )
