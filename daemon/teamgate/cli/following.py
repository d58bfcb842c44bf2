"""Shows a run as it goes, and how it ended."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from teamgate.cli.terminal import say
from teamgate.git import summary
from teamgate.git.repo import Repo


@contextmanager
def following(repo: Repo, name: str, since: str | None) -> Iterator[None]:
    """From a thread of its own, as this process may be the service too."""
    over = threading.Event()

    def follow() -> None:
        shown, own, last = since, Repo(repo.git_dir), False
        while not last:
            last = over.wait(0.2)
            if (commit := own.ref(summary.RUNS + name)) and commit != shown:
                for when, line in summary.journal(own, commit, shown):
                    say(f"{time.strftime('%H:%M:%S', time.localtime(when))} {line}")
                shown = commit

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def conclude(repo: Repo, name: str) -> int:
    status = summary.status(repo, name)
    assert status
    say(f"{name} is {status['state']}: {status['reason']}")
    say(*(f"{task['id']}: {task['reason']}" for task in status["tasks"] if task["reason"]))
    return 0 if status["state"] == "ready" else 1
