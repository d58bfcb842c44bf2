"""A checkout made fit to work in: the shared folders, `setup`, and what a process there may see."""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from teamgate.aio import off_loop
from teamgate.checkouts import checkout, installed_copy
from teamgate.checkouts.checkout import Checkout
from teamgate.checkouts.package_sources import PackageSources, Tools
from teamgate.checkouts.private_git import PrivateGit
from teamgate.checkouts.shared_dirs import SharedDirs, find_shared, signature
from teamgate.config import Sandbox
from teamgate.files import Trash, remove
from teamgate.git import trees
from teamgate.git.history import History
from teamgate.git.repo import Repo
from teamgate.hosts import Host
from teamgate.sandbox.backends import backend_for
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.run import Exit, execute, restart_if_killed
from teamgate_gates.manifests import is_manifest

SETUP_TIMEOUT = 1800  # seconds


@dataclass
class Workspace:
    """One repository, and the folder in which its checkouts live."""

    repo: Repo
    folder: Path
    secrets: tuple[Path, ...] = ()  # more to hide from every process
    packs: Path | None = None  # of the history, if they are kept elsewhere than in `folder`
    _shared: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)
    _tools: Tools = field(default_factory=Tools)
    _slots: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.packs = self.packs or self.folder / "packs"
        self.trash = Trash(self.packs.with_name("trash"))
        self.history = History(self.repo, self.folder / "history", self.packs)

    def process_spec(
        self, sandbox: Sandbox, base: str, tree: Path, home: Path, locked: tuple[Host, ...] = ()
    ) -> ProcessSpec:
        """For a process that may read the tree, and has no git."""
        hidden = (self.repo.git_dir, self.folder, *self.secrets)
        spec = ProcessSpec(backend_for(sandbox), sandbox, self.repo.project, tree, home, False, hidden=hidden)
        return replace(spec, sources=PackageSources(self._tools, spec, self.repo, base, locked))

    def private_git(
        self, checkout: Checkout, sandbox: Sandbox, base: str, source: str | None = None
    ) -> PrivateGit:
        """With no `base`, the repository is a worker's, and holds only what was sent for gates."""
        backend = backend_for(sandbox)
        return PrivateGit(
            checkout, backend, self.history if backend.confines and base else None, base, source, self.trash
        )

    @contextmanager
    def slot(self) -> Iterator[str]:
        """The lowest number that no gate or teammate at work has."""
        self._slots.add(number := next(each for each in itertools.count() if each not in self._slots))
        try:
            yield str(number)
        finally:
            self._slots.remove(number)

    async def shared(self, sandbox: Sandbox) -> tuple[str, ...]:
        patterns = sandbox.share
        if not backend_for(sandbox).remaps:  # a file of the checkout can then show in the tree only as a copy
            patterns += tuple(
                f"/{Path(path)}" for path in sandbox.read if not path.startswith(("/", "~", ".."))
            )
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
        self,
        workspace: Workspace,
        git: PrivateGit,
        sandbox: Sandbox,
        setup: str,
        locked: tuple[Host, ...] = (),
    ) -> None:
        self.workspace, self.git, self.sandbox, self.setup = workspace, git, sandbox, setup
        self.checkout, self._locked = git.checkout, locked
        self._stamp = self.checkout.folder / "setup.json"
        self._settings = self.checkout.folder / "sandbox-settings"

    async def _shared_dirs(self) -> SharedDirs:
        paths = await self.workspace.shared(self.sandbox)
        project, folder = self.workspace.repo.project, self.checkout.folder / "lent"
        if backend_for(self.sandbox).remaps:
            return SharedDirs(project, paths, folder)
        return SharedDirs(project, paths, folder / "moved", self.checkout.tree)

    async def process_spec(self, home: Path) -> ProcessSpec:
        spec = self.workspace.process_spec(
            self.sandbox, self.git.base, self.checkout.tree, home, self._locked
        )
        return replace(spec, writable=True, git=self.git.access, shared=(await self._shared_dirs()).copies())

    async def prepare(self, tree: str, log: Path | None, *, anew: bool = False) -> Exit | None:
        """Call on a fresh checkout of `tree`. Returns how `setup` failed, if it did."""
        if self.has_other_settings():
            await off_loop(self._discard_what_was_made)
        shared_dirs = await self._shared_dirs()
        if renewed := await shared_dirs.refresh():
            await off_loop(self._use_tree, [each.copy for each in shared_dirs.copies()], if_same=False)
        if self.setup and (not await off_loop(self._is_set_up, tree) or renewed or anew):
            self._stamp.unlink(missing_ok=True)
            spec = await self.process_spec(self.checkout.folder / "setup-home")
            ended = await restart_if_killed(
                lambda _: execute(spec, ["sh", "-c", self.setup], timeout=SETUP_TIMEOUT, log=log),
                lambda ended: ended.killed,
            )
            if ended.code:
                return ended
            await off_loop(self._after_setup, tree, [each.copy for each in shared_dirs.copies()])
            renewed = True
        if renewed:
            await shared_dirs.snapshot()
        return None

    def empty_caches(self, tree: str, *, is_final: bool) -> None:
        """The last word on a run does not rest on what other trees, rejected ones too, left in a cache."""
        marker = self.checkout.folder / "cached-only"
        if not is_final:
            marker.unlink(missing_ok=True)
        elif not marker.is_file() or marker.read_text() != tree:
            for path in set(self.checkout.strays(())).difference(self.checkout.strays(self.sandbox.cache)):
                remove(self.checkout.tree / path)
            marker.write_text(tree)

    def has_other_settings(self) -> bool:
        """Whether what it keeps was made under another `[sandbox]`, with other paths or access."""
        if not (self.setup or self.sandbox.cache):
            return False
        return not self._settings.is_file() or self._settings.read_text() != self.sandbox.model_dump_json()

    def _discard_what_was_made(self) -> None:
        folder = self.checkout.folder
        made = (self.checkout.tree / path for path in self.checkout.strays(()))
        for path in (self._stamp, *made, folder / "setup-home", folder / "lent"):
            remove(path)
        self._settings.write_text(self.sandbox.model_dump_json())

    def _use_tree(self, venvs: list[Path], *, if_same: bool) -> bool:
        project, tree = self.workspace.repo.project, self.checkout.tree
        seen = project if backend_for(self.sandbox).remaps else tree
        return installed_copy.use_tree(venvs, project, tree, seen, if_same=if_same)

    def _after_setup(self, tree: str, lent: list[Path]) -> None:
        self.checkout.reset(tree, clean=False)  # a rewritten lock file is not part of the tree under test
        # What it made outside the kept folders is cleaned away, so it has to be made again each time.
        # So has a copy of the project that it built.
        whole = self._use_tree([*lent, *self._made()], if_same=True)
        whole = whole and not self.checkout.strays(kept(self.sandbox, self.setup))
        stamp = [self.setup, self.checkout.identity, signature(self._made()), whole and tree]
        self._stamp.write_text(json.dumps(stamp))

    def _is_set_up(self, tree: str) -> bool:
        """If a process has changed what `setup` made, that is removed, so that it reaches no later gate."""
        made = self._made()
        with suppress(OSError, ValueError, TypeError):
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
