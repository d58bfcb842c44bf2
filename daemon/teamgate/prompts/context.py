"""The brief: what an agent is told, as data. What is not in it cannot reach a prompt."""

from dataclasses import asdict
from typing import Any

from teamgate.engine import amending, exceptions, file_waits, gating, planning
from teamgate.engine.checkpoint import statuses
from teamgate.engine.jobs import Ask, Turn
from teamgate.engine.phases import PHASES
from teamgate.engine.state import IN_FLIGHT, PLAN, Candidate, GateException, Run, TaskProgress, flag_id
from teamgate.git import merge, patches, trees
from teamgate.git.repo import Repo
from teamgate.plan.model import Task
from teamgate.prompts import code_map, judge_view, render
from teamgate.store import memory
from teamgate.text import tail
from teamgate_gates.built_in import BENCHMARK

Brief = dict[str, Any]
MOST_LISTED, MOST_FILES = 50, 8
WORTH_SHORTENING = 0.7
OLD_FEEDBACK = 1000  # characters of each earlier round's


def for_turn(repo: Repo, run: Run, job: Turn) -> Brief:
    work = run.tasks[job.task]
    steps = work.group.steps
    last = max((n for n in range(work.attempt + 1) if work.turn_key(n) in work.answers), default=0)
    specialist = work.group.steps[work.step].role if job.phase == "build" else ""
    role = specialist or PHASES[job.phase].role
    return _common(repo, run, work, job.phase, specialist) | {
        **job.extra,
        "rounds_left": run.config.team.rounds - (work.rounds - work.rounds_before),
        "step": next(each for each in steps if each.test_first).id
        if job.phase == "tests"
        else steps[work.step].id,
        "news": [asdict(each) for each in work.feedback if each.attempt >= last],
        "history": [
            asdict(each)
            | {"text": each.text if each.kind in ("note", "answer") else tail(each.text, OLD_FEEDBACK)}
            for each in work.feedback
            if each.attempt < last
        ],
        "left_out": work.left_out[:MOST_LISTED],
        "merged_in": bool(work.merge),
        "base": work.merge or work.base,
        "approach": work.approach,
        **_background(repo, run, work, role),
    }


def _background(repo: Repo, run: Run, work: TaskProgress, role: str) -> Brief:
    """For builders alone."""
    return {"memory": memory.recall(repo, role), "orientation": code_map.for_builder(repo, run, work)}


def for_ask(repo: Repo, run: Run, job: Ask) -> Brief:
    work, phase = run.work(job.task), PHASES[job.phase]
    specialist = work.group.steps[0].role if job.phase == "propose" else ""
    brief = _common(repo, run, work, job.phase, specialist) | {"error": "", **job.extra}
    if phase.sees_diff and job.subject:
        brief |= _change(repo, run, job, job.subject) | _findings(run, work, job, job.subject)
    if job.phase == "review":
        known = (*run.config.review, run.config.default_review)
        review = next(each for each in known if each.name == job.extra["review"])
        brief["charter"] = review.prompt or render.charter(repo, run.spec.commit, "reviews", review.name)
    if job.phase == "propose":
        brief |= _background(repo, run, work, specialist or phase.role)
    if job.phase in ("question", "reframe"):
        others = (each for each in run.tasks.values() if each.state in IN_FLIGHT and each is not work)
        brief["taken"] = [path for other in others for path in file_waits.given(run, other)]
        brief["history"] = [asdict(each) for each in work.feedback]
        brief["reports"] = [status.summary for status in statuses(work) if status.summary]
    return brief


def _change(repo: Repo, run: Run, job: Ask, subject: Candidate) -> Brief:
    changed = list(trees.differences(repo, subject.parent, subject.commit))
    parts, number = patches.parts(repo, changed, run.base), job.part
    if job.phase == "skeptic" and job.extra["exceptions"] and len(parts) > 1:
        # One skeptic rules on them all, so it gets their files first.
        files = {each.file for each in job.extra["exceptions"]}
        parts = patches.parts(repo, sorted(changed, key=lambda each: each.path not in files), run.base)
    return {
        "diff": parts[number].text,
        "since": _since(repo, run, job, subject, parts),
        "gates": _gates(run, run.work(job.task)),
        "part": number + 1,
        "parts": len(parts),
        "changed": [each.path for each in changed[:500]],
        "users": code_map.for_judge(repo, run, job.commit, changed),
    }


def _since(repo: Repo, run: Run, job: Ask, subject: Candidate, parts: list[patches.Part]) -> str:
    """What has changed in this part since its review last read it. Empty unless that is the shorter read."""
    last = job.extra.get("last_read")
    if not last or not all(map(repo.has, last.values())):
        return ""
    then = merge.merge(repo, *map(repo.tree_of, (last["parent"], subject.parent, last["commit"])))
    # Shown whole again: where the earlier version no longer applies, what is to be ruled on, and the
    # instruction files, of which the checkout has the base's.
    flags = (each for each in job.extra["flags"] if each.kind != "untested")  # which is about no line
    ruled_on = (each.file for each in (*job.extra["exceptions"], *flags) if each.file in subject.paths)
    as_base = (
        each.path for each in trees.differences(repo, job.commit, judge_view.view(repo, run.base, job.commit))
    )
    whole = {*then.conflicts, *ruled_on, *as_base}
    old = trees.edit(repo, then.tree, {path: trees.entry(repo, subject.parent, path) for path in whole})
    own = parts[job.part]
    others = {path for part in parts for path in part.paths}.difference(own.paths)
    changed = [each for each in trees.differences(repo, old, subject.commit) if each.path not in others]
    text = "".join(patch for _, patch in patches.by_file(repo, changed, run.base))
    return text if len(text) < len(own.text) * WORTH_SHORTENING else ""


def _gates(run: Run, work: TaskProgress) -> list[str]:
    """The commands that have passed on what is judged."""
    landed = (run.tasks[id].group for id in run.landed)
    gates = (
        gating.final_gates(run.config, landed)
        if work.id == PLAN
        else gating.task_gates(run.config, work.group)
    )
    return [gate.run for gate in gates][:MOST_LISTED]


def _findings(run: Run, work: TaskProgress, job: Ask, subject: Candidate) -> Brief:
    """What code found in the change: its flags, the exceptions to rule on, and those that are allowed."""
    ruled = [(id, each) for id in run.landed if work.id == PLAN for each in run.tasks[id].exceptions]
    ruled += (("", each) for each in exceptions.before_review(run, work, subject))
    allowed = [
        _exception(each.exception) | {"task": id, "allowed_by": each.allowed_by}
        for id, each in ruled
        if each.allowed_by
    ]
    return {
        "exceptions": [_exception(each) for each in job.extra["exceptions"]],
        "flags": [{"id": flag_id(each), **asdict(each)} for each in job.extra.get("flags", ())],
        "allowed": allowed[:MOST_LISTED],
        "left_out": work.left_out[:MOST_LISTED],
    }


def _exception(each: GateException) -> Brief:
    return {key: getattr(each, key) for key in ("id", "kind", "file", "claim", "evidence")}


def _common(repo: Repo, run: Run, work: TaskProgress, phase: str, specialist: str) -> Brief:
    role = PHASES[phase].role
    own = run.config.role(specialist or role)
    brief: Brief = {
        "role": role,
        "phase": phase,
        "round": max(work.rounds, 1),
        "specialist": specialist,
        "resumed": False,
        "is_confined": run.config.sandbox.enabled,
        "persona": own.prompt
        if own and own.prompt
        else render.charter(repo, run.spec.commit, "roles", specialist.lower()),
    }
    if not PHASES[phase].sees_plan:
        return brief
    plan = run.spec.plan or planning.remaining(run)
    brief["plan"] = {"name": run.name, "title": plan.title, "text": plan.text, "path": run.spec.path}
    brief["plan"]["notes"] = [each.text for each in run.plan_level.feedback]
    if work.id != PLAN:
        return brief | {"task": _task(run, work), "team": _team(run, work)}
    if run.spec.plan:
        shown = (each for each in run.tasks.values() if each.state != "withdrawn")
        tasks = [
            _step(step) | {"state": each.state, "granted": each.granted} | _notes(each)
            for each in shown
            for step in each.group.steps
        ]
    else:
        tasks = [_step(task) | {"state": "done" if task.done else "waiting"} for task in plan.tasks]
    return brief | {
        "task": None,
        "tasks": tasks,
        "landed": [{"id": id, "title": run.tasks[id].group.title} for id in run.built],
        "checks": [gate.run for gate in run.config.gate],
        "protected": run.config.protected,
        "roles": list(run.config.roles),
    }


def _team(run: Run, work: TaskProgress) -> list[Brief]:
    """The same for neighbouring tasks, so that a provider's cache serves it."""
    tasks = [each for each in run.tasks.values() if each.state != "withdrawn" or each is work]
    start = next(index for index, each in enumerate(tasks) if each.id == work.id) // MOST_LISTED * MOST_LISTED
    return [
        {"id": each.id, "title": each.group.title, "files": each.group.files[:MOST_FILES]}
        for each in tasks[start : start + MOST_LISTED]
    ]


def _task(run: Run, work: TaskProgress) -> Brief:
    group = work.group
    return {
        "id": group.id,
        "title": group.title,
        "steps": [_step(step) for step in group.steps],
        "files": group.files,
        "granted": work.granted,
        "restricted": group.restricted,
        "frozen": list(work.frozen),
        "protected": run.config.protected,
        "checks": [gate.run for gate in gating.task_gates(run.config, group) if gate.name != BENCHMARK],
        "benchmarks": [step.benchmark for step in group.steps if step.benchmark],
        "may_be_empty": amending.may_be_empty(run, work),
        "removes_tests": group.removes_tests,
        "exceptions_by": run.config.team.exceptions,
        "decided": [each.text for each in work.feedback if each.kind == "answer" and each.text],
        "not_granted": work.not_granted,
        "append_only": [path.lstrip("/") for path in run.spec.append_only],
        **_notes(work),
    }


def _notes(work: TaskProgress) -> Brief:
    """The person's notes, and for each the question that it answers, if any."""
    return {"notes": [each.text for each in work.notes], "questions": [each.name for each in work.notes]}


def _step(task: Task) -> Brief:
    return {
        "id": task.id,
        "title": task.title,
        "text": task.text,
        "files": task.files,
        "depends_on": task.depends_on,
        "states_files": task.states_files,
        "states_order": task.states_order,
        "kind": task.kind,
        "phase": task.phase,
        "restricted": task.restricted,
        "granted": (),
        "notes": [],
        "questions": [],
    }
