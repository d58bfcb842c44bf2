"""Puts one commit and the notes on a remote: never by force, and nothing else."""

import os
import re
from collections.abc import Callable
from urllib.parse import unquote

from teamgate.evidence import notes
from teamgate.git.command import GitError
from teamgate.git.repo import HEADS, Repo
from teamgate.text import one_line

ASKING, SENDING = 60, 900  # seconds for one git command
RACES = 5
_ALIAS = "teamgate-ship"
_CARRIED = ("proxy", "proxyauthmethod", "receivepack", "uploadpack")
_RACE = re.compile(
    "fetch first|non-fast-forward|but expected|reference already exists"
    "|incorrect old value|lock': File exists"
)
_OUTAGE = re.compile(
    "could not resolve|no such host|connection (refused|reset|closed)|(failed to|couldn't) connect"
    r"|unreachable|no route|timed out|timeout|no answer in|too slow|empty reply|early eof"
    r"|unexpected disconnect|(error:|http) (5\d\d|429|408)"
    "|does not appear to be a git repository",  # as on a disk that is not mounted
    re.I,
)


class ShipError(Exception):
    """The message names the cause and the remedy, and holds no credential."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient  # it may go away by itself


class Remote:
    def __init__(self, repo: Repo, name: str, go_on: Callable[[], None] = lambda: None) -> None:
        """`go_on` is called before each step that sends something, and may raise."""
        self.repo, self.name, self.go_on = repo, name, go_on
        try:
            self.url = os.fsdecode(repo.git("remote", "get-url", "--push", name)).strip()
        except GitError as error:
            raise ShipError(
                "ship.remote names no remote of this clone; add it with `git remote add`"
            ) from error
        # A stand-in for the remote, without its refspecs: by those, even a push can overwrite local refs.
        settings = {
            f"remote.{_ALIAS}.url": f"{_ALIAS}:",
            f"url.{self.url}.insteadOf": f"{_ALIAS}:",  # or the user's own rules would apply a second time
            "push.pushOption": "",  # one of GitLab's merges the branch
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": str(ASKING),
        }
        for key in _CARRIED:
            if value := repo.settings.get(f"remote.{name}.{key}"):
                settings[f"remote.{_ALIAS}.{key}"] = value
        self._env = {"GCM_INTERACTIVE": "never", "GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings.items()):
            self._env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}

    def fetch(self, ref: str) -> str | None:
        """Where `ref` is on the remote. Its objects are then here, and no local ref has moved."""
        listed = self._git(f"read {self.name}", "ls-remote", _ALIAS, ref, timeout=ASKING).splitlines()
        commit = next((line.split()[0] for line in listed if line.endswith(f"\t{ref}")), None)
        if commit and not self.repo.has(commit):
            only = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            self._git(f"fetch {ref}", "fetch", "--quiet", *only, _ALIAS, ref)
            if not self.repo.has(commit):
                raise ShipError(f"{ref} was rewritten on {self.name} while it was fetched", transient=True)
        return commit

    def push_notes(self) -> None:
        if (ours := self.repo.ref(notes.REF)) is None:
            raise ShipError(f"{notes.REF} is gone, and nothing is pushed without evidence; restore that ref")
        for left in reversed(range(RACES)):
            theirs = self.fetch(notes.REF)
            merged = notes.union(self.repo, ours, theirs) if theirs else ours
            try:
                if merged != theirs:
                    self._push(merged, notes.REF)
                break
            except ShipError as error:
                if not left or not _RACE.search(str(error)):
                    raise
        if merged != ours:
            self.repo.update(notes.FETCHED, lambda _: merged)

    def push_branch(self, branch: str, commit: str) -> None:
        there = self.fetch(HEADS + branch)
        if there and self.repo.contains(there, commit):
            return
        if there and not self.repo.contains(commit, there):
            raise ShipError(
                f"{branch} on {self.name} has commits that this run lacks, as after `retry --onto`, and"
                " teamgate never forces a push. If they can go, replace them with"
                f" `git push --force-with-lease={branch}:{there} {self.name} {commit}:{HEADS}{branch}`"
            )
        # git-lfs does this in a hook, and we run none.
        if any(self.repo.git_dir.glob("lfs/objects/*/*/*")):
            self._git("push the LFS objects", "lfs", "push", self.name, commit)
        self._push(commit, HEADS + branch)

    def password(self, url: str) -> tuple[str, str] | None:
        """The user name and the password that git would use for `url`."""
        question = f"url={url}\n\n".encode()
        try:
            said = self.repo.git("credential", "fill", env=self._env, stdin=question, timeout=ASKING)
        except GitError:
            return None
        found = dict(line.partition("=")[::2] for line in said.decode(errors="replace").splitlines())
        return (found.get("username", ""), found["password"]) if found.get("password") else None

    def _push(self, commit: str, ref: str) -> None:
        only = ("--no-follow-tags", "--recurse-submodules=no")
        self._git(f"push {ref}", "push", "--quiet", *only, _ALIAS, f"{commit}:{ref}")

    def _git(self, purpose: str, *args: str, timeout: float = SENDING) -> str:
        self.go_on()
        try:
            return os.fsdecode(self.repo.git(*args, env=self._env, timeout=timeout))
        except GitError as error:
            said = self._without_login(re.sub("(?m)^hint:.*", "", str(error)))
            transient = bool(_OUTAGE.search(said) or _RACE.search(said))
            remedy = "" if transient else f". Make `git push {self.name}` work without a prompt"
            raise ShipError(
                f"could not {purpose}: {said[:600].rstrip('.')}{remedy}", transient=transient
            ) from None

    def _without_login(self, text: str) -> str:
        text = re.sub(r"://[^/\s]*@", "://", text)
        if found := re.match(r"\w+://[^/:]*:([^/]+)@", self.url):
            text = text.replace(found[1], "[redacted]").replace(unquote(found[1]), "[redacted]")
        return one_line(text)
