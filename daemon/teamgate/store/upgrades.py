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
    header = files["run.toml"]
    header["base_branch"] = header["source"] if header["base"] == spec["commit"] else ""
    for backoff in _rename(files["order.json"], holds="backoffs")["backoffs"].values():
        _rename(backoff, strikes="failures")
    for path, work in files.items():
        if path.startswith(("tasks/", "whole.json")):
            _task_from_1(work)
            _without_the_leads_word(work, spec["written"])
    landed = (work for path, work in files.items() if path.startswith("tasks/") and work["state"] == "merged")
    files["run.toml"]["unreviewed"] = any(
        not any(each["required"] for each in work["reviews"]) for work in landed
    )
    for task in spec["plan"]["tasks"] if spec["plan"] else ():
        task["removes_tests"] = _removes_tests(_as_written(task, spec["written"]))
    return files


def _as_written(task: Json, written: Json) -> list[Json]:
    return [each for each in written["tasks"] if each["id"] in (task["covers"] or [task["id"]])]


def _without_the_leads_word(work: Json, written: Json) -> None:
    """In format 1 the lead could allow what now only the person can. What has not landed is judged again."""
    work["named"], was_the_leads = [], False
    for step in work["group"]["steps"]:
        own = _as_written(step, written)
        if written["dialect"] != "spec-kit":
            work["named"] += [path for each in own if each["states_files"] for path in each["files"]]
        if step["removes_tests"] and not _removes_tests(own):
            step["removes_tests"], was_the_leads = False, True
    # Other queued ones keep their candidate, as it may have landed just before a crash.
    if work["state"] in ("working", "gating", "reviewing") or (work["state"] == "queued" and was_the_leads):
        work["candidate"] = work["gated_candidate"] = None


def _removes_tests(written: list[Json]) -> bool:
    return bool(written) and all(each["removes_tests"] for each in written)


def _task_from_1(work: Json) -> None:
    _rename(work, unit="group", intent="task_hash", rulings="reviews", seat="worktree", tips="past_heads")
    _rename(work, cleared="gated_candidate", built="skip_turn", draft="restart_count")
    work["is_fix"] = bool(re.fullmatch(r"fix-\d+", work["group"]["id"]))
    for key, answer in work["answers"].items():
        work["blocked_by"] = (answer["reply"] or {}).get("blocker") or work.get("blocked_by", "")
        answer["review"] = key.split(".")[1] if answer["phase"] == "review" else ""
    for review in work["reviews"]:
        _rename(review, intent="task_hash")
    candidates = [each for each in (work["candidate"], work["gated_candidate"]) if each]
    for candidate in candidates:
        candidate["parts"] = [[]] * candidate["parts"]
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
