"""A read-only call: judges, the lead and the planners. They get files, and no git history."""

from teamgate.engine.jobs import Ask
from teamgate.engine.phases import PHASES
from teamgate.engine.state import Run
from teamgate.git import changes, trees
from teamgate.git.checkout import remove
from teamgate.git.repo import Repo
from teamgate.plan.names import plan_name
from teamgate.process.threads import off_loop
from teamgate.service import briefs, calling, places
from teamgate.service.plan_files import plans_at
from teamgate.service.workshop import Workshop
from teamgate_gates.protected import instruction_sources, is_instruction


async def ask(workshop: Workshop, run: Run, job: Ask) -> calling.Called:
    repo, sandbox, folder = workshop.repo, run.config.sandbox, places.run_folder(workshop.folder, run.id)
    tree = view(repo, run, job.commit, PHASES[job.phase].sees_plan)
    brief = await off_loop(briefs.for_ask, repo, run, job)
    async with workshop.judges.use(tree, read_only=sandbox.enabled) as slot:
        try:
            return await calling.call(
                repo,
                run,
                job,
                brief,
                folder=folder,
                conversation=job.conversation,
                box=lambda home: workshop.grounds.box(sandbox, slot.checkout.tree, home, None),
            )
        finally:
            if not job.standing:
                await off_loop(remove, calling.conversation_folder(folder, job.conversation))


def view(repo: Repo, run: Run, commit: str, sees_plan: bool = True) -> str:
    """The commit's tree, with the base's instruction files: a builder cannot brief its own judge."""
    linked = instruction_sources(changes.lookup(repo, run.base))
    changed = trees.differences(repo, run.base, commit)
    edits = {path: old for path, old, _ in changed if is_instruction(path) or path in linked}
    if not sees_plan:
        # A plan that is named after its folder has its specification beside it.
        folder, _, _ = run.spec.path.rpartition("/")
        beside = (
            trees.files(repo, commit, folder)
            if folder and plan_name(run.spec.path) == plan_name(f"{folder}.md")
            else ()
        )
        edits |= dict.fromkeys([run.spec.path, *beside, *plans_at(repo, run.config, commit)])
    return trees.edit(repo, commit, edits)
