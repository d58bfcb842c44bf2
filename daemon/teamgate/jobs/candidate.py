"""Makes the commit that would land, and runs the built-in gates on its diff."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from teamgate.engine.amending import may_be_empty
from teamgate.engine.jobs import MakeCandidate
from teamgate.engine.state import PLAN, Candidate, GateResult, Mend, Run, TaskProgress
from teamgate.evidence import notes, signing
from teamgate.git import changes, merge, patches, trees
from teamgate.git.plan_files import is_plan
from teamgate.git.repo import Repo
from teamgate.jobs import findings
from teamgate.plan import mentions
from teamgate.redaction import redact
from teamgate.text import one_line
from teamgate_gates import registry
from teamgate_gates.additions import is_appended
from teamgate_gates.change import Change, Gate, Permissions
from teamgate_gates.ownership import with_meant_paths
from teamgate_gates.paths import matches

MOST_REWRITTEN = 500


def make_candidate(repo: Repo, run: Run, job: MakeCandidate) -> Candidate:
    work = run.work(job.task)
    blank = Candidate(job.head, job.parent, repo.tree_of(job.parent))
    if work.id == PLAN:
        return _judged(repo, run, job, replace(blank, commit=job.head))
    fork = merge.fork_point(repo, job.head, work.base, job.parent)
    own, outside = _work_alone(repo, run, work, fork)
    merged = merge.merge(repo, repo.tree_of(fork), blank.parent_tree, own, run.spec.append_only)
    if merged.conflicts:
        return replace(blank, conflicts=merged.conflicts, outside=outside)
    write = repo.write_signed_commit if signing.signs_commits(repo) else repo.write_commit
    tree, mends = _mended(repo, merged.tree, () if work.by_person else work.mends)
    commit = write(tree, [job.parent], _message(run, work))
    return _judged(repo, run, job, replace(blank, commit=commit, outside=outside, mends=mends))


def _mended(repo: Repo, tree: str, mends: tuple[Mend, ...]) -> tuple[str, tuple[Mend, ...]]:
    """With the gates' fixes to files that are still as they were then."""
    taken = []
    for mend in mends:
        if (now := trees.entry(repo, tree, mend.path)) and now.id == mend.old and repo.has(mend.new):
            tree = trees.edit(repo, tree, {mend.path: now._replace(id=mend.new)})
            taken.append(mend)
    return tree, tuple(taken)


def _judged(repo: Repo, run: Run, job: MakeCandidate, candidate: Candidate) -> Candidate:
    work, tree = run.work(job.task), repo.tree_of(candidate.commit)
    changed = list(trees.differences(repo, candidate.parent_tree, tree))
    change = changes.change(repo, candidate.parent_tree, tree, changed, permissions(run, work))
    change = replace(change, permissions=replace(change.permissions, named=_named(repo, run, work, change)))
    gates = registry.gates() if job.gates else {}
    subject = _subject(repo, run, work, job.parent, candidate.commit)
    results = tuple(_run(name, gate, change, tree, subject, job.attempt) for name, gate in gates.items())
    parts = [] if any(result.is_red for result in results) else patches.parts(repo, changed, run.base)
    appended = tuple(file.path for file in change.files if is_appended(run.spec.append_only, file))
    return replace(
        candidate,
        tree=tree,
        change=changes.change_id(repo, changed, appended),
        patch=patches.patch_id(parts) if parts else "",
        blobs=tuple((each.path, each.new.id if each.new else "") for each in changed),
        parts=tuple(tuple(part.paths) for part in parts) if len(parts) > 1 else ((),),
        exceptions=tuple(each for result in results for each in result.exceptions),
        appended=appended,
        built_in=results,
        noted_on=subject,
    )


def _work_alone(repo: Repo, run: Run, work: TaskProgress, fork: str) -> tuple[str, tuple[str, ...]]:
    """The task's tree, and the files outside the task that it changes.

    Two kinds of edit cost nothing and land nothing. Many plans tell the agent to tick their boxes. And git
    itself rewrites a file that is older than its line-ending rule or its filter, though nobody touched it.
    """
    changed = list(trees.differences(repo, fork, work.head))
    undone = {path: old for path, old, _ in changed if path == run.spec.path or is_plan(run.config, path)}
    given = (*work.group.files, *work.granted)
    strays = [each for each in changed if each.path not in undone and not matches(given, each.path)]
    for path, old, new in strays[:MOST_REWRITTEN]:
        is_edit = old and new and old.mode == new.mode and trees.is_file(old)
        if old and new and is_edit and repo.filtered_blob_id(path, old.id) == new.id:
            undone[path] = old
    outside = (path for path, *_ in strays if path not in undone and not matches(run.spec.append_only, path))
    return trees.edit(repo, work.head, undone), tuple(outside)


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


def _named(repo: Repo, run: Run, work: TaskProgress, change: Change) -> tuple[str, ...]:
    """What the person's list meant in their own commit. A teammate's link or new file cannot widen it."""
    commit = run.spec.commit
    all_paths = partial(trees.all_paths, repo, commit)
    as_planned = replace(change, before=changes.lookup(repo, commit), all_paths=cache(all_paths))
    return with_meant_paths(as_planned, work.named, new_too=False)


def permissions(run: Run, work: TaskProgress) -> Permissions:
    steps, ids = work.group.steps, work.group.task_ids
    written = [task for task in run.spec.written.tasks if task.id in ids]
    return Permissions(
        files=work.group.files,
        # Only the person's text: a fix's is made of logs and findings.
        mentioned=tuple(
            path for task in written for path in mentions.to_change(f"{task.title}.\n\n{task.text}")
        ),
        append_only=run.spec.append_only,
        allow_secrets=run.config.allow_secrets,
        granted=work.granted,
        restricted=work.group.restricted,
        protected=run.config.protected,
        frozen=work.frozen,
        tests_only=work.phase == "tests",
        # A task that is replayed may find its change in the new base already.
        may_be_empty=bool(work.commit) or (work.phase == "build" and may_be_empty(run, work)),
        removes_tests=work.group.removes_tests,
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
        found = list(gate(change))
        blobs = {file.path: file.new.id for file in change.files if file.new} if found else {}
        output, exceptions = redact(findings.as_text(found)), findings.exceptions(name, found, blobs)
    except Exception as error:  # other packages' gates too; one that breaks has passed nothing
        return replace(blank, output=redact(repr(error)))
    seconds = time.time() - blank.started
    return replace(
        blank, result=findings.result_of(found), output=output, seconds=seconds, exceptions=exceptions
    )
