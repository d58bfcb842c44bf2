"""What `.teamrc` asked of a commit. A note does not get to say for itself that little was asked."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from teamgate import config
from teamgate.config import Config
from teamgate.engine.review import listed_for
from teamgate.engine.state import Run
from teamgate.errors import ConfigError
from teamgate.evidence import proof
from teamgate.evidence.proof import LandedRecord
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.store import config_source
from teamgate_gates import built_in

Entries = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Requirements:
    repo: Repo
    fork: str  # the commit beneath the branch
    trusted: str | None = None  # `--base`
    run: Run | None = None

    def judge(self, commit: str, record: LandedRecord, exceptions: Entries) -> tuple[Config | None, str]:
        """The config whose requirements `record` meets, or what it leaves out."""
        source = self._source(record)
        for own in self._own_configs(commit, source):
            if not any(self._lacks(own, commit, record, exceptions)):
                return own, ""
        try:
            committed = _checks_at(self.repo, source)
        except ConfigError as error:
            return None, f"what was asked of it at {source[:12]} cannot be read: {error}"
        if lack := next(self._lacks(committed, commit, record, exceptions), ""):
            remedy = (
                "" if source == record.spec else f"; if {record.spec[:12]} changed that, push it and fetch it"
            )
            return None, f"its note leaves out {lack}, which .teamrc at {source[:12]} asks for{remedy}"
        return committed, ""

    def _own_configs(self, commit: str, source: str) -> Iterator[Config]:
        """With this clone's teamgate.toml: as it was when the commit landed here, and as it is."""
        if self.run and any(work.commit == commit for work in self.run.tasks.values()):
            yield self.run.config
        with suppress(ConfigError):
            yield config_source.config_at(self.repo, source)

    def _source(self, record: LandedRecord) -> str:
        """A note may name a later `.teamrc`, as after an amendment, but not an older one or a stranger's."""
        repo, spec = self.repo, record.spec
        is_later = repo.resolve(spec) == spec and repo.contains(spec, self.fork)
        return spec if is_later and repo.contains(self.trusted or spec, spec) else self.fork

    def _lacks(
        self, settings: Config, commit: str, record: LandedRecord, exceptions: Entries
    ) -> Iterator[str]:
        paths = [each.path for each in trees.differences(self.repo, self.repo.parents(commit)[0], commit)]
        commands = (proof.gate_label(gate.name, gate.run) for gate in settings.gate if gate.stage == "task")
        yield from (
            f"the gate `{label}`"
            for label in (*built_in.required_in(record.format), *commands)
            if label not in record.gates
        )
        for review in listed_for(settings, "task", paths):
            if review.required and review.name not in record.reviews:
                yield f"the {review.name} review"
        yield from proof.against_config(settings, exceptions)


def _checks_at(repo: Repo, commit: str) -> Config:
    """Only the checks: the agents may have been set up in another clone's teamgate.toml."""
    data = trees.read(repo, commit, config.FILE)
    table = {"review": []} if data is None else config.parse(data, config.FILE)
    table = {key.lower(): value for key, value in table.items()}
    checks: dict[str, Any] = {key: table[key] for key in ("gate", "review", "setup") if key in table}
    if isinstance(reviews := checks.get("review"), list):
        checks["review"] = [{key: each[key] for key in each if key.lower() != "agent"} for each in reviews]
    if isinstance(team := table.get("team"), dict):
        checks["team"] = {key: value for key, value in team.items() if key.lower() == "exceptions"}
    return config.validate(checks | {"agents": {"unused": {"kind": "claude"}}})
