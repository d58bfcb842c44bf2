"""Putting a task's work on another commit, with no checkout. Nothing here picks a side."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from teamgate.git import additions, trees
from teamgate.git.command import PATIENCE, fields, git
from teamgate.git.repo import Repo
from teamgate_gates.paths import matches


@dataclass(frozen=True, slots=True)
class Merged:
    tree: str  # with conflict markers, if there are conflicts
    conflicts: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()  # index entries of the conflicted paths


def fork_point(repo: Repo, head: str, base: str, onto: str) -> str:
    """Where the diff of `head` starts: at `base`, unless its author has merged or rewritten past it."""
    if base != onto and (met := repo.merge_base(head, onto)) and repo.contains(met, base):
        return met
    return base if repo.contains(head, base) else repo.merge_base(head, base) or base


def merge(repo: Repo, base: str, ours: str, theirs: str, append_only: Sequence[str] = ()) -> Merged:
    """Lines that one side adds to an `append_only` file conflict with nothing."""
    merged, mended = _by_git(repo, base, ours, theirs), {}
    for path in (path for path in merged.conflicts if matches(append_only, path)):
        old, *sides = (trees.entry(repo, tree, path) for tree in (base, ours, theirs))
        if all(side and trees.is_file(side) for side in (*sides, old or sides[0])):
            texts = (trees.read(repo, tree, path) or b"" for tree in (base, ours, theirs))
            if (text := additions.merged(*texts)) is not None and (
                now := trees.entry(repo, merged.tree, path)
            ):
                mended[path] = trees.Entry(now.mode, repo.write_blob(text))
    return Merged(
        trees.edit(repo, merged.tree, mended),
        tuple(path for path in merged.conflicts if path not in mended),
        tuple(stage for stage in merged.stages if stage.partition("\t")[2] not in mended),
    )


def _by_git(repo: Repo, base: str, ours: str, theirs: str) -> Merged:
    """Three trees, by git's own merge: libgit2's ignores merge drivers and directory renames."""
    if base in (ours, theirs):
        return Merged(theirs if base == ours else ours)
    # git 2.39 takes no --merge-base, so the base is given as the parent of two throwaway commits.
    root = repo.write_commit(base, [], "base")
    sides = [repo.write_commit(tree, [root], name) for name, tree in (("ours", ours), ("theirs", theirs))]
    with tempfile.TemporaryDirectory() as scratch:
        _lay_out_attributes(repo, Path(scratch), base, ours, theirs)
        env = {"GIT_DIR": str(repo.git_dir), "GIT_WORK_TREE": scratch, "GIT_INDEX_FILE": f"{scratch}/.index"}
        output = git(
            "merge-tree",
            "--write-tree",
            "-z",
            *sides,
            cwd=Path(scratch),
            env=env,
            accept=(0, 1),
            timeout=PATIENCE,
        )
    listing, conflicted, messages = output.partition(b"\0\0")
    tree, *stages = fields(listing)
    paths = tuple(dict.fromkeys(stage.partition("\t")[2] for stage in stages))
    # Some conflicts, such as a split directory rename, name no file in the index.
    return Merged(tree, paths or (tuple(fields(messages)[1:2]) if conflicted else ()), tuple(stages))


def _lay_out_attributes(repo: Repo, folder: Path, base: str, ours: str, theirs: str) -> None:
    """git 2.39 reads merge attributes from a checkout, and the user's may be elsewhere, sparse or absent."""
    touched = (PurePosixPath(each.path) for each in trees.differences(repo, base, ours))
    for parent in {parent for path in touched for parent in path.parents}:
        name = str(parent / ".gitattributes")
        if ".." not in parent.parts and (data := trees.read(repo, theirs, name)) is not None:
            (folder / parent).mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
