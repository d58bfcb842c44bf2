"""The demo's repository and its daemon, apart from everything of the user's."""

import os
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template

from teamgate.errors import UserError
from teamgate.files import remove
from teamgate.git.repo import Repo
from teamgate.store import summary
from teamgate_templates import FOLDER

PLAN = "split-bill"
GIT_CONFIG = "[user]\nname = Demo\nemail = demo@example.invalid\n[notes]\ndisplayRef = refs/notes/team\n"
TEAMGATE = (sys.executable, "-P", "-m", "teamgate")
# The daemon is told to stop when its input ends, which it does if we are killed too.
TETHER = 'exec 3<&0; { read _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
GLANCE = 0.05  # seconds


class Demo:
    def __init__(self, folder: Path, sandboxed: bool) -> None:
        self.project, home, python = folder / "project", folder / "home", Path(sys.executable)
        self.env = {
            "HOME": str(home),
            "PATH": os.pathsep.join([str(python.parent), *os.get_exec_path()]),
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHONUSERBASE": site.getuserbase(),  # teamgate may be installed under the real HOME
        }
        home.mkdir()
        (home / ".gitconfig").write_text(GIT_CONFIG)
        shutil.copytree(
            FOLDER / "demo",
            self.project,
            ignore=shutil.ignore_patterns("__pycache__"),
            copy_function=shutil.copyfile,
        )
        teamrc = self.project / ".teamrc"
        teamrc.write_text(
            Template(teamrc.read_text()).substitute(python=python.name, sandboxed=str(sandboxed).lower())
        )
        self.git("init", "--initial-branch=main")
        self.git("add", ".", ":!plans")
        self.git("commit", "--message=Start the project")
        self.repo = Repo.find(self.project)

    def git(self, *args: str) -> str:
        return self._run("git", *args)

    def teamgate(self, *args: str) -> str:
        return self._run(*TEAMGATE, *args)

    def _run(self, *argv: str) -> str:
        done = subprocess.run(
            argv, cwd=self.project, env=self.env, input="", capture_output=True, errors="replace"
        )
        if done.returncode:
            raise UserError(f"the demo's `{' '.join(argv)}` failed:\n{done.stdout}{done.stderr}")
        return done.stdout.rstrip()

    @contextmanager
    def daemon(self) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(
            ["sh", "-c", TETHER, "teamgate", *TEAMGATE, "up", "--foreground"],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,  # Ctrl-C is ours to handle
        ) as process:
            try:
                assert process.stdout
                if not (said := process.stdout.readline()).startswith("teamgate is up"):
                    raise UserError(f"the demo's daemon did not start: {said.removeprefix('teamgate: ')}")
                yield process
            finally:
                process.communicate()

    def wait_for_end(self, daemon: subprocess.Popen[str]) -> None:
        while daemon.poll() is None:
            if (header := summary.header(self.repo, PLAN)) and header["state"] != "running":
                return
            time.sleep(GLANCE)
        raise UserError(f"the demo's daemon ended early, with exit code {daemon.returncode}; try again")


@contextmanager
def stage(sandboxed: bool) -> Iterator[Demo]:
    if not shutil.which("git"):
        raise UserError("git is not on PATH; install git 2.39 or later")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt_once)
    folder = Path(tempfile.mkdtemp(prefix="teamgate-demo-")).resolve()
    try:
        yield Demo(folder, sandboxed)
    finally:
        remove(folder)


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C must not cut the tidying short."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
