"""A teammate's worktree: preparing it for a turn, and taking what the turn left."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from teamgate.checkouts.checkout import Checkout
from teamgate.checkouts.private_git import PrivateGit
from teamgate.engine.state import Work
from teamgate.git.command import GitError
from teamgate.git.merge import Merged, fork_point, merge
from teamgate.git.repo import Repo
from teamgate.store.records import Record


@dataclass
class Tenancy:
    """Whose work is in the worktree. It is kept beside it, to outlast a crash."""

    task: str = ""
    draft: int = 0
    heads: list[str] = field(default_factory=list)  # all are in the real repository; the last is the newest
    merged: str = ""  # the tip that was last merged in
    furnished: bool = False  # `setup` has run
    unsaved: bool = False  # it may hold work that git does not
    exact: str = ""  # the tree that its files are known to be, with nothing else but ignored ones


RECORD = Record("worktree", Tenancy)
NO_DRAFT = -1  # no task has it, so none goes on from these files


@dataclass(frozen=True, slots=True)
class Collected:
    head: str
    left_out: tuple[str, ...] = ()
    unmerged: tuple[str, ...] = ()
    saved: str = ""  # a tree of the files that are in no commit
    also: tuple[str, ...] = ()  # other commits to keep, such as a stash


class Worktree:
    def __init__(self, repo: Repo, folder: Path, sandboxed: bool) -> None:
        self.repo, self.checkout = repo, Checkout(repo, folder)
        self.git = PrivateGit(self.checkout, sandboxed)
        self._record = folder / "tenancy.json"
        tenancy = RECORD.read(self._record)
        self.tenancy = tenancy or Tenancy()
        self._is_unaccounted = not tenancy and self.intact

    def _remember(self, tenancy: Tenancy) -> None:
        self.tenancy, self._is_unaccounted = tenancy, False
        RECORD.write(self._record, tenancy)

    def account_for(self, work: Work) -> None:
        """If the record cannot be read, the files may be anyone's. They are saved in this task's name."""
        if self._is_unaccounted:
            self._remember(Tenancy(work.id, NO_DRAFT, [work.head], unsaved=True))

    @property
    def intact(self) -> bool:
        return self.git.pointer.exists() and self.checkout.exists

    def holds(self, work: Work) -> bool:
        return (self.tenancy.task, self.tenancy.draft) == (
            work.id,
            work.draft,
        ) and work.head in self.tenancy.heads

    def resume(self, branch: str) -> None:
        if not self.git.exists:  # its files may well hold work, so only git is made anew
            self.checkout.compare(self.tenancy.heads[-1])
            self.git.create(self.tenancy.heads[-1], branch)
        self.git.clear_locks()
        self.git.point()  # the sandbox may have been turned on or off since
        self._remember(replace(self.tenancy, furnished=True, unsaved=True, exact=""))

    def vacate(self) -> None:
        self._remember(Tenancy())

    def start(self, work: Work, branch: str, head: str, keep: tuple[str, ...]) -> str:
        """Check out `head`, with `work.merge` merged in or, if they conflict, half merged. Returns the tree.

        What was here is lost, so salvage it first.
        """
        repo, heads, base, incoming = self.repo, [head], work.base, work.merge
        merged = Merged(repo.tree_of(head))
        if incoming and head == base != incoming:  # it has nothing of its own to merge
            merged, heads = Merged(repo.tree_of(incoming)), [head, incoming]
        elif incoming and not repo.contains(head, incoming):
            fork = fork_point(repo, head, base, incoming)
            merged = merge(repo, repo.tree_of(fork), merged.tree, repo.tree_of(incoming))
            if not merged.conflicts:
                heads.append(repo.write_commit(merged.tree, [head, incoming], "Merge what has landed\n"))
        exact = self.tenancy.exact == merged.tree and self.intact
        self.vacate()
        if not exact:
            self.checkout.reset(merged.tree, keep=keep)
        self.git.create(heads[-1], branch, incoming if merged.conflicts else "", merged.stages)
        self._remember(Tenancy(work.id, work.draft, heads, incoming))
        return merged.tree

    def fetch(self) -> str:
        """The teammate's newest commit, now in the real repository. Raises GitError if it is corrupt."""
        head, tenancy = self.git.ref("HEAD"), self.tenancy
        if head and head != tenancy.heads[-1]:
            self._remember(replace(tenancy, heads=[*tenancy.heads, self._fetch(head)]))
        return self.tenancy.heads[-1]

    def collect(self, branch: str, owns: Callable[[str], bool]) -> Collected:
        """Commit changes to tracked files and the new files that the task owns, unless a path is unmerged."""
        head, tenancy = self.fetch(), self.tenancy
        if not self.intact:  # its files are gone, and that is no change of the teammate's
            return Collected(head, also=self._side_work())
        changed, new = self.checkout.compare(head)
        merging_in, aside = self.git.ref("MERGE_HEAD"), self._side_work()
        if (changed or new or merging_in) and (unmerged := self.git.unmerged()):
            return Collected(head, (), tuple(unmerged), self.checkout.snapshot(changed + new), aside)
        taken, left_out = [*changed, *filter(owns, new)], [path for path in new if not owns(path)]
        left_out += self.checkout.submodule_edits(head)
        parents = [head, tenancy.merged] if merging_in and merging_in == tenancy.merged else [head]
        if taken or len(parents) > 1:
            head = self.repo.write_commit(self.checkout.stage(taken), parents, "Commit what the turn left\n")
            self._remember(replace(tenancy, heads=[*tenancy.heads, head]))
            self.git.create(head, branch)
        saved = self.checkout.snapshot(left_out) if left_out else ""
        return Collected(head, tuple(left_out), (), saved, aside)

    def mark_saved(self, collected: Collected) -> None:
        """Call once the run's ref holds all of `collected`."""
        exact = "" if collected.saved or not self.intact else self.repo.tree_of(collected.head)
        self._remember(replace(self.tenancy, unsaved=False, exact=exact))

    def salvage(self) -> Collected:
        """All that an unfinished turn left, without committing any of it."""
        try:
            head = self.fetch()
        except GitError:
            head = self.tenancy.heads[-1]
        paths = [path for group in self.checkout.compare(head) for path in group] if self.intact else []
        return Collected(head, saved=self.checkout.snapshot(paths) if paths else "", also=self._side_work())

    def _side_work(self) -> tuple[str, ...]:
        found = []
        for tip in sorted(self.git.other_tips() - {*self.tenancy.heads}):
            with suppress(GitError):  # what git refuses is no work to keep
                found.append(self._fetch(tip))
        return tuple(found)

    def _fetch(self, commit: str) -> str:
        self.git.fetch(commit, self.tenancy.heads[-1])
        if self.repo.objects[commit].type_str != "commit":
            raise GitError(f"{commit} is not a commit")
        return commit
