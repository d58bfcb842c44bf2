"""A folder of files with an index of its own. The user's repository does not know that it exists."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from teamgate.errors import UserError
from teamgate.files import remove
from teamgate.git import trees
from teamgate.git.command import PATIENCE, GitError, fields, git, joined
from teamgate.git.repo import Repo

_WHOLE_AND_EXACT = (
    "core.bare=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustCtime=true",
    "core.checkStat=default",
    "core.safeCrlf=false",
    "core.fsync=none",
)


class Checkout:
    def __init__(self, repo: Repo, folder: Path, tree: Path | None = None) -> None:
        self.repo, self.folder = repo, folder
        self.tree, self.index = tree or folder / "tree", folder / "index"

    def git(self, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        # A filter such as `./clean.sh` must be the user's own file, not the one that a teammate wrote.
        filters = [
            f'{key}=cd "$TEAMGATE_PROJECT" && {value}'
            for key, value in self.repo.settings.items()
            if key.startswith("filter.") and key.endswith((".clean", ".smudge", ".process")) and value
        ]
        options = (word for setting in (*_WHOLE_AND_EXACT, *filters) for word in ("-c", setting))
        env = {
            "GIT_DIR": str(self.repo.git_dir),
            "GIT_WORK_TREE": str(self.tree),
            "GIT_INDEX_FILE": str(index or self.index),
            "TEAMGATE_PROJECT": str(self.repo.project),
        }
        # Installing git-lfs defines its filter for every repository, whether or not that uses it.
        is_filtered = (
            any(not each.startswith("filter.lfs.") for each in filters)
            or (self.repo.git_dir / "lfs").exists()
        )
        patience = PATIENCE if filters and is_filtered else None
        return git(*options, *args, cwd=self.tree, env=env, stdin=stdin, timeout=patience)

    def reset(self, tree: str, *, clean: bool = True, keep: Iterable[str] = ()) -> None:
        """Make the files those of `tree`. `clean` removes all others, but for the patterns in `keep`."""
        spared = [f"--exclude={pattern}" for pattern in keep]
        try:
            self._reset(tree, spared if clean else None)
        except (GitError, OSError):  # a stale lock, a folder made unreadable: start over
            self.remove()
            self._reset(tree, None)

    def _reset(self, tree: str, spared: list[str] | None) -> None:
        if not self.exists:
            self.remove()
            self.folder.mkdir(parents=True, exist_ok=True)
            self.tree.mkdir()
            (self.folder / "identity").write_text(os.urandom(8).hex())
            spared = None
        self.git("read-tree", "--reset", "-u", tree)
        if spared is not None:
            self.git("clean", "-ffdxq", *spared)
        for _, inner, commit in self._submodules(tree):
            inner.reset(commit)

    @property
    def exists(self) -> bool:
        return self.index.exists() and self.tree.is_dir() and (self.folder / "identity").exists()

    @property
    def identity(self) -> str:
        """Changes whenever the folder is made anew, and so loses what it kept."""
        return (self.folder / "identity").read_text()

    def strays(self, keep: Iterable[str]) -> list[str]:
        """What a reset would clean away."""
        spared = (f"--exclude={pattern}" for pattern in keep)
        return fields(self.git("ls-files", "-z", "--others", "--directory", "--no-empty-directory", *spared))

    def remove(self) -> None:
        for path in (self.index, self.index.with_suffix(".lock"), self.tree):
            remove(path)

    def compare(self, commit: str) -> tuple[list[str], list[str]]:
        """Tracked files that differ from `commit`, and new files that are not ignored."""
        self.index.with_suffix(".lock").unlink(missing_ok=True)
        self.git("read-tree", "--reset", commit)
        while True:
            # Not `git status`: it would run git inside submodules, with a config that the teammate wrote.
            listed = fields(self.git("ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard"))
            nested = [self.tree / line[2:] / ".git" for line in listed if line.endswith("/")]
            if not nested:
                return [line[2:] for line in listed if line[0] != "?"], [
                    line[2:] for line in listed if line[0] == "?"
                ]
            for git_dir in nested:  # as `cargo new` leaves them; git would see none of the files beside it
                git_dir.rename(self.folder / f"nested-{os.urandom(4).hex()}.git")

    def stage(self, paths: list[str], index: Path | None = None) -> str:
        """Take these files as they are, and return the resulting tree."""
        self.git(
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
            stdin=joined(paths),
            index=index,
        )
        return self.git("write-tree", index=index).decode().strip()

    def size(self, path: str) -> int:
        return (self.tree / path).lstat().st_size if os.path.lexists(self.tree / path) else 0

    def snapshot(self, paths: list[str]) -> str:
        """A tree of these files alone."""
        scratch = self.folder / f"index-{os.urandom(4).hex()}"
        try:
            return self.stage(paths, scratch)
        finally:
            scratch.unlink(missing_ok=True)

    def submodule_edits(self, tree: str) -> list[str]:
        """Files that were changed or added inside submodules. No commit of ours can hold them."""
        found = self._submodules(tree)
        return [
            f"{path}/{name}"
            for path, inner, id in found
            if inner.exists
            for name in chain(*inner.compare(id))
        ]

    def _submodules(self, tree: str) -> Iterator[tuple[str, "Checkout", str]]:
        """From the user's own copies. One that they have not initialised stays empty, as it is for them."""
        if not (listing := trees.entry(self.repo, tree, ".gitmodules")):
            return
        found = self.repo.git("config", "-z", "--blob", listing.id, "--get-regexp", r"\.path$", accept=(0, 1))
        for key, _, path in (line.partition("\n") for line in fields(found)):
            name, link = (
                key.removeprefix("submodule.").removesuffix(".path"),
                trees.entry(self.repo, tree, path),
            )
            is_safe = ".." not in Path(name).parts and not name.startswith("/") and self._is_inside(path)
            if is_safe and link and link.mode == trees.SUBMODULE and (module := self._users_copy(name, path)):
                if not module.has(link.id):
                    remedy = "run `git submodule update`"
                    raise UserError(f"the submodule {path} lacks commit {link.id[:12]}; {remedy}")
                yield path, Checkout(module, self.folder / "modules" / name, self.tree / path), link.id

    def _is_inside(self, path: str) -> bool:
        """A teammate may have put a link in a folder's place."""
        return (self.tree / path).resolve() == self.tree.resolve() / path

    def _users_copy(self, name: str, path: str) -> Repo | None:
        repo, files = self.repo, self.repo.project / path
        places = (repo.own_git_dir / "modules" / name, repo.git_dir / "modules" / name, files / ".git")
        git_dir = next((place for place in places if place.is_dir()), None)
        return Repo(git_dir, files if files.is_dir() else None) if git_dir else None


def ignored(repo: Repo) -> list[str]:
    """The topmost ignored paths of the user's checkout."""
    if repo.bare:
        return []
    listed = repo.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [path.rstrip("/") for path in fields(listed)]
