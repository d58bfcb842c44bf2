"""What a gate is given, and what it returns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

SYMLINK, SUBMODULE = 0o120000, 0o160000
ExceptionKind = Literal["unowned", "test", "guarded"]
FlagKind = Literal[
    "old-tests-fail", "untested", "unfinished", "silenced", "test-aware", "dependency", "still-red"
]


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

    files: tuple[str, ...] = ()  # as the plan names them, or the lead in filling it in
    granted: tuple[str, ...] = ()  # by the lead, in mid-run
    restricted: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    frozen: Mapping[str, str] = field(default_factory=dict)  # path to the blob id that it must keep
    tests_only: bool = False  # a tester's turn
    may_be_empty: bool = False
    removes_tests: bool = False
    commands: tuple[str, ...] = ()  # of the gates and the set-up, whose scripts define the checks
    verify: tuple[str, ...] = ()  # the plan's own checks, which may just as well run the product
    named: tuple[str, ...] = ()  # those of `files` that the person listed
    mentioned: tuple[str, ...] = ()  # files that the task's text tells it to change
    append_only: tuple[str, ...] = ()
    allow_secrets: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Change:
    """The diff that would land."""

    files: tuple[FileChange, ...]
    permissions: Permissions
    before: Callable[[str], Blob | None]  # any path of the tree, changed or not
    after: Callable[[str], Blob | None]
    all_paths: Callable[[], Iterable[str]] = tuple  # every file before the change; slow in a large tree
    search: Callable[[str], Iterable[str]] = lambda _: ()  # files that held this text before, in any case
    names_in: Callable[[str], Iterable[str]] = lambda _: ()  # what a folder holds after the change


@dataclass(frozen=True, slots=True)
class Finding:
    """A failure, which never lands. With a `kind` it is an exception, which lands if it is allowed."""

    path: str
    message: str  # what is wrong and what the teammate should do; for an exception, only what happened
    line: int | None = None
    kind: ExceptionKind | None = None
    evidence: str = ""  # for those who rule on it
    is_named: bool = False  # the person has allowed it, by listing the file in the plan


@dataclass(frozen=True, slots=True)
class Flag:
    """A fact about a change that stops nothing. Its reviewer and the person are shown it."""

    kind: FlagKind
    file: str
    claim: str
    evidence: str = ""


Gate = Callable[[Change], Iterable[Finding]]


def content(blob: Blob | None) -> bytes:
    """Empty for a missing file, and for a submodule, whose commit is not in this repository."""
    return blob.read() if blob and blob.mode != SUBMODULE else b""
