"""Writing and deleting files."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path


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
