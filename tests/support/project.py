"""A user's repository with scripted agents, driven through the installed command."""

import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from teamgate.sandbox import bubblewrap

TEAMGATE = str(Path(sys.executable).with_name("teamgate"))
SANDBOXED = bubblewrap.unavailable() is None
GREEN = "sh check.sh"
BREAK = "echo broken >lib/core.txt"
FILES = {
    ".gitignore": "__pycache__/\n.venv/\n",
    "check.sh": "grep -qx sound lib/core.txt || { echo 'the core is broken'; exit 1; }\n",
    "lib/core.txt": "sound\n",
    "notes.md": "one\ntwo\nthree\n",
}


def part(id, *files, needs=(), **more):
    """A task that owns the file which the default teammate writes."""
    task = {"id": str(id), "title": f"Build part {id}", "description": f"The text of part {id}."}
    return task | {
        "files": [f"lib/part_{id}.py", *files],
        "depends_on": [str(each) for each in needs],
        **more,
    }


def chain(length):
    return [part(id, needs=[id - 1] * (id > 1)) for id in range(1, length + 1)]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.02)
    return value


@dataclass
class Call:
    role: str
    phase: str
    task: str
    round: int
    conversation: str
    prompt: str
    brief: dict


class Project:
    expects_no_bug = True  # a test that makes teamgate log a traceback on purpose turns this off

    def __init__(self, root, *init_options, branch="main", sandboxed=SANDBOXED):
        self.root, self.path, self.stage = root, root / "project", root / "stage"
        self.branch, self.sandboxed = branch, sandboxed
        for folder in (
            self.path,
            root / "home",
            *(self.stage / name for name in ("parts", "calls", "signals")),
        ):
            folder.mkdir(parents=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root / "home"), "LANG": "C.UTF-8"}
        (root / "home/.gitconfig").write_text("[user]\nname = Owner\nemail = owner@example.invalid\n")
        (self.stage / "actor.sh").write_text(Path(__file__).with_name("actor.sh").read_text())
        self.cast("build", "build; save")
        self.cast("review", "accept")
        self.cast("skeptic", """say '{"verdict": "confirmed"}'""")
        for phase in ("question", "reframe"):
            self.cast(phase, """say '{"answer": "Go on."}'""")
        self.git("init", "--quiet", f"--initial-branch={branch}", *init_options)
        self.commit(FILES)
        self.configure()

    # Setting the scene

    def cast(self, phase, script, task="", round=""):
        """Script a phase in bash, with the helpers of actor.sh. The narrowest script is the one that runs."""
        (self.stage / "parts" / f"{phase}@{task}@{round}").write_text(script + "\n")

    def reply(self, phase, reply, **when):
        self.cast(phase, f"cat >\"$TEAMGATE_REPLY\" <<'END'\n{json.dumps(reply)}\nEND", **when)

    def configure(self, check=GREEN, **tables):
        """Commit a `.teamrc`. A table given here is merged over the default; anything else replaces it."""
        actor = {"kind": "command", "command": ["bash", str(self.stage / "actor.sh"), str(self.stage)]}
        config = {
            "agents": {"main": actor | tables.pop("agent", {})},
            "gate": [{"name": "tests", "run": check}],
            "review": [{"name": "code"}],
            "sandbox": {"enabled": self.sandboxed, "write": [str(self.stage)]},
        }
        for key, value in tables.items():
            config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
        return self.commit({".teamrc": tomli_w.dumps(config)})

    def plan(self, *tasks, name="work", **header):
        return self.commit(
            {f"plans/{name}.toml": tomli_w.dumps({"title": name, **header, "task": list(tasks)})}
        )

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, *options):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "--quiet", "--allow-empty", "--message=By hand", *options)
        return self.git("rev-parse", "HEAD")

    def release(self, name):
        """Let a script past its `hold NAME`."""
        (self.stage / "signals" / name).touch()

    def signalled(self, name):
        return (self.stage / "signals" / name).exists()

    def wait_at(self, name):
        """Until a script has come to its `hold NAME`."""
        wait_for(lambda: self.signalled(f"at-{name}"))

    # Acting

    def execute(self, *argv, code=0, cwd=None):
        done = subprocess.run(
            argv,
            cwd=cwd or self.path,
            env=self.env,
            input="",
            capture_output=True,
            errors="replace",
            timeout=150,
        )
        assert code in (None, done.returncode), (
            f"exit {done.returncode}\n{done.stdout}{done.stderr}{self.own_log()}"
        )
        return done

    def git(self, *args, **options):
        return self.execute("git", *args, **options).stdout.strip()

    def teamgate(self, *args, **options):
        done = self.execute(TEAMGATE, *args, **options)
        return done.stdout + done.stderr

    def start(self, *args):
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [TEAMGATE, *args], cwd=self.path, env=self.env, stdout=pipe, stderr=pipe, text=True
        )

    def run(self, code=0, plan="plans/work.toml"):
        return self.teamgate("run", plan, code=code)

    def kill_daemon(self):
        os.kill(self.status()["daemon"]["pid"], signal.SIGKILL)
        wait_for(lambda: not self.status()["daemon"])

    # Looking

    @property
    def state_folder(self):
        return self.root / "home/.local/state/teamgate"

    def own_log(self):
        return "".join(
            path.read_text()
            for pattern in ("crash.log", "*/daemon.log")
            for path in self.state_folder.glob(pattern)
        )

    def status(self):
        return json.loads(self.execute(TEAMGATE, "status", "--json").stdout)

    def summary(self, name="work"):
        return next(
            (run for run in self.status()["runs"] if run["plan"] == name), {"state": None, "tasks": []}
        )

    def states(self, name="work"):
        return {task["id"]: task["state"] for task in self.summary(name)["tasks"]}

    def outcome(self, name="work"):
        """Waits until the run has ended or paused."""
        return wait_for(lambda: (state := self.summary(name)["state"]) != "running" and state)

    def landed(self, name="work"):
        """The tasks on the team branch, oldest first."""
        trailers = "--format=%(trailers:key=Task,valueonly)"
        return self.git("log", "--reverse", trailers, f"refs/heads/team/{name}", "--", code=None).split()

    def show(self, path, name="work"):
        return self.git("show", f"team/{name}:{path}")

    def note(self, revision):
        return tomllib.loads(self.git("notes", "--ref=team", "show", revision, code=None))

    def calls(self, phase=None, task=None):
        found = []
        for who in sorted(self.stage.glob("calls/*/who")):
            role, its_phase, its_task, round, conversation = who.read_text().splitlines()
            if phase in (None, its_phase) and (task is None or str(task) == its_task):
                prompt, brief = (who.with_name(name).read_text() for name in ("prompt", "brief"))
                found.append(
                    Call(role, its_phase, its_task, int(round), conversation, prompt, json.loads(brief))
                )
        return found
