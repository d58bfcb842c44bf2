"""What a note says, and whether it proves a commit. Landing and `verify` ask the same question here."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from teamgate.engine.state import GateResult, ReviewResult
from teamgate.evidence import notes
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.redaction import by_rules
from teamgate.text import one_line, plain, tail

NOTE_OUTPUT = 1500  # characters of a red gate's output; the run's ref has more


@dataclass(frozen=True, slots=True)
class LandedRecord:
    """The `[[landed]]` entry: what this commit had to pass."""

    plan: str
    task: str
    base: str
    spec: str  # the commit whose plan and `.teamrc` said what it had to pass
    intent: str  # the start of the hash of the task
    gates: list[str]  # see `gate_label`
    reviews: list[str]
    sandbox: bool
    removes_tests: bool
    format: int = 1  # of the entry itself, as its note may have been started by an older teamgate

    def entry(self) -> dict[str, Any]:
        """Without the keys that have their default, so that a new key voids no older signature."""
        values = asdict(self)
        return {each.name: values[each.name] for each in fields(self) if values[each.name] != each.default}

    def statement(self, commit: str) -> str:
        """What a signature covers. The commit's id fixes its tree, its parent and so its change."""
        return json.dumps({"teamgate": self.format, "commit": commit, **self.entry()}, sort_keys=True) + "\n"


def record_in(note: Mapping[str, Any]) -> LandedRecord | None:
    """Raises one of MALFORMED if someone else wrote the entry, and wrote it badly."""
    if not note.get("landed"):
        return None
    record = LandedRecord(**{key: value for key, value in note["landed"][-1].items() if key != "signature"})
    if not all(re.fullmatch("[0-9a-f]{40}", id) for id in (record.base, record.spec)):
        raise ValueError("`base` and `spec` must be full commit ids")
    return replace(record, plan=str(record.plan))


def gate_label(name: str, command: str) -> str:
    return f"{name}: {by_rules(command)}" if command else name


def gate_item(result: GateResult, sandbox: bool) -> notes.Item:
    values = {
        "name": result.name,
        "run": by_rules(result.command),
        "result": result.result,
        "tree": result.tree,
        "stage": "" if result.stage == "task" else result.stage,
        "seconds": round(result.seconds, 2) if result.command else "",
        "sandbox": False if result.command and not sandbox else "",
        "output": tail(plain(result.output), NOTE_OUTPUT),
    }
    return "gate", {key: value for key, value in values.items() if value != ""}


def review_item(review: ReviewResult) -> notes.Item:
    values = {
        "name": review.name,
        "verdict": review.verdict,
        "change": review.change,
        "intent": review.task_hash[:16],
        "stage": "final" if review.stage == "final" else "",
        "findings": [one_line(f"{finding.severity}: {finding}") for finding in review.findings],
        "refuted": [one_line(f"{each.finding} ({each.evidence})") for each in review.dismissed],
        "error": one_line(review.error),
    }
    # These do not decide whether this commit may land, so they stand apart from the reviews that do.
    aside = review.verdict != "approve" and (review.stage == "final" or not review.required)
    return "objection" if aside else "review", {key: value for key, value in values.items() if value}


def missing_evidence(repo: Repo, commit: str, note: Mapping[str, Any], record: LandedRecord) -> str:
    """What `note` lacks to prove `commit`, or the empty string."""
    parents = repo.parents(commit)
    if len(parents) != 1:
        return "it is not a plain commit with one parent"
    tree = repo.tree_of(commit)
    change = trees.change_id(list(trees.differences(repo, parents[0], commit)))
    # The newest entry counts. Entries of other stages come after landing, and judge other things.
    gates = {
        gate_label(gate["name"], gate.get("run", "")): gate["result"]
        for gate in note.get("gate", ())
        if gate["tree"] == tree and "stage" not in gate
    }
    reviews = {
        review["name"]: review["verdict"]
        for review in note.get("review", ())
        if (review["change"], review.get("intent"), review.get("stage")) == (change, record.intent, None)
    }
    if note.get("gate") and not any(gate["tree"] == tree for gate in note["gate"]):
        return "its note is for another tree, so it was amended or rebased after it was judged"
    missing = [
        f"no pass of the gate `{label}` for its tree" for label in record.gates if gates.get(label) != "pass"
    ]
    missing += [
        f"no {name} approval for its change" for name in record.reviews if reviews.get(name) != "approve"
    ]
    return "; ".join(missing)
