"""A task's rounds: starting one, sending work back, and giving up."""

from dataclasses import replace

from teamgate.engine.state import Cause, Feedback, TaskProgress
from teamgate.engine.update import Update
from teamgate.text import count

REASON_LENGTH = 600


def used(work: TaskProgress) -> int:
    return work.rounds - work.rounds_before


def begin_turn(update: Update, work: TaskProgress, merge: str = "") -> None:
    attempt = work.attempt + 1
    if not work.conversation or used(work) == update.config.team.fresh_after:
        work = replace(work, conversation=update.conversation(work.id, attempt), context=0)
    update.put(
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
            gated_candidate=None,
        )
    )


def add_feedback(work: TaskProgress, *news: Feedback) -> TaskProgress:
    stamped = (replace(each, attempt=work.attempt, round=work.rounds) for each in news)
    return replace(work, feedback=(*work.feedback, *stamped))


def send_back(
    update: Update, work: TaskProgress, why: str, *news: Feedback, merge: str = "", cause: Cause = "work"
) -> None:
    """Start the next round, or block the task for `why` if it has had its last."""
    work = add_feedback(work, *news)
    if work.by_person:
        block(update, work, f"your commit did not pass: {why}", cause)
    elif used(work) >= update.config.team.rounds:
        block(update, work, f"after {count(used(work), 'round')}, {why}", cause)
    else:
        begin_turn(update, work, merge)


def block(update: Update, work: TaskProgress, why: str, cause: Cause = "work") -> None:
    # Finished work needs no new turn when it is retried, if it may be the person who has mended the cause.
    skip_turn = cause not in ("work", "question") and work.state != "working"
    work = replace(work, state="blocked", reason=shorten(why), cause=cause, skip_turn=skip_turn, commit="")
    update.put(replace(work, candidate=None, gated_candidate=None))


def reset_rounds(work: TaskProgress) -> TaskProgress:
    """Back to waiting with new rounds. What it has built stays."""
    return replace(
        work,
        state="waiting",
        reason=None,
        rounds_before=work.rounds,
        attempt_before=work.attempt,
        conversation="",
        candidate=None,
        gated_candidate=None,
        by_person=False,
        refused=(),
        skip_turn=False,
    )


def requeue(update: Update, work: TaskProgress) -> None:
    """Take it out of flight, through no fault of its own. If its turn was over, it needs no other."""
    is_cut_short = work.state == "working"
    kept = replace(
        reset_rounds(work),
        rounds_before=work.rounds_before + is_cut_short,
        attempt_before=work.attempt_before,
    )
    update.put(replace(kept, skip_turn=not is_cut_short, by_person=work.by_person))


def unskip(work: TaskProgress) -> TaskProgress:
    return replace(reset_rounds(work), skip_turn=work.skip_turn)


def submit(update: Update, work: TaskProgress) -> None:
    update.put(replace(work, state="gating", reason=None, skip_turn=False))


def shorten(text: str) -> str:
    """One line that keeps both ends: what happened, and the last words of the output."""
    line, half = " ".join(text.split()), REASON_LENGTH // 2
    return line if len(line) <= REASON_LENGTH else f"{line[:half]} … {line[-half:]}"
