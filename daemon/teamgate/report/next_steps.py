"""What stands in a run's way, what the person must supply, and what to type next."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from teamgate.engine.state import PLAN, Run, TaskProgress
from teamgate.git.rewritten import why_held
from teamgate.report import remedies
from teamgate.report.remedies import command
from teamgate.store.runs import task_branch

BY_PAUSE = {
    "config": "Your acceptance of the changed settings. Read the change to `.teamrc` first.",
    "limit": "A higher limit in `.teamrc`, committed.",
    "agent": "An agent that works. `teamgate doctor` checks its program and its login.",
}


@dataclass(frozen=True, slots=True)
class Blocker:
    task: str  # empty if it is the run's
    reason: str
    supply: str
    command: str
    title: str = ""


@dataclass(frozen=True, slots=True)
class Step:
    purpose: str
    command: str


def blockers(run: Run, is_rewritten: bool = False) -> list[Blocker]:
    blocked = (work for work in run.tasks.values() if work.state == "blocked")
    return [
        *([_rewritten(run)] if is_rewritten else _of_run(run)),
        *(Blocker(work.id, work.reason or "", *_remedy(run, work), work.group.title) for work in blocked),
    ]


def _rewritten(run: Run) -> Blocker:
    supply = "A new base. Until then, nothing of it is pushed, and you should not merge it."
    return Blocker(PLAN, why_held(run.name, run.base), supply, remedies.move_command(run.name, run.source))


def _of_run(run: Run) -> Iterator[Blocker]:
    reason, retry = run.reason or run.state, command("retry", run.name)
    if run.state == "paused":
        yield Blocker(PLAN, reason, BY_PAUSE[run.pause or "agent"], command("run", run.name))
    elif run.state == "partial" and run.plan_level.head == run.tip and run.plan_level.unlifted:
        yield Blocker(PLAN, reason, remedies.ALLOW, command("retry", run.name, options=("--allow",)))
    elif run.state in ("partial", "blocked") and not reason.startswith("not landed:"):
        supply = "A mended plan or `.teamrc`, committed. If the cause has passed, nothing."
        yield Blocker(PLAN, reason, supply, retry)
    if run.ship_error:
        supply = "A remote and a forge that accept it. The work itself is safe on its branch."
        yield Blocker(PLAN, f"shipping failed: {run.ship_error}", supply, command("run", run.name))


def _remedy(run: Run, work: TaskProgress) -> tuple[str, str]:
    supply, then = remedies.for_task(
        run.name, run.source, work.id, work.cause, work.blocked_by, work.reason or ""
    )
    return supply.replace("its branch", f"`{task_branch(run.name, work.id)}`"), then


def next_steps(run: Run, merged: bool, conflicts: bool) -> list[Step]:
    if run.state == "running":
        return [Step("Follow it", command("run", run.name))]
    if run.state == "cancelled":
        return [Step("Resume it", command("run", run.name))]
    if merged:
        return [Step("Tidy up", command("clean", run.name))]
    if conflicts and run.ended and run.source:
        replay = command("retry", run.name, options=("--onto", run.source))
        return [Step(f"Have the team resolve the conflicts, once your `{run.source}` is up to date", replay)]
    on_a_forge = run.pull_request or (run.config.ship.pull_request and not run.ship_error)
    if not run.landed or not run.ended or on_a_forge:
        return []
    switch = f"git switch {shlex.quote(run.source)} && " if run.source else ""
    return [
        Step("Review", shlex.join(["git", "log", "-p", "--notes=team", f"{run.base[:12]}..{run.branch}"])),
        Step(
            "Merge" if run.state == "ready" else "Merge what landed, if you accept the rest",
            f"{switch}git merge {shlex.quote(run.branch)}",
        ),
    ]
