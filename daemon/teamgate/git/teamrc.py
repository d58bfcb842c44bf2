"""Where the config is read from."""

from teamgate import config
from teamgate.config import Config
from teamgate.errors import ConfigError
from teamgate.git import trees
from teamgate.git.repo import HEADS, Repo


def config_at(repo: Repo, commit: str) -> Config:
    if (data := trees.read(repo, commit, config.FILE)) is None and not _clone_data(repo):
        raise ConfigError(
            f"commit {commit[:12]} has no {config.FILE}; run `teamgate init` and commit the file it writes"
        )
    return config.load(data or b"", _clone_data(repo))


def users_config(repo: Repo) -> Config:
    """What `up` and `run` accept: HEAD's. An uncommitted file counts only until there is a committed one."""
    head, working = repo.resolve("HEAD"), repo.project / config.FILE
    if head and trees.entry(repo, head, config.FILE):
        return config_at(repo, head)
    if working.is_file():
        return config.load(working.read_bytes(), _clone_data(repo))
    if fallback := repo.ref(HEADS + repo.default_branch()) or head:
        return config_at(repo, fallback)
    raise ConfigError(
        f"this repository has no {config.FILE}; run `teamgate init` and commit the file it writes"
    )


def _clone_data(repo: Repo) -> bytes:
    path = repo.git_dir / config.CLONE_FILE
    return path.read_bytes() if path.is_file() else b""
