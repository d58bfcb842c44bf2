"""The forge behind a remote."""

from collections.abc import Callable
from pathlib import Path

from teamgate.config import Ship
from teamgate.ship.forges import auth
from teamgate.ship.forges.address import locate
from teamgate.ship.forges.api import Api
from teamgate.ship.forges.base import Forge
from teamgate.ship.forges.gitea import Gitea
from teamgate.ship.forges.github import GitHub
from teamgate.ship.forges.gitlab import GitLab
from teamgate.ship.push import Remote, ShipError

KINDS: dict[str, Callable[[Api], Forge]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}


def connect(remote: Remote, ship: Ship) -> Forge:
    address = locate(remote.url, ship)
    login, certificates = auth.find(address, remote), remote.repo.settings.get("http.sslcainfo")
    try:
        return KINDS[address.kind](Api(address, login, certificates and str(Path(certificates).expanduser())))
    except OSError as error:
        raise ShipError(f"git's http.sslCAInfo cannot be read ({error}); mend that setting") from error
