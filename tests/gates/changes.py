"""Changes made from dictionaries. A value of None deletes the file."""

import hashlib

from teamgate_gates.change import SYMLINK, Blob, Change, FileChange, Permissions


class Link(str):
    """A symbolic link's target."""


def blob(value):
    data = value.encode() if isinstance(value, str) else value
    mode = SYMLINK if isinstance(value, Link) else 0o100644
    return Blob(hashlib.sha1(data).hexdigest(), mode, len(data), lambda: data)


def change(before, edits, **permissions):
    old = {path: blob(value) for path, value in before.items()}
    new = {path: blob(value) for path, value in (before | edits).items() if value is not None}
    files = tuple(FileChange(path, old.get(path), new.get(path)) for path in edits)

    def search(text):
        return [path for path, each in old.items() if text.lower().encode() in each.read().lower()]

    def names_in(folder):
        start = folder and f"{folder}/"
        return {path.removeprefix(start).partition("/")[0] for path in new if path.startswith(start)}

    return Change(files, Permissions(**permissions), old.get, new.get, old.keys, search, names_in)


def flagged(gate, before, edits, **permissions):
    return [finding.path for finding in gate.check(change(before, edits, **permissions))]


def edited(source, old, new):
    """With `old` empty, appends. A stale `old` fails the test rather than changing nothing."""
    assert old in source
    return source.replace(old, new, 1) if old else source + new
