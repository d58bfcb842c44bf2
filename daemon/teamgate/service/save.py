"""Writes a run down: its state, the evidence on its commits, and its tasks' branches."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from teamgate.engine.checkpoint import checkpoint, statuses
from teamgate.engine.state import WHOLE, Run, Work
from teamgate.evidence import notes, proof
from teamgate.git import trees
from teamgate.git.repo import HEADS, REFUSALS, MovedError, Repo
from teamgate.store import journal, memory, runs


def write(keeper: runs.Store, run: Run, why: Iterable[str], artifacts: Mapping[str, trees.Entry]) -> None:
    repo, old = keeper.repo, keeper.run
    pairs = [(old.tasks.get(id) if old else None, work) for id, work in run.tasks.items()]
    changed = [
        (before, work)
        for before, work in (*pairs, (old.whole if old else None, run.whole))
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
        runs.artifact_path(WHOLE, f"checkpoint-{name.replace(' ', '-')}.json"): keeper.document(
            checkpoint(run)
        )
        for name in due
    }
    lines = [*why, *journal.of_change(old, run, changed), *(f"plan: checkpoint {name}" for name in due)]
    keeper.save(run, lines, {**artifacts, **marks})
    for before, work in changed:
        if work.tips and (
            not before or (before.head, before.tips, before.commit) != (work.head, work.tips, work.commit)
        ):
            publish(repo, run, work)


def publish(repo: Repo, run: Run, work: Work) -> None:
    """Show `work` on its branch, unless a person has that checked out or has committed on it."""
    branch = HEADS + runs.task_branch(run.name, work.id)
    actual = repo.ref(branch)
    if (
        not work.commit
        and actual != work.head
        and actual in (None, *work.tips)
        and branch not in repo.checked_out()
    ):
        with suppress(MovedError, *REFUSALS):  # the run's ref has the commit, whatever is in the way
            repo.swap(branch, actual, work.head)


def _evidence(run: Run, changed: list[tuple[Work | None, Work]]) -> dict[str, list[notes.Item]]:
    items = defaultdict(list)
    for before, work in changed:
        for result in work.results[len(before.results) if before else 0 :]:
            items[result.subject].append(proof.gate_item(result, run.config.sandbox.enabled))
        for ruling in work.rulings[len(before.rulings) if before else 0 :]:
            items[ruling.subject].append(proof.review_item(ruling))
    return items


def _remember(repo: Repo, work: Work) -> None:
    """Only from work that has landed: a rejected teammate's beliefs are not worth passing on."""
    for phase, role in (("tests", "tester"), ("build", work.unit.steps[-1].role or "teammate")):
        memory.remember(repo, role, (fact for status in statuses(work, [phase]) for fact in status.remember))
