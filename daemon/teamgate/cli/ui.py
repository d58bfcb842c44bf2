"""The live page. It answers only on this machine, only to the token, and only to GET."""

import argparse
import hashlib
import secrets
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from teamgate.cli.report import load
from teamgate.cli.terminal import say
from teamgate.errors import UserError
from teamgate.git.repo import HEADS, Repo
from teamgate.report import data, html
from teamgate.report.status import invalid
from teamgate.store import summary

HOST = "127.0.0.1"
TICK = 5  # seconds after which a running run's page is drawn anew, so that its bars grow


def run(args: argparse.Namespace) -> int:
    repo = Repo.find()
    try:
        server = Server(repo, args.port)
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot listen on port {args.port}: {error}; choose another --port") from error
    with server:
        say(
            f"http://{HOST}:{server.server_port}/?token={server.token}", "Open it in a browser. Ctrl-C stops."
        )
        server.serve_forever()
    return 0


class Server(ThreadingHTTPServer):
    def __init__(self, repo: Repo, port: int) -> None:
        super().__init__((HOST, port), Handler)
        self.repo, self.token = repo, secrets.token_urlsafe(24)

    def answer(self, wanted: str | None, has: str | None) -> tuple[HTTPStatus, str, str]:
        """The status, the page and its version. With no run named, it is the newest."""
        repo, refused = self.repo, invalid(self.repo)
        stored = {ref.removeprefix(summary.RUNS): commit for ref, commit in repo.refs(summary.RUNS).items()}
        headers = {}
        for name in stored:
            with suppress(summary.UnreadableRunError):
                headers[name] = summary.header(repo, name)
        readable = {name: header for name, header in headers.items() if header}
        newest_first = sorted(readable, key=lambda name: -readable[name]["started"])
        names = [*newest_first, *refused, *sorted(stored.keys() - readable.keys())]
        if wanted and wanted not in names:
            return HTTPStatus.NOT_FOUND, "There is no such run.", ""
        name = wanted or "".join(names[:1])
        header = readable.get(name, {"state": "", "source": ""})
        tick = header["state"] == "running" and time.time() // TICK
        basis = ascii((name, stored, refused, repo.ref(HEADS + header["source"]), tick))
        if (version := f'"{hashlib.sha256(basis.encode()).hexdigest()}"') == has:
            return HTTPStatus.NOT_MODIFIED, "", version
        links = [(each, "?" + urlencode({"token": self.token, "run": each})) for each in names]
        try:
            report, run = load(repo, name) if name else (None, None)
        except summary.UnreadableRunError as error:
            report, run = data.of_unreadable(name, str(error)), None
        return HTTPStatus.OK, html.render(repo, report, run, links), version


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        path, _, rest = self.path.partition("?")
        query = dict(parse_qsl(rest))
        # Another site can point its own name at this machine. The port may differ behind `ssh -L`.
        if self.headers.get("Host", "").partition(":")[0] not in (HOST, "localhost"):
            self._send(HTTPStatus.FORBIDDEN, "This page answers only to 127.0.0.1 and localhost.")
        elif not secrets.compare_digest(query.get("token", "").encode(), self.server.token.encode()):
            self._send(HTTPStatus.FORBIDDEN, "Use the address that `teamgate ui` printed, with its token.")
        elif path != "/":
            self._send(HTTPStatus.NOT_FOUND, "There is no such page.")
        else:
            self._send(*self.server.answer(query.get("run"), self.headers.get("If-None-Match")))

    def _send(self, status: HTTPStatus, text: str, version: str = "") -> None:
        body = text.encode()
        headers = {
            "Content-Type": f"text/{'html' if status == HTTPStatus.OK else 'plain'}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Content-Security-Policy": f"{html.policy()}; frame-ancestors 'none'",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        with suppress(ConnectionError):  # the tab was closed
            self.send_response(status)
            for name, value in (headers | ({"ETag": version} if version else {})).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Each request holds the token."""
