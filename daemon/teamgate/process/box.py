"""Where a process runs, and what it may see."""

from dataclasses import dataclass
from pathlib import Path

from teamgate.config import Sandbox


@dataclass(frozen=True, slots=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False


@dataclass(frozen=True, slots=True)
class Box:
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
