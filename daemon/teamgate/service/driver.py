"""Drives one run: decide, write it down, then start and cancel jobs. Start-up takes the same path."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from teamgate.engine import steering
from teamgate.engine.decide import decide
from teamgate.engine.jobs import Ask, Check, Event, Job, Land, Landed, Stack, Turn
from teamgate.engine.record import interrupted, record, stop
from teamgate.engine.state import IN_FLIGHT, OPEN, STUCK, Run
from teamgate.git import landing, notes, store, trees
from teamgate.git.program import GitError
from teamgate.git.repo import HEADS, REFUSALS, MovedError
from teamgate.plan.imports import order_by_imports
from teamgate.plan.model import Plan
from teamgate.service import ledger, narration
from teamgate.service.performing import Performer
from teamgate.service.receipts import Receipts
from teamgate.service.workshop import Workshop

WRITE_TRIES = 4
BRIEFLY = 0.03  # seconds
STEP = 60  # seconds, at most, between looks at the clock and records of the time spent


class Driver:
    """`on_change` hears of each new state; `on_failure` hears that the run's ref could not be written."""

    def __init__(
        self,
        workshop: Workshop,
        keeper: store.Store,
        run: Run,
        on_change: Callable[["Driver", Run | None], None],
        on_failure: Callable[["Driver", Exception], None],
    ) -> None:
        self.workshop, self.repo, self.store, self.run = workshop, workshop.repo, keeper, run
        self._on_change, self._on_failure = on_change, on_failure
        self._performer = Performer(workshop, keeper, lambda: self.run, self._happened)
        self._running: dict[Job, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # cancelled ones too, until they have let go
        self._alarm: asyncio.TimerHandle | None = None
        self._clock = time.monotonic()
        self.active = False  # until then it only writes; a command with no daemon behind it starts no job
        self.failed = False  # what is in memory may be ahead of the ref, so nothing more is written
        self._receipts = Receipts(self._performer.seats.folder)
        self._recover()

    @property
    def idle(self) -> bool:
        return not self._tasks and not (self.active and self.run.state == "running")

    def _recover(self) -> None:
        """A crash may have come between moving a branch and writing that down."""
        run, tip = self.run, self.repo.ref(HEADS + self.run.branch)
        for work in run.tasks.values():
            candidate = work.candidate
            if (
                work.state == "queued"
                and candidate
                and candidate.commit == tip
                and "landed" in notes.read(self.repo, tip)
            ):
                self.run = record(run, Land(work.id, candidate, (), ()), Landed(), time.time())
            elif work.state in IN_FLIGHT | STUCK and work.tips and not run.ended:
                ledger.publish(self.repo, run, work)
        self.run = self._billed(self.run, after_crash=True)

    def _billed(self, run: Run, *, after_crash: bool = False) -> Run:
        for call in self._receipts.cut_short(after_crash=after_crash):
            run = interrupted(run, call.task, call.key, call.answer)
        return run

    def change(
        self,
        run: Run,
        why: Iterable[str] = (),
        artifacts: Mapping[str, trees.Entry] = {},
        *,
        cheap: bool = False,
    ) -> None:
        """A `cheap` change is made again in moments if it is lost, so a gate need not wait for its record."""
        before, now = self.store.run, time.time()
        elapsed = (time.monotonic() - self._clock) * (self.active and self.run.state == "running")
        timed = replace(run, seconds=run.seconds + elapsed)
        decision = decide(timed, self._running, now, partial(self._refine, run))
        wake_at, starting = decision.wake_at, [job for job in decision.jobs if job not in self._running]
        if cheap and decision.run is timed and starting and all(isinstance(job, Check) for job in starting):
            self.run, wake_at = run, now + BRIEFLY
        elif decision.run is not timed or run is not before or artifacts or elapsed >= STEP:
            self._write(decision.run, list(why), artifacts)
            self.run, self._clock = decision.run, time.monotonic()
        self._reconcile(decision.jobs if self.active else [])
        if self._alarm:
            self._alarm.cancel()
        if self.active and wake_at:
            # The loop's clock stops while a laptop sleeps, so a long wait is taken in steps.
            self._alarm = asyncio.get_running_loop().call_later(min(wake_at - now, STEP), self.observe)
        if before and not before.ended and self.run.state == "cancelled":
            self._spawn(self.save_unfinished())
        self._on_change(self, before)

    def _write(self, run: Run, why: list[str], artifacts: Mapping[str, trees.Entry]) -> None:
        for _ in range(WRITE_TRIES - 1):
            with suppress(*REFUSALS, GitError):  # `git gc` removes folders and files from under a writer
                ledger.write(self.store, run, why, artifacts)
                return
        ledger.write(self.store, run, why, artifacts)

    def _refine(self, run: Run, plan: Plan) -> Plan:
        return order_by_imports(plan, partial(trees.read, self.repo, run.tip))

    def observe(self, *, anyway: bool = True) -> None:
        """Decide again, if people have done something to the run's branches or `anyway`."""
        try:
            run, why = self.run, []
            for work in run.tasks.values() if run.state != "cancelled" else ():
                if work.tips and not work.commit and work.state in OPEN | STUCK:
                    tip = self.repo.ref(HEADS + store.task_branch(run.name, work.id))
                    if tip and tip not in work.tips:
                        run = steering.take_commit(run, work.id, tip)
                        why.append(f"task {work.id}: you committed {tip[:8]} on its branch")
            if (run := self._with_team_branch(run)) is not self.run or anyway:
                self.change(run, why)
        except Exception as error:
            self._on_failure(self, error)

    def _with_team_branch(self, run: Run) -> Run:
        if run.state != "running" or self.repo.ref(HEADS + run.branch) == run.tip:
            return run
        try:
            if not run.landed:
                landing.move_team_branch(self.repo, run, None)
                return replace(run, deferred="") if run.deferred else run
        except landing.CheckedOutError as error:
            return run if run.deferred else replace(run, deferred=str(error))
        except MovedError:
            pass
        return stop(run, landing.moved_by_another(run))

    def _reconcile(self, jobs: list[Job]) -> None:
        for job in self._running.keys() - set(jobs):
            self._running.pop(job).cancel()
        for job in jobs:
            if job not in self._running:
                self._running[job] = self._spawn(self._perform(job))

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._done)
        return task

    def _done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._on_failure(self, error)
        elif self.idle:
            self._on_change(self, self.run)

    async def _perform(self, job: Job) -> None:
        try:
            event, artifacts = await self._performer.perform(job)
        except asyncio.CancelledError:
            if not self.failed and (billed := self._billed(self.run)) is not self.run:
                self.change(billed)
            raise
        if self._running.get(job) is asyncio.current_task():
            del self._running[job]
            self.run = self._billed(self.run) if isinstance(job, Ask | Turn) else self.run
            self._record(job, event, artifacts)

    def _record(self, job: Job, event: Event, artifacts: Mapping[str, trees.Entry] = {}) -> None:
        why = list(narration.of_event(self.run, job, event))
        self.change(
            record(self.run, job, event, time.time()),
            why,
            artifacts,
            cheap=isinstance(job, Stack) and not why,
        )

    def _happened(self, job: Job, event: Event) -> None:
        """News from a job that goes on."""
        if job in self._running:
            self._record(job, event)

    async def save_unfinished(self) -> None:
        for id, committed in (await self._performer.seats.save_all(self.run)).items():
            job = Turn(id, "", "", "", "", {})
            self._record(job, committed)

    async def halt(self) -> None:
        """Stop every job. The run stays as it is written, and goes on from there."""
        if self.active and self.run.state == "running" and not self.failed:
            with suppress(Exception):  # only the time spent is at stake
                self.change(replace(self.run))
        self.active = False
        self._reconcile([])
        if self._alarm:
            self._alarm.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
