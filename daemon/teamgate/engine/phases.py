"""Every kind of agent call, as data: who makes it, what it may see, and what it answers.

Each phase has the prompt template of the same name.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel

from teamgate.engine import replies
from teamgate.plan.fill import Filling


@dataclass(frozen=True, slots=True)
class Phase:
    role: str
    reply: type[BaseModel]
    sees_plan: bool = True
    sees_diff: bool = False


PHASES = {
    "fill": Phase("lead", Filling),
    "questions": Phase("lead", replies.Questions),
    "research": Phase("researcher", replies.Research, sees_plan=False),
    "design": Phase("designer", replies.Design),
    "design-review": Phase("reviewer", replies.Verdict),
    "slices": Phase("lead", Filling),
    "propose": Phase("teammate", replies.Proposal),
    "approach": Phase("lead", replies.Clearance),
    "tests": Phase("tester", replies.Status),
    "build": Phase("teammate", replies.Status),
    "question": Phase("lead", replies.Guidance),
    "reframe": Phase("lead", replies.Guidance),
    "review": Phase("reviewer", replies.ChangeVerdict, sees_diff=True),
    "skeptic": Phase("skeptic", replies.Challenge, sees_diff=True),
    "triage": Phase("lead", replies.Triage),
}


@cache
def schema(phase: str) -> dict[str, Any]:
    return PHASES[phase].reply.model_json_schema()
