"""The one place where `team/<plan>` moves."""

from collections.abc import Mapping
from typing import Any

from teamgate.engine.gating import task_gates
from teamgate.engine.jobs import Land
from teamgate.engine.review import reviewers_for
from teamgate.engine.state import Run, TaskProgress
from teamgate.evidence import notes, proof
from teamgate.git import trees
from teamgate.git.repo import HEADS, Repo
from teamgate.store.format import MALFORMED
from teamgate_gates import registry
from teamgate_gates.paths import matches


class UnprovenError(Exception):
    pass


class CheckedOutError(Exception):
    """Moving the branch would make that checkout look modified."""


def moved_by_another(run: Run) -> str:
    remedy = (
        f"put it back with `git branch -f {run.branch} {run.tip[:12]}`, and run `teamgate retry {run.name}`"
    )
    return f"someone else has moved {run.branch}. Keep those commits on another branch, {remedy}"


def record_for(repo: Repo, run: Run, job: Land) -> proof.LandedRecord:
    """What it has to pass, from the config, the plan and the commit itself. The engine has no say."""
    work = run.tasks[job.task]
    paths = [each.path for each in trees.differences(repo, run.tip, job.candidate.commit)]
    commands = [proof.gate_label(gate.name, gate.run) for gate in task_gates(run.config, work.group)]
    return proof.LandedRecord(
        plan=run.name,
        task=work.id,
        base=run.base,
        spec=run.spec.commit,
        intent=work.task_hash[:16],
        gates=[*registry.gates(), *commands],
        reviews=[review.name for review in reviewers_for(run.config, "task", paths) if review.required],
        sandbox=run.config.sandbox.enabled,
        exceptions=tuple(each.id for result in job.gates for each in result.exceptions),
        appended=tuple(path for path in job.candidate.appended if matches(run.spec.append_only, path)),
        format=notes.FORMAT,
        removes_tests=work.group.removes_tests,
    )


def move_team_branch(repo: Repo, run: Run, job: Land | None, signature: str = "") -> None:
    """Move the branch to `job`'s commit if its note proves it. With no job, place it at the run's base."""
    branch = HEADS + run.branch
    if branch in repo.checked_out():
        raise CheckedOutError(f"landing waits while {run.branch} is checked out; switch to another branch")
    if job is None:
        repo.swap(branch, repo.ref(branch) and run.former_tip, run.base)
        return
    commit, record = job.candidate.commit, record_for(repo, run, job)
    if repo.parents(commit) != [run.tip]:
        raise UnprovenError(f"{commit} is not built on the tip of {run.branch}")
    items = note_items(run, job, record, signature)

    def require_proof(note: Mapping[str, Any]) -> None:
        lack = proof.missing_evidence(repo, commit, note, record)
        if lack := lack or next(proof.against_config(run.config, proof.exceptions_in(note, record)), ""):
            raise UnprovenError(f"{commit} may not land: {lack}")

    notes.append(repo, {commit: items}, check=require_proof)
    repo.swap(branch, run.tip, commit)


def has_landed(repo: Repo, run: Run, work: TaskProgress) -> bool:
    """Whether the branch stands on the task's candidate, and its note proves that. For after a crash."""
    commit = work.candidate.commit if work.candidate else ""
    if repo.ref(HEADS + run.branch) != commit or repo.parents(commit) != [run.tip]:
        return False
    try:
        record = proof.record_in(note := notes.read(repo, commit))
        return record is not None and not proof.missing_evidence(repo, commit, note, record)
    except MALFORMED:
        return False


def note_items(run: Run, job: Land, record: proof.LandedRecord, signature: str) -> list[notes.Item]:
    # A tree that failed before it passed is flaky, and its note says so.
    earlier = [
        result
        for result in run.tasks[job.task].results
        if result.command and (result.tree, result.stage) == (job.candidate.tree, "task") and result.is_red
    ]
    return [
        *(proof.gate_item(result, record.sandbox, job.exceptions) for result in (*earlier, *job.gates)),
        *(proof.review_item(review) for review in job.reviews),
        *(proof.exception_item(each) for each in job.exceptions),
        *(proof.flag_item(each, job.reviews) for each in run.tasks[job.task].flags),
        ("landed", record.entry() | ({"signature": signature} if signature else {})),
    ]
