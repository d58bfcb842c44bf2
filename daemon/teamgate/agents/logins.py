"""Where each CLI keeps its login, and the route on which the proxy adds it. An agent holds only stand-ins."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teamgate.agents import files, keychain, program
from teamgate.agents.base import Call
from teamgate.agents.files import Json
from teamgate.errors import UserError
from teamgate.hosts import Host
from teamgate.sandbox.route import Route

_IS_KEY = re.compile(r"(?!AWS_).*_(KEY|TOKEN)|AWS_BEARER_TOKEN_BEDROCK")


@dataclass(frozen=True, slots=True)
class Login:
    folder: str  # under HOME
    moved_by: str  # the variable that puts the user's folder elsewhere
    file: str
    variables: str  # the key and provider variables, as a pattern
    remedy: str
    keychain_item: str = ""  # which takes the file's place on macOS

    def path(self, name: str) -> Path:
        """The user's own file of this name."""
        return Path(os.path.realpath(Path(os.environ.get(self.moved_by) or Path.home() / self.folder, name)))

    def read(self, name: str) -> Json:
        path = self.path(name)
        return files.read_table(path.parent, path.name)

    def credentials(self) -> Json:
        return self._in_keychain() or self.read(self.file)

    def store(self, credentials: Json) -> None:
        """Only with what the provider itself has answered."""
        if self._in_keychain():
            keychain.write(self.keychain_item, json.dumps(credentials))
        else:
            path = self.path(self.file)
            files.write(path.parent, path.name, json.dumps(credentials))

    def _in_keychain(self) -> Json:
        # With its folder moved, the CLI names the item otherwise, and this one may be another account's.
        is_usual = self.keychain_item and not os.environ.get(self.moved_by)
        return files.table(keychain.read(self.keychain_item)) if is_usual else {}

    def among(self, variables: Mapping[str, Any]) -> dict[str, str]:
        return {name: str(value) for name, value in variables.items() if re.fullmatch(self.variables, name)}


def open_provider(call: Call, upstream: str, paths: str, headers: Mapping[str, str] = {}) -> Route:
    assert call.process.proxy
    call.process.proxy.knows_provider = True
    return open_route(call, upstream, paths, headers)


def open_route(call: Call, upstream: str, paths: str, headers: Mapping[str, str]) -> Route:
    process = call.process
    assert process.proxy
    try:
        return process.proxy.add(Route(process.backend.proxy_port(process.proxy), upstream, paths, headers))
    except ValueError as error:
        raise UserError(
            f"the address of its provider or of an MCP server cannot be used ({error}); mend it"
        ) from error


def admit(call: Call, *hosts: str) -> None:
    """For a provider that the CLI must reach by itself."""
    assert call.process.proxy
    call.process.proxy.reach.admit(map(Host.parse, hosts))


def expect(call: Call, *names: str) -> None:
    """The CLI tries these hosts, and works without them."""
    assert call.process.proxy
    call.process.proxy.expected.update(names)


def with_google_credentials(call: Call, variables: dict[str, str]) -> dict[str, str]:
    """The CLI trades them for a token by itself, so it needs a copy."""
    name, usual = (
        "GOOGLE_APPLICATION_CREDENTIALS",
        Path.home() / ".config/gcloud/application_default_credentials.json",
    )
    admit(
        call,
        "oauth2.googleapis.com",
        "sts.googleapis.com",
        "www.googleapis.com",
        "iamcredentials.googleapis.com",
    )
    if not (file := Path(variables.get(name) or usual).expanduser()).is_file():
        return variables
    return variables | {name: str(program.write_home_file(call.process, "google.json", file.read_bytes()))}


def without_keys(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: "" if _IS_KEY.fullmatch(name) else value for name, value in variables.items()}


def with_stand_ins(variables: Mapping[str, str], route: Route) -> dict[str, str]:
    return {
        name: route.stand_in(value) if value and _IS_KEY.fullmatch(name) else value
        for name, value in variables.items()
    }


def vertex_address(region: str) -> str:
    several = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    return f"https://{several.get(region, f'{region}-aiplatform')}.googleapis.com"
