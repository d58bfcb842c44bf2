"""The steps from each stored format to the next. They work on plain JSON and use none of today's classes."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def _run_from_1(files: Json) -> Json:
    files["run.toml"]["unsandboxed"] = not files["spec.json"]["config"]["sandbox"]["enabled"]
    return files


def _call_from_1(call: list[Any]) -> Json:
    task, key, answer = call
    return {"task": task, "key": key, "answer": answer}


# By the format that they start from. A kind that is not listed has not changed.
STEPS: dict[int, dict[str, Callable[[Any], Any]]] = {
    1: {"run": _run_from_1, "call": _call_from_1},
}
