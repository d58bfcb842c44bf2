"""A task's rounds: starting one, sending work back, and giving up."""

from dataclasses import replace

from teamgate.engine.state import Cause, Feedback, Work
from teamgate.engine.update import Board

REASON_LENGTH = 600


def used(work: Work) -> int:
    return work.rounds - work.rounds_before


def begin_turn(board: Board, work: Work, merge: str = "") -> None:
    attempt = work.attempt + 1
    if not work.conversation or used(work) == board.config.team.fresh_after:
        work = replace(work, conversation=board.conversation(work.id, attempt), context=0)
    board.put(
        replace(
            work,
            state="working",
            reason=None,
            rounds=work.rounds + 1,
            attempt=attempt,
            turn_start=work.head,
            commit="",
            merge=merge,
            candidate=None,
            cleared=None,
        )
    )


def tell(work: Work, *news: Feedback) -> Work:
    stamped = (replace(each, attempt=work.attempt, round=work.rounds) for each in news)
    return replace(work, feedback=(*work.feedback, *stamped))


def send_back(board: Board, work: Work, why: str, *news: Feedback, merge: str = "") -> None:
    """Start the next round, or block the task for `why` if it has had its last."""
    work = tell(work, *news)
    if work.by_person:
        block(board, work, f"your commit did not pass: {why}")
    elif used(work) >= board.config.team.rounds:
        block(board, work, f"after {used(work)} round{'s' * (used(work) > 1)}, {why}")
    else:
        begin_turn(board, work, merge)


def block(board: Board, work: Work, why: str, cause: Cause = "work") -> None:
    # Finished work that met trouble of another's making needs no new turn when it is retried.
    built = cause in ("base", "tools") and work.state != "working"
    work = replace(work, state="blocked", reason=shorten(why), cause=cause, built=built, commit="")
    board.put(replace(work, candidate=None, cleared=None))


def renew(work: Work) -> Work:
    """Back to waiting with new rounds. What it has built stays."""
    return replace(
        work,
        state="waiting",
        reason=None,
        rounds_before=work.rounds,
        attempt_before=work.attempt,
        conversation="",
        candidate=None,
        cleared=None,
        by_person=False,
        built=False,
    )


def withhold(board: Board, work: Work) -> None:
    """Take it out of flight, through no fault of its own. If its turn was over, it needs no other."""
    is_cut_short = work.state == "working"
    kept = replace(
        renew(work), rounds_before=work.rounds_before + is_cut_short, attempt_before=work.attempt_before
    )
    board.put(replace(kept, built=not is_cut_short, by_person=work.by_person))


def unskip(work: Work) -> Work:
    return replace(renew(work), built=work.built)


def submit(board: Board, work: Work) -> None:
    board.put(replace(work, state="gating", reason=None, built=False))


def shorten(text: str) -> str:
    """One line that keeps both ends: what happened, and the last words of the output."""
    line, half = " ".join(text.split()), REASON_LENGTH // 2
    return line if len(line) <= REASON_LENGTH else f"{line[:half]} … {line[-half:]}"
