"""All that a report says, as data. `--json` prints it; every other form is drawn from it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, is_dataclass, replace
from functools import lru_cache
from typing import Any, cast

from teamgate.engine.phases import PHASES
from teamgate.engine.state import Answer, GateResult, Run, TaskProgress, flag_id
from teamgate.git import merge, patches, trees
from teamgate.git.repo import HEADS, Repo
from teamgate.git.rewritten import is_rewritten
from teamgate.redaction import redact
from teamgate.report import next_steps, remedies
from teamgate.report.remarks import Remark, remarks
from teamgate.report.spending import Spend
from teamgate.store import runs, summary

_SCHEDULING = re.compile(r"(?im)^[-*+ ]*(?:kind|depends on)\**:.*\n?")


@dataclass(frozen=True, slots=True)
class TaskRow:
    id: str
    title: str
    state: str
    reason: str | None
    rounds: int
    commit: str | None
    after: list[str]
    spend: Spend
    gate_seconds: float
    text: str  # of a manual task: what the person is to do


@dataclass(frozen=True, slots=True)
class GateRow:
    name: str
    command: str
    passed: int
    failed: int
    errors: int
    seconds: float
    flaky: bool
    final: str | None  # its result in the last final stage


@dataclass(frozen=True, slots=True)
class ExceptionRow:
    task: str  # empty if the final stage found it
    kind: str
    file: str
    claim: str
    allowed_by: list[str]
    reason: str


@dataclass(frozen=True, slots=True)
class FlagRow:
    task: str
    kind: str
    file: str
    claim: str
    evidence: str
    reason: str  # why its reviewers find it no fault, if they say


@dataclass(frozen=True, slots=True)
class File:
    path: str
    added: int
    removed: int


@dataclass(frozen=True, slots=True)
class LeftOut:
    task: str
    files: list[str]
    saved: str  # a revision for `git show`


@dataclass(frozen=True, slots=True)
class Drift:
    branch: str
    commits: int
    conflicts: list[str]
    merged: bool


@dataclass(frozen=True, slots=True)
class Report:
    plan: str
    title: str
    path: str
    state: str
    reason: str | None
    branch: str = ""
    base: str = ""
    tip: str = ""
    pull_request: str | None = None
    warning: str | None = None
    ship_error: str | None = None
    sandbox: bool = True
    reviewed: bool = True
    base_rewritten: bool = False
    notices: list[str] = field(default_factory=list)
    seconds: float = 0
    drift: Drift | None = None
    blockers: list[next_steps.Blocker] = field(default_factory=list)
    exceptions: list[ExceptionRow] = field(default_factory=list)  # of each task's last change
    flags: list[FlagRow] = field(default_factory=list)
    next: list[next_steps.Step] = field(default_factory=list)
    tasks: list[TaskRow] = field(default_factory=list)
    landed: list[str] = field(default_factory=list)
    planning: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    gates: list[GateRow] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    spend: Spend = field(default_factory=Spend)
    spend_on_plan: Spend = field(default_factory=Spend)  # planning and the final stage
    spend_by_role: dict[str, Spend] = field(default_factory=dict)


def gather(repo: Repo, run: Run, target: tuple[str, str] | None = None) -> Report:
    """`target` is the branch to merge into, and its commit. The default is the plan's own, as it is here."""
    works = [*run.tasks.values(), run.plan_level]
    answers = [answer for work in works for answer in work.answers.values()]
    by_role = defaultdict(list)
    for answer in answers:
        by_role[PHASES[answer.phase].role].append(answer)
    into, now = target or (run.source, repo.ref(HEADS + run.source))
    drift = _drift(repo, into, now, run.base, run.tip) if now else None
    is_merged = bool(drift and drift.merged)
    is_held = bool(run.landed) and not is_merged and is_rewritten(repo, run.base, run.base_branch)
    steps = next_steps.next_steps(run, merged=is_merged, conflicts=bool(drift and drift.conflicts))
    report = Report(
        plan=run.name,
        title=run.spec.written.title or run.name,
        path=run.spec.path,
        state=run.state,
        reason=run.reason,
        branch=run.branch,
        base=run.base,
        tip=run.tip,
        pull_request=run.pull_request or None,
        warning=run.warning or None,
        ship_error=run.ship_error or None,
        sandbox=run.config.sandbox.enabled and not run.unsandboxed,
        seconds=round(run.seconds, 3),
        drift=drift,
        blockers=next_steps.blockers(run, is_held),
        base_rewritten=is_held,
        notices=run.notices,
        exceptions=list(_exceptions(works)),
        flags=list(_flags(works)),
        reviewed=bool(run.config.review) and not run.unreviewed,
        next=[] if is_held else steps,
        tasks=[_task(run, work) for work in run.tasks.values()],
        landed=list(run.landed),
        planning=list(run.spec.decisions),
        remarks=remarks(works),
        gates=_gates(run, works),
        files=list(_files(repo, run)),
        left_out=list(_left_out(repo, run)),
        spend=_spend(answers),
        spend_on_plan=_spend(run.plan_level.answers.values()),
        spend_by_role={role: _spend(calls) for role, calls in by_role.items()},
    )
    return cast(Report, _made_safe(report))


def of_invalid(name: str, path: str, reason: str) -> Report:
    """A plan that could not start has no run to gather from."""
    blocker = next_steps.Blocker(
        "", reason, "A mended plan or `.teamrc`, committed.", remedies.command("run", path)
    )
    return cast(Report, _made_safe(Report(name, name, path, "invalid", reason, blockers=[blocker])))


def of_unreadable(name: str, reason: str) -> Report:
    return cast(Report, _made_safe(Report(name, name, "", "unreadable", reason)))


def _made_safe(value: Any) -> Any:
    """In this one place, so that no form of the report can forget it."""
    if isinstance(value, str):
        return value and redact(value)
    if isinstance(value, list):
        return [_made_safe(each) for each in value]
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{key: _made_safe(getattr(value, key)) for key in value.__dataclass_fields__})
    return value


def _spend(answers: Iterable[Answer]) -> Spend:
    return Spend.of((answer.seconds, answer.usage) for answer in answers)


def _task(run: Run, work: TaskProgress) -> TaskRow:
    return TaskRow(
        id=work.id,
        title=work.group.title,
        state=summary.shown_state(work.state, run.state),
        reason=work.reason,
        rounds=work.rounds,
        commit=work.commit if work.state == "merged" else None,
        after=list(dict.fromkeys((*work.group.needs, *work.group.follows))),
        spend=_spend(work.answers.values()),
        gate_seconds=round(sum(result.seconds for result in work.results), 3),
        text=_instructions(work) if work.state == "manual" else "",
    )


def _exceptions(works: list[TaskProgress]) -> Iterator[ExceptionRow]:
    for work in (work for work in works if work.state != "withdrawn"):
        for each in work.exceptions:
            found = each.exception
            yield ExceptionRow(
                work.id, found.kind, found.file, found.claim, list(each.allowed_by), each.reason
            )


def _flags(works: list[TaskProgress]) -> Iterator[FlagRow]:
    for work in (work for work in works if work.state != "withdrawn"):
        last = {review.name: review for review in work.reviews}.values()
        for each in work.flags:
            reason = "; ".join(filter(None, (review.settled.get(flag_id(each)) for review in last)))
            yield FlagRow(work.id, each.kind, each.file, each.claim, each.evidence, reason)


def _instructions(work: TaskProgress) -> str:
    return "\n\n".join(_SCHEDULING.sub("", step.text).strip() for step in work.group.steps)


def _gates(run: Run, works: list[TaskProgress]) -> list[GateRow]:
    groups: defaultdict[tuple[str, str], list[GateResult]] = defaultdict(list)
    for result in (result for work in works for result in work.results if not result.mends):
        groups[result.name, result.command].append(result)
    current = run.plan_level.results if run.plan_level.head == run.tip else ()
    final = {
        (each.name, each.command): each.result for each in current if each.attempt == run.plan_level.attempt
    }
    return [_gate(*key, results, final.get(key)) for key, results in groups.items()]


def _gate(name: str, command: str, results: list[GateResult], final: str | None) -> GateRow:
    passed, failed, errors = (
        [(each.tree, each.against, each.gate_config_version) for each in results if each.result in kinds]
        for kinds in (("pass", "exception"), ("fail",), ("error",))
    )
    # A built-in gate may rightly change its mind about a tree, as after a grant.
    flaky = bool(command) and not set(passed).isdisjoint(failed)
    seconds = round(sum(each.seconds for each in results), 3)
    return GateRow(name, command, len(passed), len(failed), len(errors), seconds, flaky, final)


def _files(repo: Repo, run: Run) -> Iterator[File]:
    for path, patch in patches.by_file(repo, list(trees.differences(repo, run.base, run.tip))):
        yield File(path, patch.count("\n+"), patch.count("\n-"))


def _left_out(repo: Repo, run: Run) -> Iterator[LeftOut]:
    ref = summary.RUNS + run.name
    owners = {runs.artifact_path(id, "left"): id for id in run.tasks}
    saved = defaultdict(list)
    for path in trees.files(repo, commit, "artifacts") if (commit := repo.ref(ref)) else ():
        *folder, name = path.split("/", 3)
        if len(folder) == 3:  # every other artifact is a file
            saved["/".join(folder)].append(name)
    for place, names in saved.items():
        yield LeftOut(owners.get(place.rpartition("-")[0], ""), names, f"{ref}:{place}")


@lru_cache(maxsize=16)  # the live page asks again and again, and a trial merge is dear
def _drift(repo: Repo, branch: str, now: str, base: str, tip: str) -> Drift:
    commits = int(repo.git("rev-list", "--count", f"{base}..{now}"))
    if tip == base or repo.contains(now, tip):
        return Drift(branch, commits, [], merged=tip != base)
    sides = (repo.tree_of(commit) for commit in (repo.merge_base(now, tip) or base, now, tip))
    result = merge.merge(repo, *sides)
    # After a squash or a rebase, the branch has the change without the commits.
    is_there = not result.conflicts and result.tree == repo.tree_of(now) != repo.tree_of(
        base
    ) != repo.tree_of(tip)
    return Drift(branch, commits, list(result.conflicts), merged=is_there)
