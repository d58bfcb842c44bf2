"""One process's only way out: an HTTP proxy, its forwarded ports, and its routes to a provider."""

import asyncio
import json
import re
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from teamgate.aio import Background
from teamgate.hosts import Host
from teamgate.sandbox import outbound
from teamgate.sandbox.reach import Reach, RefusedError, resolve
from teamgate.sandbox.route import DeniedError, Route

MOST_CONNECTIONS, MOST_REFUSED = 512, 8
CHUNK = 256 * 1024
_START = re.compile(r"([A-Z]+) ([!-~]+) HTTP/1\.[01]")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([^\r\n\0]*)")
_FOR_US = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")
_BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    target: str
    headers: list[tuple[str, str]]

    @classmethod
    def parse(cls, head: bytes) -> "Request":
        first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
        start, headers = _START.fullmatch(first), [_HEADER.fullmatch(line) for line in lines]
        if not start or not all(headers):
            raise ValueError("this is no HTTP request")
        return cls(start[1], start[2], [(each[1], each[2]) for each in headers if each])

    def head(self, authority: str, proxy_headers: Mapping[str, str] | None) -> bytes:
        """Only a connection's first request is read, so the server is asked to take no second one."""
        is_upgrade = any(name.lower() == "upgrade" for name, _ in self.headers)
        headers = [
            ("Host", authority),
            *((name, value) for name, value in self.headers if name.lower() not in _FOR_US),
            *(proxy_headers or {}).items(),
            ("Connection", "Upgrade" if is_upgrade else "close"),
        ]
        target = self.target if proxy_headers is None else f"http://{authority}{self.target}"
        lines = [f"{self.method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers), "", ""]
        return "\r\n".join(lines).encode("latin-1", errors="replace")


Handler = Callable[[Request, asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Proxy:
    def __init__(self, reach: Reach, watched: Iterable[int] = ()) -> None:
        """The `watched` ports lead nowhere. They only show that the process tried them."""
        self.reach, self._watched = reach, set(watched)
        self.expected: set[str] = set()  # names that a CLI tries and can do without, so nobody is told
        self.knows_provider = False
        self._refused: dict[str, None] = {}
        self._routes: dict[str, Route] = {}
        self._handlers: dict[str, Handler] = {}
        self._listeners: list[socket.socket] = []
        self._tasks = Background()

    @property
    def refused(self) -> tuple[str, ...]:
        return tuple(self._refused)

    @property
    def ports(self) -> list[int]:
        return sorted(self.reach.ports | self._watched)

    def add(self, route: Route) -> Route:
        self._routes[route.prefix] = route
        self.expected.add(route.host.name)
        return route

    def offer(self, handler: Handler) -> str:
        """Has `handler` answer the requests whose path starts with the word that is returned."""
        self._handlers[prefix := secrets.token_hex(12)] = handler
        return prefix

    @cached_property
    def own_port(self) -> int:
        """On this machine's loopback, for a back end that cannot hand us a socket of the sandbox's."""
        self.serve(listener := socket.create_server(("127.0.0.1", 0)))
        return int(listener.getsockname()[1])

    def serve(self, listener: socket.socket, forwarded: int = 0) -> None:
        """As a proxy, or as that port of the user's localhost."""
        listener.setblocking(False)
        self._listeners.append(listener)
        asyncio.get_running_loop().add_reader(listener, self._accept, listener, forwarded)

    def close(self) -> None:
        self._tasks.cancel()
        for listener in self._listeners:
            asyncio.get_running_loop().remove_reader(listener)
            listener.close()

    def _accept(self, listener: socket.socket, forwarded: int) -> None:
        with suppress(OSError):
            client = listener.accept()[0]
            if len(self._tasks) >= MOST_CONNECTIONS:  # or one process could use up our descriptors
                client.close()
            else:
                self._tasks.start(self._handle(client, forwarded))

    async def _handle(self, client: socket.socket, forwarded: int) -> None:
        reader, writer = await asyncio.open_connection(sock=client)
        far = None
        try:
            try:
                if forwarded:
                    far = await self._connect(Host("localhost", forwarded))
                else:
                    request = Request.parse(await reader.readuntil(b"\r\n\r\n"))
                    if handler := self._handlers.get(_first_word(request.target)):
                        await handler(request, reader, writer)
                        writer.close()
                        return await writer.wait_closed()
                    far = await self._answer(request, writer)
            except DeniedError as error:
                if not forwarded:
                    await _explain(error, reader, writer)
                return None
            except _BROKEN:  # the client sees a broken connection, as it would with no proxy
                return None
            sending = asyncio.create_task(_copy(reader, far.writer))
            try:
                await _copy(far.reader, writer)
            finally:
                sending.cancel()
            writer.close()
            with suppress(OSError):
                await writer.wait_closed()
        finally:
            writer.transport.abort()
            if far:
                far.writer.transport.abort()

    async def _answer(self, request: Request, client: asyncio.StreamWriter) -> outbound.Connection:
        if request.method == "CONNECT":
            if (host := Host.parse(request.target)).is_pattern or not host.port:
                raise ValueError("it names no host and port")
            far = await self._connect(host)
            client.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return far
        url = urlsplit(request.target)
        path = url._replace(scheme="", netloc="").geturl() or "/"
        if route := self._routes.get(_first_word(request.target)):
            target = route.target(request.method, path[1 + len(route.prefix) :])
            request, url = (
                Request(request.method, target, await route.headers(request.headers)),
                route.upstream,
            )
            try:
                far = await outbound.connect(route.host, await resolve(route.host), url.scheme)
            except _BROKEN as error:
                raise DeniedError(
                    502, f"no connection to {route.host}: {str(error) or 'it timed out'}"
                ) from error
        else:
            request = Request(request.method, path, request.headers)
            far = await self._connect(Host.of_url(url.geturl()), url.scheme)
        far.writer.write(request.head(url.netloc.rpartition("@")[2], far.proxy_headers))
        return far

    async def _connect(self, host: Host, scheme: str = "") -> outbound.Connection:
        is_expected = host.name in self.expected and not host.is_localhost
        try:
            addresses = await self.reach.addresses(host, is_package=not is_expected)
        except RefusedError as error:
            if not is_expected and len(self._refused) < MOST_REFUSED:
                self._refused[str(error.lacking)] = None
            key = "ports" if error.lacking.is_localhost else "hosts"
            why = f"the sandbox refuses {host}. Only the user can add it, to sandbox.{key}"
            raise DeniedError(403, why) from None
        return await outbound.connect(host, addresses, scheme)


def _first_word(target: str) -> str:
    return urlsplit(target).path[1:].partition("/")[0]


async def _explain(error: DeniedError, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Tools show the status line, and the agent CLIs the JSON."""
    status, message = error.status, re.sub(r"[^ -~]", " ", f"teamgate: {error}")[:500]
    body = json.dumps({"type": "error", "error": {"code": status, "type": "teamgate", "message": message}})
    headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nConnection: close"
    with suppress(OSError):
        writer.write(f"HTTP/1.1 {status} {message}\r\n{headers}\r\n\r\n{body}".encode())
        writer.write_eof()
        while await reader.read(CHUNK):  # to close with its request unread would discard our answer
            pass


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(CHUNK):
            writer.write(chunk)
            await writer.drain()
        if writer.can_write_eof():
            return writer.write_eof()
    return writer.close()
