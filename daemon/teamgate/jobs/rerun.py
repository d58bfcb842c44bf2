"""`verify --rerun`: takes no note's word for a gate command, and runs it again."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from teamgate import redaction
from teamgate.config import Config, Gate, Sandbox
from teamgate.engine import gating
from teamgate.engine.jobs import RunGate
from teamgate.engine.state import GateResult
from teamgate.evidence import proof
from teamgate.evidence.proof import LandedRecord
from teamgate.evidence.verify import Checked
from teamgate.git.repo import Repo
from teamgate.jobs.baselines import Baselines
from teamgate.jobs.gate import GateChecker
from teamgate.jobs.resources import Resources, temporary_resources
from teamgate.store import config_source
from teamgate_gates.built_in import BENCHMARK, VERIFY


def rerun(repo: Repo, checked: list[Checked]) -> list[Checked]:
    # A note cannot choose the sandbox that its commands run in.
    sandbox = config_source.users_config(repo).sandbox
    redaction.hide(sandbox.env)

    async def all_commits() -> list[Checked]:
        async with temporary_resources(repo) as resources:
            baselines = Baselines(repo)
            return [
                replace(each, fault=await _fault(resources, baselines, sandbox, each)) for each in checked
            ]

    return asyncio.run(all_commits())


async def _fault(resources: Resources, baselines: Baselines, sandbox: Sandbox, each: Checked) -> str:
    assert each.record and each.config
    repo, commit, record = resources.repo, each.commit, each.record
    config, parent = each.config.model_copy(update={"sandbox": sandbox}), repo.parents(commit)[0]
    trees = repo.tree_of(commit), repo.tree_of(parent)
    base = record.base if repo.has(record.base) and repo.contains(commit, record.base) else parent
    for gate in _commands(config, record.gates):
        job = RunGate(
            record.task,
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
        result = await GateChecker(
            repo, baselines, resources.local, config, base, repo.default_branch(), job
        ).check()
        if result.is_red or not _is_covered(result, record):
            return f"run again, {gating.describe(result)}"
    return ""


def _is_covered(result: GateResult, record: LandedRecord) -> bool:
    """Whether the tests that it finds to be lost were allowed to go."""
    return (
        not result.exceptions
        or record.removes_tests
        or any(id.startswith("test-") for id in record.exceptions)
    )


def _commands(config: Config, labels: list[str]) -> Iterator[Gate]:
    known = {proof.gate_label(gate.name, gate.run): gate for gate in config.gate}
    for label in labels:
        name, _, command = label.partition(": ")
        if command.strip():
            gate = known.get(label) or gating.plan_gate(name if name == BENCHMARK else VERIFY, command)
            # What a list shows is for judges, and a commit may be older than lists.
            yield gate.model_copy(update={"list_tests": False})
