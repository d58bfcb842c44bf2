"""What a note says, and whether it proves a commit. Landing and `verify` ask the same question here."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from teamgate.config import Config
from teamgate.engine.exceptions import needs_more_than_review, sees
from teamgate.engine.state import ExceptionResult, GateResult, ReviewResult, flag_id
from teamgate.evidence import notes
from teamgate.git import changes, trees
from teamgate.git.repo import Repo
from teamgate.redaction import by_rules
from teamgate.text import one_line, plain, tail
from teamgate_gates.change import Flag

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
    exceptions: tuple[str, ...] = ()  # the id of each that had to be allowed
    appended: tuple[str, ...] = ()  # see `changes.change_id`
    format: int = 1  # of the entry itself, as its note may have been started by an older teamgate

    def entry(self) -> dict[str, Any]:
        """Without the keys that have their default, so that a new key voids no older signature."""
        values = asdict(self)
        defaults = {each.name: each.default for each in fields(self)}
        return {key: value for key, value in values.items() if value != defaults[key]}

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
    return replace(
        record, plan=str(record.plan), exceptions=tuple(record.exceptions), appended=tuple(record.appended)
    )


def gate_label(name: str, command: str) -> str:
    return f"{name}: {by_rules(command)}" if command else name


def gate_item(result: GateResult, sandbox: bool, ruled: Sequence[ExceptionResult] = ()) -> notes.Item:
    """A gate with exceptions has passed if `ruled` lifts them all, and has failed otherwise."""
    outcome: str = result.result
    if outcome == "exception":
        lifted = {each.exception.id for each in ruled if each.allowed_by}
        outcome = "pass" if all(each.id in lifted for each in result.exceptions) else "fail"
    values = {
        "name": result.name,
        "run": by_rules(result.command),
        "result": outcome,
        "tree": result.tree,
        "stage": "" if result.stage == "task" else result.stage,
        "round": result.attempt if result.stage == "final" else "",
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
        "round": review.attempt if review.stage == "final" else 0,
        "advisory": not review.required,
        "error": one_line(review.error),
        "allowed": list(review.allowed),
    }
    # These do not decide whether this commit may land, so they stand apart from the reviews that do.
    aside = review.verdict != "approve" and (review.stage == "final" or not review.required)
    return "objection" if aside else "review", {key: value for key, value in values.items() if value}


def exception_item(result: ExceptionResult, is_final: bool = False) -> notes.Item:
    found = result.exception
    values = {
        "id": found.id,
        "kind": found.kind,
        "gate": found.gate,
        "file": plain(found.file),
        "claim": one_line(found.claim),
        "change": result.change,
        "stage": "final" if is_final else "",
        "allowed_by": list(result.allowed_by),
        "reviews": list(result.reviews) if result.allowed_by else [],
        "reason": one_line(result.reason)[:NOTE_OUTPUT],
        "evidence": one_line(result.evidence)[:NOTE_OUTPUT],
    }
    return "exception", {key: value for key, value in values.items() if value or key == "allowed_by"}


def flag_item(flag: Flag, reviews: Sequence[ReviewResult]) -> notes.Item:
    reasons = "; ".join(filter(None, (review.settled.get(flag_id(flag)) for review in reviews)))
    values = {"kind": flag.kind, "file": flag.file, "claim": flag.claim, "reason": reasons}
    return "flag", {key: one_line(value)[:NOTE_OUTPUT] for key, value in values.items() if value}


def final_stage(note: Mapping[str, Any], tree: str, config: Config | None) -> list[str] | None:
    """What stands against a tip from its final stage. None if its note tells of none."""
    ran = [gate for gate in note.get("gate", ()) if gate["tree"] == tree and gate.get("stage") == "final"]
    last = max((gate.get("round", 0) for gate in ran), default=0)  # a gate may have been replaced since
    gates = {
        gate_label(gate["name"], gate.get("run", "")): gate["result"]
        for gate in ran
        if gate.get("round", 0) == last
    }
    advisory = {each.name for each in config.review if not each.required} if config else set()
    entries = (*note.get("objection", ()), *note.get("review", ()))
    final = [each for each in entries if each.get("stage") == "final" and not each.get("advisory")]
    reviews = {each["name"]: each for each in sorted(final, key=lambda each: each.get("round", 0))}
    faults = [f"the final gate `{label}` did not pass" for label, result in gates.items() if result != "pass"]
    for name, each in reviews.items():
        if each["verdict"] != "approve" and name not in advisory:
            why = "; ".join(each.get("findings", ())) or each.get("error", "")
            faults.append(f"the final {name} review did not approve: {why}")
    return faults if gates or reviews else None


def exceptions_in(note: Mapping[str, Any], record: LandedRecord) -> list[Mapping[str, Any]]:
    """The newest entry for each exception of the landed change that has one."""
    newest = {each["id"]: each for each in note.get("exception", ()) if "stage" not in each}
    return [newest[id] for id in record.exceptions if id in newest]


def missing_evidence(repo: Repo, commit: str, note: Mapping[str, Any], record: LandedRecord) -> str:
    """What `note` lacks to prove `commit`, or the empty string."""
    parents = repo.parents(commit)
    if len(parents) != 1:
        return "it is not a plain commit with one parent"
    tree = repo.tree_of(commit)
    change = changes.change_id(repo, list(trees.differences(repo, parents[0], commit)), record.appended)
    # The newest entry counts. Entries of other stages come after landing, and judge other things.
    gates = {
        gate_label(gate["name"], gate.get("run", "")): gate["result"]
        for gate in note.get("gate", ())
        if gate["tree"] == tree and "stage" not in gate
    }
    reviews = {
        review["name"]: review
        for review in note.get("review", ())
        if (review["change"], review.get("intent"), review.get("stage")) == (change, record.intent, None)
    }
    if note.get("gate") and not any(gate["tree"] == tree for gate in note["gate"]):
        return "its note is for another tree, so it was amended or rebased after it was judged"
    missing = [
        f"no pass of the gate `{label}` for its tree" for label in record.gates if gates.get(label) != "pass"
    ]
    missing += [
        f"no {name} approval for its change"
        for name in record.reviews
        if reviews.get(name, {}).get("verdict") != "approve"
    ]
    entries = {each["id"]: each for each in exceptions_in(note, record) if each["change"] == change}
    missing += [
        f"no allowance of the exception {id}"
        for id in record.exceptions
        if id not in entries or not _is_lifted(entries[id], reviews)
    ]
    return "; ".join(missing)


def _is_lifted(entry: Mapping[str, Any], reviews: Mapping[str, Mapping[str, Any]]) -> bool:
    if entry["allowed_by"] == ["person"]:
        return True
    judges = ["reviewer", "skeptic"] if needs_more_than_review(entry["kind"]) else ["reviewer"]
    agree = [entry["id"] in reviews.get(name, {}).get("allowed", ()) for name in entry.get("reviews", ())]
    return entry["allowed_by"] == judges and bool(agree) and all(agree)


def against_config(config: Config, entries: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """What `.teamrc` asks for these exceptions, and they lack."""
    for entry in (each for each in entries if each["allowed_by"] != ["person"]):
        if config.team.exceptions == "person" and needs_more_than_review(entry["kind"]):
            yield f"your own allowance of the exception {entry['id']}"
        for review in config.review:
            is_asked = review.stage != "final" and sees(review, entry.get("file", ""))
            if is_asked and review.name not in entry.get("reviews", ()):
                yield f"the {review.name} review's allowance of the exception {entry['id']}"
