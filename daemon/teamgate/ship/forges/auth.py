"""Finds the login that the user already has for one site, and never another site's."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from teamgate.ship.forges.address import Address, origin
from teamgate.ship.push import Remote, ShipError

PATIENCE = 20  # seconds; a keyring may be waiting for a person
# A token's variable, the variable that says whose it is, and whose it is otherwise.
_VARIABLES = {
    "github": (
        ("GH_ENTERPRISE_TOKEN", "GH_HOST", ""),
        ("GITHUB_ENTERPRISE_TOKEN", "GH_HOST", ""),
        ("GH_TOKEN", "GITHUB_SERVER_URL", "github.com"),
        ("GITHUB_TOKEN", "GITHUB_SERVER_URL", "github.com"),
    ),
    "gitlab": (("GITLAB_TOKEN", "GITLAB_HOST", "gitlab.com"),),
    "gitea": (("GITEA_TOKEN", "GITEA_INSTANCE_URL", ""), ("GITEA_SERVER_TOKEN", "GITEA_SERVER_URL", "")),
}
# The forge's own program: how it is asked, and where its answer has the token.
_PROGRAMS = {
    "github": ("gh auth token --hostname {host}", r"\A(\S+)\s*\Z"),
    "gitlab": ("glab config get token --host {host}", r"\A(\S+)\s*\Z"),
    "gitea": ("tea login helper get", r"(?m)^password=(\S+)$"),
}


@dataclass(frozen=True, slots=True)
class ForgeLogin:
    source: str
    secret: str = field(repr=False)
    user: str = field(default="", repr=False)  # set where the secret may be a password


def find(address: Address, remote: Remote) -> ForgeLogin:
    site, program = address.site, _PROGRAMS[address.kind][0].split()[0]
    for name, owner, default in _VARIABLES[address.kind]:
        if (token := os.environ.get(name, "").strip()) and origin(os.environ.get(owner) or default) == site:
            return ForgeLogin(name, token)
    if token := _ask_program(address):
        return ForgeLogin(program, token)
    on_site = remote.url.startswith(("http://", "https://")) and origin(remote.url) == site
    if found := remote.password(remote.url if on_site else f"{site}/{address.project}.git"):
        return ForgeLogin("git's credentials", found[1], found[0])
    name, owner, _ = _VARIABLES[address.kind][0]
    how = "GH_TOKEN" if site == "https://github.com" else f"{name}, and {owner}={site}"
    raise ShipError(f"there is no login for {site}; log in with {program}, or set {how}")


def _ask_program(address: Address) -> str:
    site, (command, pattern) = urlsplit(address.site), _PROGRAMS[address.kind]
    # These programs file a token by host alone. It may be one that has never travelled in the clear.
    if site.scheme != "https" and site.hostname not in ("localhost", "127.0.0.1", "::1"):
        return ""
    try:
        done = subprocess.run(
            [word.format(host=site.netloc) for word in command.split()],
            input=f"protocol={site.scheme}\nhost={site.netloc}\n\n",
            # They would hand out a token from the environment for whatever host is asked.
            env={key: value for key, value in os.environ.items() if not key.endswith("TOKEN")},
            cwd="/",
            capture_output=True,
            errors="replace",
            timeout=PATIENCE,
            start_new_session=True,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return found[1] if (found := re.search(pattern, done.stdout)) else ""
