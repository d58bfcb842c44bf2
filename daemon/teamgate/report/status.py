"""All that `status` shows, and which run a name means. It needs no daemon, and imports little."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from teamgate.git import rewritten, trees
from teamgate.git.repo import Repo
from teamgate.redaction import redact
from teamgate.report import remedies
from teamgate.store import lock, summary
from teamgate.store.format import MALFORMED
from teamgate.store.paths import seen_plans
from teamgate.store.records import read_json

URGENCY = dict.fromkeys(summary.AT_WORK, 0) | {"blocked": 1, "waiting": 2, "skipped": 3, "manual": 3}


def overview(repo: Repo) -> dict[str, Any]:
    unopened = unreadable(repo)
    runs = [*filter(None, (_status(repo, name, unopened.get(name)) for name in summary.names(repo)))]
    runs += (_without_tasks(name, "invalid", plan["reason"]) for name, plan in invalid(repo).items())
    left = [
        {"path": path, "reason": reason}
        for path, reason in sorted(_seen_plans(repo).get("ignored", {}).items())
    ]
    left += _uncommitted(repo)
    for record in (*runs, *left, *(task for run in runs for task in run["tasks"])):
        record |= {key: redact(record[key]) for key in ("title", "reason", "warning") if record.get(key)}
    for run in runs:
        base, branch = run.pop("base", ""), run.pop("base_branch", "")
        if base and run["state"] != "cancelled" and rewritten.is_rewritten(repo, base, branch):
            move = remedies.move_command(run["plan"], run["source"])
            held = f"{rewritten.why_held(run['plan'], base)}. Run `{move}`."
            run["warning"] = (
                run["warning"]
                if held in (run["warning"] or "")
                else "; ".join(filter(None, [held, run["warning"]]))
            )
        for task in (task for task in run["tasks"] if task["state"] == "blocked"):
            names = run["plan"], run["source"], task["id"], task["cause"], task["blocked_by"], task["reason"]
            task["supply"], task["command"] = remedies.for_task(*names)
    holder = lock.holder(repo)
    if holder and lock.is_flagged(repo, lock.DISK_FULL):  # which is why the runs could not say so themselves
        for run in (run for run in runs if run["state"] == "running"):
            run["reason"] = "the disk is full; the run goes on when there is room"
    return {
        "daemon": {"pid": holder.pid, "kind": holder.kind} if holder and holder.kind != "one-shot" else None,
        "runs": runs,
        "ignored": left,
    }


def _status(repo: Repo, name: str, unopened: str | None) -> dict[str, Any] | None:
    try:
        return _without_tasks(name, "unreadable", unopened) if unopened else summary.status(repo, name)
    except summary.UnreadableRunError as error:
        return _without_tasks(name, "unreadable", str(error))


def _without_tasks(name: str, state: str, reason: str) -> dict[str, Any]:
    blank: dict[str, Any] = {
        "source": "",
        "warning": None,
        "pull_request": None,
        "exceptions": [],
        "tasks": [],
    }
    return {"plan": name, "state": state, "branch": f"team/{name}", "reason": reason} | blank


def _uncommitted(repo: Repo) -> list[dict[str, str]]:
    """Files where plans go that git has none of, and those that are no plans."""
    globs = _seen_plans(repo).get("globs", ())
    # A pattern for any depth would walk the whole checkout.
    quick = (glob.strip("/") for glob in globs if "**" not in glob and not repo.bare)
    paths = sorted(
        {str(path.relative_to(repo.project)) for glob in quick for path in repo.project.glob(glob)}
    )
    head = repo.ref("HEAD") if paths else None
    reasons = {path: "it is not committed" for path in paths if not (head and trees.entry(repo, head, path))}
    reasons |= {
        path: "a README is no plan" for path in paths if path.lower().rpartition("/")[2] == "readme.md"
    }
    return [{"path": path, "reason": reason} for path, reason in reasons.items()]


def invalid(repo: Repo) -> dict[str, dict[str, str]]:
    """The plans that could not start, by name: each one's path and reason."""
    return dict(_seen_plans(repo).get("invalid", {}))


def unreadable(repo: Repo) -> dict[str, str]:
    """The runs that a service could not open, with why. It checks more than `status` has time for."""
    return {
        name: why
        for name, why in _seen_plans(repo).get("unreadable", {}).items()
        if summary.exists(repo, name)
    }


def name_of(repo: Repo, plan: str) -> str:
    """The run, valid or not, that a name or a plan's path stands for."""
    from teamgate.plan.names import plan_name

    refused = invalid(repo)
    for name in (_seen_plans(repo).get("runs", {}).get(plan, plan), plan_name(plan)):
        if summary.exists(repo, name) or name in refused:
            return str(name)
    raise summary.no_such_run(repo, plan)


def _seen_plans(repo: Repo) -> dict[str, Any]:
    stored = read_json("plans", seen_plans(repo))
    with suppress(*MALFORMED):  # as the service does, take a record of the wrong shape for none
        texts = [*stored["globs"], *stored["ignored"].values(), *stored["runs"].values()]
        texts += [plan[key] for plan in stored["invalid"].values() for key in ("path", "reason")]
        if all(isinstance(text, str) for text in (*texts, *stored.get("unreadable", {}).values())):
            return dict(stored)
    return {}


def tally(states: Sequence[str]) -> str:
    return ", ".join(f"{number} {state}" for state, number in Counter(states).most_common())


def most_urgent(states: Sequence[str], most: int) -> list[int]:
    """The positions of the tasks to show where not all fit, in the plan's order."""
    return sorted(sorted(range(len(states)), key=lambda index: URGENCY.get(states[index], 4))[:most])
