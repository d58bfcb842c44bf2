"""A project before `init`, on a PATH that holds only what a test puts there."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import tomli_w

from teamgate.sandbox.toolchains import CERTIFICATES
from tests.support.project import SANDBOXED, Project

BASICS = "sh bash env git cat cp mv rm ln mkdir mktemp touch date grep sed sleep seq dirname uname"
TOOLS = Path(__file__).parents[2] / ".tools/toolchains/bin"
REAL_HOME = Path.home()  # read before any test has its own
INDEX_VARIABLES = re.compile("|".join([r"(PIP|UV|NPM_CONFIG)_\w+|\w+_PROXY", *CERTIFICATES]), re.IGNORECASE)
NO_INDEX = re.compile(r"connect|resolve|timed out|certificate|No matching distribution", re.IGNORECASE)
INDEX_SETTINGS = {name: value for name, value in os.environ.items() if INDEX_VARIABLES.fullmatch(name)}
needs_sandbox = pytest.mark.skipif(not SANDBOXED, reason="bubblewrap cannot start here")


class Newcomer(Project):
    def __init__(self, root, *options, **more):
        super().__init__(root, *options, **more)
        self.home, self.bin = root / "home", root / "home/.local/bin"
        self.bin.mkdir(parents=True)
        self.scripted = tomllib.loads((self.path / ".teamrc").read_text())
        self.git("rm", "--quiet", "-r", ".")
        self.commit({"README.md": "A project.\n"})
        self.env["PATH"] = str(self.bin)
        self.has(*BASICS.split(), *["bwrap"] * SANDBOXED)
        (self.bin / "python3").symlink_to(Path(sys.executable).resolve())

    def has(self, *programs):
        for name in programs:
            found = shutil.which(name, path=f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
            if not found:
                pytest.skip(f"{name} is not installed")
            (self.bin / name).symlink_to(found)

    def has_stub(self, *programs):
        """Programs that are looked for, and leave a mark if they are started."""
        for name in programs:
            (self.bin / name).write_text(f"#!/bin/sh\ntouch '{self.root}/started'\n")
            (self.bin / name).chmod(0o755)

    def installs(self, command):
        """As the user would, from a package index."""
        self.env |= INDEX_SETTINGS
        done = self.execute("sh", "-c", command, code=None)
        if done.returncode and NO_INDEX.search(done.stderr):
            pytest.skip(f"no package index is in reach for `{command}`")
        assert done.returncode == 0, done.stdout + done.stderr

    def init(self, *options, code=0):
        return self.teamgate("init", *options, *["--no-sandbox"] * (not SANDBOXED), code=code)

    @property
    def teamrc(self):
        return tomllib.loads((self.path / ".teamrc").read_text())

    def adopt(self):
        """Commit what `init` wrote, and swap the agent for the scripted one in this clone."""
        (name,) = self.teamrc["agents"]
        own = {"agents": {name: self.scripted["agents"]["main"]}, "sandbox": self.scripted["sandbox"]}
        self.write({".git/teamgate.toml": tomli_w.dumps(own)})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Set up teamgate")

    def teammate_writes(self, files, **when):
        copies = (
            f"mkdir -p \"$(dirname '{path}')\"; cat >'{path}' <<'END'\n{text.rstrip()}\nEND"
            for path, text in files.items()
        )
        self.cast("build", "\n".join(copies), **when)
