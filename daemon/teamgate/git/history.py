"""The objects that a process may read: a base's history, and the work that is built on it.

The user's own store also holds their stashes, their other branches and whatever they amended away.
"""

import os
import shutil
import tempfile
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pygit2

from teamgate.files import remove
from teamgate.git import trees
from teamgate.git.repo import Repo

MOST_PACKS = 32
SETTLED = 200  # commits back, the history is likely to be that of the user's other branches too


class History:
    def __init__(self, repo: Repo, stores: Path, packs: Path) -> None:
        """`stores` is this process's own. `packs` outlasts it, and has a folder for each commit packed."""
        self._repo, self._stores, self._packs = repo, stores, packs
        self._lock = threading.Lock()
        self._open: dict[str, pygit2.Odb] = {}

    def folder(self, base: str) -> Path:
        return self._stores / base

    def provide(self, base: str, *commits: str) -> None:
        """Have `folder(base)` hold these commits with all that they need. Slow the first time."""
        with self._lock:
            if base not in self._open or not (self.folder(base) / "objects/pack").is_dir():
                self._start(base)
            for commit in commits:
                self._add(self._open[base], commit)
                self._add_large_files(base, commit)

    def remove(self) -> None:
        """Call only while no process uses it."""
        remove(self._stores)
        for folder in self._packs.glob("*"):  # by a rename, so that a crash leaves no part of one
            remove(
                folder if folder.name.startswith(".") else folder.rename(folder.with_name(f".{folder.name}"))
            )

    def _start(self, base: str) -> None:
        """Anew in each process, since loose objects are not synced and a power cut may have emptied one."""
        remove(self.folder(base))
        _link_all(self._packed(base), objects := self.folder(base) / "objects/pack")
        store = pygit2.Odb(str(objects.parent))
        for tag in tags(self._repo, base).values():
            self._add(store, tag)
        self._open[base] = store

    def _packed(self, commit: str, *, may_split: bool = True) -> Path:
        """A folder of packs with its whole history. It shares those of an ancestor."""
        if (folder := self._packs / commit).is_dir():
            return folder
        older = self._packed_ancestor(commit)
        if not older and may_split and (settled := self._repo.resolve(f"{commit}~{SETTLED}")):
            older = self._packed(settled, may_split=False)
        self._packs.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._packs, prefix=".") as draft:
            _link_all(older, made := Path(draft, "pack"))
            real = str(self._repo.git_dir / "objects").replace("\\", "\\\\").replace('"', '\\"')
            self._repo.git(
                *("pack-objects", "-q", "--revs", "--non-empty", "--delta-base-offset"),
                *("--window=0", "--compression=1", str(made / "pack")),
                env={"GIT_OBJECT_DIRECTORY": draft, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{real}"'},
                stdin=(f"{commit}\n^{older.name}\n" if older else f"{commit}\n").encode(),
            )
            with suppress(OSError):  # another process was quicker
                made.rename(folder)
        return folder

    def _packed_ancestor(self, commit: str) -> Path | None:
        folders = sorted(self._packs.glob("[0-9a-f]*"), key=lambda folder: -folder.stat().st_mtime_ns)
        for folder in (each for each in folders if len([*each.glob("*.pack")]) < MOST_PACKS):
            if self._repo.has(folder.name) and self._repo.contains(commit, folder.name):
                return folder
        return None

    def _add(self, store: pygit2.Odb, commit: str) -> None:
        """An object is written after all that it needs, so one that is there has those too."""
        pending = [(commit, False)]
        while pending:
            id, is_ready = pending.pop()
            if is_ready:
                store.write(*self._repo.objects.odb.read(id))
            elif id not in store:
                pending += [(id, True), *((each, False) for each in self._needs(id))]

    def _needs(self, id: str) -> list[str]:
        found = self._repo.objects[id]
        if isinstance(found, pygit2.Tag):
            return [str(found.target)]
        if isinstance(found, pygit2.Commit):
            return [
                str(found.tree_id),
                *(each for each in map(str, found.parent_ids) if self._repo.has(each)),
            ]
        is_tree = isinstance(found, pygit2.Tree)
        return (
            [str(each.id) for each in found.peel(pygit2.Tree) if each.filemode != trees.SUBMODULE]
            if is_tree
            else []
        )

    def _add_large_files(self, base: str, commit: str) -> None:
        if (
            not (self._repo.git_dir / "lfs/objects").is_dir()
            or "filter.lfs.smudge" not in self._repo.settings
        ):
            return
        for line in self._repo.git("lfs", "ls-files", "--long", commit).splitlines():
            name = line[:64].decode(errors="replace")
            path = Path("lfs/objects", name[:2], name[2:4], name)
            if name.isalnum() and not (copy := self.folder(base) / path).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):
                    _link_or_copy(self._repo.git_dir / path, copy)


@lru_cache(maxsize=16)
def tags(repo: Repo, base: str) -> dict[str, str]:
    """Those in its history, as they were when it was first asked for."""
    return repo.refs(f"--merged={base}", "refs/tags")


def _link_all(source: Path | None, target: Path) -> None:
    target.mkdir(parents=True)
    for file in source.iterdir() if source else ():
        _link_or_copy(file, target / file.name)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # as between two file systems
        shutil.copyfile(source, target)
