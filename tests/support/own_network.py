"""Runs a test that is marked `own_network` in namespaces of its own, where only its own servers answer.

Every address of NAMES leads to the loopback there, and none is the machine's own.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.project import SANDBOXED

NEW_MOUNTS, NEW_USER, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
NAMES = {
    "127.0.0.1": "localhost rebound.test",
    "11.0.0.1": "public.test sub.public.test files.test index.test",
    "10.0.0.1": "private.test registry.test",
    "169.254.0.9": "link-local.test",
}
SKIPPED = 77


def call(item):
    if not SANDBOXED or not (ip := shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin")):
        pytest.skip("needs bubblewrap and iproute2")
    arguments = {name: item.funcargs[name] for name in item._fixtureinfo.argnames}
    with tempfile.TemporaryFile("w+") as report:
        if not (pid := os.fork()):
            code = 0
            try:
                _enter(ip)
                item.obj(**arguments)
            except pytest.skip.Exception as skipped:
                code = SKIPPED
                report.write(skipped.msg)
            except BaseException:
                code = 1
                traceback.print_exc(file=report)
            finally:
                report.flush()
                os._exit(code)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        report.seek(0)
        if code:
            (pytest.skip if code == SKIPPED else pytest.fail)(report.read())


def _enter(ip):
    user, group = os.getuid(), os.getgid()
    assert not ctypes.CDLL(None).unshare(NEW_MOUNTS | NEW_NETWORK | (NEW_USER if user else 0))
    for name, text in (
        {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items() if user else ()
    ):
        Path("/proc/self", name).write_text(text)
    routes = "".join(f"route add local {address} dev lo src 127.0.0.1\n" for address in list(NAMES)[1:])
    subprocess.run([ip, "-batch", "-"], input=f"link set lo up\n{routes}", text=True, check=True)
    hosts = Path(os.environ["HOME"]).with_suffix(".hosts")
    hosts.write_text("".join(f"{address} {names}\n" for address, names in NAMES.items()))
    subprocess.run(f"mount --make-rprivate / && mount --bind {hosts} /etc/hosts", shell=True, check=True)


@contextmanager
def web_server(answer=lambda request: b"served", port=0, tls=None):
    """`answer` gives a body, a status and a body, or None for 404. The server keeps its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            server.requests.append(self)
            found = answer(self)
            status, body = (
                found if isinstance(found, tuple) else (404, b"") if found is None else (200, found)
            )
            self.send_response(status)
            self.send_header("Content-Type", "application/json" if body.startswith(b"{") else "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command != "HEAD"))

        do_HEAD = do_POST = do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("", port), Handler) as server:
        server.requests, server.port = [], server.server_port
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def fetch(*urls, direct=False):
    """A shell command that prints the first body that it gets for each, or else `none`."""
    options = "--noproxy '*'" if direct else ""
    return "".join(f"curl -sf -m 20 {options} '{url}' || printf none; echo;" for url in urls)
