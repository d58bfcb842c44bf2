"""Sends one commit's files to a bare repository on another machine, less what that holds already."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from subprocess import PIPE
from typing import IO

from teamgate.files import write_whole
from teamgate.git import command, trees
from teamgate.git.repo import Repo

RECENT = 8  # trees that a store offers to build on; the sender walks each
_ATTRIBUTES = re.compile(rb"(?:^|\0)\d+ blob (\w+)\t(?:[^\0]*/)?\.gitattributes(?=\0)")
_FILTERS = re.compile(rb"^[^#\n].*\sfilter=", re.M)
_CONVERTS = re.compile(rb"^[^#\n].*\s-?(filter|text|binary|crlf|eol|ident|working-tree-encoding)\b", re.M)
# Whatever the git settings of the store's machine, only the tree decides what its files hold.
_NEUTRAL = {"core.autocrlf": "false", "core.eol": "lf", "core.attributesFile": os.devnull}


def why_immovable(repo: Repo, commit: str) -> str | None:
    """Why a checkout made from the objects alone could differ from one made here."""
    if trees.entry(repo, commit, ".gitmodules"):
        return "the tree has submodules"
    listed = _ATTRIBUTES.findall(repo.git("ls-tree", "-r", "-z", "--full-tree", commit))
    if any(_FILTERS.search(repo.blob(id.decode())) for id in listed):
        return "the tree uses LFS or another filter"
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "git/attributes"
    own = Path(repo.settings.get("core.attributesfile", usual)).expanduser()
    for file in (repo.git_dir / "info/attributes", own):
        if file.is_file() and _CONVERTS.search(file.read_bytes()):
            return f"{file} changes how files are checked out"
    if repo.is_on("core.autocrlf") or repo.settings.get("core.eol") == "crlf":
        return "this clone converts line endings"
    return None


def pack(repo: Repo, tree: str, held: Iterable[str], into: IO[bytes]) -> None:
    """Write the objects of `tree` that are in none of the trees `held`."""
    revisions = "\n".join([tree, *(f"^{id}" for id in held if repo.has(id)), ""])
    # One tree has few similar files, and searching large ones for deltas is slow.
    packing = ("pack-objects", "-q", "--revs", "--stdout", "--window=0")
    _git(repo.git_dir, *packing, stdin=revisions.encode(), stdout=into)


class ObjectStore:
    """The receiving end: commits without their history. One caller at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def open(self) -> Repo:
        """Also makes it, or what is gone of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not all((self.path / name).exists() for name in ("HEAD", "objects", "refs", "trees")):
            _git(self.path, "init", "-q", "--bare", "--template=", "--object-format=sha1")
            for key, value in _NEUTRAL.items():
                _git(self.path, "config", key, value)
            (self.path / "trees").touch()
        return Repo(self.path)

    def recent(self) -> list[str]:
        return self._ids("trees")[-RECENT:]

    def holds(self, tree: str) -> bool:
        try:
            _git(self.path, "rev-list", "--quiet", "--objects", tree)
        except command.GitError:
            return False
        return True

    def receive(self, pack: IO[bytes]) -> None:
        # A whole tree stays one file. Small additions are unpacked, as git slows down with each pack.
        how = ("unpack-objects", "-q") if self.recent() else ("index-pack", "--stdin")
        _git(self.path, *how, stdin=pack)

    def adopt(self, tree: str, raw_commit: bytes) -> None:
        written = _git(self.path, "hash-object", "-tcommit", "-w", "--literally", "--stdin", stdin=raw_commit)
        self._put_last("shallow", written.decode().strip())
        self._put_last("trees", tree)

    def _ids(self, name: str) -> list[str]:
        return (self.path / name).read_text().split() if (self.path / name).exists() else []

    def _put_last(self, name: str, id: str) -> None:
        ids = [*(other for other in self._ids(name) if other != id), id]
        write_whole(self.path / name, "\n".join([*ids, ""]).encode())


def raw_commit(repo: Repo, commit: str) -> bytes:
    return repo.commit(commit).read_raw()


def _git(git_dir: Path, *args: str, stdin: bytes | IO[bytes] = b"", stdout: IO[bytes] | None = None) -> bytes:
    """Unlike `program.git`, this takes files, so that no pack is held in memory."""
    source, data = (PIPE, stdin) if isinstance(stdin, bytes) else (stdin, b"")
    env = {"GIT_DIR": str(git_dir)}
    with command.start(*args, cwd=git_dir, env=env, stdin=source, stdout=stdout or PIPE) as process:
        return command.finish(process, data)
