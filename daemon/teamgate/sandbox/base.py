"""What a process is to be given, and the interface of the back ends that give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from teamgate.config import Sandbox
from teamgate.sandbox.proxy import Proxy
from teamgate.sandbox.reach import Sources


@dataclass(frozen=True, slots=True)
class GitAccess:
    private: Path  # a git directory that the process may write
    history: Path  # holds the `objects`, and perhaps `lfs`, that it may read


@dataclass(frozen=True, slots=True)
class SharedCopy:
    copy: Path
    place: Path  # in the user's checkout, where the process is to find the copy


@dataclass(frozen=True, slots=True)
class ProcessSpec:
    backend: "Backend"
    sandbox: Sandbox
    project: Path  # the user's checkout
    tree: Path  # the files to work on
    home: Path  # private to one conversation or one gate
    writable: bool  # whether the tree can be changed
    network: bool = True
    sources: Sources | None = None  # of packages, which it may reach besides what `sandbox` names
    watched: tuple[int, ...] = ()  # ports of localhost that are closed to it, and noted if it tries them
    proxy: Proxy | None = None  # while it is `connected`
    git: GitAccess | None = None
    shared: tuple[SharedCopy, ...] = ()
    programs: tuple[Path, ...] = ()  # that must work though they are not on PATH
    hidden: tuple[Path, ...] = ()  # the real git directory, the state directory, other checkouts

    @property
    def cwd(self) -> Path:
        """The tree's path as the process sees it."""
        return self.project if self.backend.remaps else self.tree

    @property
    def seen_home(self) -> Path:
        return self.backend.seen_home(self)


class Supervisor(Protocol):
    """The process that stands between us and a command. When it has exited, so has all that was started.

    It holds one end of a lifeline whose other end only we hold, so it learns of our death too.
    """

    argv: list[str]
    env: Mapping[str, str]
    inherited: tuple[int, ...]  # descriptors, the lifeline among them
    overuse: str  # why it was stopped, if it went over a limit

    def stop(self, pid: int) -> None:
        """Hasten its exit. Called again and again until it has exited."""

    def started(self) -> bool:
        """Whether it has come as far as the command, so that its exit code is the command's."""

    def why_not_started(self) -> str: ...

    def sweep(self) -> None:
        """It was killed itself: end what can still be found."""

    def close(self) -> None: ...


class Backend(Protocol):
    """One way to start processes. Its two properties are separate, as macOS offers only the first."""

    confines: bool  # a process reaches only what its spec names
    remaps: bool  # the tree appears at the path of the user's checkout

    def unavailable(self) -> str | None:
        """Why it cannot work here, with the remedy."""

    def seen_home(self, spec: ProcessSpec) -> Path: ...

    def seen_git(self, git: GitAccess) -> tuple[Path, Path]:
        """The private git directory and the borrowed objects, by the paths that a process sees."""

    def proxy_port(self, proxy: Proxy) -> int:
        """On the loopback that a process sees."""

    def supervisor(self, spec: ProcessSpec, argv: Sequence[str], env: Mapping[str, str]) -> Supervisor: ...
