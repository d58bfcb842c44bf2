"""Carries out the engine's jobs. Each ends in an event, and trouble is an event too: never a pass."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import GateRequest, GateRunner, SlottedRunner
from teamgate.checkouts.pool import VanishedError
from teamgate.config import Gate
from teamgate.engine.jobs import (
    Ask,
    Deferred,
    Event,
    Finish,
    Job,
    JobFailed,
    Land,
    Landed,
    MakeCandidate,
    Probe,
    Prove,
    ProviderRefused,
    RunGate,
    Turn,
    TurnEnded,
)
from teamgate.engine.state import PLAN, GateResult, Run
from teamgate.errors import UserError
from teamgate.evidence import land, signing
from teamgate.git import pruning, trees
from teamgate.git.command import GitError
from teamgate.git.repo import HEADS, REFUSALS, MovedError
from teamgate.jobs import agent_call, ask, candidate, throwaway
from teamgate.jobs.baselines import Baselines, Start
from teamgate.jobs.build import Worktrees
from teamgate.jobs.call_log import CallLog
from teamgate.jobs.gate import GateChecker, is_compared
from teamgate.jobs.probe import Prober
from teamgate.jobs.resources import Resources
from teamgate.prompts import judge_view
from teamgate.store import paths, runs
from teamgate.text import plain
from teamgate_gates.built_in import BENCHMARK

Artifacts = dict[str, trees.Entry]
# What `git gc` or a deleted folder can cause. The job is then simply done again.
TRANSIENT = (VanishedError, GitError, KeyError, *REFUSALS)
TRIES, CHECKED_OUT_POLL = 3, 0.5
log = logging.getLogger(__name__)


class JobRunner:
    def __init__(
        self,
        resources: Resources,
        store: runs.RunStore,
        current: Callable[[], Run],
        tell: Callable[[Job, Event], None],
        start: Start,
    ) -> None:
        self.resources, self.repo, self.store, self._current, self._tell = (
            resources,
            resources.repo,
            store,
            current,
            tell,
        )
        self.worktrees, self.baselines = Worktrees(resources, store, current()), Baselines(self.repo, start)
        self._conversations: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def perform(self, job: Job) -> tuple[Event, Artifacts]:
        """Raises only if the disk is full."""
        for _ in range(TRIES):
            try:
                return await self._perform(self._current(), job)
            except UserError as error:
                return JobFailed(str(error)), {}
            except Exception as error:
                self.resources.require_room()
                if (is_known := isinstance(error, VanishedError)) and isinstance(job, Ask):
                    CallLog(self.worktrees.folder).forget(job)
                is_known |= pruning.explains(error, self.repo.git_dir)
                log.error("%s of task %r: %s", type(job).__name__, job.task, error, exc_info=not is_known)
                trouble = f"{type(error).__name__}: {plain(str(error))}"
                if not isinstance(error, TRANSIENT):
                    break
        return JobFailed(f"teamgate could not go on ({trouble}); see {self.resources.log}"), {}

    async def _perform(self, run: Run, job: Job) -> tuple[Event, Artifacts]:
        match job:
            case Turn():
                if not self.resources.judges.slots:  # the first checkouts are the slow ones
                    self._warm_for_gates(run, run.tasks[job.task].head)
                    self._warm_for_judges(run, run.tasks[job.task].head)
                if not run.landed:  # later, the tip's lists are known from its own gates
                    self._begin_baselines(run, run.config.gate)
                event, called = await self.worktrees.turn(run, job, partial(self._tell, job))
                if isinstance(event, TurnEnded) and event.base == run.tip and not self._current().queue:
                    self._warm_for_gates(run, event.head)  # its tree is then the candidate's
                    await asyncio.sleep(0)  # so that git is at work while the turn is written down
                return event, self._artifact(job, called)
            case Ask():
                async with self._conversations[job.conversation] if job.standing else nullcontext():
                    called = await ask.ask(self.resources, run, job)
                return called.event, self._artifact(job, called)
            case MakeCandidate():
                return await off_loop(candidate.make_candidate, self.repo, run, job), {}
            case RunGate():
                return await self._check(run, job), {}
            case Probe():
                task_log = paths.task_log(self.worktrees.folder, job.task)
                return await Prober(
                    self.repo, self.baselines, self._runner(run), run, job, task_log
                ).probe(), {}
            case Prove():
                return await throwaway.prove(self.resources, run, job), {}
            case Land():
                return await self._land(job), {}
            case Finish():
                return await self._finish(replace(run, state=job.outcome, outcome=None), job)

    def _warm_for_gates(self, run: Run, commit: str) -> None:
        if not run.config.workers.scheduler:
            self.resources.local.warm(self.repo.tree_of(commit), run.config.sandbox, run.config.setup)

    def _warm_for_judges(self, run: Run, commit: str) -> None:
        if run.config.review:
            self.resources.judges.warm(judge_view.view(self.repo, run.base, commit))

    def _artifact(self, job: Ask | Turn, called: agent_call.Called | None) -> Artifacts:
        if called is None or isinstance(called.event, ProviderRefused):
            return {}
        return {runs.artifact_path(job.task, f"{job.key}.json"): self.store.document(called.artifact)}

    def _runner(self, run: Run) -> GateRunner:
        return SlottedRunner(
            self.resources.runner(run.config), self.resources.gate_slots, run.config.limits.gates
        )

    def _begin_baselines(self, run: Run, gates: Iterable[Gate]) -> None:
        for gate in gates:
            if gate.stage == "task" and is_compared(self.repo, gate, run.tip):
                request = GateRequest(
                    gate, run.tip, run.config.sandbox, run.config.setup, base=run.base, source=run.source
                )
                self.baselines.begin(self._runner(run), request, None)

    async def _check(self, run: Run, job: RunGate) -> GateResult:
        resources, task_log = self.resources, paths.task_log(self.worktrees.folder, job.task)
        if not job.speculative and job.stage != "before":
            self._warm_for_judges(run, job.commit)
        agent_call.heading(task_log, f"gate {job.gate.name}")
        checker = GateChecker(
            self.repo, self.baselines, self._runner(run), run.config, run.base, run.source, job, task_log
        )
        if job.gate.name == BENCHMARK:  # timings compare only on one machine, and in one go
            async with resources.gate_slots.take(run.config.limits.gates, exclusive=True):
                result = await replace(checker, runner=resources.local).check()
        else:
            if job.stage == "task" and job.against_commit == run.tip:
                self._begin_baselines(run, [job.gate])
            result = await checker.check()
        if result.is_red:
            resources.require_room()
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
                return JobFailed(land.moved_by_another(run))
            else:
                self.resources.syncer.soon()
                return Landed()

    async def _finish(self, run: Run, job: Finish) -> tuple[Event, Artifacts]:
        from teamgate.ship import ship

        await self.worktrees.save_all(run)
        finished, report = await off_loop(
            ship.finish, self.repo, run, lambda: self._current().config.ship != run.config.ship
        )
        path = runs.artifact_path(PLAN, f"report-{run.plan_level.attempt}-{job.outcome}.md")
        return finished, {path: trees.file(self.repo, report)}
