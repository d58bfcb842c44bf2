"""Which hosts one process may reach, and at which of their addresses."""

import asyncio
import ipaddress
import socket
from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import Protocol

from teamgate.config import Sandbox
from teamgate.hosts import Host

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
# They lead to the IPv4 address in their last 32 bits.
_CARRY_IPV4 = tuple(map(ipaddress.IPv6Network, ("::ffff:0:0/96", "64:ff9b::/96", "::/96")))
# Clouds' own services, which are in no range that Python knows as local.
_CLOUD = frozenset(map(ipaddress.ip_address, ("168.63.129.16", "100.100.100.200", "fd00:ec2::254")))


class Scope(IntEnum):
    """How near an address is. A name's owner can point it anywhere, so a name opens only so much."""

    NONE = 0
    PUBLIC = 1
    PRIVATE = 2
    LOCAL = 3


class RefusedError(Exception):
    def __init__(self, lacking: Host) -> None:
        self.lacking = lacking


class Sources(Protocol):
    """Where packages come from."""

    @property
    def named(self) -> Collection[Host]:
        """Those in the user's own settings."""

    async def scope(self, host: Host, reached: Collection[Host], beyond: Scope) -> Scope:
        """For the others, which take longer to find. `reached` is where this process has been.

        It may stop looking once it has found a scope `beyond` this one.
        """


class Reach:
    def __init__(self, sandbox: Sandbox, sources: Sources | None) -> None:
        self._sources, self._listed = sources, [Host.parse(each) for each in sandbox.hosts]
        self._own = {Host("localhost", port) for port in sandbox.ports} | {
            *(sources.named if sources else ())
        }
        self._own |= {host for host in self._listed if host.is_localhost or host.is_address}
        self._reached: set[Host] = set()

    def admit(self, hosts: Iterable[Host]) -> None:
        self._own.update(hosts)

    @property
    def ports(self) -> set[int]:
        """Of the user's localhost."""
        return {host.port for host in self._own if host.is_localhost and host.port}

    async def addresses(self, host: Host, *, is_package: bool = True) -> list[str]:
        """Those that may be connected to, if it has any. Raises RefusedError.

        A name that is not allowed is not looked up, as the lookup itself could carry data out.
        """
        listed = (
            Scope.PUBLIC if each.is_pattern else Scope.PRIVATE for each in self._listed if each.covers(host)
        )
        scope = (
            Scope.LOCAL if any(each.covers(host) for each in self._own) else max(listed, default=Scope.NONE)
        )
        if not scope and not (is_package and (scope := await self._of_sources(host))):
            raise RefusedError(host)
        found = await resolve(host)
        if found and not any(scope_of(each) <= scope for each in found):
            scope = await self._of_sources(host, beyond=scope)  # a company may serve a public name itself
        allowed = [each for each in found if scope_of(each) <= scope or self._is_own(each, host.port)]
        if found and not allowed:  # no name opens this machine, so its address is what to add
            raise RefusedError(Host(found[0], host.port) if scope_of(found[0]) == Scope.LOCAL else host)
        self._reached.add(host)
        return allowed

    async def _of_sources(self, host: Host, beyond: Scope = Scope.NONE) -> Scope:
        return await self._sources.scope(host, self._reached, beyond) if self._sources else Scope.NONE

    def _is_own(self, address: str, port: int) -> bool:
        return any(each.covers(Host(address, port)) for each in self._own)


async def resolve(host: Host) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def scope_of(text: str) -> Scope:
    address: Address = ipaddress.ip_address(text)
    if not address.is_loopback and any(address in network for network in _CARRY_IPV4):
        address = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)
    is_special = (
        address.is_loopback or address.is_link_local or address.is_unspecified or address.is_multicast
    )
    if is_special or address in _CLOUD or _is_this_machine(address):
        return Scope.LOCAL
    return Scope.PUBLIC if address.is_global else Scope.PRIVATE


def _is_this_machine(address: Address) -> bool:
    """To connect a datagram socket sends nothing, but tells which address would be the sender."""
    try:
        with socket.socket(
            socket.AF_INET6 if address.version == 6 else socket.AF_INET, socket.SOCK_DGRAM
        ) as asked:
            asked.connect((str(address), 9))
            return ipaddress.ip_address(asked.getsockname()[0]) == address
    except OSError:
        return False
