"""Where a process runs, and what it may see."""

from dataclasses import dataclass
from pathlib import Path

from teamgate.config import Sandbox


@dataclass(frozen=True, slots=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False
    link: bool = False  # `source` is a symlink: make the same link, rather than show what it leads to


@dataclass(frozen=True, slots=True)
class ProcessSpec:
    sandbox: Sandbox
    project: Path  # the user's checkout; in the sandbox, `tree` appears here
    tree: Path
    home: Path  # private to one conversation or one gate
    writable: bool  # whether the tree can be changed
    network: bool = True
    mounts: tuple[Mount, ...] = ()  # applied last, in order
    hidden: tuple[Path, ...] = ()  # the real git directory, the state directory, other checkouts

    @property
    def cwd(self) -> Path:
        """The tree's path as the process sees it."""
        return self.project if self.sandbox.enabled else self.tree

    @property
    def seen_home(self) -> Path:
        """`home` as the process sees it: in the user's place, so that tools find their files under ~."""
        if not self.sandbox.enabled:
            return self.home
        real = Path.home()
        usable = real != real.parent and not real.is_relative_to(self.project) and real.is_dir()
        return real if usable else Path("/run/home")
