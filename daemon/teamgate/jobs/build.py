"""A builder's turn, in its worktree."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from teamgate.aio import off_loop
from teamgate.checkouts.checkout import Checkout
from teamgate.checkouts.prepare import PreparedCheckout, kept
from teamgate.checkouts.worktree import Collected, Worktree
from teamgate.engine.jobs import Committed, JobFailed, ProviderRefused, Turn, TurnEnded
from teamgate.engine.replies import Status
from teamgate.engine.state import Answer, Run, TaskProgress
from teamgate.git import merge, trees
from teamgate.git.command import GitError
from teamgate.git.repo import HEADS
from teamgate.jobs import agent_call, findings, new_files
from teamgate.jobs.resources import Resources
from teamgate.jobs.secret_commits import has_secret
from teamgate.prompts import context
from teamgate.prompts.code_map import CHARACTERS_PER_TOKEN
from teamgate.redaction import redact
from teamgate.store import paths, runs
from teamgate.text import tail

GLANCE = 0.25  # seconds between looks for a new commit
MOST_NAMED = 200


class Worktrees:
    """One run's worktrees."""

    def __init__(self, resources: Resources, store: runs.RunStore, run: Run) -> None:
        self.resources, self.repo, self.store = resources, resources.repo, store
        self.folder = paths.run_folder(resources.folder, run.id)
        self._locks: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def turn(
        self, run: Run, job: Turn, tell: Callable[[Committed], None]
    ) -> tuple[TurnEnded | ProviderRefused | JobFailed, agent_call.Called | None]:
        work, config = run.tasks[job.task], run.config
        assert work.worktree is not None
        async with self._locks[work.worktree]:  # a cancelled turn may still be letting go
            worktree = self._open(run, self.folder / "seats" / str(work.worktree))
            prepared = PreparedCheckout(self.resources.workspace, worktree.git, config.sandbox, config.setup)
            if broken := await self._prepare(run, work, worktree, prepared):
                return broken, None
            brief = await off_loop(context.for_turn, self.repo, run, job)
            watcher = asyncio.create_task(self._watch(run, work, worktree, tell))
            try:
                called = await agent_call.call(
                    self.resources,
                    run,
                    job,
                    brief,
                    folder=self.folder,
                    conversation=work.conversation,
                    forked_from=work.forked_from if work.attempt == 1 else "",
                    process=await prepared.process_spec(agent_call.home(self.folder, work.conversation)),
                )
            finally:
                watcher.cancel()
                await asyncio.wait([watcher])
            if not watcher.cancelled():
                watcher.result()  # it ends by itself only if it has failed
            if isinstance(called.event, ProviderRefused):
                return called.event, called
            return await self._collect(run, work, worktree, called.event, called.prompt_length), called

    def _open(self, run: Run, folder: Path) -> Worktree:
        return Worktree(
            self.resources.workspace.private_git(
                Checkout(self.repo, folder), run.config.sandbox, run.base, run.source
            )
        )

    async def _prepare(
        self, run: Run, work: TaskProgress, worktree: Worktree, prepared: PreparedCheckout
    ) -> JobFailed | None:
        """Go on where this task left off, if it is still here. Otherwise save what is here, and start."""
        worktree.account_for(work)
        if worktree.state.task == work.id and worktree.state.heads[-1] != work.head:
            await off_loop(worktree.forget_pruned)
        head, is_ours, state = work.head, worktree.holds(work), worktree.state
        branch = runs.task_branch(run.name, work.id)
        if not work.past_heads and self.repo.ref(HEADS + branch):
            return JobFailed(f"the branch {branch} is in the way; rename it with `git branch -m`")
        is_prepared = state.prepared and not prepared.has_other_settings()
        if is_ours and worktree.intact and is_prepared and work.merge in ("", state.merged):
            await off_loop(worktree.resume, branch)
            return None
        if is_ours and state.unsaved:
            head = (await self._take(run, work, worktree, ()))[0].head
        elif state.unsaved:
            await self._save_uncommitted(worktree)
        tree = await off_loop(
            worktree.start, work, branch, head, kept(prepared.sandbox, prepared.setup), run.spec.append_only
        )
        failed = await prepared.prepare(tree, None)
        # If the task's own work broke it, the teammate has been told so, and needs the turn to mend it.
        if failed and not any(each.kind == "gate" for each in work.feedback):
            self.resources.require_room()
            said = tail(redact(failed.tail), 2000)
            if refusal := run.config.sandbox.refusal(findings.hosts(failed.refused)):
                return JobFailed(f"`setup` fails: {said}; {refusal}")
            return JobFailed(f"`setup` fails; mend it in .teamrc: {said}")
        worktree.begin_turn()
        return None

    async def _watch(
        self, run: Run, work: TaskProgress, worktree: Worktree, tell: Callable[[Committed], None]
    ) -> None:
        told = worktree.state.heads[-1]
        while True:
            await asyncio.sleep(GLANCE)
            if worktree.git.ref("HEAD") not in (None, told):
                with suppress(GitError):  # if it lasts, the end of the turn reports it
                    told = await off_loop(worktree.fetch)
                    tell(await off_loop(self._committed, run, work, told))

    async def _collect(
        self, run: Run, work: TaskProgress, worktree: Worktree, answer: Answer, prompt_length: int
    ) -> TurnEnded:
        if answer.reply is None:
            self.resources.require_room()
        status = Status.model_validate(answer.reply) if answer.reply else None
        collected, fault = await self._take(run, work, worktree, status.files if status else ())
        now = await off_loop(self._committed, run, work, collected.head)
        if now.has_secret and not (fault or collected.unmerged):
            now = await off_loop(self._without_old_secrets, run, work, worktree, now)
        return TurnEnded(
            answer=replace(answer, reply=None, error=fault) if fault else answer,
            head=now.head,
            base=now.base,
            has_secret=now.has_secret,
            context=answer.usage.context or work.context + prompt_length // CHARACTERS_PER_TOKEN,
            left_out=tuple(map(redact, collected.left_out[:MOST_NAMED])),
            unmerged=collected.unmerged,
            unsaved=redact(collected.unsaved),
        )

    async def _take(
        self, run: Run, work: TaskProgress, worktree: Worktree, asked: tuple[str, ...]
    ) -> tuple[Collected, str]:
        """What is in the worktree, committed or saved; and what git refused of it, if anything."""
        choose = partial(new_files.choose, run, work, worktree, asked)
        try:
            collected = await off_loop(worktree.collect, runs.task_branch(run.name, work.id), choose)
        except GitError as error:
            self.resources.require_room()
            collected = await self._save_uncommitted(worktree)
            worktree.reset_state()
            return collected, f"git refuses what it left: {tail(redact(str(error)), 1000)}"
        self._keep(work.id, collected)
        worktree.mark_saved(collected)
        return collected, ""

    def _committed(self, run: Run, work: TaskProgress, head: str) -> Committed:
        is_merged = work.merge and self.repo.contains(head, work.merge)
        base = work.merge if is_merged else merge.fork_point(self.repo, head, work.base, work.base)
        return Committed(head, base, has_secret(self.repo, base, head, run.config.allow_secrets))

    def _without_old_secrets(
        self, run: Run, work: TaskProgress, worktree: Worktree, now: Committed
    ) -> Committed:
        """If only its history still holds one, the work goes on as one commit, which its branch may show."""
        one = self.repo.write_commit(self.repo.tree_of(now.head), [now.base], "The work so far\n")
        if has_secret(self.repo, now.base, one, run.config.allow_secrets):
            return now
        worktree.squash(one, runs.task_branch(run.name, work.id))
        return Committed(one, now.base)

    async def _save_uncommitted(self, worktree: Worktree) -> Collected:
        saved = await off_loop(worktree.save_uncommitted)
        self._keep(worktree.state.task, replace(saved, also=(saved.head, *saved.also)))
        return saved

    def _keep(self, task: str, collected: Collected) -> None:
        path = runs.artifact_path(task, f"left-{collected.saved[:12]}")
        files = {path: trees.Entry(trees.FOLDER, collected.saved)} if collected.saved else {}
        lost = f"; too large to save were {collected.unsaved}" if collected.unsaved else ""
        self.store.attach(f"task {task}: saved its uncommitted files as {path}{lost}", files, collected.also)

    async def save_all(self, run: Run) -> dict[str, Committed]:
        """Put what unfinished turns left into the run's ref. Returns commits that the run has not seen."""
        unseen = {}
        for folder in (each for each in self.folder.glob("seats/*") if each.name.isdecimal()):
            async with self._locks[int(folder.name)]:
                worktree = self._open(run, folder)
                if worktree.state.unsaved:
                    head, work = (await self._save_uncommitted(worktree)).head, run.tasks[worktree.state.task]
                    if work.state == "working" and head != work.head and worktree.holds(work):
                        unseen[work.id] = await off_loop(self._committed, run, work, head)
        return unseen
