"""One task's turns, gates and reviews, in order and in words. `log` and the page both show them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from teamgate.engine.phases import PHASES
from teamgate.engine.replies import ReviewFinding
from teamgate.engine.state import Answer, GateResult, TaskProgress
from teamgate.redaction import redact

Kind = Literal["turn", "gate", "review", "lead", "now"]
KINDS: dict[str, Kind] = {"teammate": "turn", "tester": "turn", "reviewer": "review", "skeptic": "review"}
NUMBERED = ("questions", "answers")  # which answer is to which question
BAD = ("BLOCKED", "request_changes", "confirmed", "redirect")


@dataclass(frozen=True, slots=True)
class Activity:
    task: str
    kind: Kind
    title: str
    body: str
    good: bool
    started: float
    seconds: float

    @property
    def ended(self) -> float:
        return self.started + self.seconds


def activities(work: TaskProgress) -> list[Activity]:
    calls = (_call(work, answer) for answer in work.answers.values())
    gates = (_gate(work, result) for result in work.results if result.command or result.result != "pass")
    return sorted([*calls, *gates], key=lambda activity: activity.started)


def _call(work: TaskProgress, answer: Answer) -> Activity:
    role, reply = PHASES[answer.phase].role, dict(answer.reply or {})
    said = reply.pop("status", None) or reply.pop("verdict", "done" if answer.reply is not None else "failed")
    what = f"{answer.review} review" if answer.review else answer.phase
    title = (
        (role if what == role else f"{role}: {what}")
        + (f", round {answer.round}" if work.id else "")
        + f": {said}"
    )
    body, good = answer.error or "\n".join(readable(reply)), not answer.error and said not in BAD
    return Activity(
        work.id, KINDS.get(role, "lead"), redact(title), redact(body), good, answer.started, answer.seconds
    )


def _gate(work: TaskProgress, result: GateResult) -> Activity:
    title = f"{'final ' if result.stage == 'final' else ''}gate {result.name}: {result.result}"
    body = "\n".join(filter(None, [result.command and f"$ {result.command}", result.output]))
    return Activity(
        redact(work.id),
        "gate",
        redact(title),
        redact(body),
        not result.is_red,
        result.started,
        result.seconds,
    )


def readable(record: dict[str, Any]) -> Iterator[str]:
    """Any reply or checkpoint as indented lines, without its empty fields."""
    for key, value in record.items():
        if isinstance(value, list) and value:
            yield f"{key}:"
            for number, each in enumerate(value, 1):
                mark = f"{number}." if key in NUMBERED else "-"
                yield f"  {mark} " + _item(each).replace("\n", "\n    ")
        elif value:
            yield f"{key}:\n{value}" if "\n" in str(value) else f"{key}: {value}"


def _item(value: Any) -> str:
    if not isinstance(value, dict):
        return str(value)
    if "severity" in value:
        return f"[{value['severity']}] {ReviewFinding.model_validate(value)}"
    flat = {key: ", ".join(map(str, each)) if isinstance(each, list) else each for key, each in value.items()}
    return "\n".join(readable(flat))
