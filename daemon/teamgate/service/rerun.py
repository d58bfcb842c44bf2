"""`verify --rerun`: takes no note's word for a gate command, and runs it again."""

import asyncio
from dataclasses import replace

from teamgate.config import Config
from teamgate.engine import gating
from teamgate.engine.jobs import Check
from teamgate.git import teamrc
from teamgate.git.repo import Repo
from teamgate.service.checking import Checker
from teamgate.service.workshop import Workshop, scratch_workshop
from teamgate.ship.verify import Checked, config_of


def rerun(repo: Repo, checked: list[Checked]) -> list[Checked]:
    # A note cannot choose the sandbox that its commands run in.
    own = teamrc.users_config(repo)

    async def all_commits() -> list[Checked]:
        async with scratch_workshop(repo) as workshop:
            checker = Checker()
            return [replace(each, fault=await _fault(workshop, checker, own, each)) for each in checked]

    return asyncio.run(all_commits())


async def _fault(workshop: Workshop, checker: Checker, own: Config, each: Checked) -> str:
    repo, commit, claim = workshop.repo, each.commit, each.claim
    assert claim
    config = (config_of(repo, claim) or own).model_copy(update={"sandbox": own.sandbox})
    known = {(gate.name, gate.run): gate for gate in config.gate}
    parent = repo.parents(commit)[0]
    for name, _, command in (label.partition(": ") for label in claim.gates):
        if command:
            gate = known.get((name, command)) or gating.plan_gate(name, command)
            job = Check(
                claim.task,
                gate,
                repo.tree_of(commit),
                repo.tree_of(parent),
                "task",
                0,
                0,
                commit,
                parent,
                commit,
            )
            result = await checker.check(workshop.local, config, job, claim.removes_tests, None)
            if result.result != "pass":
                return f"run again, {gating.describe(result)}"
    return ""
