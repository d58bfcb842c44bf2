"""Which of the wanted jobs may run now: the team's size, the gates' slots, back-offs and the budget."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import TypeVar

from teamgate.engine.jobs import Ask, Job, RunGate, Turn
from teamgate.engine.state import IN_FLIGHT, Run

MOST_JUDGES = 12
AMPLE_SHARE = 10  # dollars of the day's, so that a call is seldom stopped only to be made again
SMALLEST_SHARE = 0.05  # dollars, below which a call waits for the others to end
J = TypeVar("J", Ask, Turn, RunGate)


@dataclass(frozen=True, slots=True)
class Day:
    """Dollars over all runs."""

    spent: float = 0  # in the last 24 hours
    offered: float = 0  # to other runs' calls that are at work


def admit(run: Run, wanted: Sequence[Job], running: Collection[Job], now: float, day: Day) -> list[Job]:
    """A call that has started may finish, whatever holds back new ones."""
    spent = overspent(run, day)
    allowed = [
        job
        for job in dict.fromkeys(wanted)
        if job in running
        or not isinstance(job, Ask | Turn)
        or not (spent or is_backed_off(run, job.agent, now))
    ]
    calls: list[Ask | Turn] = [
        *_first(run.config.team.size, [job for job in allowed if isinstance(job, Turn)], running),
        *_first(MOST_JUDGES, [job for job in allowed if isinstance(job, Ask)], running),
    ]
    return [
        *_with_shares(run, calls, running, day),
        *_first(run.config.limits.gates, [job for job in allowed if isinstance(job, RunGate)], running),
        # After the gates, which so get their slots first.
        *(job for job in allowed if not isinstance(job, Ask | Turn | RunGate)),
    ]


def _with_shares(run: Run, calls: list[Ask | Turn], running: Collection[Job], day: Day) -> list[Ask | Turn]:
    """What is offered to the calls at work never adds up to more than is left."""
    limits, new = run.config.limits, [job for job in calls if job not in running]
    at_work = [job for job in running if isinstance(job, Ask | Turn) and job in calls]
    if not new or not (limits.usd or limits.usd_per_day):
        return [*at_work, *new]
    # Tasks that may start a call while these are at work need a share too, and so do other runs.
    tasks = sum(work.state in IN_FLIGHT for work in run.tasks.values())
    places = max(len(new), min(tasks, run.config.team.size + 1) - len(at_work))
    of_run = ((limits.usd or inf) - run.usd - offered(at_work)) / places
    of_day = (limits.usd_per_day or inf) - day.spent - day.offered - offered(at_work)
    share = min(of_run, of_day / len(new), max(of_day / limits.agents, AMPLE_SHARE))
    if share < SMALLEST_SHARE and (at_work or day.offered):
        return at_work  # they may leave some
    return [*at_work, *(replace(job, usd=share) for job in new)]


def offered(jobs: Iterable[Job]) -> float:
    return sum(job.usd or 0 for job in jobs if isinstance(job, Ask | Turn))


def _first(places: int, jobs: list[J], running: Collection[Job]) -> list[J]:
    """Speculative work gives way even if it has started; nothing else does."""
    return sorted(jobs, key=lambda job: (not isinstance(job, Ask) and job.speculative, job not in running))[
        :places
    ]


def is_backed_off(run: Run, agent: str, now: float) -> bool:
    return agent in run.backoffs and run.backoffs[agent].until > now


def overspent(run: Run, day: Day) -> str:
    limits = run.config.limits
    if limits.usd and run.usd >= limits.usd:
        return _reached("usd", f"${run.usd:.2f}", limits.usd, run)
    if limits.usd_per_day and day.spent >= limits.usd_per_day:
        spent = (
            f"all runs have used ${day.spent:.2f} in 24 hours, and limits.usd_per_day = {limits.usd_per_day}"
        )
        return f"{spent}; wait, or raise it in .teamrc and commit, and run `teamgate retry {run.name}`"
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
