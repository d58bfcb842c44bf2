"""`verify --rerun`: takes no note's word for a gate command, and runs it again."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from teamgate.config import Config, Gate, Sandbox
from teamgate.engine import gating
from teamgate.engine.jobs import Check
from teamgate.evidence import proof
from teamgate.evidence.verify import Checked
from teamgate.git.repo import Repo
from teamgate.jobs.gate import Checker
from teamgate.jobs.resources import Workshop, scratch_workshop
from teamgate.store import config_source


def rerun(repo: Repo, checked: list[Checked]) -> list[Checked]:
    # A note cannot choose the sandbox that its commands run in.
    sandbox = config_source.users_config(repo).sandbox

    async def all_commits() -> list[Checked]:
        async with scratch_workshop(repo) as workshop:
            checker = Checker()
            return [replace(each, fault=await _fault(workshop, checker, sandbox, each)) for each in checked]

    return asyncio.run(all_commits())


async def _fault(workshop: Workshop, checker: Checker, sandbox: Sandbox, each: Checked) -> str:
    assert each.claim and each.config
    repo, commit, claim = workshop.repo, each.commit, each.claim
    config, parent = each.config.model_copy(update={"sandbox": sandbox}), repo.parents(commit)[0]
    trees = repo.tree_of(commit), repo.tree_of(parent)
    for gate in _commands(config, claim.gates):
        job = Check(
            claim.task,
            gate,
            *trees,
            "task",
            0,
            0,
            config.workers,
            commit=commit,
            against_commit=parent,
            subject=commit,
        )
        result = await checker.check(workshop.local, config, job, claim.removes_tests, None)
        if result.result != "pass":
            return f"run again, {gating.describe(result)}"
    return ""


def _commands(config: Config, labels: list[str]) -> Iterator[Gate]:
    known = {proof.gate_label(gate.name, gate.run): gate for gate in config.gate}
    for label in labels:
        name, _, command = label.partition(": ")
        if command.strip():
            yield known.get(label) or gating.plan_gate(
                name if name == gating.BENCHMARK else gating.VERIFY, command
            )
