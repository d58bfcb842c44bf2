"""File events that wake the service. They say only where to look; the refs say what is so."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from watchdog import events
from watchdog.observers import Observer

from teamgate.git.repo import Repo
from teamgate.service import requests

ANY = ""  # instead of a branch: any may have moved, or a request has come
# Reading a ref makes events too, so only these are asked for.
CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileMovedEvent,
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
]


class _Handler(events.FileSystemEventHandler):
    def __init__(self, top: str, wake: Callable[[str], object]) -> None:
        self.top, self.wake = top, wake

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        name = os.fsdecode(event.dest_path or event.src_path).removeprefix(self.top)
        if name.startswith("refs/heads/") and not name.endswith(".lock"):
            self.wake(name.removeprefix("refs/heads/"))
        elif name == "packed-refs" or name.endswith(".request"):
            self.wake(ANY)


@contextmanager
def watching(repo: Repo, wake: Callable[[str], object]) -> Iterator[bool]:
    """`wake` is called from another thread, with a branch. Yields False if the kernel has no watch left."""
    observer, handler = Observer(), _Handler(f"{repo.git_dir}/", wake)
    folders = {repo.git_dir / "refs/heads": True, repo.git_dir: False, requests.inbox(repo): False}
    for folder, recursive in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        observer.schedule(handler, str(folder), recursive=recursive, event_filter=CHANGES)
    try:
        observer.start()
    except OSError:
        yield False
        return
    try:
        yield True
    finally:
        observer.stop()
