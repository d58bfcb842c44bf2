"""A plan with no task list: a goal to work out, or prose from which the lead writes the tasks."""

import re
from typing import Any

from teamgate.plan.model import Plan

MAX_GOAL = 1_200  # characters; about two paragraphs
MAX_CONCRETE = 400  # characters; a few sentences
# A path, a call, an option or a name from the code: its writer knows where the change goes.
_CODE = re.compile(
    r"`[^`]+`|\w/\w+\.[a-z]|\b[a-z_]+\.(py|[jt]sx?|rs|go|rb|sh)\b|\w\(\)|[a-z]_[a-z]|\B--[a-z]"
)
_STEP = re.compile(r"^ {0,3}(?:\d+[.)] |[-*+] \[.\]|#{1,6} +(?:\d|step|phase))", re.IGNORECASE | re.MULTILINE)


def prose_plan(title: str, text: str, settings: dict[str, Any]) -> Plan:
    length = len(" ".join(text.split()))
    is_concrete = length <= MAX_CONCRETE and bool(_CODE.search(f"{title} {text}"))
    needs_design = length <= MAX_GOAL and not _STEP.search(text) and not is_concrete
    default: dict[str, Any] = {"method": "full" if needs_design else "plan"}
    return Plan(title, text, dialect="free-form", **default | settings)
