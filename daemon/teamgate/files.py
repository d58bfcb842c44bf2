"""Writing and deleting files."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

TRASH_SECONDS = 5


def write_whole(path: Path, data: bytes, drafts: Path | None = None) -> None:
    """A crash leaves the old data or the new. A link at `path` is replaced, and not followed.

    `drafts` is a folder for the unfinished file, if a crash must not leave that beside `path`.
    """
    draft = (drafts or path.parent) / f".{path.name}.{os.urandom(4).hex()}"
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("xb") as file:
        file.write(data)
    draft.replace(path)


def remove(path: Path) -> None:
    """Whatever it is, and without following links."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Go's module cache, for one, is read-only
        subprocess.run(["chmod", "-R", "u+rwx", path], check=False, capture_output=True)
        shutil.rmtree(path)


def remove_large(path: Path) -> None:
    """Deleting waits on the disk, file by file, so several folders are emptied at once."""

    def empty(folder: str, names: list[str]) -> None:
        with suppress(OSError):  # `remove` deals with what is left
            for name in names:
                Path(folder, name).unlink()

    with ThreadPoolExecutor(8) as threads:
        for folder, _, names in os.walk(path):
            threads.submit(empty, folder, names)
    remove(path)


class Trash:
    """Deleting a folder waits on the disk. This takes it out of the way at once, and deletes in batches."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._thread, self._due = folder, ThreadPoolExecutor(1), 0.0

    def put(self, path: Path) -> None:
        try:
            self._folder.mkdir(exist_ok=True)
            path.rename(self._folder / os.urandom(8).hex())
        except OSError:  # it is not there, or it is on another file system
            remove(path)
        else:
            if time.monotonic() > self._due:
                self._due = time.monotonic() + TRASH_SECONDS
                self._thread.submit(self.empty)

    def empty(self) -> None:
        """Of what a crash has left too."""
        for path in self._folder.glob("*"):
            with suppress(OSError):  # another process is at it
                remove(path)
