"""Makes the commit that would land, and runs the built-in gates on its diff."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from teamgate.engine.jobs import MakeCandidate
from teamgate.engine.state import PLAN, Candidate, GateResult, Run, TaskProgress
from teamgate.evidence import notes, signing
from teamgate.git import changes, merge, patches, trees
from teamgate.git.plan_files import is_plan
from teamgate.git.repo import Repo
from teamgate.redaction import redact
from teamgate.text import one_line
from teamgate_gates import registry
from teamgate_gates.change import Change, Gate, Permissions
from teamgate_gates.paths import matches

MOST_FINDINGS, MOST_REWRITTEN = 30, 500


def make_candidate(repo: Repo, run: Run, job: MakeCandidate) -> Candidate:
    parent_tree, work = repo.tree_of(job.parent), run.work(job.task)
    if work.id == PLAN:
        commit = job.head
    else:
        fork = merge.fork_point(repo, job.head, work.base, job.parent)
        merged = merge.merge(repo, repo.tree_of(fork), parent_tree, _work_alone(repo, run, work, fork))
        if merged.conflicts:
            return Candidate(job.head, job.parent, parent_tree, conflicts=merged.conflicts)
        write = repo.write_signed_commit if signing.signs_commits(repo) else repo.write_commit
        commit = write(merged.tree, [job.parent], _message(run, work))
    tree = repo.tree_of(commit)
    changed = list(trees.differences(repo, parent_tree, tree))
    change = changes.change(repo, parent_tree, tree, changed, _permissions(run, work))
    gates = registry.gates() if job.gates else {}
    subject = _subject(repo, run, work, job.parent, commit)
    results = tuple(_run(name, gate, change, tree, subject, job.attempt) for name, gate in gates.items())
    is_green = all(result.result == "pass" for result in results)
    return Candidate(
        head=job.head,
        parent=job.parent,
        parent_tree=parent_tree,
        commit=commit,
        tree=tree,
        change=trees.change_id(changed),
        blobs=tuple((each.path, each.new.id if each.new else "") for each in changed),
        parts=len(patches.parts(repo, changed)) if is_green else 1,
        built_in=results,
        noted_on=subject,
    )


def _work_alone(repo: Repo, run: Run, work: TaskProgress, fork: str) -> str:
    """The task's tree, less two kinds of edit that cost nothing and land nothing.

    Many plans tell the agent to tick their boxes. And git itself rewrites a file that is older than its
    line-ending rule or its filter, though nobody touched it.
    """
    changed = list(trees.differences(repo, fork, work.head))
    undone = {path: old for path, old, _ in changed if path == run.spec.path or is_plan(run.config, path)}
    owned = (*work.group.files, *work.granted)
    strays = (each for each in changed if each.path not in undone and not matches(owned, each.path))
    for path, old, new in islice(strays, MOST_REWRITTEN):
        if (
            old
            and new
            and old.mode == new.mode
            and trees.is_file(old)
            and repo.filtered_blob_id(path, old.id) == new.id
        ):
            undone[path] = old
    return trees.edit(repo, work.head, undone)


def _subject(repo: Repo, run: Run, work: TaskProgress, parent: str, commit: str) -> str:
    """A task that has no commit of its own stands on another's, whose note must not get its results."""
    if work.id == PLAN or not (work.head in (work.base, work.commit) or repo.contains(parent, work.head)):
        return work.head
    with suppress(ValueError):  # the user's own commit may have a note of any kind
        if work.head == run.base and "landed" not in notes.read(repo, work.head):
            return work.head
    return commit


def _message(run: Run, work: TaskProgress) -> str:
    values = {"title": work.group.title, "plan": run.name, "id": work.id}
    subject = one_line(re.sub(r"\{(title|plan|id)\}", lambda field: values[field[1]], run.config.subject))
    tasks = "".join(f"Task: {one_line(id)}\n" for id in work.group.task_ids)
    return f"{subject or f'Task {one_line(work.id)}'}\n\nPlan: {run.name}\n{tasks}"


def _permissions(run: Run, work: TaskProgress) -> Permissions:
    steps = work.group.steps
    return Permissions(
        files=work.group.files,
        granted=work.granted,
        restricted=work.group.restricted,
        protected=run.config.protected,
        frozen=work.frozen,
        tests_only=work.phase == "tests",
        # A task that is replayed may find its change in the new base already.
        may_be_empty=bool(work.commit)
        or (work.phase == "build" and all(step.kind == "check" for step in steps)),
        removes_tests=any(step.removes_tests for step in steps),
        commands=(
            run.config.setup,
            *(gate.run for gate in run.config.gate),
            *(step.benchmark for step in steps),
        ),
        verify=tuple(command for each in run.tasks.values() for command in each.group.verify),
    )


def _run(name: str, gate: Gate, change: Change, tree: str, subject: str, attempt: int) -> GateResult:
    blank = GateResult(name, "error", tree, subject, attempt=attempt, started=time.time())
    try:
        findings = list(gate(change))
    except Exception as error:  # other packages' gates too; one that breaks has passed nothing
        return replace(blank, output=redact(repr(error)))
    lines = [
        ": ".join(filter(None, (f"{each.path}:{each.line}" if each.line else each.path, each.message)))
        for each in findings[:MOST_FINDINGS]
    ]
    if len(findings) > MOST_FINDINGS:
        lines.append(f"and {len(findings) - MOST_FINDINGS} more")
    output, seconds = redact("\n".join(lines)), time.time() - blank.started
    return replace(blank, result="fail" if findings else "pass", output=output, seconds=seconds)
