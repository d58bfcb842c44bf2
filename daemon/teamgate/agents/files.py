"""Files in a folder that an agent can write, where any name may be a trap: a symlink, a FIFO, a huge file."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any
from uuid import uuid4

MAX_BYTES = 4_000_000
MAX_TRANSCRIPT_BYTES = 64_000_000

Json = dict[str, Any]


def read(root: Path, name: str | PurePath, limit: int = MAX_BYTES) -> bytes:
    """Raises OSError for anything but a regular file of bounded size, reached through no symlink."""
    path = PurePath(name)
    with _folder(root, path.parent) as folder:
        descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            raise OSError(f"not a regular file of at most {limit:,} bytes")
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def write(root: Path, name: str | PurePath, text: str | bytes, *, is_executable: bool = False) -> None:
    """Replaces the file in one step, never writing through what was there."""
    path, draft = PurePath(name), f".{uuid4().hex}"
    root.mkdir(parents=True, exist_ok=True)
    with _folder(root, path.parent, create=True) as folder:
        with os.fdopen(
            os.open(
                draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700 if is_executable else 0o600, dir_fd=folder
            ),
            "wb",
        ) as file:
            file.write(encode(text) if isinstance(text, str) else text)
        os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)


def remove(root: Path, name: str | PurePath) -> None:
    path = PurePath(name)
    with suppress(OSError), _folder(root, path.parent) as folder:
        os.unlink(path.name, dir_fd=folder)


def encode(text: str) -> bytes:
    """A lone surrogate, as in an odd file name, becomes an escape that is valid in JSON too."""
    return text.encode(errors="backslashreplace")


def table(data: bytes) -> Json:
    """The JSON object in `data`; an empty one if there is none."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def read_table(root: Path, name: str | PurePath, limit: int = MAX_BYTES) -> Json:
    try:
        return table(read(root, name, limit))
    except OSError:
        return {}


def records(root: Path, pattern: str, word: bytes) -> Iterator[Json]:
    """The lines with `word` in them, of a CLI's own transcripts."""
    for path in sorted(root.glob(pattern)):
        with suppress(OSError):
            lines = read(root, path.relative_to(root), MAX_TRANSCRIPT_BYTES).splitlines()
            yield from (table(line) for line in lines if word in line)


@contextmanager
def _folder(root: Path, path: PurePath, *, create: bool = False) -> Iterator[int]:
    descriptor = os.open(root, os.O_DIRECTORY)
    try:
        for part in path.parts:
            if create:
                with suppress(OSError):  # fails on a real folder, and clears anything else out of the way
                    os.unlink(part, dir_fd=descriptor)
                with suppress(FileExistsError):
                    os.mkdir(part, 0o700, dir_fd=descriptor)
            descriptor, outer = os.open(part, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor), descriptor
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)
