"""Drives one run: decide, write it down, then start and cancel jobs. Start-up takes the same path."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from teamgate.aio import Background
from teamgate.engine import commands, limits
from teamgate.engine.commands import Command
from teamgate.engine.decide import decide
from teamgate.engine.jobs import Ask, Event, Finish, Job, Land, Landed, MakeCandidate, Probe, RunGate, Turn
from teamgate.engine.record import elapsed, interrupted, record
from teamgate.engine.state import IN_FLIGHT, OPEN, PLAN, STUCK, Run
from teamgate.evidence import land
from teamgate.git import trees
from teamgate.git.command import GitError
from teamgate.git.repo import HEADS, REFUSALS, MovedError
from teamgate.jobs.call_log import CallLog
from teamgate.jobs.execute import JobRunner
from teamgate.jobs.resources import Resources
from teamgate.plan.imports import order_by_imports
from teamgate.plan.model import Plan
from teamgate.service import save
from teamgate.service.budget import Budget
from teamgate.service.trust import Trust
from teamgate.store import journal, runs
from teamgate_gates import registry

WRITE_TRIES = 4
BRIEFLY = 0.03  # seconds
STEP = 60  # seconds, at most, between looks at the clock and records of the time spent

log = logging.getLogger(__name__)


class Driver:
    """`on_change` hears of each new state; `on_failure` hears that the run's ref could not be written."""

    def __init__(
        self,
        resources: Resources,
        trust: Trust,
        budget: Budget,
        store: runs.RunStore,
        run: Run,
        on_change: Callable[["Driver", Run | None], None],
        on_failure: Callable[["Driver", Exception], None],
    ) -> None:
        self._repo, self._trust, self._store, self._run = resources.repo, trust, store, run
        self._budget, self._on_change, self._on_failure = budget, on_change, on_failure
        self._running: dict[Job, asyncio.Task[None]] = {}
        self._tasks = Background(self._task_ended)  # cancelled ones too, until they have cleaned up
        self._job_runner = JobRunner(
            resources, store, lambda: self._run, self._record_progress, self._tasks.start
        )
        self._alarm: asyncio.TimerHandle | None = None
        self._clock = time.monotonic()
        self.active = False  # until then it only writes; a command with no daemon behind it starts no job
        self.failed = False  # what is in memory may be ahead of the ref, so nothing more is written
        self._call_log = CallLog(self._job_runner.worktrees.folder)
        self._recover()

    @property
    def run(self) -> Run:
        return self._run

    @property
    def idle(self) -> bool:
        return not self._tasks and not (self.active and self._run.state == "running")

    def apply(self, *given: Command) -> None:
        """The one way in for whatever is not a job's outcome. With no command, it only decides again."""
        run, why = self._run, list[str]()
        for command in given:
            why += journal.of_command(run, command)
            run = commands.apply(run, command, self._trust.accepted)
        self._advance(run, why)

    def observe(self, *, anyway: bool = True) -> None:
        """Decide again, if people have done something to the run's branches or `anyway`."""
        try:
            if user_commits := list(self._user_commits()):
                self.apply(*user_commits)
            if command := self._check_team_branch():
                self.apply(command)
            elif anyway:
                self.apply()
        except Exception as error:
            self._on_failure(self, error)

    def _user_commits(self) -> Iterator[Command]:
        run = self._run
        for work in run.tasks.values() if run.state != "cancelled" else ():
            if work.past_heads and not work.commit and work.state in OPEN | STUCK:
                tip = self._repo.ref(HEADS + runs.task_branch(run.name, work.id))
                if tip and tip not in work.past_heads:
                    yield commands.UserCommit(work.id, tip)

    def _check_team_branch(self) -> Command | None:
        """Places the branch at the base while nothing has landed, and notices if someone else moved it."""
        run = self._run
        if run.state != "running" or self._repo.ref(HEADS + run.branch) == run.tip:
            return None
        try:
            if not run.landed:
                land.move_team_branch(self._repo, run, None)
                return commands.DeferLanding("") if run.deferred else None
        except land.CheckedOutError as error:
            return None if run.deferred else commands.DeferLanding(str(error))
        except MovedError:
            pass
        return commands.Stop(land.moved_by_another(run))

    def _recover(self) -> None:
        """A crash may have come between moving a branch and writing that down."""
        run = self._run
        for work in run.tasks.values():
            if work.state == "queued" and work.candidate and land.has_landed(self._repo, run, work):
                self._run = record(run, Land(work.id, work.candidate, (), ()), Landed(), time.time())
            elif work.state in IN_FLIGHT | STUCK and work.past_heads and not run.ended:
                save.publish(self._repo, run, work)
        self._run = self._with_interrupted_calls(after_crash=True)

    def _with_interrupted_calls(self, *, after_crash: bool = False) -> Run:
        run = self._run
        for call in self._call_log.cut_short(after_crash=after_crash):
            if call.task in (PLAN, *run.tasks):
                run = interrupted(run, call.task, call.key, call.answer)
        return run

    def _advance(
        self,
        run: Run,
        why: Iterable[str] = (),
        artifacts: Mapping[str, trees.Entry] = {},
        *,
        cheap: bool = False,
    ) -> None:
        """A `cheap` change is made again in moments if it is lost, so a gate need not wait for its record."""
        before, now = self._store.run, time.time()
        seconds = time.monotonic() - self._clock if self.active and self._run.state == "running" else 0
        timed, gates = elapsed(run, seconds), tuple(registry.gates())
        spent = run.usd - (before.usd if before else 0)
        day, refine = self._budget.day(run.name, spent), partial(self._refine, run)
        decision = decide(timed, self._running, now, self._trust.accepted, gates, refine, day)
        wake_at, starting = decision.wake_at, [job for job in decision.jobs if job not in self._running]
        if cheap and decision.run is timed and all(isinstance(job, RunGate | Probe) for job in starting):
            self._run, wake_at = run, now + BRIEFLY
        elif decision.run is not timed or run is not before or artifacts or seconds >= STEP:
            self._write(decision.run, list(why), artifacts)
            self._budget.add(spent)
            self._run, self._clock = decision.run, time.monotonic()
        self._reconcile(decision.jobs if self.active else [])
        if self._alarm:
            self._alarm.cancel()
        if self.active and wake_at:
            # The loop's clock stops while a laptop sleeps, so a long wait is taken in steps.
            self._alarm = asyncio.get_running_loop().call_later(min(wake_at - now, STEP), self.observe)
        if before and not before.ended and self._run.state == "cancelled":
            self._tasks.start(self.save_unfinished())
        self._on_change(self, before)

    def _write(self, run: Run, why: list[str], artifacts: Mapping[str, trees.Entry]) -> None:
        for _ in range(WRITE_TRIES - 1):
            with suppress(*REFUSALS, GitError):  # `git gc` removes folders and files from under a writer
                save.write(self._store, run, why, artifacts)
                return
        save.write(self._store, run, why, artifacts)

    def _refine(self, run: Run, plan: Plan) -> Plan:
        return order_by_imports(plan, partial(trees.read, self._repo, run.tip))

    def _reconcile(self, jobs: list[Job]) -> None:
        is_judging = any(not isinstance(job, Finish) for job in jobs)
        self._job_runner.baselines.follow(self._run.spec.gate_config_version, is_active=is_judging)
        for job in self._running.keys() - set(jobs):
            self._running.pop(job).cancel()
        for job in jobs:
            if job not in self._running:
                self._running[job] = self._tasks.start(self._perform(job))
        self._budget.offered[self._run.name] = limits.offered(self._running)

    def _task_ended(self, error: Exception | None) -> None:
        if error:
            self._on_failure(self, error)
        elif self.idle:
            self._on_change(self, self._run)

    async def _perform(self, job: Job) -> None:
        try:
            event, artifacts = await self._job_runner.perform(job)
        except asyncio.CancelledError:
            if not self.failed and (run := self._with_interrupted_calls()) is not self._run:
                self._advance(run)
            raise
        if self._running.get(job) is asyncio.current_task():
            del self._running[job]
            self._run = self._with_interrupted_calls() if isinstance(job, Ask | Turn) else self._run
            self._record(job, event, artifacts)

    def _record(self, job: Job, event: Event, artifacts: Mapping[str, trees.Entry] = {}) -> None:
        why = list(journal.of_event(self._run, job, event))
        run = record(self._run, job, event, time.time())
        self._advance(run, why, artifacts, cheap=isinstance(job, MakeCandidate | Probe) and not why)

    def _record_progress(self, job: Job, event: Event) -> None:
        """From a job that goes on."""
        if job in self._running:
            self._record(job, event)

    async def save_unfinished(self) -> None:
        for id, committed in (await self._job_runner.worktrees.save_all(self._run)).items():
            self._record(Turn(id, "", "", "", "", "", {}), committed)

    async def halt(self) -> None:
        """Stop every job. The run stays as it is written, and goes on from there."""
        if self.active and self._run.state == "running" and not self.failed:
            try:
                self._advance(elapsed(self._run, 0))  # a new value, so that the time spent is written
            except Exception:
                log.warning("could not record the time that %s took", self._run.name)
        self.active = False
        self._reconcile([])
        if self._alarm:
            self._alarm.cancel()
        await self._tasks.wait()
