"""All that `status` shows. It works with or without a daemon, and imports little."""

from typing import Any

from teamgate.git import summary
from teamgate.git.repo import Repo
from teamgate.service import lock, places


def overview(repo: Repo) -> dict[str, Any]:
    holder = lock.holder(repo)
    seen = places.read_json(places.control(repo) / "intake.json") or {"invalid": {}, "ignored": {}}
    invalid: list[dict[str, Any]] = [
        {"plan": name, "state": "invalid", "branch": f"team/{name}", "reason": each["reason"], "warning": None, "pull_request": None, "tasks": []}
        for name, each in seen["invalid"].items()
    ]
    return {
        "daemon": {"pid": holder.pid, "kind": holder.kind} if holder and holder.kind != "errand" else None,
        "runs": [*filter(None, (summary.status(repo, name) for name in summary.names(repo))), *invalid],
        "ignored": [{"path": path, "reason": reason} for path, reason in sorted(seen["ignored"].items())],
    }
