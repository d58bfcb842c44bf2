"""A project's files as `init` sees them, and the checks that it finds there."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from teamgate.git.command import fields
from teamgate.git.repo import Repo


@dataclass(frozen=True, slots=True)
class Survey:
    root: Path
    files: frozenset[str]  # all but the ignored ones

    @classmethod
    def of(cls, repo: Repo) -> "Survey":
        listed = repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return cls(repo.project, frozenset(fields(listed)))

    def within(self, folder: str) -> "Survey":
        inside = (path.removeprefix(f"{folder}/") for path in self.files if path.startswith(f"{folder}/"))
        return Survey(self.root / folder, frozenset(inside))

    def named(self, *patterns: str) -> list[str]:
        """`*` matches slashes too."""
        return sorted(path for path in self.files if any(fnmatchcase(path, each) for each in patterns))

    def text(self, *paths: str) -> str:
        files = (self.root / path for path in paths)
        return "\n".join(file.read_text("utf-8-sig", errors="replace") for file in files if file.is_file())


@dataclass(frozen=True, slots=True)
class Checks:
    gates: dict[str, str] = field(default_factory=dict)  # name to command
    setup: tuple[str, ...] = ()
    share: tuple[str, ...] = ()
    cache: tuple[str, ...] = ()
    enter: str = ""  # put before a command, it lets that find the project's own tools
