"""From the plan as written to the tasks that run: the lead's filling, or the whole method."""

import re
from dataclasses import dataclass, replace

from teamgate.engine.replies import Design, Questions, Research, Verdict
from teamgate.engine.state import Run
from teamgate.engine.update import Calls, Update
from teamgate.errors import PlanError
from teamgate.plan.fill import Filling, apply_filling, decisions
from teamgate.plan.model import Plan

MOST_DESIGNS = 5
QUOTE = 7  # words in a row that make a question a quotation of the goal


@dataclass(frozen=True, slots=True)
class Planned:
    plan: Plan
    decisions: tuple[str, ...] = ()


def advance(update: Update) -> Planned | str | None:
    """The plan to run, or why there can be none. None means not yet."""
    written = remaining(update.run)
    if written.complete and written.method != "full":
        return Planned(written)
    ask = Calls(update, update.run.plan_level, update.run.tip)
    key = str(update.run.spec.revision)
    if written.method == "full":
        design = _design(ask, key, written)
        if not isinstance(design, Design):
            return design
        written = replace(written, text=f"{written.text}\n\n## Approved design\n\n{design.design}")
        return Planned(written) if written.complete else _fill(ask, "slices", key, written, design.design)
    return _fill(ask, "fill", key, written, "")


def remaining(run: Run) -> Plan:
    """The written plan, with what has landed ticked off."""
    landed = {id for work in run.tasks.values() if work.commit for id in work.group.task_ids}
    tasks = tuple(replace(task, done=True) if task.id in landed else task for task in run.spec.written.tasks)
    return replace(run.spec.written, tasks=tasks)


def _fill(ask: Calls, phase: str, key: str, written: Plan, design: str) -> Planned | str | None:
    run = ask.update.run

    def fault(filling: Filling) -> str:
        try:
            plan = apply_filling(written, filling, run.config.protected, run.built)
        except PlanError as error:
            return str(error)
        if not any(task.todo for task in plan.tasks) and any(task.todo for task in written.tasks):
            return "it leaves nothing for an agent to do; not every task needs a person"
        reused = [task.id for task in plan.tasks if task.id in run.built and not task.done]
        return f"these ids belong to tasks that have landed: {', '.join(reused)}" if reused else ""

    if (called := ask.twice(phase, key, Filling, fault, design=design)) is None:
        return None
    if called.reply:
        plan = apply_filling(written, called.reply, run.config.protected, run.built)
        return Planned(plan, tuple(decisions(written, plan)))
    if written.tasks:
        return Planned(written, (f"Its plan was refused, so the tasks run in written order: {called.error}",))
    return f"the lead wrote no usable tasks: {called.error}"


def _design(ask: Calls, key: str, goal: Plan) -> Design | str | None:
    if (asked := ask.twice("questions", key, Questions, lambda reply: _gives_away(goal, reply))) is None:
        return None
    if asked.reply is None:
        return f"the lead wrote no neutral questions: {asked.error}"
    if (found := ask.twice("research", key, Research, questions=asked.reply.questions)) is None:
        return None
    if found.reply is None:
        return f"the researcher gave no answers: {found.error}"
    research = {"questions": asked.reply.questions, "answers": found.reply.answers}
    reviews = ask.update.config.review
    ask, previous, findings = replace(ask, review=reviews[0] if reviews else None), "", list[str]()
    for number in range(1, MOST_DESIGNS + 1):
        draft = f"{key}.{number}"
        drafted = ask.twice(
            "design", draft, Design, research=research, previous=previous, earlier=findings, round=number
        )
        if drafted is None:
            return None
        if drafted.reply is None:
            return f"the designer wrote no design: {drafted.error}"
        previous = drafted.reply.design
        judged = ask.twice(
            "design-review",
            draft,
            Verdict,
            research=research,
            design=previous,
            earlier=findings,
            round=number,
        )
        if judged is None:
            return None
        if judged.reply is None:
            return f"the design's reviewer gave no verdict: {judged.error}"
        if not judged.reply.objections:
            return drafted.reply
        findings = [str(finding) for finding in judged.reply.objections]
    return f"the design was returned {MOST_DESIGNS} times, last because: {findings[0]}"


def _gives_away(goal: Plan, reply: Questions) -> str:
    """The researcher must not learn the goal, so no question may quote it."""
    words = re.findall(r"\w+", goal.text.lower()) or re.findall(r"\w+", goal.title.lower())
    length = min(QUOTE, len(words))
    quotes = {tuple(words[i : i + length]) for i in range(len(words) - length + 1)} if length > 2 else set()
    for question in reply.questions:
        asked = re.findall(r"\w+", question.lower())
        if any(tuple(asked[i : i + length]) in quotes for i in range(len(asked))):
            return f"this question quotes the goal; ask only about the code as it is: {question}"
    return ""
