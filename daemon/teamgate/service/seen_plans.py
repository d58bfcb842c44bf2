"""Which commits start, amend or cancel a run, and why the others do not."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from teamgate.config import Config
from teamgate.engine.state import Run, Spec
from teamgate.errors import UserError
from teamgate.git import trees
from teamgate.git.plan_files import plans_at
from teamgate.git.repo import HEADS, OURS, Repo
from teamgate.plan.names import fingerprint, plan_name
from teamgate.service import unasked
from teamgate.store import config_source, paths, runs, summary
from teamgate.store.records import Record

OLD = "it was here before teamgate was"
UNKNOWN_BLOB = "f" * 40  # the plan was there, and whatever is there now has to be read
MOST_AT_ONCE = 4  # new plans in one commit
MOST_VERSIONS = 20  # of one plan that are remembered


@dataclass(frozen=True, slots=True)
class PlanChange:
    kind: Literal["written", "moved", "deleted"]
    path: str
    branch: str
    commit: str
    to: str = ""
    again: bool = False  # this text has been seen before


@dataclass
class SeenPlans:
    """What this clone has seen. It is saved after the news is acted on, so a crash only repeats the news."""

    default: str = ""  # the branch to watch if none is named; it stays so when the user switches
    tips: dict[str, str] = field(default_factory=dict)  # of watched branches
    plans: dict[str, dict[str, str]] = field(default_factory=dict)  # branch to path to blob
    fingerprints: dict[str, list[str]] = field(default_factory=dict)  # path to fingerprints
    runs: dict[str, str] = field(default_factory=dict)  # path to the name of its run
    globs: Sequence[str] = ()  # `plans`, for `status`, which does not read the config
    ignored: dict[str, str] = field(default_factory=dict)  # path to the reason
    invalid: dict[str, dict[str, str]] = field(default_factory=dict)  # name to the path and the error
    unreadable: dict[str, str] = field(
        default_factory=dict
    )  # the name of a run that cannot be opened, to why

    @classmethod
    def open(cls, repo: Repo, config: Config | None) -> "SeenPlans":
        """On first use, or if the record cannot be read, every plan on every branch counts as old."""
        if stored := RECORD.read(paths.seen_plans(repo)):
            return stored
        seen_plans = cls()
        if config:
            seen_plans.globs = config.plans
            tips = set(repo.refs(HEADS).values())
            for path, blob in {pair for tip in tips for pair in plans_at(repo, config, tip).items()}:
                seen_plans.see(path, fingerprint(repo.blob(blob)))
            for branch, tip in seen_plans.watched(repo, config.watch).items():
                seen_plans.tips[branch], seen_plans.plans[branch] = tip, plans_at(repo, config, tip)
                seen_plans.ignored |= dict.fromkeys(seen_plans.plans[branch], OLD)
            seen_plans._follow_stored_runs(repo)
            seen_plans.save(repo)
        return seen_plans

    def _follow_stored_runs(self, repo: Repo) -> None:
        """So that their plans can still be amended and withdrawn, also by commits that were missed."""
        for name in summary.names(repo):
            with suppress(summary.UnreadableRunError):
                if run := runs.read(repo, name):
                    self.started(name, spec := run.spec)
                    if spec.branch in self.plans and not run.ended:
                        self.tips[spec.branch], self.plans[spec.branch][spec.path] = spec.commit, UNKNOWN_BLOB

    @classmethod
    def of_run(cls, run: Run) -> "SeenPlans":
        """One that knows only this run's plan, as the run last read it."""
        spec = run.spec
        seen_plans = cls(runs={spec.path: run.name}, fingerprints={spec.path: [spec.fingerprint]})
        seen_plans.tips[spec.branch], seen_plans.plans[spec.branch] = spec.commit, {spec.path: UNKNOWN_BLOB}
        return seen_plans

    def save(self, repo: Repo) -> None:
        RECORD.write(paths.seen_plans(repo), self)

    def name_of(self, path: str) -> str:
        return self.runs.get(path) or plan_name(path)

    def started(self, name: str, spec: Spec) -> None:
        self.see(spec.path, spec.fingerprint)
        self.runs[spec.path] = name
        if spec.branch in self.plans:  # so that the next daemon sees if it is moved or deleted meanwhile
            self.plans[spec.branch].setdefault(spec.path, UNKNOWN_BLOB)
        self.ignored.pop(spec.path, None)
        self.invalid.pop(name, None)

    def forget(self, name: str) -> None:
        self.runs = {path: run for path, run in self.runs.items() if run != name}
        self.unreadable.pop(name, None)

    def see(self, path: str, mark: str) -> None:
        self.fingerprints[path] = [*(each for each in self.fingerprints.get(path, ()) if each != mark), mark][
            -MOST_VERSIONS:
        ]

    def patterns(self, repo: Repo, watch: Sequence[str]) -> Sequence[str]:
        if not watch and not repo.ref(HEADS + self.default):
            self.default = repo.default_branch()
        return watch or [self.default]

    def watched(self, repo: Repo, watch: Sequence[str]) -> dict[str, str]:
        """The tip of each watched branch."""
        patterns = self.patterns(repo, watch)
        if any(set(pattern) & set("*?[") for pattern in patterns):
            tips = {ref.removeprefix(HEADS): tip for ref, tip in repo.refs(HEADS).items()}
            chosen = (name for name in tips if any(fnmatchcase(name, pattern) for pattern in patterns))
            return {name: tips[name] for name in chosen if not name.startswith(OURS) or name in patterns}
        return {name: tip for name in patterns if (tip := repo.ref(HEADS + name))}

    def changes(
        self, repo: Repo, branch: str, tip: str, fallback: Config | None, authors: Sequence[str]
    ) -> list[PlanChange]:
        """What has happened to plans on `branch` since it was last seen."""
        try:
            config = config_source.config_at(repo, tip)
        except UserError:  # reading the plan reports it
            config = fallback or Config.model_construct()
        before, after = self.plans.get(branch, {}), self._plans_at(repo, config, tip)
        since = last if (last := self.tips.get(branch)) and repo.has(last) else None
        gone = sorted(path for path in before.keys() - after.keys() if not trees.entry(repo, tip, path))
        moves = self._moves(repo, gone, since, tip)
        changes = [
            PlanChange("moved" if p in moves else "deleted", p, branch, tip, moves.get(p, "")) for p in gone
        ]
        self.ignored = {path: why for path, why in self.ignored.items() if path not in gone}
        for path, blob in after.items():
            if before.get(path) == blob:
                continue
            mark = fingerprint(repo.blob(blob))
            source = next((old for old, new in moves.items() if new == path), path)
            again, was = mark in self.fingerprints.get(source, ()), before.get(source)
            if was and repo.has(was) and mark == fingerprint(repo.blob(was)):
                self.ignored |= (
                    {} if source in (path, *self.runs) else {path: "it was only moved"}
                )  # or ticked
            elif again and source not in self.runs:
                self.ignored.setdefault(
                    path, "it was only moved" if source != path else "it was only merged or rebased"
                )
            elif (origin := self._origin(repo, path, tip, branch, source in self.runs, authors))[1]:
                self.ignored |= {} if again else {path: origin[1]}
            elif (
                was and self._is_settled(source) and (why := unasked.only_edited(repo, path, was, blob, tip))
            ):
                self.ignored[path] = why
            else:
                changes.append(PlanChange("written", path, branch, origin[0], again=again))
            self.see(path, mark)
        self.tips[branch], self.plans[branch], self.globs = tip, after, config.plans
        return self._without_a_flood(repo, changes)

    def _is_settled(self, path: str) -> bool:
        """It has no run, and not because it failed to start."""
        return path not in self.runs and self.name_of(path) not in self.invalid

    def _without_a_flood(self, repo: Repo, changes: list[PlanChange]) -> list[PlanChange]:
        """Many plans at once are an import or a move, more often than a wish to spend on them all."""
        new = [each for each in changes if each.kind == "written" and each.path not in self.runs]
        if len(new) > MOST_AT_ONCE:
            new = [each for each in new if not unasked.is_draft(repo, each.commit, each.path)]
        by_commit = Counter(each.commit for each in new)
        held = [each for each in new if by_commit[each.commit] > MOST_AT_ONCE or len(new) > 2 * MOST_AT_ONCE]
        for each in held:
            self.ignored[each.path] = (
                f"{len(new)} plans came at once; `teamgate run {plan_name(each.path)}` starts this one"
            )
        return [each for each in changes if each not in held]

    def _plans_at(self, repo: Repo, config: Config, tip: str) -> dict[str, str]:
        """`run` takes a plan from any path, and that plan can be amended too."""
        entries = ((path, trees.entry(repo, tip, path)) for path in self.runs)
        running = {path: entry.id for path, entry in entries if entry and trees.is_file(entry)}
        return running | plans_at(repo, config, tip)

    def _moves(self, repo: Repo, gone: list[str], since: str | None, tip: str) -> dict[str, str]:
        """Where each plan that is gone now lies, if it does, be that outside the plans' folders."""
        if not gone or not since:
            return {}
        marks = {mark: path for path in gone for mark in self.fingerprints.get(path, ())}
        suffixes = tuple(path.rpartition(".")[2] for path in gone)
        added = [
            each.path
            for each in trees.differences(repo, since, tip)
            if not each.old and each.path.endswith(suffixes)
        ]
        found = ((fingerprint(trees.read(repo, tip, p) or b""), p) for p in added)
        # One that was edited on the way is known by its name.
        renamed = {
            old: new for old in gone if old in self.runs for new in added if plan_name(new) == plan_name(old)
        }
        return renamed | {marks[mark]: path for mark, path in found if mark in marks}

    def _origin(
        self, repo: Repo, path: str, tip: str, branch: str, is_running: bool, authors: Sequence[str]
    ) -> tuple[str, str]:
        """The commit that wrote the plan, and why it counts for nothing, if so."""
        since = [self.tips[branch]] if branch in self.tips else self.tips.values()
        known = [f"^{each}" for each in since if repo.has(each)]
        asked = ("log", "-1", "--no-show-signature", "--no-follow", "--format=%H %ae", tip, *known)
        commit, _, author = os.fsdecode(repo.git(*asked, "--", path)).strip().partition(" ")
        if not commit:
            return tip, "" if is_running else OLD  # a reset, or a wider `plans`
        if author.lower() not in {each.lower() for each in (repo.settings.get("user.email", ""), *authors)}:
            return commit, f"its author, {author}, is neither user.email nor in `authors`"
        if is_running:
            return commit, ""
        on_this_line = repo.git(*asked, "--first-parent", "--", path).startswith(commit.encode())
        verb = repo.brought_by(branch, commit)
        if not on_this_line or verb == "merge":
            return commit, "it was only merged"
        is_fetched = verb in ("pull", "rebase", "reset")
        return commit, unasked.built_elsewhere(repo, path, tip, known, is_fetched=is_fetched)


RECORD = Record("plans", SeenPlans)
