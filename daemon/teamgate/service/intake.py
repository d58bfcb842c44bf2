"""Which commits on watched branches start, amend or cancel a run, and why the others do not."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from teamgate.config import Config
from teamgate.errors import UserError
from teamgate.git import teamrc, trees
from teamgate.git.repo import HEADS, Repo
from teamgate.plan.names import fingerprint
from teamgate.service import places
from teamgate.service.plan_files import plans_at

OLD = "it was here before teamgate was"
OURS = ("team/", "teammate/")


@dataclass(frozen=True, slots=True)
class News:
    kind: Literal["written", "moved", "deleted"]
    path: str
    branch: str
    commit: str
    to: str = ""


@dataclass
class Intake:
    """What this clone has seen. It is saved after the news is acted on, so a crash only repeats the news."""

    tips: dict[str, str] = field(default_factory=dict)  # of watched branches
    plans: dict[str, dict[str, str]] = field(default_factory=dict)  # branch to path to blob
    seen: dict[str, list[str]] = field(default_factory=dict)  # path to fingerprints
    runs: dict[str, str] = field(default_factory=dict)  # path to the name of its run
    ignored: dict[str, str] = field(default_factory=dict)  # path to the reason
    invalid: dict[str, dict[str, str]] = field(default_factory=dict)  # name to the path and the error

    @classmethod
    def open(cls, repo: Repo, config: Config | None) -> "Intake":
        """On first use, every plan on every branch counts as old."""
        if (stored := places.read_json(places.control(repo) / "intake.json")) is not None:
            return cls(**stored)
        intake = cls()
        if config:
            branches = {ref.removeprefix(HEADS): tip for ref, tip in repo.refs(HEADS).items()}
            old = {pair for tip in set(branches.values()) for pair in plans_at(repo, config, tip).items()}
            for path, blob in old:
                intake.see(path, fingerprint(repo.blob(blob)))
            for branch in watched(repo, config.watch).keys() & branches.keys():
                intake.tips[branch], intake.plans[branch] = (
                    branches[branch],
                    plans_at(repo, config, branches[branch]),
                )
                intake.ignored |= dict.fromkeys(intake.plans[branch], OLD)
            intake.save(repo)
        return intake

    def save(self, repo: Repo) -> None:
        places.write_json(places.control(repo) / "intake.json", asdict(self))

    def see(self, path: str, mark: str) -> None:
        self.seen[path] = [*(each for each in self.seen.get(path, ()) if each != mark), mark][-20:]

    def news(
        self, repo: Repo, branch: str, tip: str, fallback: Config | None, authors: Sequence[str]
    ) -> Iterator[News]:
        """What has happened to plans on `branch` since it was last seen."""
        try:
            config = teamrc.config_at(repo, tip)
        except UserError:  # the plan's own reading reports it
            config = fallback or Config.model_construct()
        before, after, since = self.plans.get(branch, {}), plans_at(repo, config, tip), self.tips.get(branch)
        since = since if since and repo.has(since) else None
        gone = {path for path in before.keys() - after.keys() if not trees.entry(repo, tip, path)}
        moves = self._moves(repo, gone, since, tip)
        for path in gone:
            self.ignored.pop(path, None)
            yield News("moved" if path in moves else "deleted", path, branch, tip, moves.get(path, ""))
        for path, blob in after.items():
            if before.get(path) == blob:
                continue
            mark = fingerprint(repo.blob(blob))
            if path in moves.values():
                self.see(path, mark)
                self.ignored |= {} if path in self.runs else {path: "it was only moved"}
            elif path in before and repo.has(before[path]) and mark == fingerprint(repo.blob(before[path])):
                continue  # only ticked
            elif mark in self.seen.get(path, ()) and not (path in self.runs and path in before):
                self.ignored |= (
                    {}
                    if path in self.runs
                    else {path: self.ignored.get(path, "it was only merged or rebased")}
                )
            else:
                commit, why_not = self._origin(repo, path, since, tip, authors)
                self.see(path, mark)
                if why_not:
                    self.ignored[path] = why_not
                else:
                    yield News("written", path, branch, commit)
        self.tips[branch], self.plans[branch] = tip, after

    def _moves(self, repo: Repo, gone: set[str], since: str | None, tip: str) -> dict[str, str]:
        """Where each plan that is gone now lies, if it does, be that outside the plans' folders."""
        if not gone or not since:
            return {}
        marks = {mark: path for path in gone for mark in self.seen.get(path, ())}
        suffixes = tuple(path.rpartition(".")[2] for path in gone)
        added = (
            each
            for each in trees.differences(repo, since, tip)
            if not each.old and each.path.endswith(suffixes)
        )
        found = ((fingerprint(trees.read(repo, tip, each.path) or b""), each.path) for each in added)
        return {marks[mark]: path for mark, path in found if mark in marks}

    def _origin(
        self, repo: Repo, path: str, since: str | None, tip: str, authors: Sequence[str]
    ) -> tuple[str, str]:
        """The commit that wrote the plan, and why it starts nothing, if so."""
        known = [f"^{each}" for each in ([since] if since else self.tips.values()) if repo.has(each)]
        asked = ("log", "-1", "--no-show-signature", "--no-use-mailmap", "--format=%H %ae", tip, *known)
        commit, _, author = os.fsdecode(repo.git(*asked, "--", path)).strip().partition(" ")
        if not commit:
            return tip, "" if path in self.runs else OLD  # a reset, or a wider `plans`
        if author.lower() not in {each.lower() for each in (repo.settings.get("user.email", ""), *authors)}:
            return commit, f"its author, {author}, is neither user.email nor in `authors`"
        on_this_line = repo.git(*asked, "--first-parent", "--", path).startswith(commit.encode())
        return commit, "" if on_this_line or path in self.runs else "it was only merged"


def watched(repo: Repo, patterns: Sequence[str]) -> dict[str, str]:
    """The tip of each watched branch."""
    patterns = patterns or [repo.default_branch()]
    if any(set(pattern) & set("*?[") for pattern in patterns):
        tips = {ref.removeprefix(HEADS): tip for ref, tip in repo.refs(HEADS).items()}
        chosen = (name for name in tips if any(fnmatchcase(name, pattern) for pattern in patterns))
        return {name: tips[name] for name in chosen if not name.startswith(OURS) or name in patterns}
    return {name: tip for name in patterns if (tip := repo.ref(HEADS + name))}
