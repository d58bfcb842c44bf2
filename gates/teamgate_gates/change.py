"""What a gate is given, and what it returns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

SYMLINK, SUBMODULE = 0o120000, 0o160000


@dataclass(frozen=True, slots=True)
class Blob:
    id: str
    mode: int
    size: int
    read: Callable[[], bytes]


@dataclass(frozen=True, slots=True)
class FileChange:
    """A rename is a deletion and an addition."""

    path: str
    old: Blob | None
    new: Blob | None


@dataclass(frozen=True, slots=True)
class Permissions:
    """What the plan, the lead and `.teamrc` allow this task."""

    files: tuple[str, ...] = ()  # as the plan names them
    granted: tuple[str, ...] = ()  # by the lead, in mid-run
    restricted: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    frozen: Mapping[str, str] = field(default_factory=dict)  # path to the blob id that it must keep
    tests_only: bool = False  # a tester's turn
    may_be_empty: bool = False
    removes_tests: bool = False
    commands: tuple[str, ...] = ()  # of the gates and the set-up, whose scripts define the checks
    verify: tuple[str, ...] = ()  # the plan's own checks, which may just as well run the product


@dataclass(frozen=True, slots=True)
class Change:
    """The diff that would land."""

    files: tuple[FileChange, ...]
    permissions: Permissions
    before: Callable[[str], Blob | None]  # any path of the tree, changed or not
    after: Callable[[str], Blob | None]


@dataclass(frozen=True, slots=True)
class Finding:
    path: str
    message: str  # what is wrong and what to do, addressed to the teammate
    line: int | None = None


Gate = Callable[[Change], Iterable[Finding]]


def content(blob: Blob | None) -> bytes:
    """Empty for a missing file, and for a submodule, whose commit is not in this repository."""
    return blob.read() if blob and blob.mode != SUBMODULE else b""
