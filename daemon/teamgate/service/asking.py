"""A read-only call: judges, the lead and the planners. They get files, and no git history."""

from teamgate.engine.jobs import Ask
from teamgate.engine.phases import PHASES
from teamgate.engine.state import Run
from teamgate.git import trees
from teamgate.git.checkout import remove
from teamgate.git.repo import Repo
from teamgate.process.threads import off_loop
from teamgate.service import briefs, calling, places
from teamgate.service.plan_files import plans_at
from teamgate.service.workshop import Workshop
from teamgate_gates.protected import is_instruction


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
    edits = {
        each.path: each.old for each in trees.differences(repo, run.base, commit) if is_instruction(each.path)
    }
    if not sees_plan:
        edits |= dict.fromkeys([run.spec.path, *plans_at(repo, run.config, commit)])
    return trees.edit(repo, commit, edits)
