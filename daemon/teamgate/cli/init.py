import argparse
import os

from teamgate import config
from teamgate.cli.terminal import say
from teamgate.config import Config, Sandbox
from teamgate.errors import UserError
from teamgate.git import trees
from teamgate.git.repo import HEADS, Repo
from teamgate.sandbox.backends import backend_for
from teamgate.setup import clone, health, sandbox_trial, teamrc, trial
from teamgate.setup.checks import hooks
from teamgate.setup.diagnosis import Diagnosis
from teamgate.setup.survey import Survey

NEXT = """\
  teamgate up               # start the daemon
  teamgate new my-feature   # write a starter plan; fill it in and commit it
  teamgate status --watch   # follow the run"""


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    repo.require_support()
    own = clone.without_sandbox(clone.settings(repo)) if args.no_sandbox else clone.settings(repo)
    present = _present(repo)
    head = repo.resolve("HEAD")
    needed = sandbox_trial.private_sources(repo, Sandbox(), head) if head and present is None else []
    data = teamrc.draft(repo, Survey.of(repo), needed).encode() if present is None else present
    loaded = config.load(data, own)
    if trouble := backend_for(loaded.sandbox).unavailable():
        raise UserError(trouble)
    if args.no_sandbox:
        (repo.git_dir / config.CLONE_FILE).write_bytes(own)
        say(f"Turned the sandbox off for this clone, in {repo.git_dir / config.CLONE_FILE}.")
    if present is None:
        (repo.project / config.FILE).write_bytes(data)
    clone.prepare(repo, loaded)
    say(
        f"Wrote {config.FILE}." if present is None else f"Kept the {config.FILE} that is here.",
        *_summary(loaded),
        "",
    )
    diagnoses = [
        health.of_identity(repo),
        sandbox_trial.of_sandbox(repo, loaded.sandbox),
        *health.of_agents(repo, loaded),
    ]
    say(*map(str, diagnoses))
    if present is None:
        diagnoses += _try_checks(repo, loaded, needed)
    say("", "Next:")
    if any(each.mark == "FAIL" for each in diagnoses):
        say("  teamgate doctor           # once you have mended what says FAIL")
    elif present is not None:
        say("  teamgate doctor           # try the gates in this clone")
    if health.is_uncommitted(repo):
        path = os.path.relpath(repo.project / config.FILE)
        say(f'  git add {path} && git commit -m "Set up teamgate" {path}')
    say(NEXT)
    return 0


def _present(repo: Repo) -> bytes | None:
    """The project's `.teamrc`, also if only a commit has it."""
    path = repo.project / config.FILE
    if path.is_file():
        return path.read_bytes()
    if path.exists() or path.is_symlink():
        raise UserError(f"{path} is not a file; move it away")
    for commit in filter(None, (repo.resolve("HEAD"), repo.ref(HEADS + repo.default_branch()))):
        if (data := trees.read(repo, commit, config.FILE)) is not None:
            return data
    if repo.bare:
        raise UserError(f"there is no checkout here; run `teamgate init` in one, and push its {config.FILE}")
    return None


def _summary(loaded: Config) -> list[str]:
    reviewers = dict.fromkeys(loaded.agent_name(review.agent) for review in loaded.review)
    caps = loaded.limits.model_dump(exclude={"gates", "agents"}, exclude_none=True)
    rows = {
        "plans": f"{', '.join(loaded.plans)} on {', '.join(loaded.watch) or 'the default branch'}",
        "builds": loaded.agent_name(loaded.team.teammate),
        "reviews": ", ".join(reviewers) or "none: work lands with no review",
        "setup": loaded.setup,
        "gates": ", ".join(gate.name for gate in loaded.gate),
        "limits": ", ".join(f"{cap:,.10g} {unit.replace('_', ' ')}" for unit, cap in caps.items()),
    }
    return [
        *(f"  {name:<9}{value}" for name, value in rows.items() if value),
        "Plans that are here already start nothing. `git log` now shows teamgate's evidence.",
    ]


def _try_checks(repo: Repo, loaded: Config, needed: list[str]) -> list[Diagnosis]:
    diagnoses = []

    def tell(diagnosis: Diagnosis) -> None:
        diagnoses.append(diagnosis)
        say(str(diagnosis))

    for hook in hooks.out_of_reach(Survey.of(repo), hooks.folder(repo)):
        tell(Diagnosis("note", "hook", f"teamgate runs no hooks; add what {hook} checks as a [[gate]]"))
    if loaded.gate:
        say("Trying the gates on a clean checkout. Ctrl-C skips this.")
    sandbox = trial.try_gates(repo, loaded, repo.resolve("HEAD"), tell, may_add=True)
    if more := [host for host in sandbox.hosts if host not in loaded.sandbox.hosts]:
        (repo.project / config.FILE).write_text(teamrc.draft(repo, Survey.of(repo), [*needed, *more]))
    if needed or more:
        tell(
            Diagnosis(
                "note", "network", f"{config.FILE} lets agents and gates reach {', '.join(needed + more)}"
            )
        )
    return diagnoses
