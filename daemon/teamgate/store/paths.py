"""Where teamgate keeps what is not in git."""

import hashlib
import os
from pathlib import Path

from teamgate.git.repo import Repo


def control(repo: Repo) -> Path:
    """The lock, requests and what this clone has seen and accepted. Every shell finds them here."""
    return repo.git_dir / "teamgate"


def lock(repo: Repo) -> Path:
    return control(repo) / "lock"


def accepted(repo: Repo) -> Path:
    return control(repo) / "accepted.json"


def seen_plans(repo: Repo) -> Path:
    return control(repo) / "intake.json"


def state(repo: Repo) -> Path:
    """Checkouts, conversations and logs. They are outside the checkout, and only the user can read them."""
    from platformdirs import user_state_path

    key = hashlib.sha256(os.fsencode(repo.git_dir)).hexdigest()[:10]
    folder = user_state_path("teamgate") / key
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


def run_folder(state: Path, run_id: str) -> Path:
    """Not named after the plan: a researcher may see this path, and must not learn the goal."""
    return state / "runs" / run_id[:8]


def task_log(folder: Path, task: str) -> Path:
    from teamgate.plan.names import safe_name

    return folder / "logs" / (f"task-{safe_name(task)}.log" if task else "plan.log")
