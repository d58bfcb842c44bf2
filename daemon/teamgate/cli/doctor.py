import argparse

from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import HEADS, Repo
from teamgate.setup import clone, health, trial
from teamgate.setup.diagnosis import Diagnosis


def run(args: argparse.Namespace) -> int:
    failed: list[str] = []

    def tell(*diagnoses: Diagnosis) -> None:
        failed.extend(each.subject for each in diagnoses if each.mark == "FAIL")
        say(*map(str, diagnoses))

    repo = Repo.find()
    tell(*health.of_git(repo))
    try:
        config = clone.current(repo)
    except UserError as error:
        tell(Diagnosis("FAIL", "config", str(error)))
    else:
        tell(*health.of_config(repo, config), health.of_sandbox(config), *health.of_agents(repo, config))
        tell(*health.of_shipping(repo, config))
        if {"git", "sandbox"}.isdisjoint(failed):
            base = repo.resolve("HEAD") or repo.ref(HEADS + repo.default_branch())
            try:
                trial.try_gates(repo, config, base, tell)
            except UserError as error:  # no checkout can be made, as when a submodule lacks its commit
                tell(Diagnosis("FAIL", "gates", str(error)))
    say("", f"To mend: {', '.join(failed)}." if failed else "Ready for a plan.")
    return 1 if failed else 0
