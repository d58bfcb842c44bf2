"""A teammate's worktree: preparing it for a turn, and taking what the turn left."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from teamgate.checkouts.private_git import PrivateGit
from teamgate.engine.state import TaskProgress
from teamgate.files import remove
from teamgate.git.command import GitError
from teamgate.git.merge import Merged, fork_point, merge
from teamgate.store.records import Record
from teamgate.text import count


@dataclass
class WorktreeState:
    """Whose work is in the worktree. It is kept beside it, to outlast a crash."""

    task: str = ""
    restart_count: int = 0
    heads: list[str] = field(default_factory=list)  # all are in the real repository; the last is the newest
    merged: str = ""  # the tip that was last merged in
    prepared: bool = False  # `setup` has run
    unsaved: bool = False  # it may hold work that git does not
    exact: str = ""  # the tree that its files are known to be, with nothing else but ignored ones


RECORD = Record("worktree", WorktreeState)
MOST_SAVED, MOST_SAVED_FILES = 10_000_000, 2000  # bytes and files that one turn left uncommitted
NO_RESTART_COUNT = -1  # no task has it, so none goes on from these files


@dataclass(frozen=True, slots=True)
class Collected:
    head: str
    left_out: tuple[str, ...] = ()
    unmerged: tuple[str, ...] = ()
    saved: str = ""  # a tree of the files that are in no commit
    also: tuple[str, ...] = ()  # other commits to keep, such as a stash
    unsaved: str = ""  # in words: the files that were too large to save


class Worktree:
    def __init__(self, git: PrivateGit) -> None:
        self.git, self.repo, self.checkout = git, git.repo, git.checkout
        self._record = self.checkout.folder / "tenancy.json"
        state = RECORD.read(self._record)
        self.state = state or WorktreeState()
        self._is_unaccounted = not state and self.intact

    def forget_pruned(self) -> None:
        """`git gc --prune=now` may have taken commits that no ref had yet. The files still hold that work."""
        if len(heads := self.state.heads) > 1 and not self.repo.is_whole(heads[-1], heads[0]):
            whole = [head for head in heads[:-1] if self.repo.is_whole(head, heads[0])]
            remove(self.git.path)
            self._remember(replace(self.state, heads=whole or heads[:1], unsaved=True, exact=""))

    def _remember(self, state: WorktreeState) -> None:
        self.state, self._is_unaccounted = state, False
        RECORD.write(self._record, state)

    def account_for(self, work: TaskProgress) -> None:
        """If the record cannot be read, the files may be anyone's. They are saved in this task's name."""
        if self._is_unaccounted:
            self._remember(WorktreeState(work.id, NO_RESTART_COUNT, [work.head], unsaved=True))

    @property
    def intact(self) -> bool:
        return self.git.pointer.exists() and self.checkout.exists

    def holds(self, work: TaskProgress) -> bool:
        return (self.state.task, self.state.restart_count) == (
            work.id,
            work.restart_count,
        ) and work.head in self.state.heads

    def resume(self, branch: str) -> None:
        if not self.git.exists:  # its files may well hold work, so only git is made anew
            self.checkout.compare(self.state.heads[-1])
            self.git.create(self.state.heads[-1], branch)
        self.git.clear_locks()
        self.git.provide(*self.state.heads, self.state.merged)
        self.git.point()  # the sandbox may have been turned on or off since
        self.begin_turn()

    def begin_turn(self) -> None:
        self._remember(replace(self.state, prepared=True, unsaved=True, exact=""))

    def reset_state(self) -> None:
        self._remember(WorktreeState())

    def start(
        self, work: TaskProgress, branch: str, head: str, keep: tuple[str, ...], append_only: tuple[str, ...]
    ) -> str:
        """Check out `head`, with `work.merge` merged in or, if they conflict, half merged. Returns the tree.

        What was here is lost, so save it first.
        """
        repo, heads, base, incoming = self.repo, [head], work.base, work.merge
        merged = Merged(repo.tree_of(head))
        if incoming and head == base != incoming:  # it has nothing of its own to merge
            merged, heads = Merged(repo.tree_of(incoming)), [head, incoming]
        elif incoming and not repo.contains(head, incoming):
            fork = fork_point(repo, head, base, incoming)
            merged = merge(repo, repo.tree_of(fork), merged.tree, repo.tree_of(incoming), append_only)
            if not merged.conflicts:
                heads.append(repo.write_commit(merged.tree, [head, incoming], "Merge what has landed\n"))
        exact = self.state.exact == merged.tree and self.intact
        self.reset_state()
        if not exact:
            self.checkout.reset(merged.tree, keep=keep)
        self.git.create(heads[-1], branch, incoming if merged.conflicts else "", merged.stages)
        self._remember(WorktreeState(work.id, work.restart_count, heads, incoming))
        return merged.tree

    def fetch(self) -> str:
        """The teammate's newest commit, now in the real repository. Raises GitError if it is corrupt."""
        head, state = self.git.ref("HEAD"), self.state
        if head and head != state.heads[-1]:
            self._remember(replace(state, heads=[*state.heads, self._fetch(head)]))
        return self.state.heads[-1]

    def collect(self, branch: str, choose: Callable[[list[str], list[str]], list[str]]) -> Collected:
        """Commit changes to tracked files, and the new ones that it `choose`s, unless a path is unmerged."""
        head, state = self.fetch(), self.state
        if not self.intact:  # its files are gone, and that is no change of the teammate's
            return Collected(head, also=self._side_work())
        changed, new = self.checkout.compare(head)
        merging_in, aside = self.git.ref("MERGE_HEAD"), self._side_work()
        if (changed or new or merging_in) and (unmerged := self.git.unmerged()):
            return replace(self._saved(head, changed, new), unmerged=tuple(unmerged), also=aside)
        chosen = choose(changed, new) if new else []
        taken, left_out = [*changed, *chosen], sorted(set(new).difference(chosen))
        left_out += self.checkout.submodule_edits(head)
        parents = [head, state.merged] if merging_in and merging_in == state.merged else [head]
        if taken or len(parents) > 1:
            head = self.repo.write_commit(self.checkout.stage(taken), parents, "Commit what the turn left\n")
            self._remember(replace(state, heads=[*state.heads, head]))
            self.git.create(head, branch)
        return replace(self._saved(head, [], left_out), left_out=tuple(left_out), also=aside)

    def squash(self, head: str, branch: str) -> None:
        """Go on from `head`, which has the same files as the newest commit and another history."""
        self._remember(replace(self.state, heads=[*self.state.heads, head]))
        self.git.create(head, branch)

    def _saved(self, head: str, changed: list[str], new: list[str]) -> Collected:
        """What is saved stays in the user's repository for good, so of new files the smallest go first."""
        kept, dropped, size = list(changed), list[str](), 0
        for length, path in sorted((self.checkout.size(path), path) for path in new):
            size += length
            (kept if size <= MOST_SAVED and len(kept) < MOST_SAVED_FILES else dropped).append(path)
        words = f"{count(len(dropped), 'file')}, such as {dropped[-1]}" if dropped else ""
        return Collected(head, saved=self.checkout.snapshot(kept) if kept else "", unsaved=words)

    def mark_saved(self, collected: Collected) -> None:
        """Call once the run's ref holds all of `collected`."""
        exact = (
            ""
            if collected.saved or collected.unsaved or not self.intact
            else self.repo.tree_of(collected.head)
        )
        self._remember(replace(self.state, unsaved=False, exact=exact))

    def save_uncommitted(self) -> Collected:
        """All that an unfinished turn left, without committing any of it."""
        try:
            head = self.fetch()
        except GitError:
            head = self.state.heads[-1]
        changed, new = self.checkout.compare(head) if self.intact else ([], [])
        return replace(self._saved(head, changed, new), also=self._side_work())

    def _side_work(self) -> tuple[str, ...]:
        found = []
        for tip in sorted(self.git.other_tips() - {*self.state.heads, self.git.base}):
            with suppress(GitError):  # what git refuses is no work to keep
                found.append(self._fetch(tip))
        return tuple(found)

    def _fetch(self, commit: str) -> str:
        self.git.fetch(commit, self.state.heads[-1])
        if self.repo.objects[commit].type_str != "commit":
            raise GitError(f"{commit} is not a commit")
        return commit
