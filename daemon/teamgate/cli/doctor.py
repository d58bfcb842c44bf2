import argparse

from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import HEADS, Repo
from teamgate.setup import agents, clone, health, sandbox_trial, trial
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
        tell(
            *health.of_config(repo, config),
            sandbox_trial.of_sandbox(repo, config.sandbox),
            *health.of_agents(repo, config),
        )
        tell(*agents.in_detail(repo, config))
        tell(*health.of_shipping(repo, config))
        if {"git", "sandbox"}.isdisjoint(failed):
            base = repo.resolve("HEAD") or repo.ref(HEADS + repo.default_branch())
            needed = sandbox_trial.private_sources(repo, config.sandbox, base) if base else []
            if config.sandbox.enabled and (refusal := config.sandbox.refusal(needed)):
                tell(Diagnosis("note", "packages", refusal.replace("refused", "would refuse", 1)))
            try:
                trial.try_gates(repo, config, base, tell)
            except UserError as error:  # no checkout can be made, as when a submodule lacks its commit
                tell(Diagnosis("FAIL", "gates", str(error)))
    say("", f"To mend: {', '.join(failed)}." if failed else "Ready for a plan.")
    return 1 if failed else 0
