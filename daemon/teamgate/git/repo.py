"""The user's repository: its objects, its settings and its refs."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pygit2

from teamgate.errors import UserError
from teamgate.git import pruning, ref_locks
from teamgate.git.command import PATIENCE, GitError, fields, git

REFUSALS = (pygit2.GitError, OSError, ValueError)  # how libgit2 fails
MOST_MISSES = 10  # tries to lock a ref that fail though nobody holds it
HEADS = "refs/heads/"
OURS = (
    "team/",
    "teammate/",
)  # the branches that teamgate makes
_REPLACEABLE = (*(HEADS + prefix for prefix in OURS), "refs/teamgate/memory")

pygit2.settings.cache_max_size(100_000)  # by default libgit2 keeps 256 MB of the objects that it has read


class MovedError(Exception):
    """A ref is not where it was expected: someone else has moved it."""


class PrunedError(GitError):
    pass


class Repo:
    def __init__(self, git_dir: Path, project: Path | None = None, own_git_dir: Path | None = None) -> None:
        self.git_dir = git_dir  # the one that all linked worktrees share
        self.own_git_dir = own_git_dir or git_dir  # the one that knows this checkout's HEAD
        self.project = project or git_dir
        self.bare = project is None
        self._of_thread, self._opened = threading.local(), time.time()
        _ = self.objects  # a repository that cannot be opened fails here

    @property
    def objects(self) -> pygit2.Repository:
        """libgit2's handle is for one thread at a time, so each has its own."""
        if not hasattr(self._of_thread, "handle"):
            flags = pygit2.enums.RepositoryOpenFlag.NO_SEARCH
            self._of_thread.handle = pygit2.Repository(str(self.git_dir), flags)
        handle: pygit2.Repository = self._of_thread.handle
        return handle

    @classmethod
    def find(cls, start: Path | None = None) -> "Repo":
        start = start or Path.cwd()
        asked = (
            "--path-format=absolute",
            "--git-common-dir",
            "--git-dir",
            "--is-inside-work-tree",
            "--show-cdup",
        )
        try:
            common, own, inside, *up = os.fsdecode(git("rev-parse", *asked, cwd=start)).split("\n")
        except FileNotFoundError as error:
            raise UserError("git is not on PATH; install git 2.39 or later") from error
        except GitError as error:
            remedy = "\nRun teamgate inside a git repository." if "not a git repository" in str(error) else ""
            raise UserError(f"{error}{remedy}") from error
        try:
            return cls(Path(common), (start / up[0]).resolve() if inside == "true" else None, Path(own))
        except (pygit2.GitError, ValueError) as error:
            raise UserError(_why_unreadable(Path(common), str(error))) from error

    def git(
        self,
        *args: str,
        env: Mapping[str, str] = {},
        stdin: bytes = b"",
        accept: tuple[int, ...] = (0,),
        timeout: float | None = None,
    ) -> bytes:
        env = {"GIT_DIR": str(self.own_git_dir), **env}
        return git(*args, cwd=self.project, env=env, stdin=stdin, accept=accept, timeout=timeout)

    @cached_property
    def settings(self) -> dict[str, str]:
        """As git reads them, with includes; libgit2 misses some."""
        pairs = (entry.partition("\n") for entry in fields(self.git("config", "--list", "-z")))
        return {key: value if has_value else "true" for key, has_value, value in pairs}

    def reread_settings(self) -> None:
        self.__dict__.pop("settings", None)

    def is_on(self, setting: str) -> bool:
        return self.settings.get(setting, "").lower() in ("true", "yes", "on", "1")

    @property
    def identity(self) -> tuple[str, str]:
        return self.settings.get("user.name") or "teamgate", self.settings.get(
            "user.email"
        ) or "teamgate@localhost"

    def require_support(self) -> None:
        """Refuse what would otherwise go wrong later, or silently."""
        version = self.git("version").decode().split()[2]
        if [int(part) for part in version.split(".")[:2]] < [2, 39]:
            raise UserError(f"git {version} is too old; install git 2.39 or later")
        partial = [key for key in self.settings if key.endswith(".promisor") and self.is_on(key)]
        if partial or "extensions.partialclone" in self.settings:
            raise UserError(
                "this is a partial clone, which lacks files that agents need; clone it without --filter"
            )

    # Objects

    def commit(self, id: str) -> pygit2.Commit:
        return self.objects[id].peel(pygit2.Commit)

    def has(self, id: str) -> bool:
        return id in self.objects

    def tree_of(self, commit: str) -> str:
        return str(self.commit(commit).tree_id)

    def parents(self, commit: str) -> list[str]:
        return [str(id) for id in self.commit(commit).parent_ids]

    def blob(self, id: str) -> bytes:
        return self.objects[id].peel(pygit2.Blob).data

    def size(self, blob: str) -> int:
        return self.objects.odb.read_header(blob)[1]

    def write_blob(self, data: bytes) -> str:
        return str(self.objects.create_blob(data))

    def write_commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        who = pygit2.Signature(*self.identity)
        return str(self.objects.create_commit(None, who, who, message, tree, list(parents)))

    def write_blank_commit(self, tree: str, parents: Sequence[str]) -> str:
        """With no message, author or date."""
        nobody = pygit2.Signature("teamgate", "teamgate@localhost", 0, 0)
        return str(self.objects.create_commit(None, nobody, nobody, "", tree, list(parents)))

    def write_signed_commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        lineage = (word for parent in parents for word in ("-p", parent))
        name, email = self.identity
        who = ("-c", f"user.name={name}", "-c", f"user.email={email}")
        try:
            made = self.git(*who, "commit-tree", "-S", *lineage, tree, stdin=message.encode(), timeout=60)
        except GitError as error:
            raise UserError(
                f"signing failed: {error}. Make `git commit -S` work without a prompt."
            ) from error
        return made.decode().strip()

    def merge_base(self, one: str, other: str) -> str | None:
        found = self.objects.merge_base(one, other)
        return str(found) if found else None

    def contains(self, commit: str, ancestor: str) -> bool:
        return (
            commit == ancestor
            or ancestor in self.parents(commit)
            or self.objects.descendant_of(commit, ancestor)
        )

    def commits_between(self, old: str, new: str) -> list[str]:
        walker = self.objects.walk(new)
        walker.hide(old)
        return [str(commit.id) for commit in walker]

    def is_whole(self, commit: str, known: str | None) -> bool:
        """Whether all that it needs is here. So is all of `known`, or else of the user's own branches."""
        beneath = (
            ["--not", known]
            if known and self.has(known)
            else ["--not", *(f"--exclude={each}*" for each in OURS), "--branches"]
        )
        try:
            self.git(
                "-c", "core.commitGraph=false", "rev-list", "--objects", "--quiet", commit, *beneath, "--"
            )
        except GitError:
            return False
        return True

    def resolve(self, revision: str) -> str | None:
        asked = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return self.git(*asked, accept=(0, 1, 128)).decode().strip() or None

    # Refs

    def ref(self, name: str) -> str | None:
        try:
            found = self.objects.references.get(name) if pygit2.reference_is_valid_name(name) else None
        except REFUSALS:
            # A power cut can leave a ref's file empty. These refs say nothing that the runs do not.
            if not name.startswith(_REPLACEABLE) or (self.git_dir / name).read_bytes().strip(b"\0\n"):
                raise
            (self.git_dir / name).unlink(missing_ok=True)
            return self.ref(name)
        return str(found.resolve().target) if found else None

    def refs(self, *patterns: str) -> dict[str, str]:
        """By the git program, which reads only that part of a large refs store."""
        lines = os.fsdecode(self.git("for-each-ref", "--format=%(refname) %(objectname)", *patterns))
        return dict(line.rsplit(" ", 1) for line in lines.split("\n") if line)

    def update(self, name: str, new: Callable[[str | None], str | None]) -> None:
        """Set `name`, which is one of teamgate's own refs, to `new(its value)` under its lock."""
        misses = 0
        while True:
            pruning.wait_for_gc(self.git_dir)
            with self.objects.transaction() as transaction:
                try:
                    transaction.lock_ref(name)
                except REFUSALS:
                    misses += not ref_locks.wait_for(
                        self.git_dir / f"{name}.lock", (self.project, self.git_dir)
                    )
                    if misses > MOST_MISSES:
                        raise
                    continue
                old = self.ref(name)
                if (target := new(old)) and not self._is_fit_for_a_ref(target, old):
                    raise PrunedError(f"{name} would point at {target}, of which `git gc` has taken a part")
                if target and target != old:
                    transaction.set_target(name, target, message="teamgate")
            return

    def _is_fit_for_a_ref(self, target: str, old: str | None) -> bool:
        """A ref to a history that lacks objects would make the user's own `git gc` fail."""
        is_in_doubt = target != old and pruning.was_recent(self.git_dir, self._opened)
        return self.is_whole(target, old) if is_in_doubt else self.has(target)

    def swap(self, name: str, old: str | None, new: str) -> None:
        def checked(actual: str | None) -> str | None:
            if actual not in (old, new):
                raise MovedError(name)
            return new

        self.update(name, checked)

    def brought_by(self, branch: str, commit: str) -> str:
        """The git command that brought it to the branch. For a fast-forward, only the reflog can tell."""
        for move in self.objects.references[HEADS + branch].log():
            old = str(move.oid_old)
            if not self.has(old) or not self.contains(old, commit):
                return (move.message or "").partition(" ")[0].rstrip(":")
        return ""

    def checked_out(self) -> set[str]:
        """The refs that some checkout is on, or is rebasing or bisecting."""
        places = [place for place in self.git_dir.glob("worktrees/*") if not _is_deleted(place)]
        names = set()
        for place in places if self.objects.is_bare else (self.git_dir, *places):
            for file in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
                try:
                    name = os.fsdecode((place / file).read_bytes()).strip().removeprefix("ref: ")
                except OSError:
                    continue
                names.add(name if name.startswith("refs/") else HEADS + name)
        return names

    def filtered_blob_id(self, path: str, blob: str) -> str:
        """The id that `git add` would give this content at `path`, after line endings and filters."""
        asked = ("hash-object", "--stdin", f"--path={path}")
        return self.git(*asked, stdin=self.blob(blob), timeout=PATIENCE).decode().strip()

    def is_edited(self, path: str) -> bool:
        """Whether the user's checkout has another text at `path` than HEAD."""
        if self.bare or not (self.project / path).is_file():
            return False
        return self.git("hash-object", "--", path) != self.git("rev-parse", f"HEAD:{path}")

    def current_branch(self) -> str:
        name = os.fsdecode(self.git("symbolic-ref", "--quiet", "HEAD", accept=(0, 1))).strip()
        return name.removeprefix(HEADS)

    def default_branch(self) -> str:
        remote = self.objects.references.get("refs/remotes/origin/HEAD")
        told = [str(remote.target).removeprefix("refs/remotes/origin/")] if remote else []
        current = self.current_branch()
        usual = [self.settings.get("init.defaultbranch", "main"), "main", "master", "trunk"]
        for name in [current, *usual] if self.objects.is_bare else [*told, *usual]:
            if self.ref(HEADS + name):
                return name
        others = (
            [ref.removeprefix(HEADS) for ref in self.refs(HEADS)] if not self.ref(HEADS + current) else []
        )
        return next((name for name in others if not name.startswith(OURS)), current)


def _is_deleted(worktree: Path) -> bool:
    """As `git worktree prune` would find it."""
    try:
        pointer = worktree / os.fsdecode((worktree / "gitdir").read_bytes()).rstrip("\n")
    except OSError:  # it is being made
        return False
    return not pointer.exists() and not (worktree / "locked").exists()


def _why_unreadable(git_dir: Path, error: str) -> str:
    if "refstorage" in error.lower() or (git_dir / "reftable").is_dir():
        return "teamgate cannot read a reftable; convert it with `git refs migrate --ref-format=files`"
    if "sha256" in error.lower() or "objectformat" in error.lower():
        return (
            "this repository uses SHA-256, which teamgate cannot read; use one made with --object-format=sha1"
        )
    return f"cannot open {git_dir}: {error}"
