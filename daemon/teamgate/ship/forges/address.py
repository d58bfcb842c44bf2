"""From a remote's URL and `[ship]`: which forge it is, where its API is, and the project's name there."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from teamgate.config import Ship
from teamgate.ship.push import ShipError

_API = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
_WORDS = {"github": r"github|\.ghe\.com$", "gitlab": "gitlab", "gitea": r"gitea|forgejo|^codeberg\.org$"}
_PUBLIC = re.compile(r"(?:www\.|ssh\.|altssh\.)?(github\.com|gitlab\.com|codeberg\.org|[\w-]+\.ghe\.com)")
_GITHUB_CLOUD = r"github\.com|[\w-]+\.ghe\.com"  # these have their API on a host of its own


@dataclass(frozen=True, slots=True)
class Address:
    kind: str
    api: str
    project: str

    @property
    def site(self) -> str:
        """The origin whose login the API takes."""
        return re.sub(rf"^https://api\.({_GITHUB_CLOUD})$", r"https://\1", origin(self.api))


def origin(url: str) -> str:
    """Scheme, host and port, in one spelling. A bare host means HTTPS."""
    parts = urlsplit(url if "://" in url else f"https://{url}")
    usual = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower().removesuffix(usual)}"


def locate(url: str, ship: Ship) -> Address:
    site, path = _split(url)
    api = ship.api.rstrip("/")
    if api and not re.fullmatch(r"https?://[^/@\s]+(/[^\s?#]*)?", api):
        raise ShipError("ship.api is not a plain address; write it as https://HOST/api/v1, with no login")
    host = urlsplit(api or site).hostname or ""
    told: list[str] = [ship.forge] if ship.forge else []
    told += [kind for kind, ending in _API.items() if api.endswith(ending)]
    told += [kind for kind, words in _WORDS.items() if re.search(words, host)]
    if not host or not told:
        keys = "`forge`" if host else "`api` and `forge`"
        raise ShipError(
            f"the URL of {ship.remote} names no forge that teamgate knows; under [ship], set {keys}"
            " (github, gitlab or gitea), or `pull_request = false`"
        )
    kind, names = told[0], path.strip("/").removesuffix(".git").split("/")
    if kind == "gitlab" and site:  # groups nest, so only `api` can tell a sub-path from a group
        root = urlsplit(api).path.removesuffix(_API[kind]).strip("/") if url.startswith("http") else ""
        return Address(kind, api or site + _API[kind], "/".join(names).removeprefix(f"{root}/"))
    if re.fullmatch(_GITHUB_CLOUD, host):
        api = api or f"https://api.{host}"
    return Address(kind, api or "/".join((site, *names[:-2])) + _API[kind], "/".join(names[-2:]))


def _split(url: str) -> tuple[str, str]:
    """The web origin, if the URL has a host, and the path."""
    if "://" not in url and (short := re.fullmatch(r"([^/\[]*(?:\[.*\])?):(.*)", url)):
        url = f"ssh://{short[1]}/{short[2]}"
    parts = urlsplit(url)
    host, path = parts.hostname or "", unquote(parts.path)
    if public := _PUBLIC.fullmatch(host):
        return f"https://{public[1]}", path
    if parts.scheme in ("http", "https"):
        return origin(url), path
    return host and (f"https://[{host}]" if ":" in host else f"https://{host}"), path  # not at SSH's port
