"""Connections to the outside: direct, or through the user's own proxy."""

import asyncio
import base64
import os
import re
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

from teamgate import tls
from teamgate.hosts import Host
from teamgate.sandbox import tool_settings

PATIENCE, HEAD_START = 30, 0.1  # seconds
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass(frozen=True, slots=True)
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    # If the other end is a proxy that is to be asked for a whole address: the headers that it needs.
    proxy_headers: dict[str, str] | None = None


async def connect(host: Host, addresses: Sequence[str], scheme: str = "") -> Connection:
    """To one of `addresses`, which have been checked. With no `scheme`, it is a tunnel. Raises OSError."""
    async with asyncio.timeout(PATIENCE):
        if not (proxy := _users_proxy(host, scheme or "https")):
            reader, writer = await _direct(host, addresses)
        else:
            port = proxy.port or {"http": 80, "https": 443}.get(proxy.scheme, 1080)
            secure = tls.context() if proxy.scheme == "https" else None
            reader, writer = await asyncio.open_connection(proxy.hostname, port, ssl=secure)
            if scheme == "http" and not proxy.scheme.startswith("socks"):  # most open tunnels only to 443
                return Connection(reader, writer, _login(proxy))
        try:
            if proxy:
                await (_socks if proxy.scheme.startswith("socks") else _tunnel)((reader, writer), proxy, host)
            if scheme == "https":
                await writer.start_tls(tls.context(), server_hostname=host.name)
        except BaseException:
            writer.transport.abort()
            raise
        return Connection(reader, writer)


def _users_proxy(host: Host, scheme: str) -> SplitResult | None:
    known = urllib.request.getproxies()
    address = known.get(scheme) or known.get("all") or tool_settings.proxy()
    if not address or host.is_localhost or urllib.request.proxy_bypass(host.authority):
        return None
    return (
        None if _in_no_proxy_range(host) else urlsplit(address if "://" in address else f"http://{address}")
    )


def _in_no_proxy_range(host: Host) -> bool:
    """Most tools take a range such as 10.0.0.0/8 there, but urllib does not."""
    ranges = re.findall(r"[\d.]+/\d+", os.environ.get("no_proxy") or os.environ.get("NO_PROXY", ""))
    return host.is_address and any(ip_address(host.name) in ip_network(each, strict=False) for each in ranges)


async def _direct(host: Host, addresses: Sequence[str]) -> Streams:
    """Each address gets a head start, as a network may drop IPv6 without a word."""

    async def attempt(place: int, address: str) -> Streams:
        await asyncio.sleep(place * HEAD_START)
        return await asyncio.open_connection(address, host.port)

    attempts = [asyncio.create_task(attempt(*each)) for each in enumerate(addresses)]
    error, won = OSError(f"{host.name} has no address"), None
    try:
        for each in asyncio.as_completed(attempts):
            try:
                return (won := await each)
            except OSError as failed:
                error = failed
        raise error
    finally:
        for task in attempts:
            if (
                not task.cancel()
                and not task.cancelled()
                and not task.exception()
                and task.result() is not won
            ):
                task.result()[1].close()


def _login(proxy: SplitResult) -> dict[str, str]:
    pair = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode()
    return {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"} if proxy.username else {}


async def _tunnel(streams: Streams, proxy: SplitResult, host: Host) -> None:
    reader, writer = streams
    headers = "".join(f"{name}: {value}\r\n" for name, value in _login(proxy).items())
    writer.write(f"CONNECT {host.authority} HTTP/1.1\r\nHost: {host.authority}\r\n{headers}\r\n".encode())
    status = (await reader.readuntil(b"\r\n\r\n"))[9:12].decode(errors="replace")
    if not status.startswith("2"):
        raise OSError(f"your own proxy answered {status}")


async def _socks(streams: Streams, proxy: SplitResult, host: Host) -> None:
    """SOCKS 5 with no login, as `ssh -D` offers it (RFC 1928)."""
    reader, writer = streams
    writer.write(b"\5\1\0")
    if await reader.readexactly(2) != b"\5\0":
        raise OSError("your own SOCKS proxy wants a login; set HTTPS_PROXY to an HTTP proxy")
    writer.write(b"\5\1\0\3%c%s%s" % (len(host.name), host.name.encode(), host.port.to_bytes(2)))
    _, status, _, kind, first = await reader.readexactly(5)
    await reader.readexactly({1: 3, 4: 15}.get(kind, first) + 2)  # the rest of its address and port
    if status:
        raise OSError(f"your own proxy answered {status}")
