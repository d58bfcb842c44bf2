"""Whether git, the config, the sandbox and the agents are fit for a run. No model is called."""

import shutil
from collections.abc import Iterator

from teamgate import config
from teamgate.agents import registry
from teamgate.config import Config
from teamgate.errors import UserError
from teamgate.evidence import signing
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.service.seen_plans import SeenPlans
from teamgate.setup.diagnosis import Diagnosis
from teamgate.ship.forges import auth
from teamgate.ship.forges.address import locate
from teamgate.ship.push import Remote, ShipError

NO_VENDOR = (
    "No agent CLI is on PATH. Install Claude Code, Codex or Gemini CLI, log in, and set `kind` to match;\n"
    'or use any other program, with kind = "acp" or "command". `teamgate demo` needs none.'
)


def of_git(repo: Repo) -> Iterator[Diagnosis]:
    try:
        repo.require_support()
        yield Diagnosis("ok", "git", repo.git("version").decode().strip().removeprefix("git "))
    except UserError as error:
        yield Diagnosis("FAIL", "git", str(error))
    yield of_identity(repo)
    if signing.signs_evidence(repo):
        try:
            signing.sign(repo, "teamgate doctor\n")
            yield Diagnosis("ok", "signing", "works without a prompt")
        except UserError as error:
            yield Diagnosis("FAIL", "signing", str(error))
    if _uses_lfs(repo):
        if shutil.which("git-lfs") and "filter.lfs.smudge" in repo.settings:
            yield Diagnosis("ok", "LFS", "set up")
        else:
            yield Diagnosis(
                "FAIL", "LFS", "used here, but not set up; install git-lfs and run `git lfs install`"
            )


def of_identity(repo: Repo) -> Diagnosis:
    if repo.settings.get("user.email"):
        return Diagnosis("ok", "identity", "{} <{}>".format(*repo.identity))
    remedy = "run `git config --global user.email you@example.com`"
    return Diagnosis("FAIL", "identity", f"user.email is not set, so no plan counts as yours; {remedy}")


def is_uncommitted(repo: Repo) -> bool:
    """Whether the checkout has another `.teamrc` than HEAD."""
    head = repo.resolve("HEAD")
    is_tracked = head and trees.entry(repo, head, config.FILE)
    return (repo.project / config.FILE).is_file() and (not is_tracked or repo.is_edited(config.FILE))


def of_config(repo: Repo, loaded: Config) -> Iterator[Diagnosis]:
    if is_uncommitted(repo):
        yield Diagnosis(
            "note", "config", f"{config.FILE} is valid, but a run reads the committed one; commit it"
        )
    else:
        yield Diagnosis("ok", "config", "valid")
    if repo.resolve("HEAD") and not SeenPlans().watched(repo, loaded.watch):
        yield Diagnosis(
            "FAIL", "watch", f"no branch here is {' or '.join(loaded.watch)}; mend `watch` in {config.FILE}"
        )


def of_agents(repo: Repo, loaded: Config) -> Iterator[Diagnosis]:
    for name, agent in loaded.agents.items():
        if not (trouble := registry.unavailable(agent, repo.project)):
            found = "program and login" if registry.vendor(agent) else "program"
            yield Diagnosis("ok", f"agent {name}", f"{found} found")
        else:
            is_lost = not agent.command and not registry.installed()
            yield Diagnosis("FAIL", f"agent {name}", f"{trouble}\n{NO_VENDOR}" if is_lost else trouble)


def of_shipping(repo: Repo, loaded: Config) -> Iterator[Diagnosis]:
    """What can be told without asking the remote."""
    if not loaded.ship.push:
        return
    try:
        remote = Remote(repo, loaded.ship.remote)
        said = f"pushes to {remote.name}"
        if loaded.ship.pull_request:
            address = locate(remote.url, loaded.ship)
            said += f"; pull requests at {address.site}, login from {auth.find(address, remote).source}"
    except ShipError as error:
        yield Diagnosis("FAIL", "ship", str(error))
    except ValueError:
        yield Diagnosis("FAIL", "ship", "an address cannot be read; check the remote's URL and ship.api")
    else:
        yield Diagnosis("ok", "ship", said)


def _uses_lfs(repo: Repo) -> bool:
    if (head := repo.resolve("HEAD")) is None:
        return False
    attributes = (path for path in trees.files(repo, head) if path.endswith(".gitattributes"))
    return any(b"filter=lfs" in (trees.read(repo, head, path) or b"") for path in attributes)
