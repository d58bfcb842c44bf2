"""Hosts as `sandbox.hosts` names them, and the lines that would let a refused one through."""

import ipaddress
import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

WEB_PORTS = {"http": 80, "https": 443}
_ENTRY = re.compile(r"(\*|(?:\*\.)?[a-z0-9_][a-z0-9_.-]{0,252}|\[[\da-f:.]{2,45}\])(?::([1-9]\d{0,4}))?")


class Host(NamedTuple):
    name: str  # or a pattern: `*`, or `*.` and a domain
    port: int = 0  # 0 is every port

    @classmethod
    def parse(cls, text: str) -> "Host":
        found = _ENTRY.fullmatch(text.lower())
        if not found or int(found[2] or 0) > 65535:
            raise ValueError(
                f'{text!r} is no host; write it like "example.com", "*.example.com" or "example.com:8443"'
            )
        return cls(found[1].strip("[]").rstrip("."), int(found[2] or 0))

    @classmethod
    def of_url(cls, url: str) -> "Host":
        parts = urlsplit(url)
        host = cls.parse(parts.netloc.rpartition("@")[2])
        if parts.scheme not in WEB_PORTS or host.is_pattern:
            raise ValueError(f"{parts.scheme}://{host.name} is no web address")
        return cls(host.name, host.port or WEB_PORTS[parts.scheme])

    @property
    def is_pattern(self) -> bool:
        return self.name.startswith("*")

    @property
    def is_localhost(self) -> bool:
        return self.name in ("localhost", "127.0.0.1", "::1")

    @property
    def is_address(self) -> bool:
        try:
            ipaddress.ip_address(self.name)
        except ValueError:
            return False
        return True

    @property
    def authority(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    def covers(self, other: "Host") -> bool:
        is_same = self.name == other.name or (self.is_localhost and other.is_localhost)
        is_below = self.is_pattern and other.name.endswith(self.name[1:])
        return self.port in (0, other.port) and (is_same or is_below)

    def __str__(self) -> str:
        """As a person would add it."""
        if self.is_localhost:
            return Host("localhost", self.port).authority
        return Host(self.name).authority if self.port in WEB_PORTS.values() else self.authority


def in_text(text: str) -> set[Host]:
    """Of every web address in it."""
    found = set()
    for url in set(re.findall(r"""https?://[^\s/"'<>,|\\?#)]+""", text)):
        try:
            found.add(Host.of_url(url))
        except ValueError:  # as with a variable in it
            continue
    return found


def lines_to_add(refused: Iterable[str], hosts: Sequence[str], ports: Sequence[int]) -> dict[str, str]:
    """For each key of `[sandbox]` that lacks one of them, its whole line."""
    parsed = {text: Host.parse(text) for text in refused}
    more_hosts = [text for text, host in parsed.items() if not host.is_localhost and text not in hosts]
    more_ports = [host.port for host in parsed.values() if host.is_localhost and host.port not in ports]
    lists = {"hosts": more_hosts and [*hosts, *more_hosts], "ports": more_ports and [*ports, *more_ports]}
    return {key: f"{key} = {json.dumps(values)}" for key, values in lists.items() if values}
