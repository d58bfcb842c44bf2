"""What each role answers. The JSON Schemas of these models go to the agents."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from teamgate.config import Strings
from teamgate.plan.fill import Reply

Text = Annotated[str, Field(pattern=r"\S")]
BLOCKERS = "environment, destructive, contradiction or safety"


def _first_number(value: Any) -> int | None:
    return int(found[0]) if (found := re.search(r"\d{1,9}", str(value))) else None


def _severity(value: Any) -> str:
    return word if (word := str(value).lower()) in ("major", "minor") else "blocking"


# A slip in the form must cost no round, and above all must not make an objection vanish.
Line = Annotated[int | None, BeforeValidator(_first_number)]
Severity = Annotated[Literal["blocking", "major", "minor"], BeforeValidator(_severity)]


class JudgmentCall(Reply):
    file: str = ""
    line: Line = None
    choice: str = ""
    reason: str = ""


class Status(Reply):
    status: Literal["DONE", "DONE_WITH_CONCERNS", "NEEDS_CONTEXT", "BLOCKED"]
    summary: str = ""
    concerns: Strings = ()
    decisions: tuple[JudgmentCall, ...] = ()
    question: str = ""
    files: Strings = Field((), description="With a question: the paths outside the task that it is about")
    blocker: str = Field("", description=f"With BLOCKED, if only a person can help: {BLOCKERS}")
    remember: Strings = Field((), description="Lasting facts about this repository, for your successors")

    @property
    def claims_done(self) -> bool:
        return self.status.startswith("DONE")


class ReviewFinding(Reply):
    model_config = ConfigDict(frozen=True)

    severity: Severity
    file: str = ""
    line: Line = None
    claim: str
    command: str = Field(
        "", description="A shell command that fails because of it, and would pass once it is mended"
    )

    @model_validator(mode="before")
    @classmethod
    def _counts_in_any_form(cls, data: Any) -> Any:
        if isinstance(data, cls):
            return data
        given = data if isinstance(data, dict) else {}
        words = {"claim": str(given.get("claim") or data), "file": str(given.get("file") or "")}
        words["command"] = given["command"] if isinstance(given.get("command"), str) else ""
        return given | words | {"severity": given.get("severity") or "blocking"}

    @property
    def stops(self) -> bool:
        return self.severity != "minor"

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return f"{place}: {self.claim}" if place else self.claim


class Verdict(Reply):
    verdict: Literal["approve", "request_changes"]
    findings: tuple[ReviewFinding, ...] = ()

    @model_validator(mode="after")
    def _gives_a_reason(self) -> "Verdict":
        if self.verdict == "request_changes" and not self.objections:
            raise ValueError("request_changes needs a blocking or major finding")
        return self

    @property
    def objections(self) -> tuple[ReviewFinding, ...]:
        return tuple(dict.fromkeys(finding for finding in self.findings if finding.stops))


class Allowance(Reply):
    id: str
    reason: str


def _entries(value: Any) -> list[Any]:
    """An entry that is not of this form allows nothing, and costs the verdict nothing."""
    entries = value if isinstance(value, list | tuple) else ()
    return [
        each
        for each in entries
        if isinstance(each, dict) and all(isinstance(each.get(key), str) for key in ("id", "reason"))
    ]


class ChangeVerdict(Verdict):
    allow: Annotated[tuple[Allowance, ...], BeforeValidator(_entries)] = Field(
        (), description="Each listed exception that the task calls for"
    )
    settle: Annotated[tuple[Allowance, ...], BeforeValidator(_entries)] = Field(
        (), description="Each listed flag that is no fault"
    )


class Challenge(Reply):
    verdict: Literal["refuted", "confirmed", "inconclusive"]
    evidence: str = ""


class Guidance(Reply):
    answer: str = ""
    grant: Strings = ()


class Proposal(Reply):
    approach: Text


class Clearance(Reply):
    verdict: Literal["approve", "redirect"]
    answer: str = ""


class Sorting(Reply):
    number: int
    action: Literal["fix", "dismiss", "flag"]
    reason: str = ""


class Triage(Reply):
    findings: tuple[Sorting, ...]


class Questions(Reply):
    questions: tuple[Text, ...] = Field(min_length=1)


class Research(Reply):
    answers: tuple[Text, ...] = Field(min_length=1)


class Design(Reply):
    design: Text
