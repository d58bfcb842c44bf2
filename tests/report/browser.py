"""Real Chromium, driven over its DevTools pipe."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.project import wait_for

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


class Tab:
    def __init__(self, process):
        self.process, self.session, self.sent = process, {}, 0
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", flatten=True, **target)

    def ask(self, method, **params):
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := json.loads(b"".join(iter(self._byte, b"\0")))).get("id") != self.sent:
            pass
        return reply.get("result", {})

    def _byte(self):
        byte = self.process.stdout.read(1)
        assert byte, "Chromium has gone"
        return byte

    def value(self, script):
        return (
            self.ask("Runtime.evaluate", expression=script, returnByValue=True).get("result", {}).get("value")
        )

    def open(self, address):
        self.ask("Page.navigate", url=address)
        wait_for(lambda: self.value("location.href + document.readyState") == address + "complete")


@contextmanager
def chromium(profile):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("neither chromium nor google-chrome is on PATH")
    flags = [*FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    argv = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, **pipes, start_new_session=True) as process:
        try:
            yield Tab(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
