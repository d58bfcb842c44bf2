"""One agent's calls, with the real program against a scripted model."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from uuid import uuid4

import pytest
from pydantic import BaseModel

from teamgate.sandbox.backends import backend_for
from tests.support import agent_calls, clis
from tests.support.model_server import model_server
from tests.support.model_steps import CACHED, INPUT, OUTPUT, Reply

KINDS = ("claude", "codex", "gemini", "acp")
APPROVE = {"verdict": "approve"}
PER_RESPONSE = INPUT - CACHED + OUTPUT
# Not at the installed programs, which are in sight if this repository is under /tmp.
LOOK_AROUND = (
    "find /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /tmp -name .tools -prune -o -name .venv -prune -o "
    "-type f -exec cat {} + >/dev/shm/seen; mv /dev/shm/seen ."
)
COMMIT = "git add -A && git -c user.name=T -c user.email=t@example.invalid commit -qm work"


class Finding(BaseModel):
    claim: str
    line: int | None = None
    file: str = ""


class Verdict(BaseModel):
    verdict: Literal["approve", "request_changes"]
    findings: list[Finding] = []


class Conversation:
    def __init__(self, kind, root, model):
        self.kind, self.model = kind, model
        self.call = agent_calls.make_call(root, clis.agent(kind), schema=Verdict.model_json_schema())
        self.tree, self.home = self.call.process.tree, root / "user"
        self.home.mkdir()
        self.agent(timeout=60)
        self.env = clis.environment(self.home, model.url)

    def process(self, **changes):
        changes["backend"] = backend_for(changes.get("sandbox", self.call.process.sandbox))
        self.call = replace(self.call, process=replace(self.call.process, **changes))

    def agent(self, **changes):
        self.call = replace(self.call, agent=self.call.agent.model_copy(update=changes))

    def start(self, *steps, prompt=""):
        self.marker = f"turn-{uuid4().hex}"
        self.model.on(self.marker, *steps)
        argv = [*self.model.prefix, sys.executable, "-I", agent_calls.__file__]
        process = subprocess.Popen(argv, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with process.stdin:
            pickle.dump(replace(self.call, prompt=f"{self.marker}\n{prompt}"), process.stdin)
        return process

    def turn(self, *steps, prompt=""):
        with self.start(*steps, prompt=prompt) as process:
            return pickle.load(process.stdout)

    def done(self, *steps, prompt=""):
        result = self.turn(*steps, Reply(APPROVE), prompt=prompt)
        assert (result.failure, result.reply, result.refused) == (None, APPROVE, ()), result
        return result

    @property
    def seen(self):
        """All that the model was sent last."""
        return self.model.requests[-1].text

    def write(self, files, root=None):
        for name, content in files.items():
            path = (root or self.tree) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.tree, text=True)


@pytest.fixture(params=KINDS)
def talk(request):
    # Not under /tmp, which the CLIs' own sandboxes open up or cover.
    with TemporaryDirectory(dir="/var/tmp") as root, model_server() as model:
        yield Conversation(request.param, Path(root), model)


def only(*kinds):
    return pytest.mark.parametrize("talk", kinds, indirect=True)
