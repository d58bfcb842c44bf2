"""A map of the code around a task, computed here so that no agent spends its context finding it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import PurePosixPath

from teamgate.engine.state import Run, TaskProgress
from teamgate.git import trees
from teamgate.git.command import GitError, fields
from teamgate.git.repo import Repo
from teamgate.prompts.symbols import Symbol, definitions
from teamgate_gates.paths import is_glob, matches

CHARACTERS_PER_TOKEN = 4
MOST_FILES, MOST_NAMES, MOST_USERS, LARGEST_FILE, PATIENCE = 30, 60, 8, 500_000, 5


def for_builder(repo: Repo, run: Run, work: TaskProgress) -> list[str]:
    """The symbols of its files, who uses them, and what its dependencies have landed."""
    if not (budget := run.config.team.orientation):
        return []
    symbols = {path: _symbols(repo, path, entry) for path, entry in _owned(repo, work)}
    defined = [f"{path}:{each.line} {each.signature}" for path, found in symbols.items() for each in found]
    landed = []
    for need in (run.tasks[id] for id in work.group.needs[-MOST_FILES:]):
        if need.candidate:
            changed = list(
                islice(trees.differences(repo, need.candidate.parent, need.candidate.commit), MOST_FILES)
            )
            landed.append(
                f"task {need.id} ({need.group.title}) changed {', '.join(each.path for each in changed)}"
            )
            for path, old, new in changed:
                before = {each.signature for each in _symbols(repo, path, old)}
                landed += (
                    f"  {path}:{s.line} {s.signature}"
                    for s in _symbols(repo, path, new)
                    if s.signature not in before
                )
    users = _users(repo, work.head, {path: [each.name for each in found] for path, found in symbols.items()})
    return [line for part in (landed, defined, users) for line in _within(budget // 3, part)]


def for_judge(repo: Repo, run: Run, commit: str, changed: list[trees.Difference]) -> list[str]:
    """Who uses the symbols that the change alters or removes."""
    if not (budget := run.config.team.orientation):
        return []
    altered = {}
    for path, old, new in islice((each for each in changed if each.old), MOST_FILES):
        before, after = _bodies(repo, path, old), _bodies(repo, path, new)
        altered[path] = [name for name, body in before.items() if after.get(name) != body]
    return _within(budget, _users(repo, commit, altered))


def _owned(repo: Repo, work: TaskProgress) -> Iterable[tuple[str, trees.Entry]]:
    found: dict[str, trees.Entry] = {}
    for pattern in work.group.files:
        top = re.split(r"[*?]", pattern)[0].rpartition("/")[0] if is_glob(pattern) else pattern.strip("/")
        # A task that owns the whole repository has no files of its own to speak of.
        if top and (entry := trees.entry(repo, work.head, top)):
            found |= trees.files(repo, work.head, top) if entry.mode == trees.FOLDER else {top: entry}
    return islice(
        ((path, entry) for path, entry in found.items() if matches(work.group.files, path)), MOST_FILES
    )


def _symbols(repo: Repo, path: str, entry: trees.Entry | None) -> list[Symbol]:
    is_source = entry and trees.is_file(entry) and repo.size(entry.id) <= LARGEST_FILE
    return definitions(path, repo.blob(entry.id)) if entry and is_source else []


def _bodies(repo: Repo, path: str, entry: trees.Entry | None) -> dict[str, list[bytes]]:
    symbols = _symbols(repo, path, entry)
    lines = repo.blob(entry.id).split(b"\n") if entry and symbols else []
    return {each.name: lines[each.line - 1 : each.end_line] for each in symbols}


def _users(repo: Repo, commit: str, names: dict[str, list[str]]) -> list[str]:
    """By name alone, in files of the same kinds: a hint, not an index."""
    homes = {name.rpartition(".")[2]: path for path, found in names.items() for name in found}
    sought = [name for name in homes if len(name) > 2 and not name.startswith(("_", "test"))][:MOST_NAMES]
    users: dict[str, dict[str, None]] = {name: {} for name in sought}
    kinds = {f"*{PurePosixPath(homes[name]).suffix}*" for name in sought}
    with suppress(GitError):
        patterns = [word for name in sought for word in ("-e", name)]
        grep = ("--no-literal-pathspecs", "grep", "-zIwoF", "--no-color", "--no-line-number", "--no-column")
        found = (
            repo.git(*grep, *patterns, commit, "--", *kinds, accept=(0, 1), timeout=PATIENCE)
            if sought
            else b""
        )
        for hit in map(fields, found.split(b"\n")):
            if len(hit) == 2 and hit[1] in users and (path := hit[0].partition(":")[2]) != homes[hit[1]]:
                users[hit[1]][path] = None
    return [
        f"{name} ({homes[name]}) is used in {', '.join(islice(paths, MOST_USERS))}"
        for name, paths in users.items()
        if paths
    ]


def _within(tokens: int, lines: list[str]) -> list[str]:
    sizes = accumulate(len(line) + 1 for line in lines)
    return [line for line, size in zip(lines, sizes, strict=True) if size <= tokens * CHARACTERS_PER_TOKEN]
