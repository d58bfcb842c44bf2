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
from teamgate_gates.paths import is_glob, is_product, is_test_path, matches

CHARACTERS_PER_TOKEN = 4
SHORT_WORD = 6  # letters; a name as short as `get` or `value` is in most sentences by chance
MOST_FILES, MOST_NAMES, MOST_USERS, LARGEST_FILE, PATIENCE = 30, 60, 8, 500_000, 5


def for_builder(repo: Repo, run: Run, work: TaskProgress) -> list[str]:
    """What its text names, what its dependencies have landed, its other symbols, and their users."""
    if not (budget := run.config.team.orientation):
        return []
    text = "\n".join(f"{step.title}\n{step.text}" for step in work.group.steps)
    owned = {path: _symbols(repo, path, entry) for path, entry in _owned(repo, work)}
    words, code = set(re.findall(r"\w+", text)), _code_words(text)
    named = {
        path: [
            each
            for each in found
            if each.name in words and (each.name in code or len(each.name) > SHORT_WORD)
        ]
        for path, found in owned.items()
    }
    lacking = code.difference(each.name for found in named.values() for each in found)
    for path in _defining(repo, work.head, sorted(lacking)[:MOST_NAMES]):
        found = _symbols(repo, path, trees.entry(repo, work.head, path))
        named.setdefault(path, [each for each in found if each.name in lacking])
    if has_named := any(named.values()):
        owned = {path: [each for each in found if each not in named[path]] for path, found in owned.items()}
    owned = {path: _outline(path, found) for path, found in owned.items()}
    about = named if has_named else owned
    users = _users(repo, work.head, {path: [each.name for each in found] for path, found in about.items()})
    # A share for each file, or one large file would crowd out the others.
    share = budget // (8 if has_named else 3) // (sum(map(bool, owned.values())) or 1)
    rest = [line for path, found in owned.items() for line in _within(share, _lines(path, found))]
    first = [line for path, found in named.items() for line in _lines(path, found)]
    return _within(
        budget,
        [
            *_within(budget // 3, first),
            *_within(budget // 3, _landed(repo, run, work)),
            *rest,
            *_within(budget // 4, users),
        ],
    )


def _outline(path: str, symbols: list[Symbol]) -> list[Symbol]:
    """Public classes and functions, each once, and then their methods as far as there is room."""
    public = {each.name: each for each in symbols if not each.name.startswith("_") and is_product(path)}
    return sorted(public.values(), key=lambda each: not each.is_outline)


def _lines(path: str, symbols: list[Symbol]) -> list[str]:
    return [f"{path}:{each.line} {each.signature}" for each in symbols]


def _code_words(text: str) -> set[str]:
    """Those in backticks, and those that no sentence would have, such as `parse_duration` or `CliRunner`."""
    quoted = " ".join(each for each in re.findall(r"`([^`\n]+)`", text) if "/" not in each)
    found = {
        *re.findall(r"[A-Za-z_]\w+", quoted),
        *re.findall(r"\b[A-Za-z]\w*(?:_[A-Za-z]|[a-z][A-Z])\w*\b(?![./]\w{1,3}\b)", text),
    }
    return {each for each in found if len(each) > 2}


def _defining(repo: Repo, commit: str, names: list[str]) -> list[str]:
    pattern = (
        rf"(def|class|function|func|fn|struct|enum|trait|interface|type|const|\)) ({'|'.join(names)})[ (<:]"
    )
    with suppress(GitError):
        grep = ("grep", "-lzIE", "--no-color", "--full-name", "-e", pattern, commit, "--")
        found = fields(repo.git(*grep, accept=(0, 1), timeout=PATIENCE)) if names else []
        return [path for path in (each.partition(":")[2] for each in found) if is_product(path)][:MOST_FILES]
    return []


def _landed(repo: Repo, run: Run, work: TaskProgress) -> list[str]:
    lines = []
    for need in (run.tasks[id] for id in work.group.needs[-MOST_FILES:]):
        if need.candidate:
            changed = list(
                islice(trees.differences(repo, need.candidate.parent, need.candidate.commit), MOST_FILES)
            )
            lines.append(f"task {need.id} changed {', '.join(each.path for each in changed)}")
            for path, old, new in (each for each in changed if not is_test_path(each.path)):
                before = {each.signature for each in _symbols(repo, path, old)}
                added = [each for each in _symbols(repo, path, new) if each.signature not in before]
                lines += (f"  {line}" for line in _lines(path, added))
    return lines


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
