"""Which of the new files that a teammate left uncommitted are part of its work, and which are only litter."""

import posixpath
import re
from contextlib import suppress

from teamgate.agents import files
from teamgate.checkouts.worktree import Worktree
from teamgate.engine.state import Run, TaskProgress
from teamgate.git import trees
from teamgate_gates import ownership, snapshots
from teamgate_gates.paths import is_source, is_test_path, matches
from teamgate_gates.protected import is_forbidden

MOST_UNOWNED = 200  # more is the output of some tool
MOST_COMMITTED = 50_000_000  # bytes; a teammate that means more commits them itself
LARGEST_READ = 1_000_000  # bytes of a file in which to look for the names of others
_LITTER = re.compile(
    r"(^|/)(node_modules|__pycache__|site-packages|\.?venv|\.\w*cache|\.?te?mp|\.tox|htmlcov|[^/]*\.egg-info)/"
    r"|^(build|dist|target|out|coverage)/|\.(log|orig|rej|bak|tmp|swp|pyc|db|sqlite3?|pid)$|~$"
    r"|(^|/)\.env(\.(?!example|sample|template)[^/]*)?$"
)
_SCRATCH = re.compile(r"(^|/)[_.]*(scratch|te?mp|debug|repro|try)([\W_\d][^/]*)?$", re.IGNORECASE)


def choose(
    run: Run,
    work: TaskProgress,
    worktree: Worktree,
    asked: tuple[str, ...],
    changed: list[str],
    new: list[str],
) -> list[str]:
    """What the task does not own becomes an exception, so a file too many costs less than one too few."""
    patterns = (*work.group.files, *work.granted, *asked, *run.spec.append_only)
    committed = [each.path for each in trees.differences(worktree.repo, work.base, worktree.state.heads[-1])]
    near = [path for path in (*committed, *changed, *new) if matches(patterns, path)]
    # To own a folder, or everything, is not to want its caches and build output committed.
    meant = [path for path in new if not _LITTER.search(path) or matches(filter(_is_litter, patterns), path)]
    owned = dict.fromkeys(path for path in meant if ownership.owns(patterns, path, near))
    rest = [path for path in new if path not in owned and _may_be_work(run, work, path)]
    likely = dict.fromkeys(path for path in rest if _looks_like_work(path))
    if others := [path for path in rest if path not in likely][:MOST_UNOWNED]:
        texts = [step.text for step in work.group.steps]
        texts += (_read(worktree, path) for path in [*committed, *changed, *owned, *likely][:MOST_UNOWNED])
        said = "\n".join(texts)
        likely |= dict.fromkeys(path for path in others if _is_named_in(said, path))
    chosen, size = [], 0
    work_files = [*owned, *(likely if len(likely) <= MOST_UNOWNED else ())]
    for length, path in sorted((worktree.checkout.size(path), path) for path in work_files):
        if (size := size + length) <= MOST_COMMITTED:
            chosen.append(path)
    return chosen


def _is_litter(pattern: str) -> bool:
    return bool(_LITTER.search(pattern) or _LITTER.search(f"{pattern}/"))


def _may_be_work(run: Run, work: TaskProgress, path: str) -> bool:
    is_barred = is_forbidden(path, run.config.protected) or matches(work.group.restricted, path)
    return not (is_barred or _LITTER.search(path) or (work.phase == "tests" and not is_test_path(path)))


def _looks_like_work(path: str) -> bool:
    return snapshots.is_snapshot(path) or (
        not _SCRATCH.search(path)
        and (is_test_path(path) or path.startswith(("doc/", "docs/")) or is_source(path))
    )


def _is_named_in(text: str, path: str) -> bool:
    """Source is imported without its extension."""
    name = posixpath.basename(path)
    name = posixpath.splitext(name)[0] if is_source(name) else name
    return name in text and bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))


def _read(worktree: Worktree, path: str) -> str:
    with suppress(OSError):  # deleted, huge or a link
        return files.read(worktree.checkout.tree, path, LARGEST_READ).decode(errors="replace")
    return ""
