"""A real Gitea on loopback. `python -m tests.support.gitea` runs one until it is interrupted."""

import os
import pwd
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.project import wait_for

PROGRAMS = Path(__file__).parents[2] / ".tools/gitea/bin"
ACCOUNTS, PASSWORD = ("owner", "colleague"), "only-for-tests"
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$32
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Error
"""


class Gitea:
    def __init__(self, url):
        self.url = url

    def call(self, method, path, who="owner", **body):
        response = self.ask(method, path, who, **body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def ask(self, method, path, who="owner", **body):
        url = f"{self.url}/api/v1{path}"
        return httpx.request(method, url, auth=(who, PASSWORD), json=body or None, verify=False, timeout=30)

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.ask("GET", "/version").is_success


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving():
    with tempfile.TemporaryDirectory(prefix="gitea-") as folder:
        port, settings = free_port(), Path(folder, "app.ini")
        settings.write_text(SETTINGS.format(port=port))
        # Gitea refuses to run as root.
        account = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        env = {"PATH": f"{PROGRAMS}:{os.defpath}", "HOME": folder, "USER": account.pw_name}
        how = {"cwd": folder, "env": env, "stdout": subprocess.DEVNULL}
        if os.getuid() == 0:
            how |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (folder, settings):
                os.chown(path, account.pw_uid, account.pw_gid)
        program = [PROGRAMS / "gitea", "--work-path", folder, "--config", settings]
        server, gitea = subprocess.Popen([*program, "web"], **how), Gitea(f"http://127.0.0.1:{port}")
        try:
            wait_for(lambda: server.poll() is not None or _listens(port))
            for name in ACCOUNTS:
                details = (f"--username={name}", f"--password={PASSWORD}", f"--email={name}@example.invalid")
                add = ("admin", "user", "create", "--must-change-password=false")
                subprocess.run([*program, *add, *details], check=True, **how)
            wait_for(gitea.is_up)
            yield gitea
        finally:
            server.kill()
            server.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serving() as running, suppress(KeyboardInterrupt):
        print(f"{running.url}: {' and '.join(ACCOUNTS)}, with the password {PASSWORD}", flush=True)
        signal.pause()
