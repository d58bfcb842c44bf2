"""A plan with no task list: a goal to work out, or prose from which the lead writes the tasks."""

import re
from typing import Any

from teamgate.plan.model import Plan

MAX_GOAL = 1_200  # characters; about two paragraphs
_STEP = re.compile(r"^ {0,3}(?:\d+[.)] |[-*+] \[.\]|#{1,6} +(?:\d|step|phase))", re.IGNORECASE | re.MULTILINE)


def prose_plan(title: str, text: str, settings: dict[str, Any]) -> Plan:
    only_a_goal = len(" ".join(text.split())) <= MAX_GOAL and not _STEP.search(text)
    default: dict[str, Any] = {"method": "full" if only_a_goal else "plan"}
    return Plan(title, text, dialect="free-form", **default | settings)
