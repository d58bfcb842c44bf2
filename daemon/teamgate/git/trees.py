"""Reading, comparing and editing trees. No checkout is involved, and no `.gitattributes` has a say.

Trees are handled as bytes, because pygit2 can neither find nor insert a name that is not UTF-8.
Wherever a tree is asked for, a commit will do.
"""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import pygit2
from pygit2.enums import ObjectType

from teamgate.git.command import fields
from teamgate.git.repo import Repo

FILE, FOLDER, SYMLINK, SUBMODULE = 0o100644, 0o040000, 0o120000, 0o160000
EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_RECORD = re.compile(rb"(\d+ ([^\0]*)\0.{20})", re.S)


class Entry(NamedTuple):
    mode: int
    id: str


class Difference(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


@lru_cache(maxsize=64)
def _records(repo: Repo, tree: str | None) -> Mapping[bytes, bytes]:
    """Each name, with its whole record in the tree object."""
    data = repo.objects[tree].peel(pygit2.Tree).read_raw() if tree else b""
    return {name: record for record, name in _RECORD.findall(data)}


def _parse(record: bytes | None) -> Entry | None:
    return Entry(int(record[: record.index(b" ")], 8), record[-20:].hex()) if record else None


def _folder(side: Entry | None) -> str | None:
    return side.id if side and side.mode == FOLDER else None


def is_file(side: Entry) -> bool:
    return side.mode not in (FOLDER, SYMLINK, SUBMODULE)


def entry(repo: Repo, tree: str, path: str) -> Entry | None:
    found: Entry | None = Entry(FOLDER, tree)
    for name in os.fsencode(path).split(b"/"):
        found = _parse(_records(repo, _folder(found)).get(name))
    return found


def read(repo: Repo, tree: str, path: str) -> bytes | None:
    found = entry(repo, tree, path)
    return repo.blob(found.id) if found and found.mode not in (FOLDER, SUBMODULE) else None


def files(repo: Repo, tree: str, folder: str = "") -> dict[str, Entry]:
    """Every file below `folder`, by its whole path."""
    top = _folder(entry(repo, tree, folder)) if folder else tree
    return {each.path: each.new for each in differences(repo, None, top, folder and f"{folder}/") if each.new}


def top_files(repo: Repo, tree: str) -> list[str]:
    entries = {name: _parse(record) for name, record in _records(repo, tree).items()}
    return [os.fsdecode(name) for name, found in entries.items() if found and is_file(found)]


def all_paths(repo: Repo, tree: str) -> list[str]:
    """By the git program, which is several times as quick in a large tree."""
    return fields(repo.git("ls-tree", "-r", "-z", "--name-only", "--full-tree", tree))


def names_in(repo: Repo, tree: str, folder: str) -> list[str]:
    return list(map(os.fsdecode, _records(repo, _folder(entry(repo, tree, folder)) if folder else tree)))


def search(repo: Repo, tree: str, text: str) -> list[str]:
    """The files that hold `text`, in any letter case."""
    found = repo.git("grep", "-lzFiI", "--no-color", "--full-name", "-e", text, tree, "--", accept=(0, 1))
    return [each.partition(":")[2] for each in fields(found)]


def differences(repo: Repo, old: str | None, new: str | None, prefix: str = "") -> Iterator[Difference]:
    """Changed files, in order. Folders that are the same are not opened."""
    if old == new:
        return
    before, after = _records(repo, old), _records(repo, new)
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        path, was, now = prefix + os.fsdecode(name), _parse(before.get(name)), _parse(after.get(name))
        old_file, new_file = None if _folder(was) else was, None if _folder(now) else now
        if old_file or new_file:
            yield Difference(path, old_file, new_file)
        yield from differences(repo, _folder(was), _folder(now), f"{path}/")


def edit(repo: Repo, tree: str | None, edits: Mapping[str, Entry | None]) -> str:
    """`tree` with these paths set, or removed where None."""
    if tree and not edits:
        return str(repo.objects[tree].peel(pygit2.Tree).id)
    records = dict(_records(repo, tree))
    here: dict[bytes, Entry | None] = {}
    below: dict[bytes, dict[str, Entry | None]] = {}
    for path, value in edits.items():
        first, _, rest = path.partition("/")
        if rest:
            below.setdefault(os.fsencode(first), {})[rest] = value
        else:
            here[os.fsencode(first)] = value
    for name, inner in below.items():
        present = _folder(_parse(records.get(name)))
        if (folder := edit(repo, present, inner)) != EMPTY:
            here[name] = here.get(name) or Entry(FOLDER, folder)
        elif present:
            here.setdefault(name, None)
    for name, value in here.items():
        if value:
            records[name] = b"%o %s\0%s" % (value.mode, name, bytes.fromhex(value.id))
        else:
            records.pop(name, None)
    # git sorts a folder as if its name ended in a slash.
    order = sorted(records, key=lambda name: name + b"/" if records[name].startswith((b"4", b"04")) else name)
    return str(repo.objects.write(ObjectType.TREE, b"".join(map(records.__getitem__, order))))


def file(repo: Repo, text: str) -> Entry:
    return Entry(FILE, repo.write_blob(text.encode(errors="replace")))
