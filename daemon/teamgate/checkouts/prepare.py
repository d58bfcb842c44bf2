"""A checkout made fit to work in: the shared folders, `setup`, and what a process there may see."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from teamgate.aio import off_loop
from teamgate.checkouts import checkout
from teamgate.checkouts.private_git import INSIDE, PrivateGit
from teamgate.checkouts.shared_dirs import SharedDirs, find_shared, signature
from teamgate.config import Sandbox
from teamgate.files import remove
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.sandbox.base import Mount, ProcessSpec
from teamgate.sandbox.run import KILLED_TRIES, Exit, execute
from teamgate_gates.manifests import is_manifest

SETUP_TIMEOUT = 1800  # seconds


@dataclass
class Workspace:
    """One repository, and the folder in which its checkouts live."""

    repo: Repo
    folder: Path
    _shared: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)

    def process_spec(
        self, sandbox: Sandbox, tree: Path, home: Path, git: PrivateGit | None, *shared: Mount
    ) -> ProcessSpec:
        """Without a git directory, the tree is read-only."""
        repo, mounts = self.repo, [*shared]
        if git:
            objects = repo.git_dir / "objects"
            mounts += [Mount(objects, INSIDE / "objects"), Mount(git.path, INSIDE / "git", writable=True)]
            mounts += [Mount(store, store) for store in repo.borrowed_stores]
            if (repo.git_dir / "lfs").is_dir():  # git-lfs looks beside the objects that it borrows
                mounts.append(Mount(repo.git_dir / "lfs", INSIDE / "lfs"))
        hidden = (repo.git_dir, self.folder)
        return ProcessSpec(sandbox, repo.project, tree, home, bool(git), mounts=tuple(mounts), hidden=hidden)

    async def shared(self, sandbox: Sandbox) -> tuple[str, ...]:
        patterns = sandbox.share if sandbox.enabled else ()
        if patterns and patterns not in self._shared:
            self._shared[patterns] = find_shared(
                self.repo.project, patterns, await off_loop(checkout.ignored, self.repo)
            )
        return self._shared.get(patterns, ())

    def refresh(self) -> None:
        """The user may have installed something since."""
        self._shared.clear()
        self.repo.reread_settings()


class PreparedCheckout:
    def __init__(
        self, workspace: Workspace, git: PrivateGit, sandbox: Sandbox, setup: str, shared: tuple[str, ...]
    ) -> None:
        self.workspace, self.git, self.sandbox, self.setup = workspace, git, sandbox, setup
        self.checkout = git.checkout
        self.shared_dirs = SharedDirs(workspace.repo.project, shared, self.checkout.folder / "lent")
        self._stamp = self.checkout.folder / "setup.json"

    def process_spec(self, home: Path) -> ProcessSpec:
        return self.workspace.process_spec(
            self.sandbox, self.checkout.tree, home, self.git, *self.shared_dirs.mounts()
        )

    async def prepare(self, tree: str, log: Path | None, *, anew: bool = False) -> Exit | None:
        """Call on a fresh checkout of `tree`. Returns how `setup` failed, if it did."""
        renewed = await self.shared_dirs.refresh()
        if self.setup and (not await off_loop(self._is_set_up, tree) or renewed or anew):
            self._stamp.unlink(missing_ok=True)
            spec = self.process_spec(self.checkout.folder / "setup-home")
            for _ in range(KILLED_TRIES):
                ended = await execute(spec, ["sh", "-c", self.setup], timeout=SETUP_TIMEOUT, log=log)
                if not ended.killed:
                    break
            if ended.code:
                return ended
            await off_loop(self._after_setup, tree)
            renewed = True
        if renewed:
            await self.shared_dirs.snapshot()
        return None

    def _after_setup(self, tree: str) -> None:
        self.checkout.reset(tree, clean=False)  # a rewritten lock file is not part of the tree under test
        # What it made outside the kept folders is cleaned away, so it has to be made again each time.
        whole = not self.checkout.strays(kept(self.sandbox, self.setup))
        stamp = [self.setup, self.checkout.identity, signature(self._made()), whole and tree]
        self._stamp.write_text(json.dumps(stamp))

    def _is_set_up(self, tree: str) -> bool:
        """If a process has changed what `setup` made, that is removed, so that it reaches no later gate."""
        made = self._made()
        with suppress(OSError, ValueError):
            *stamp, then = json.loads(self._stamp.read_bytes())
            if stamp == [self.setup, self.checkout.identity, signature(made)]:
                changed = trees.differences(self.workspace.repo, then, tree)
                return (
                    bool(then)
                    and self.workspace.repo.has(then)
                    and not any(is_manifest(c.path) for c in changed)
                )
        for path in made:
            remove(path)
        return False

    def _made(self) -> list[Path]:
        """What `setup` has put under a shared name that the user has none of."""
        strays = set(self.checkout.strays(self.sandbox.cache))
        shared = strays.difference(self.checkout.strays(kept(self.sandbox, self.setup)))
        return [self.checkout.tree / path for path in sorted(shared)]


def kept(sandbox: Sandbox, setup: str) -> tuple[str, ...]:
    """The untracked paths that a checkout keeps. `setup` may make what the user has none of to share."""
    return (*sandbox.cache, *(sandbox.share if setup else ()))
