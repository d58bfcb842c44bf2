"""A way to a provider, on which the proxy puts the real key in the place of a stand-in."""

import re
import secrets
from collections.abc import Callable, Mapping
from urllib.parse import unquote, urlsplit

from teamgate.aio import off_loop
from teamgate.hosts import Host

# In any other header, a provider might quote the key back in an error.
KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")


class DeniedError(Exception):
    """The proxy answers the request itself."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Route:
    def __init__(self, port: int, upstream: str, paths: str, headers: Mapping[str, str]) -> None:
        """`paths` is a pattern for the start of those that call a model. A key can do much else."""
        self.host, self.upstream = Host.of_url(upstream), urlsplit(upstream)
        self.prefix = secrets.token_hex(12)  # other users of the machine may be able to reach the port
        self.url = f"http://127.0.0.1:{port}/{self.prefix}"
        self._paths, self._headers = re.compile(paths), headers
        self._keys: dict[str, str | Callable[[], str]] = {}

    def stand_in(self, key: str | Callable[[], str]) -> str:
        """A function is asked anew for each request, off the event loop, and may raise DeniedError."""
        name = f"stand-in-{len(self._keys)}-for-teamgate"
        self._keys[name] = key
        return name

    def target(self, method: str, path: str) -> str:
        plain = unquote(path.partition("?")[0])
        methods = ("GET", "POST") if plain else ("GET", "POST", "DELETE")  # which ends an MCP session
        if method not in methods or re.search(r"\.\.|[\\;#]", plain) or not self._paths.match(plain):
            raise DeniedError(404, "only calls to the model go this way")
        own = self.upstream._replace(scheme="", netloc="").geturl()
        return self.upstream.path.rstrip("/") + path if path else own or "/"

    async def headers(self, given: list[tuple[str, str]]) -> list[tuple[str, str]]:
        own = {name.lower() for name in self._headers}
        kept = [(name, value) for name, value in given if name.lower() not in own]
        swapped = [
            (name, await self._real(value) if name.lower() in KEY_HEADERS else value) for name, value in kept
        ]
        return [*swapped, *self._headers.items()]

    async def _real(self, value: str) -> str:
        scheme, space, name = value.rpartition(" ")
        if (key := self._keys.get(name)) is None:
            return value
        return scheme + space + (key if isinstance(key, str) else await off_loop(key)).strip()
