"""Where an agent's set-up is read from: a commit, or one of the user's folders."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from teamgate.git import changes, trees
from teamgate.git.command import fields, git
from teamgate.git.repo import Repo
from teamgate_gates import links

LARGEST, MOST_FILES = 2_000_000, 3000  # bytes of one file, and files below one folder
_INSTALLED = (".git", "node_modules", ".venv", "__pycache__", ".system")


class File(NamedTuple):
    data: bytes
    is_executable: bool = False


class Files(Protocol):
    def file(self, path: str) -> File | None: ...

    def below(self, folder: str) -> Iterator[str]:
        """Paths from that folder. For the root, its Markdown files may be all."""


def read(files: Files, path: str) -> bytes | None:
    return found.data if (found := files.file(path)) else None


@dataclass(frozen=True, slots=True)
class BaseFiles:
    """Links are followed within the commit."""

    repo: Repo
    commit: str

    def file(self, path: str) -> File | None:
        found = trees.entry(self.repo, self.commit, self._resolved(path))
        if not found or not trees.is_file(found) or self.repo.size(found.id) > LARGEST:
            return None
        return File(self.repo.blob(found.id), found.mode != trees.FILE)

    def below(self, folder: str, depth: int = 0) -> Iterator[str]:
        if not folder:
            yield from _markdown(self.repo, self.commit)
        elif (real := self._resolved(folder)) and depth < 3:
            for path, entry in list(trees.files(self.repo, self.commit, real).items())[:MOST_FILES]:
                yield (name := path.removeprefix(f"{real}/"))
                if entry.mode == trees.SYMLINK:  # as when two CLIs share a skill
                    yield from (f"{name}/{inner}" for inner in self.below(path, depth + 1))

    def _resolved(self, path: str) -> str:
        return links.resolve(changes.lookup(self.repo, self.commit), posixpath.normpath(path)) or ""


@lru_cache(maxsize=2)
def _markdown(repo: Repo, commit: str) -> list[str]:
    return [path for path in trees.all_paths(repo, commit) if path.endswith(".md")]


@dataclass(frozen=True, slots=True)
class DiskFiles:
    root: Path

    def file(self, path: str) -> File | None:
        with suppress(OSError, ValueError):
            if (place := self.root / path).is_file() and place.stat().st_size <= LARGEST:
                return File(place.read_bytes(), bool(place.stat().st_mode & 0o100))
        return None

    def below(self, folder: str) -> Iterator[str]:
        top, seen, count = self.root / folder, set[Path](), 0
        for place, folders, names in os.walk(top, followlinks=True):
            is_new = (real := Path(place).resolve()) not in seen and (
                count := count + len(names)
            ) <= MOST_FILES
            seen.add(real)
            folders[:] = sorted(name for name in folders if is_new and name not in _INSTALLED)
            yield from (str(Path(place, name).relative_to(top)) for name in sorted(names) if is_new)


def is_users_own(project: Path, path: str) -> bool:
    """Whether no commit has brought it: as itself, or through a link or a submodule above it."""
    if not os.path.lexists(project / path):
        return False
    top = f":(icase,literal){path.partition('/')[0]}"
    tracked = fields(git("--no-literal-pathspecs", "ls-files", "-z", "--", top, cwd=project, accept=(0, 128)))
    return not any(f"{path.lower()}/".startswith(f"{each.lower()}/") for each in tracked)
