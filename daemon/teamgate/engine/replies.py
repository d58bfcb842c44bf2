"""What each role answers. The JSON Schemas of these models go to the agents."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Text = Annotated[str, Field(pattern=r"\S")]
BLOCKERS = "environment, destructive, contradiction, safety or tests"


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        # Strict structured output sends null for every optional field.
        return (
            {key: value for key, value in data.items() if value is not None}
            if isinstance(data, dict)
            else data
        )


class JudgmentCall(Reply):
    file: str = ""
    line: int | None = None
    choice: str = ""
    reason: str = ""


class Status(Reply):
    status: Literal["DONE", "DONE_WITH_CONCERNS", "NEEDS_CONTEXT", "BLOCKED"]
    summary: str = ""
    concerns: tuple[str, ...] = ()
    decisions: tuple[JudgmentCall, ...] = ()
    question: str = ""
    files: tuple[str, ...] = Field((), description="Paths outside the task that you ask the lead for")
    blocker: str = Field("", description=f"With BLOCKED, if only a person can help: {BLOCKERS}")
    remember: tuple[str, ...] = Field(
        (), description="Lasting facts about this repository, for your successors"
    )

    @property
    def claims_done(self) -> bool:
        return self.status.startswith("DONE")


class Finding(Reply):
    severity: Literal["blocking", "major", "minor"]
    file: str = ""
    line: int | None = None
    claim: str

    @property
    def stops(self) -> bool:
        return self.severity != "minor"

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return f"{place}: {self.claim}" if place else self.claim


class Verdict(Reply):
    verdict: Literal["approve", "request_changes"]
    findings: tuple[Finding, ...] = ()

    @model_validator(mode="after")
    def _gives_a_reason(self) -> "Verdict":
        if self.verdict == "request_changes" and not self.objections:
            raise ValueError("request_changes needs a blocking or major finding")
        return self

    @property
    def objections(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.stops)


class Challenge(Reply):
    verdict: Literal["refuted", "confirmed", "inconclusive"]
    evidence: str = ""


class Guidance(Reply):
    answer: str = ""
    grant: tuple[str, ...] = ()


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
