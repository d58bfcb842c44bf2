"""A read-only call: judges, the lead and the planners. They get files, and none of the real history."""

from dataclasses import replace

from teamgate.aio import off_loop
from teamgate.engine.jobs import Ask
from teamgate.engine.phases import PHASES
from teamgate.engine.state import Run
from teamgate.files import remove
from teamgate.git import trees
from teamgate.git.plan_files import plans_at
from teamgate.git.repo import Repo
from teamgate.jobs import agent_call
from teamgate.jobs.resources import Resources
from teamgate.jobs.throwaway import ThrowawayCopy
from teamgate.plan.names import plan_name
from teamgate.prompts import context
from teamgate.prompts.judge_view import two_commits, view
from teamgate.sandbox.backends import backend_for
from teamgate.store import paths


async def ask(resources: Resources, run: Run, job: Ask) -> agent_call.Called:
    repo, sandbox, folder = resources.repo, run.config.sandbox, paths.run_folder(resources.folder, run.id)
    home, workspace = agent_call.home(folder, job.conversation), resources.judging.workspace
    tree, head, brief = await off_loop(_prepare, repo, run, job)
    # Where the sandbox keeps them from writing, judges of one change share a checkout.
    kind = f"{sandbox.backend} {run.base}" if backend_for(sandbox).confines else ""
    async with (
        resources.judges.use(tree, read_only=kind and f"{kind} {head}") as slot,
        ThrowawayCopy(resources, run, head) as copy,
    ):
        git = workspace.private_git(slot.checkout, sandbox, run.base)
        async with slot.lock:
            if slot.users == 1 or slot.git != (kind, head):
                is_sound, slot.git = (
                    bool(kind) and slot.git[0] == kind and git.pointer.exists() and git.exists,
                    ("", ""),
                )
                await (
                    off_loop(git.move_head if is_sound else git.create, head)
                    if head
                    else off_loop(remove, git.pointer)
                )
                slot.git = kind, head
        spec = workspace.process_spec(sandbox, run.base, slot.checkout.tree, home)
        try:
            return await agent_call.call(
                resources,
                run,
                job,
                brief,
                folder=folder,
                conversation=job.conversation,
                process=replace(spec, git=git.access if head else None),
                run_command=copy.run if head and kind else None,
            )
        finally:
            if not job.standing:
                workspace.trash.put(agent_call.conversation_folder(folder, job.conversation))


def _prepare(repo: Repo, run: Run, job: Ask) -> tuple[str, str, context.Brief]:
    """The tree, its commit if the call is to have git, and the brief."""
    tree, phase = view(repo, run.base, job.commit), PHASES[job.phase]
    head = (
        two_commits(repo, run.base, job.subject.parent, job.commit) if phase.sees_diff and job.subject else ""
    )
    return tree if phase.sees_plan else _without_plans(repo, run, tree), head, context.for_ask(repo, run, job)


def _without_plans(repo: Repo, run: Run, tree: str) -> str:
    # A plan that is named after its folder has its specification beside it.
    folder = run.spec.path.rpartition("/")[0]
    is_own_folder = folder and plan_name(run.spec.path) == plan_name(f"{folder}.md")
    beside = trees.files(repo, tree, folder) if is_own_folder else ()
    return trees.edit(repo, tree, dict.fromkeys([run.spec.path, *beside, *plans_at(repo, run.config, tree)]))
