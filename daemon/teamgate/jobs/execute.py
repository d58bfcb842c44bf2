"""Carries out the engine's jobs. Each ends in an event, and trouble is an event too: never a pass."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from teamgate.aio import off_loop
from teamgate.checkouts.pool import VanishedError
from teamgate.engine.gating import BENCHMARK
from teamgate.engine.jobs import (
    Ask,
    Broken,
    Check,
    Deferred,
    Event,
    Finish,
    Job,
    Land,
    Landed,
    Refused,
    Stack,
    Turn,
    Turned,
)
from teamgate.engine.state import WHOLE, GateResult, Run
from teamgate.errors import UserError
from teamgate.evidence import land, signing
from teamgate.git import trees
from teamgate.git.command import GitError
from teamgate.git.repo import HEADS, REFUSALS, MovedError
from teamgate.jobs import agent_call, ask, candidate
from teamgate.jobs.build import Seats
from teamgate.jobs.call_log import Receipts
from teamgate.jobs.gate import Checker
from teamgate.jobs.resources import Workshop
from teamgate.store import paths, runs
from teamgate.text import plain

Artifacts = dict[str, trees.Entry]
# What `git gc` or a deleted folder can cause. The job is then simply done again.
TRANSIENT = (VanishedError, GitError, KeyError, *REFUSALS)
TRIES, CHECKED_OUT_POLL = 3, 0.5
log = logging.getLogger(__name__)


class Performer:
    def __init__(
        self,
        workshop: Workshop,
        keeper: runs.Store,
        current: Callable[[], Run],
        tell: Callable[[Job, Event], None],
    ) -> None:
        self.workshop, self.repo, self.store, self._current, self._tell = (
            workshop,
            workshop.repo,
            keeper,
            current,
            tell,
        )
        self.seats, self._checker = Seats(workshop, keeper, current()), Checker()
        self._conversations: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def perform(self, job: Job) -> tuple[Event, Artifacts]:
        """Raises only if the disk is full."""
        for _ in range(TRIES):
            try:
                return await self._perform(self._current(), job)
            except UserError as error:
                return Broken(str(error)), {}
            except Exception as error:
                self.workshop.require_room()
                if (is_known := isinstance(error, VanishedError)) and isinstance(job, Ask):
                    Receipts(self.seats.folder).forget(job)
                log.error("%s of task %r: %s", type(job).__name__, job.task, error, exc_info=not is_known)
                trouble = f"{type(error).__name__}: {plain(str(error))}"
                if not isinstance(error, TRANSIENT):
                    break
        return Broken(f"teamgate could not go on ({trouble}); see {self.workshop.log}"), {}

    async def _perform(self, run: Run, job: Job) -> tuple[Event, Artifacts]:
        match job:
            case Turn():
                if not self.workshop.judges.slots:  # the first checkouts are the slow ones
                    self._warm_for_gates(run, run.tasks[job.task].head)
                    self._warm_for_judges(run, run.tasks[job.task].head)
                event, called = await self.seats.turn(run, job, partial(self._tell, job))
                if isinstance(event, Turned) and event.base == run.tip and not self._current().queue:
                    self._warm_for_gates(run, event.head)  # its tree is then the candidate's
                    await asyncio.sleep(0)  # so that git is at work while the turn is written down
                return event, self._artifact(job, called)
            case Ask():
                async with self._conversations[job.conversation] if job.standing else nullcontext():
                    called = await ask.ask(self.workshop, run, job)
                return called.event, self._artifact(job, called)
            case Stack():
                return await off_loop(candidate.stack, self.repo, run, job), {}
            case Check():
                return await self._check(run, job), {}
            case Land():
                return await self._land(job), {}
            case Finish():
                return await self._finish(replace(run, state=job.outcome, outcome=None), job)

    def _warm_for_gates(self, run: Run, commit: str) -> None:
        if not run.config.workers.scheduler:
            self.workshop.local.warm(self.repo.tree_of(commit), run.config.sandbox, run.config.setup)

    def _warm_for_judges(self, run: Run, commit: str) -> None:
        if run.config.review:
            self.workshop.judges.warm(ask.view(self.repo, run.base, commit))

    def _artifact(self, job: Ask | Turn, called: agent_call.Called | None) -> Artifacts:
        if called is None or isinstance(called.event, Refused):
            return {}
        return {runs.artifact_path(job.task, f"{job.key}.json"): self.store.document(called.artifact)}

    async def _check(self, run: Run, job: Check) -> GateResult:
        workshop, config = self.workshop, run.config
        # Timings compare only on one machine.
        runner = workshop.local if job.gate.name == BENCHMARK else workshop.runner(config)
        works = run.tasks.values() if job.task == WHOLE else [run.tasks[job.task]]
        may_remove = bool(job.gate.junit) and any(
            step.removes_tests for work in works for step in work.unit.steps
        )
        async with workshop.places.take(config.limits.gates, job.gate.exclusive):
            if not job.speculative and job.stage != "before":
                self._warm_for_judges(run, job.commit)
            agent_call.heading(
                gate_log := paths.task_log(self.seats.folder, job.task), f"gate {job.gate.name}"
            )
            result = await self._checker.check(runner, config, job, may_remove, gate_log)
        if result.result != "pass":
            workshop.require_room()
        return result

    async def _land(self, job: Land) -> Event:
        signature = ""
        if signing.signs_evidence(self.repo):
            signature = await off_loop(signing.sign_landing, self.repo, self._current(), job)
        while True:
            # Nothing is awaited between the move and its record, so no cancellation can come between them.
            run = self._current()
            try:
                if not run.landed and self.repo.ref(HEADS + run.branch) != run.tip:
                    land.move_team_branch(self.repo, run, None)
                land.move_team_branch(self.repo, run, job, signature)
            except land.CheckedOutError as error:
                if not run.deferred:
                    self._tell(job, Deferred(str(error)))
                await asyncio.sleep(CHECKED_OUT_POLL)
            except MovedError:
                return Broken(land.moved_by_another(run))
            else:
                self.workshop.syncer.soon()
                return Landed()

    async def _finish(self, run: Run, job: Finish) -> tuple[Event, Artifacts]:
        from teamgate.ship import ship

        await self.seats.save_all(run)
        finished, report = await off_loop(ship.finish, self.repo, run)
        path = runs.artifact_path(WHOLE, f"report-{run.whole.attempt}-{job.outcome}.md")
        return finished, {path: trees.file(self.repo, report)}
