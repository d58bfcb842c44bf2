"""From git alone: does every commit of a branch carry passing evidence for its own tree and change?"""

from dataclasses import dataclass, fields
from pathlib import Path

from teamgate.config import Config
from teamgate.engine.reviewing import roster
from teamgate.errors import UserError
from teamgate.git import evidence, notes, signing, trees
from teamgate.git.evidence import Claim
from teamgate.git.repo import Repo
from teamgate.git.teamrc import config_at

ALWAYS = ("changed", "ownership", "protected", "tests-kept", "secrets", "markers")
MOST_STRANGERS = 10


@dataclass(frozen=True, slots=True)
class Checked:
    commit: str
    claim: Claim | None
    fault: str  # empty if it is proven


def verify(repo: Repo, tip: str, base: str | None = None, signers: Path | None = None) -> list[Checked]:
    """Oldest first. Without `base`, the run's base is the one that the notes name."""
    checked: list[Checked] = []
    commit, claims = tip, list[Claim]()
    while not (repo.contains(base, commit) if base else claims and commit == claims[0].base):
        checked.append(each := _check(repo, commit, signers))
        if each.claim and claims and not base and each.claim.base != claims[0].base:
            checked[-1] = Checked(commit, each.claim, "its note names another base than those after it")
        claims += filter(None, [each.claim])
        parents = repo.parents(commit)
        # A branch that teamgate never made would otherwise be listed back to its root.
        if (
            not parents
            or not repo.has(parents[0])
            or sum(not each.claim for each in checked) > MOST_STRANGERS
        ):
            checked[-1] = Checked(commit, each.claim, each.fault or "the run's base is not beneath it")
            break
        commit = parents[0]
    return checked[::-1]


def _check(repo: Repo, commit: str, signers: Path | None) -> Checked:
    try:
        note = notes.read(repo, commit)
        if note.get("format", notes.FORMAT) != notes.FORMAT:
            return Checked(commit, None, "its note is of a newer format; upgrade teamgate")
        if not note.get("landed"):
            return Checked(commit, None, "no note says that teamgate landed it")
        landed = note["landed"][-1]
        claim = Claim(**{each.name: landed[each.name] for each in fields(Claim)})
        fault = evidence.shortfall(repo, commit, note, claim) or _lowered_bar(repo, commit, claim)
        if signers and not signing.is_signed(
            repo, claim.statement(commit), landed.get("signature", ""), signers
        ):
            fault = fault or f"its evidence is not signed by a key in {signers}"
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        return Checked(commit, None, f"its note cannot be read: {error!r}")
    return Checked(commit, claim, fault)


def _lowered_bar(repo: Repo, commit: str, claim: Claim) -> str:
    """A note does not get to say for itself that little was asked of it."""
    gates, reviews = list(ALWAYS), []
    if settings := config_of(repo, claim):
        paths = [each.path for each in trees.differences(repo, repo.parents(commit)[0], commit)]
        gates += [evidence.gate_label(gate.name, gate.run) for gate in settings.gate if gate.stage == "task"]
        reviews += [review.name for review in roster(settings, "task", paths) if review.required]
    missing = [f"the gate `{label}`" for label in gates if label not in claim.gates]
    missing += [f"the {name} review" for name in reviews if name not in claim.reviews]
    return f"its note leaves out {missing[0]}, which .teamrc asks for" if missing else ""


def config_of(repo: Repo, claim: Claim) -> Config | None:
    """The `.teamrc` that set the bar, if this clone has its commit, with this clone's own overrides."""
    try:
        return config_at(repo, claim.spec) if repo.has(claim.spec) else None
    except UserError:
        return None
