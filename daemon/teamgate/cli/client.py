"""How a command reaches the service: through the one that is up, or by being it for a while."""

import os
from collections.abc import Callable
from pathlib import Path

from teamgate import redaction
from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.service import requests
from teamgate.service.requests import Request
from teamgate.store import lock


def ask(
    repo: Repo,
    request: Request,
    on_reply: Callable[[str], None] = lambda _: None,
    kind: lock.Kind = "one-shot",
) -> str:
    """With no service up, this returns only when the work that the request set going has ended."""
    while (held := lock.acquire(repo, kind)) is None:
        if (reply := requests.send(repo, request)) is not None:
            on_reply(reply)
            return reply
    with held:
        from teamgate.service.loop import serve

        return serve(repo, kind, request, on_reply)


def plan_argument(repo: Repo, given: str) -> str:
    """A path as typed becomes one from the repository's root. A run's name stays as it is."""
    path = Path(os.path.abspath(given))  # noqa: PTH100 (the plan itself may be a link)
    path = path.parent.resolve() / path.name
    if repo.bare or not (path.is_file() or "/" in given):
        return given
    if not path.is_relative_to(repo.project):
        raise UserError(f"{given} is outside this repository; copy it in and commit it")
    return str(path.relative_to(repo.project))


def head(repo: Repo) -> tuple[str, str]:

    from teamgate.store.config_source import users_head

    commit, branch = users_head(repo)
    if commit is None:
        raise UserError("this repository has no commit yet; commit your project and a plan first")
    return commit, branch


def accepted_config(repo: Repo) -> dict[str, object]:
    """What the user accepts by typing `up` or `run`."""
    from teamgate.config import LARGE_TEAM
    from teamgate.store.config_source import users_config

    repo.require_support()
    redaction.require_rules()
    config = users_config(repo)
    if config.team.size > LARGE_TEAM:
        say(f"team.size is {config.team.size}. Above {LARGE_TEAM}, more teammates tend to do worse.")
    return config.trusted().model_dump(mode="json")
