"""The steps from each stored format to the next. They work on plain JSON and use none of today's classes."""

import re
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def _rename(table: Json, **new_names: str) -> Json:
    for old, new in new_names.items():
        table[new] = table.pop(old)
    return table


def _run_from_1(files: Json) -> Json:
    spec = _rename(files["spec.json"], settings="gate_config_version")
    files["run.toml"]["unsandboxed"] = not spec["config"]["sandbox"]["enabled"]
    for backoff in _rename(files["order.json"], holds="backoffs")["backoffs"].values():
        _rename(backoff, strikes="failures")
    for path, work in files.items():
        if path.startswith(("tasks/", "whole.json")):
            _task_from_1(work)
    return files


def _task_from_1(work: Json) -> None:
    _rename(work, unit="group", intent="task_hash", rulings="reviews", seat="worktree", tips="past_heads")
    _rename(work, cleared="gated_candidate", built="skip_turn", draft="restart_count")
    work["is_fix"] = bool(re.fullmatch(r"fix-\d+", work["group"]["id"]))
    for key, answer in work["answers"].items():
        answer["review"] = key.split(".")[1] if answer["phase"] == "review" else ""
    for review in work["reviews"]:
        _rename(review, intent="task_hash")
    candidates = filter(None, (work["candidate"], work["gated_candidate"]))
    for result in (*work["results"], *(each for candidate in candidates for each in candidate["built_in"])):
        _rename(result, settings="gate_config_version", in_passing="mid_turn")


def _refuse(request: Json) -> Json:
    raise ValueError("its sender could not read what this version would store")


def _call_from_1(call: list[Any]) -> Json:
    task, key, answer = call
    return {"task": task, "key": key, "answer": answer}


# By the format that they start from, and then by kind. A kind that is not listed has not changed.
STEPS: dict[int, dict[str, Callable[[Any], Any]]] = {
    1: {
        "run": _run_from_1,
        "request": _refuse,
        "call": _call_from_1,
        "plans": lambda plans: _rename(plans, seen="fingerprints"),
        "worktree": lambda state: _rename(state, draft="restart_count", furnished="prepared"),
    },
}
