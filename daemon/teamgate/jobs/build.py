"""A builder's turn, in the worktree of its seat."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from teamgate.aio import off_loop
from teamgate.checkouts.prepare import Site, kept
from teamgate.checkouts.private_git import INSIDE
from teamgate.checkouts.worktree import Collected, Worktree
from teamgate.engine.jobs import Broken, Committed, Refused, Turn, Turned
from teamgate.engine.replies import Status
from teamgate.engine.state import Answer, Run, Work
from teamgate.git import merge, trees
from teamgate.git.command import GitError
from teamgate.git.repo import HEADS
from teamgate.jobs import agent_call
from teamgate.jobs.resources import Workshop
from teamgate.prompts import context
from teamgate.prompts.code_map import CHARACTERS_PER_TOKEN
from teamgate.redaction import cleaned
from teamgate.sandbox.base import Mount
from teamgate.store import paths, runs
from teamgate.text import tail
from teamgate_gates.manifests import beside, locks
from teamgate_gates.paths import matches
from teamgate_gates.secrets import redact

GLANCE = 0.25  # seconds between looks for a new commit
MOST_NAMED = 200


class Seats:
    """One run's worktrees."""

    def __init__(self, workshop: Workshop, keeper: runs.Store, run: Run) -> None:
        self.workshop, self.repo, self.store = workshop, workshop.repo, keeper
        self.folder = paths.run_folder(workshop.folder, run.id)
        self._locks: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def turn(
        self, run: Run, job: Turn, tell: Callable[[Committed], None]
    ) -> tuple[Turned | Refused | Broken, agent_call.Called | None]:
        work, config = run.tasks[job.task], run.config
        assert work.seat is not None
        async with self._locks[work.seat]:  # a cancelled turn may still be letting go
            worktree = Worktree(self.repo, self.folder / "seats" / str(work.seat), config.sandbox.enabled)
            lent = await self.workshop.grounds.lent(config.sandbox)
            site = Site(self.workshop.grounds, worktree.git, config.sandbox, config.setup, lent)
            if broken := await self._prepare(run, work, worktree, site):
                return broken, None
            brief = await off_loop(context.for_turn, self.repo, run, job)
            git_dir = Mount(
                worktree.git.path, INSIDE / "git" if config.sandbox.enabled else worktree.git.path, True
            )
            watcher = asyncio.create_task(self._watch(work, worktree, tell))
            try:
                called = await agent_call.call(
                    self.repo,
                    run,
                    job,
                    brief,
                    folder=self.folder,
                    conversation=work.conversation,
                    box=site.box,
                    git_dir=git_dir,
                )
            finally:
                watcher.cancel()
                await asyncio.wait([watcher])
            if not watcher.cancelled():
                watcher.result()  # it ends by itself only if it has failed
            if isinstance(called.event, Refused):
                return called.event, called
            return await self._collect(run, work, worktree, called.event, called.prompt_length), called

    async def _prepare(self, run: Run, work: Work, worktree: Worktree, site: Site) -> Broken | None:
        """Go on where this task left off, if it is still here. Otherwise save what is here, and start."""
        worktree.account_for(work)
        head, is_ours, tenancy = work.head, worktree.holds(work), worktree.tenancy
        branch = runs.task_branch(run.name, work.id)
        if not work.tips and self.repo.ref(HEADS + branch):
            return Broken(f"the branch {branch} is in the way; rename it with `git branch -m`")
        if is_ours and worktree.intact and tenancy.furnished and work.merge in ("", tenancy.merged):
            worktree.resume(branch)
            return None
        if is_ours and tenancy.unsaved:
            head = (await self._take(run, work, worktree, ()))[0].head
        elif tenancy.unsaved:
            await self._salvage(worktree)
        tree = await off_loop(worktree.start, work, branch, head, kept(site.sandbox, site.setup))
        failed = await site.furnish(tree, None)
        # If the task's own work broke it, the teammate has been told so, and needs the turn to mend it.
        if failed and not any(each.kind == "gate" for each in work.feedback):
            self.workshop.require_room()
            return Broken(
                f"`setup` fails; mend it in .teamrc: {tail(cleaned(run.config, failed.tail), 2000)}"
            )
        worktree.resume(branch)
        return None

    async def _watch(self, work: Work, worktree: Worktree, tell: Callable[[Committed], None]) -> None:
        told = worktree.tenancy.heads[-1]
        while True:
            await asyncio.sleep(GLANCE)
            if worktree.git.ref("HEAD") not in (None, told):
                with suppress(GitError):  # if it lasts, the end of the turn reports it
                    told = await off_loop(worktree.fetch)
                    tell(Committed(told, self._base(work, told)))

    async def _collect(
        self, run: Run, work: Work, worktree: Worktree, answer: Answer, prompt_length: int
    ) -> Turned:
        if answer.reply is None:
            self.workshop.require_room()
        # Finished work may include files that it asks for. Without a grant, the ownership gate stops them.
        status = Status.model_validate(answer.reply) if answer.reply else None
        collected, fault = await self._take(
            run, work, worktree, status.files if status and status.claims_done else ()
        )
        return Turned(
            answer=replace(answer, reply=None, error=fault) if fault else answer,
            head=collected.head,
            base=self._base(work, collected.head),
            context=answer.usage.context or work.context + prompt_length // CHARACTERS_PER_TOKEN,
            left_out=tuple(map(redact, collected.left_out[:MOST_NAMED])),
            unmerged=collected.unmerged,
        )

    async def _take(
        self, run: Run, work: Work, worktree: Worktree, asked: tuple[str, ...]
    ) -> tuple[Collected, str]:
        """What is in the worktree, committed or saved; and what git refused of it, if anything."""
        owns = partial(_owns, (*work.unit.files, *work.granted, *asked))
        try:
            collected = await off_loop(worktree.collect, runs.task_branch(run.name, work.id), owns)
        except GitError as error:
            self.workshop.require_room()
            collected = await self._salvage(worktree)
            worktree.vacate()
            return collected, f"git refuses what it left: {tail(cleaned(run.config, str(error)), 1000)}"
        self._keep(work.id, collected)
        worktree.mark_saved(collected)
        return collected, ""

    def _base(self, work: Work, head: str) -> str:
        if work.merge and self.repo.contains(head, work.merge):
            return work.merge
        return merge.fork_point(self.repo, head, work.base, work.base)

    async def _salvage(self, worktree: Worktree) -> Collected:
        salvaged = await off_loop(worktree.salvage)
        self._keep(worktree.tenancy.task, replace(salvaged, also=(salvaged.head, *salvaged.also)))
        return salvaged

    def _keep(self, task: str, collected: Collected) -> None:
        path = runs.artifact_path(task, f"left-{collected.saved[:12]}")
        files = {path: trees.Entry(trees.FOLDER, collected.saved)} if collected.saved else {}
        self.store.attach(f"task {task}: saved its uncommitted files as {path}", files, collected.also)

    async def save_all(self, run: Run) -> dict[str, Committed]:
        """Put what unfinished turns left into the run's ref. Returns commits that the run has not seen."""
        unseen = {}
        for folder in self.folder.glob("seats/*"):
            async with self._locks[int(folder.name)]:
                worktree = Worktree(self.repo, folder, run.config.sandbox.enabled)
                if worktree.tenancy.unsaved:
                    head, work = (await self._salvage(worktree)).head, run.tasks[worktree.tenancy.task]
                    if work.state == "working" and head != work.head and worktree.holds(work):
                        unseen[work.id] = Committed(head, self._base(work, head))
        return unseen


def _owns(owned: tuple[str, ...], path: str) -> bool:
    return matches(owned, path) or any(
        locks(path, manifest) for manifest in (*owned, *filter(partial(matches, owned), beside(path)))
    )
