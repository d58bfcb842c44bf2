"""Writes a run down: its state, the evidence on its commits, and its tasks' branches."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from teamgate.engine.checkpoint import checkpoint, statuses
from teamgate.engine.exceptions import ruled_since
from teamgate.engine.state import PLAN, Run, TaskProgress
from teamgate.evidence import notes, proof
from teamgate.git import trees
from teamgate.git.repo import HEADS, REFUSALS, MovedError, Repo
from teamgate.store import journal, memory, runs


def write(store: runs.RunStore, run: Run, why: Iterable[str], artifacts: Mapping[str, trees.Entry]) -> None:
    repo, old = store.repo, store.run
    pairs = [(old.tasks.get(id) if old else None, work) for id, work in run.tasks.items()]
    changed = [
        (before, work)
        for before, work in (*pairs, (old.plan_level if old else None, run.plan_level))
        if before is not work
    ]
    # Evidence goes first: after a crash it may be written twice, but never not at all.
    if new_evidence := _evidence(run, changed):
        notes.append(repo, new_evidence)
    for before, work in changed:
        if before and work.commit and not before.commit:
            _remember(repo, work)
    due = run.checkpoints[len(old.checkpoints) if old else 0 :]
    marks = {
        runs.artifact_path(PLAN, f"checkpoint-{name.replace(' ', '-')}.json"): store.document(checkpoint(run))
        for name in due
    }
    lines = [*why, *journal.of_change(old, run, changed), *(f"plan: checkpoint {name}" for name in due)]
    store.save(run, lines, {**artifacts, **marks})
    for before, work in changed:
        if work.past_heads and (
            not before
            or (before.head, before.past_heads, before.commit) != (work.head, work.past_heads, work.commit)
        ):
            publish(repo, run, work)


def publish(repo: Repo, run: Run, work: TaskProgress) -> None:
    """Show `work` on its branch, unless a person has that checked out or has committed on it.

    A secret stays off it, since `git push --all` would publish that.
    """
    branch = HEADS + runs.task_branch(run.name, work.id)
    actual = repo.ref(branch)
    if (
        not work.commit
        and work.head not in (actual, work.withheld)
        and actual in (None, *work.past_heads)
        and branch not in repo.checked_out()
    ):
        with suppress(MovedError, *REFUSALS):  # the run's ref has the commit, whatever is in the way
            repo.swap(branch, actual, work.head)


def _evidence(
    run: Run, changed: list[tuple[TaskProgress | None, TaskProgress]]
) -> dict[str, list[notes.Item]]:
    items = defaultdict(list)
    for before, work in changed:
        for result in work.results[len(before.results) if before else 0 :]:
            items[result.subject].append(proof.gate_item(result, run.config.sandbox.enabled, work.exceptions))
        for review in work.reviews[len(before.reviews) if before else 0 :]:
            items[review.subject].append(proof.review_item(review))
        ruled = ruled_since(before, work)
        for each in ruled:
            items[each.subject].append(proof.exception_item(each, work.id == PLAN))
        for result in work.results if ruled else ():  # which may pass now
            if result.exceptions and result.attempt == work.attempt:
                item = proof.gate_item(result, run.config.sandbox.enabled, work.exceptions)
                items[result.subject].append(item)
    return items


def _remember(repo: Repo, work: TaskProgress) -> None:
    """Only from work that has landed: a rejected teammate's beliefs are not worth passing on."""
    for phase, role in (("tests", "tester"), ("build", work.group.steps[-1].role or "teammate")):
        memory.remember(repo, role, (fact for status in statuses(work, [phase]) for fact in status.remember))
