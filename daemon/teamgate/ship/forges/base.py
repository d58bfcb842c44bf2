"""What shipping asks of a forge."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

STATUS = "teamgate"  # the commit status's name


@dataclass(frozen=True, slots=True)
class PullRequestText:
    """What the pull request should say."""

    branch: str
    into: str
    title: str
    body: str
    draft: bool

    def titled(self, draft_prefix: str) -> str:
        return draft_prefix * self.draft + self.title


@dataclass(frozen=True, slots=True)
class Pull:
    number: int
    url: str
    body: str
    is_open: bool


class Forge(Protocol):
    def pulls(self, branch: str) -> Iterator[Pull]:
        """Those from this repository's `branch`, not a fork's: every open one, and the latest others."""

    def create(self, proposal: PullRequestText) -> Pull: ...

    def update(self, pull: Pull, proposal: PullRequestText) -> None:
        """Its target stays, as a person may have changed it."""

    def set_status(self, commit: str, passed: bool, description: str, url: str) -> None: ...
