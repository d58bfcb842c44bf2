"""JSON over HTTP with one forge: bounded in time, and with the login kept to that host."""

import base64
import json
import ssl
import time
from collections.abc import Iterator
from typing import Any

import httpx

from teamgate import tls
from teamgate.ship.forges.address import Address
from teamgate.ship.forges.auth import ForgeLogin
from teamgate.ship.push import ShipError
from teamgate.text import one_line

CALL, ALL_CALLS = 30, 180  # seconds
MOST_PAGES = 100


class Api:
    def __init__(self, address: Address, login: ForgeLogin, certificates: str | None = None) -> None:
        self.address, self._login = address, login
        self._deadline = time.monotonic() + ALL_CALLS
        is_own = certificates and address.api.startswith("https:")
        self._tls = ssl.create_default_context(cafile=certificates) if is_own else tls.context()
        pair = base64.b64encode(f"{login.user}:{login.secret}".encode()).decode()
        # Only Gitea takes a password. The others keep a token in its place.
        self._proof = ("Basic", pair) if login.user and address.kind == "gitea" else ("Bearer", login.secret)
        if not (self._proof[1].isascii() and self._proof[1].isprintable()):
            raise ShipError(f"the login from {login.source} is no token; renew it")

    def call(self, method: str, path: str, **body: object) -> Any:
        return self._send(method, self.address.api + path, json=body or None)[0]

    def graphql(self, query: str, **variables: object) -> None:
        url = self.address.api.removesuffix("/v3") + "/graphql"
        answer, _ = self._send("POST", url, json={"query": query, "variables": variables})
        if errors := answer.get("errors"):
            said = self._quoted(json.dumps(errors))
            raise ShipError(f"{url} answered {said}; {self._check_rights}", transient="RATE_LIMIT" in said)

    def pages(self, path: str, most: int = MOST_PAGES, **query: str | int) -> Iterator[Any]:
        """By number: the link to the next page could name any host."""
        for page in range(1, most + 1):
            entries, response = self._send("GET", self.address.api + path, params={**query, "page": page})
            yield from entries
            if "next" not in response.links:
                return

    def _send(self, method: str, url: str, **options: Any) -> tuple[Any, httpx.Response]:
        headers = {"Authorization": " ".join(self._proof), "Accept": "application/json"}
        data = b""
        try:
            with httpx.stream(
                method,
                url,
                headers=headers,
                timeout=CALL,
                verify=self._tls,
                follow_redirects=False,
                **options,
            ) as response:
                for chunk in response.iter_bytes():
                    data += chunk
                    if time.monotonic() > self._deadline:
                        raise httpx.ReadTimeout(f"no end after {ALL_CALLS} s")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            said = f"{self.address.api} is out of reach: {self._quoted(str(error) or type(error).__name__)}"
            if isinstance(error, httpx.InvalidURL) or ("[SSL" in said and "EOF" not in said):
                raise ShipError(f"{said}; check ship.api, and git's http.sslCAInfo") from None
            raise ShipError(f"{said}; if that address is wrong, set ship.api", transient=True) from None
        if not response.is_success:
            raise self._refusal(response, f"{method} {url}", self._quoted(data.decode(errors="replace")))
        return json.loads(data), response

    def _refusal(self, response: httpx.Response, asked: str, text: str) -> ShipError:
        code = response.status_code
        said = f"{asked} answered {code} {text}".strip()
        is_limited = "retry-after" in response.headers or (code == 403 and "rate limit" in text.lower())
        # A pull request that exists after all was opened a moment ago, and the next try finds it.
        if code >= 500 or code in (408, 429) or is_limited or "already exists" in text:
            return ShipError(said, transient=True)
        if 300 <= code < 400:
            return ShipError(
                f"{asked} redirects, and a login never follows; mend the remote's URL or ship.api"
            )
        if code == 401:
            return ShipError(f"{said}; renew the login from {self._login.source}")
        return ShipError(f"{said}; {self._check_rights}")

    @property
    def _check_rights(self) -> str:
        return f"check that the login from {self._login.source} may write to {self.address.project}"

    def _quoted(self, text: str) -> str:
        for secret in (self._proof[1], self._login.secret):
            text = text.replace(secret, "[redacted]")
        return one_line(text)[:300]
