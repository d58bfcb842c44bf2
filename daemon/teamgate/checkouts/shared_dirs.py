"""Gives each checkout its own copy of the user's ignored folders, such as .venv and node_modules."""

import asyncio
import ctypes
import fcntl
import hashlib
import marshal
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote

from teamgate.checkouts.relocation import Relocation
from teamgate.files import write_whole
from teamgate.sandbox.base import SharedCopy

CACHES = frozenset({"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp"})
FOLDER = ()
_clone = getattr(ctypes.CDLL(None), "clonefile", None)  # macOS: shares the blocks, and keeps mode and times

# Each entry, parents first, with a stamp that any change to it changes. No process can set a ctime.
Listing = dict[str, tuple[int, ...]]


def find_shared(project: Path, patterns: Sequence[str], ignored: Iterable[str]) -> tuple[str, ...]:
    """Of the checkout's ignored paths, those to share. As in .gitignore, a bare name matches at any depth."""
    tops = {path.rstrip("/") for path in ignored}
    found: set[str] = set()
    for pattern in (pattern.rstrip("/") for pattern in patterns):
        if "/" not in pattern:
            found.update(top for top in tops if fnmatchcase(top.rpartition("/")[2], pattern))
            continue
        wanted = Path(pattern.lstrip("/"))
        found.update(top for top in tops if fnmatchcase(top, str(wanted)))
        if ".." not in wanted.parts and _below(str(wanted), tops):
            found.add(str(wanted))
    return tuple(sorted(path for path in found if not _below(path, found) and _can_share(project, path)))


def _below(path: str, others: Collection[str]) -> bool:
    return any(str(parent) in others for parent in Path(path).parents)


def _can_share(project: Path, path: str) -> bool:
    real = Path(os.path.realpath(project / path))
    too_wide = project.resolve().is_relative_to(real) or Path.home().resolve().is_relative_to(real)
    return (real.is_dir() or real.is_file()) and not too_wide


@dataclass(slots=True)
class _Record:
    """Saved last. After a crash, whatever was half done differs from it, and is done again."""

    original: Listing = field(default_factory=dict)  # the user's files, when they were copied
    copied: Listing = field(default_factory=dict)  # our copies of them, untouched
    after_setup: Listing | None = None  # our files after `setup`


class SharedDirs:
    """One checkout's copies. Call it only while no process is using them."""

    def __init__(self, project: Path, paths: Sequence[str], folder: Path, tree: Path | None = None) -> None:
        """With `tree`, they will be used there and not at the project's path, so they are made to name it."""
        self._relocation = Relocation(project, paths, tree) if tree else None
        self._originals = {quote(path, safe="", errors="surrogateescape"): project / path for path in paths}
        self._folder, self._view, self._file = folder, folder / "files", folder / "record"

    async def refresh(self) -> bool:
        """Undoes what was done since `snapshot`, and follows the user's changes. True if `setup` must run."""
        return bool(self._originals) and await asyncio.to_thread(self._update, self._refresh)

    async def snapshot(self) -> None:
        if self._originals:
            await asyncio.to_thread(self._update, self._snapshot)

    def copies(self) -> tuple[SharedCopy, ...]:
        found: list[SharedCopy] = []
        for name, original in self._originals.items():
            if (copy := self._view / name).exists():
                # The scripts of a linked venv name it by its real path.
                is_linked = original.is_symlink() and not self._relocation
                places = dict.fromkeys((original, original.resolve() if is_linked else original))
                found += (SharedCopy(copy, place) for place in places)
        return tuple(found)

    def _update(self, change: Callable[[_Record], bool]) -> bool:
        """Returns whether a snapshot is still to be taken."""
        self._view.mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # The thread of a cancelled call may still be at work.
            try:
                record = _Record(*marshal.loads(self._file.read_bytes()))
            except (OSError, EOFError, ValueError, TypeError):
                record = _Record()
            if change(record):
                write_whole(self._file, marshal.dumps((record.original, record.copied, record.after_setup)))
            return record.after_setup is None

    def _snapshot(self, record: _Record) -> bool:
        record.after_setup = self._list_view()
        return True

    def _refresh(self, record: _Record) -> bool:
        """Returns whether the record changed."""
        now, original = self._list_view(), _list(self._sources(), unlock=False)
        changed = _differing(original, record.original)
        if (after_setup := record.after_setup) is not None and all(map(_is_cache, changed)):
            touched = _differing(now, after_setup)
            lost = sorted(name for name in touched if name in after_setup and not _is_cache(name))
            # What `setup` made has no original to come back from.
            if all(after_setup[name] == record.copied.get(name) for name in lost):
                self._remove(name for name in now if name in touched)
                restored = self._copy(lost)
                record.after_setup = {
                    name: after_setup[name] for name in after_setup if name not in touched
                } | restored
                record.copied |= restored
                return not touched.isdisjoint(after_setup)
        self._reset(record, now, original, stale=changed | _differing(now, record.copied))
        return True

    def _reset(self, record: _Record, now: Listing, original: Listing, stale: set[str]) -> None:
        """Back to the user's files, copying only what differs."""
        intact = {
            name: stamp
            for name, stamp in now.items()
            if name in original and (name not in stale or stamp == original[name] == FOLDER)
        }
        self._remove(name for name in now if name not in intact)
        record.copied = intact | self._copy(name for name in original if name not in intact)
        record.original, record.after_setup = original, None

    def _sources(self) -> dict[str, str]:
        return {name: os.path.realpath(original) for name, original in self._originals.items()}

    def _list_view(self) -> Listing:
        return _list({copy.name: str(copy) for copy in self._view.iterdir()}, unlock=True)

    def _remove(self, names: Iterable[str]) -> None:
        for name in reversed(list(names)):
            path = self._view / name
            if stat.S_ISDIR(path.lstat().st_mode):
                path.rmdir()
            else:
                path.unlink()

    def _copy(self, names: Iterable[str]) -> Listing:
        sources, copied = self._sources(), {}
        for name in names:
            top, slash, rest = name.partition("/")
            copy = f"{self._view}/{name}"
            # The user may be at work, which the next refresh will see. What they cannot read is left out.
            with suppress(FileNotFoundError, PermissionError):
                _copy_entry(sources[top] + slash + rest, copy)
                if self._relocation:
                    self._relocation.apply(copy)
                copied[name] = _stamp(os.lstat(copy))
        return copied


def signature(paths: Iterable[Path]) -> str:
    """Changes if anything in them does, caches aside."""
    listing = _list({str(number): str(path) for number, path in enumerate(paths)}, unlock=True)
    kept = sorted(item for item in listing.items() if not _is_cache(item[0]))
    return hashlib.sha256(ascii(kept).encode()).hexdigest()


def _is_cache(name: str) -> bool:
    return not CACHES.isdisjoint(name.split("/")[1:])


def _differing(one: Listing, other: Listing) -> set[str]:
    return set() if one == other else {name for name, _ in one.items() ^ other.items()}


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return FOLDER
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _list(roots: dict[str, str], *, unlock: bool) -> Listing:
    """Works on strings: pathlib would take most of the time. `unlock` opens up folders of our own."""
    listing: Listing = {}
    pending = list(roots.items())
    while pending:
        name, path = pending.pop()
        try:
            status = os.lstat(path)
            listing[name] = _stamp(status)
            if stat.S_ISDIR(status.st_mode):
                if unlock and status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                    Path(path).chmod(0o755)
                pending += [(f"{name}/{child}", f"{path}/{child}") for child in os.listdir(path)]  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
    return listing


def _copy_entry(source: str, copy: str) -> None:
    status = os.lstat(source)
    if stat.S_ISDIR(status.st_mode):
        Path(copy).mkdir()
    elif stat.S_ISLNK(status.st_mode):
        shutil.copyfile(source, copy, follow_symlinks=False)
    elif stat.S_ISREG(status.st_mode) and not (
        _clone and _clone(os.fsencode(source), os.fsencode(copy), 0) == 0
    ):
        with open(source, "rb", buffering=0) as reader, open(copy, "xb") as writer:  # noqa: PTH123
            try:  # This makes a reflink where the file system has them.
                while os.copy_file_range(reader.fileno(), writer.fileno(), 1 << 30):
                    pass
            except (AttributeError, OSError):
                shutil.copyfileobj(reader, writer)
            os.fchmod(writer.fileno(), status.st_mode & 0o777)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))  # Compiled Python files depend on it.
