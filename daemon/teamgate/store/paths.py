"""Where teamgate keeps what is not in git."""

import errno
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from teamgate.errors import UserError
from teamgate.files import write_whole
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


def all_state() -> Path:
    """On macOS too, where the usual folder has a space in its name, which breaks many a Makefile."""
    given = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (given if given.is_absolute() else Path.home() / ".local/state") / "teamgate"


def state(repo: Repo) -> Path:
    """Checkouts, conversations and logs. They are outside the checkout, and only the user can read them."""
    folder = all_state() / _state_key(repo.git_dir)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise
    if not os.access(folder, os.W_OK):
        raise UserError(f"cannot write to {folder}; set XDG_STATE_HOME to a folder that you can write to")
    return folder.resolve()


def _state_key(git_dir: Path) -> str:
    """It follows a repository that is moved. A copy gets its own, as the original still has this one."""
    own, record = os.fsencode(git_dir), Path("teamgate/state")
    key = hashlib.sha256(own).hexdigest()[:10].encode()
    with suppress(OSError):
        known, _, place = (said := (git_dir / record).read_bytes()).partition(b" ")
        original = Path(os.fsdecode(place)) / record
        if known.isalnum() and place == own:
            return known.decode()
        if known.isalnum() and not (
            original.is_file() and original.read_bytes() == said and not original.samefile(git_dir / record)
        ):
            key = known
    with suppress(OSError):  # to read a run, nothing need be writable
        write_whole(git_dir / record, key + b" " + own)
    return key.decode()


def run_folder(state: Path, run_id: str) -> Path:
    """Not named after the plan: a researcher may see this path, and must not learn the goal."""
    return state / "runs" / run_id[:8]


def task_log(folder: Path, task: str) -> Path:
    from teamgate.plan.names import safe_name

    return folder / "logs" / (f"task-{safe_name(task)}.log" if task else "plan.log")
