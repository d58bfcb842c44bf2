"""Where the config is read from."""

from contextlib import suppress

from teamgate import config
from teamgate.config import Config
from teamgate.errors import ConfigError
from teamgate.git import trees
from teamgate.git.repo import HEADS, OURS, Repo
from teamgate.store import agent_settings, summary


def config_at(repo: Repo, commit: str) -> Config:
    if (data := trees.read(repo, commit, config.FILE)) is None and not _clone_data(repo):
        raise ConfigError(
            f"commit {commit[:12]} has no {config.FILE}; run `teamgate init` and commit the file it writes"
        )
    return agent_settings.with_repositorys(repo, commit, config.load(data or b"", _clone_data(repo)))


def users_head(repo: Repo) -> tuple[str | None, str]:
    """The user's own commit, and its branch.

    A task's branch holds an old plan and perhaps a `.teamrc` that a teammate wrote. So for a user who is
    looking at one, it is the branch that the run came from. A bare repository's HEAD may name no branch.
    """
    branch, head = repo.default_branch() if repo.bare else repo.current_branch(), repo.resolve("HEAD")
    if head and not branch:
        holders = [ref.removeprefix(HEADS) for ref in repo.refs("--contains", head, HEADS)]
        branch = holders[0] if holders and all(name.startswith(OURS) for name in holders) else ""
    if branch.startswith(OURS) and summary.exists(repo, name := branch.split("/")[1]):
        source = ""
        with suppress(summary.UnreadableRunError):
            source = (summary.header(repo, name) or {}).get("source", "")
        branch = source if repo.ref(HEADS + source) else repo.default_branch()
        if branch.startswith(OURS):
            raise ConfigError(f"{branch} is teamgate's own branch; switch to one of yours")
    return repo.ref(HEADS + branch) if branch else head, branch


def users_config(repo: Repo) -> Config:
    """What `up` and `run` accept: HEAD's. An uncommitted file counts only until there is a committed one."""
    head, working = users_head(repo)[0], repo.project / config.FILE
    if head and trees.entry(repo, head, config.FILE):
        return config_at(repo, head)
    if working.is_file() and head == repo.resolve("HEAD"):
        return config.load(working.read_bytes(), _clone_data(repo))
    if fallback := repo.ref(HEADS + repo.default_branch()) or head:
        return config_at(repo, fallback)
    raise ConfigError(
        f"this repository has no {config.FILE}; run `teamgate init` and commit the file it writes"
    )


def _clone_data(repo: Repo) -> bytes:
    path = repo.git_dir / config.CLONE_FILE
    return path.read_bytes() if path.is_file() else b""
