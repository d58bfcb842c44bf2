"""A read-only call: judges, the lead and the planners. They get files, and no git history."""

from functools import lru_cache

from teamgate.aio import off_loop
from teamgate.engine.jobs import Ask
from teamgate.engine.phases import PHASES
from teamgate.engine.state import Run
from teamgate.files import remove
from teamgate.git import changes, trees
from teamgate.git.plan_files import plans_at
from teamgate.git.repo import Repo
from teamgate.jobs import agent_call
from teamgate.jobs.resources import Resources
from teamgate.plan.names import plan_name
from teamgate.prompts import context
from teamgate.sandbox.backends import backend_for
from teamgate.store import paths
from teamgate_gates.protected import instruction_sources, is_instruction


async def ask(resources: Resources, run: Run, job: Ask) -> agent_call.Called:
    repo, sandbox, folder = resources.repo, run.config.sandbox, paths.run_folder(resources.folder, run.id)
    home = agent_call.home(folder, job.conversation)
    tree, brief = await off_loop(_prepare, repo, run, job)
    async with resources.judges.use(tree, read_only=backend_for(sandbox).confines) as slot:
        try:
            return await agent_call.call(
                resources,
                run,
                job,
                brief,
                folder=folder,
                conversation=job.conversation,
                process=resources.workspace.process_spec(sandbox, run.base, slot.checkout.tree, home),
            )
        finally:
            if not job.standing:
                await off_loop(remove, agent_call.conversation_folder(folder, job.conversation))


def _prepare(repo: Repo, run: Run, job: Ask) -> tuple[str, context.Brief]:
    tree = view(repo, run.base, job.commit)
    return tree if PHASES[job.phase].sees_plan else _without_plans(repo, run, tree), context.for_ask(
        repo, run, job
    )


@lru_cache(maxsize=16)
def view(repo: Repo, base: str, commit: str) -> str:
    """The commit's tree, with the base's instruction files: a builder cannot brief its own judge."""
    linked, changed = instruction_sources(changes.lookup(repo, base)), trees.differences(repo, base, commit)
    return trees.edit(
        repo, commit, {path: old for path, old, _ in changed if is_instruction(path) or path in linked}
    )


def _without_plans(repo: Repo, run: Run, tree: str) -> str:
    # A plan that is named after its folder has its specification beside it.
    folder = run.spec.path.rpartition("/")[0]
    is_own_folder = folder and plan_name(run.spec.path) == plan_name(f"{folder}.md")
    beside = trees.files(repo, tree, folder) if is_own_folder else ()
    return trees.edit(repo, tree, dict.fromkeys([run.spec.path, *beside, *plans_at(repo, run.config, tree)]))
