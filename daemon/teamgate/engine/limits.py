"""Which of the wanted jobs may run now: the team's size, the gates' slots, back-offs and the budget."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from teamgate.engine.jobs import Ask, Job, RunGate, Turn
from teamgate.engine.state import Run

MOST_JUDGES = 12
J = TypeVar("J", Ask, Turn, RunGate)


def admit(run: Run, wanted: Sequence[Job], running: Collection[Job], now: float) -> list[Job]:
    """A call that has started may finish, whatever holds back new ones."""
    spent = overspent(run)
    allowed = [
        job
        for job in dict.fromkeys(wanted)
        if job in running
        or not isinstance(job, Ask | Turn)
        or not (spent or is_backed_off(run, job.agent, now))
    ]
    return [
        *_first(run.config.team.size, [job for job in allowed if isinstance(job, Turn)], running),
        *_first(run.config.limits.gates, [job for job in allowed if isinstance(job, RunGate)], running),
        # After the gates, which so get their slots first.
        *(job for job in allowed if not isinstance(job, Ask | Turn | RunGate)),
        *_first(MOST_JUDGES, [job for job in allowed if isinstance(job, Ask)], running),
    ]


def _first(places: int, jobs: list[J], running: Collection[Job]) -> list[J]:
    """Speculative work gives way even if it has started; nothing else does."""
    return sorted(jobs, key=lambda job: (not isinstance(job, Ask) and job.speculative, job not in running))[
        :places
    ]


def is_backed_off(run: Run, agent: str, now: float) -> bool:
    return agent in run.backoffs and run.backoffs[agent].until > now


def overspent(run: Run) -> str:
    limits = run.config.limits
    if limits.usd and run.usd >= limits.usd:
        return _reached("usd", f"${run.usd:.2f}", limits.usd, run)
    if limits.tokens and run.tokens >= limits.tokens:
        return _reached("tokens", f"{run.tokens:,} tokens", limits.tokens, run)
    return ""


def overtime(run: Run) -> str:
    hours = run.config.limits.hours
    return (
        _reached("hours", f"{run.seconds / 3600:.2g} hours", hours, run)
        if hours and seconds_left(run) <= 0
        else ""
    )


def seconds_left(run: Run) -> float:
    return (run.config.limits.hours or float("inf")) * 3600 - run.seconds


def _reached(key: str, spent: str, limit: float, run: Run) -> str:
    remedy = f"raise it in .teamrc, commit, and run `teamgate retry {run.name}`"
    return f"the run has used {spent}, and its limit is limits.{key} = {limit}; {remedy}"
