"""Has a released teamgate store runs in every kind of state, and packs them for the upgrade tests.

python tests/store/make_release.py PATH/TO/teamgate tests/store/released/format-N.tar.gz
"""

import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

TEAMRC = """\
[agents.main]
kind = "command"
command = ["sh", "agent.sh"]
env = ["SIGNALS"]

[agents.spare]
kind = "command"
command = ["sh", "agent.sh"]
env = ["SIGNALS"]

[roles.rare]
agent = "spare"

[[gate]]
name = "tests"
run = "! grep -rq broken lib"

[[review]]
name = "code"
stage = "both"

[sandbox]
enabled = false
"""
# With SIGNALS set, some calls never end. Without it, as in the tests, all goes well.
AGENT = r"""
say() { printf '%s' "$1" >"$TEAMGATE_REPLY"; }
build() { mkdir -p lib; echo "$1" >"lib/$TEAMGATE_PLAN-$TEAMGATE_TASK.txt"; }
stall() { touch "$SIGNALS/$TEAMGATE_PLAN"; sleep 600; }
case "${SIGNALS:+stalling} $TEAMGATE_PLAN $TEAMGATE_PHASE $TEAMGATE_TASK $TEAMGATE_ROUND" in
  "stalling ready build 1 1") build broken ;;
  "stalling ready review 1 2")
    if grep -q '"refuted": \[]' "$TEAMGATE_BRIEF"
    then say '{"verdict": "request_changes", "findings": [{"severity": "major", "claim": "It is a guess."}]}'
    else say '{"verdict": "approve"}'; fi ;;
  "stalling ready skeptic 1 2") say '{"verdict": "refuted", "evidence": "The task says so."}' ;;
  "stalling ready review 2 1")
    say '{"verdict": "request_changes", "findings": [{"severity": "major", "claim": "It is too short."}]}' ;;
  "stalling ready build 2 2")
    build longer; echo granted >extra.txt
    say '{"status": "DONE_WITH_CONCERNS", "concerns": ["It is slow."], "files": ["extra.txt"],
          "remember": ["The tests are quick."], "usage": {"tokens": 1200, "usd": 0.25}}' ;;
  "stalling blocked build 2 1") say '{"status": "BLOCKED", "blocker": "safety", "question": "Which zone?"}' ;;
  "stalling reviewing review 2 1" | "stalling cancelled build "* | "stalling filled build "*) stall ;;
  "stalling working build 1 1") build unfinished; stall ;;
  "stalling limited build 1 1") say '{"error": "limit", "until": 4000000000}' ;;
  " working build "*) ;;
  *" build "*) build "round $TEAMGATE_ROUND" ;;
  *" skeptic "*) say '{"verdict": "confirmed"}' ;;
  *" question "*) say '{"answer": "Take it.", "grant": ["extra.txt"]}' ;;
  *" fill "*)
    say '{"tasks": [{"id": "1", "files": ["lib/filled-1.txt"], "verify": ["true"],
          "removes_tests": true}]}' ;;
  *" review "*) say '{"verdict": "approve"}' ;;
esac
"""
TASK = "## Task {id}: Part {id}\nFiles: `lib/{name}-{id}.txt`\nDepends on: {after}\n\nWrite part {id}.\n\n"


def plan(name, length):
    tasks = (TASK.format(name=name, id=id, after=id - 1 or "none") for id in range(1, length + 1))
    return f"# The {name} plan\n\nShared text.\n\n{''.join(tasks)}"


class Maker:
    def __init__(self, program, root):
        self.program, self.root, self.project = program, root, root / "project"
        self.env = {"PATH": os.defpath, "HOME": str(root), "SIGNALS": str(root), "LANG": "C.UTF-8"}
        self.project.mkdir()
        (root / ".gitconfig").write_text("[user]\nname = Owner\nemail = owner@example.invalid\n")
        self.call("git", "init", "--quiet", "--initial-branch=main", "--template=")
        self.commit({".teamrc": TEAMRC, "agent.sh": AGENT, "lib/core.txt": "sound\n"})

    def call(self, *argv):
        return subprocess.run(argv, cwd=self.project, env=self.env, capture_output=True, text=True).stdout

    def commit(self, files):
        for name, text in files.items():
            (self.project / name).parent.mkdir(exist_ok=True)
            (self.project / name).write_text(text)
        self.call("git", "add", "--all")
        self.call("git", "commit", "--quiet", "--message=By hand")

    def status(self):
        return json.loads(self.call(self.program, "status", "--json"))

    def start(self, name, text, until):
        self.commit({f"plans/{name}.md": text})
        while not any(run["plan"] == name and until(run) for run in self.status()["runs"]):
            time.sleep(0.05)

    def make_runs(self):
        def ended(run):
            return run["state"] != "running"

        def stalled(run):
            return (self.root / run["plan"]).exists()

        self.call(self.program, "up")
        self.start("ready", plan("ready", 2), ended)
        self.start("filled", "# Filled\n\n## Task 1: Part 1\n\nWrite part 1.\n", stalled)
        self.start("blocked", plan("blocked", 3), ended)
        self.start("cancelled", plan("cancelled", 1), stalled)
        self.call(self.program, "cancel", "cancelled")
        self.start("reviewing", plan("reviewing", 3), stalled)
        self.start("working", plan("working", 1), stalled)
        self.start(
            "limited", plan("limited", 1).replace("Files:", "Role: rare\nFiles:"), lambda run: run["reason"]
        )
        self.start("invalid", "# Invalid\n", ended)
        os.kill(self.status()["daemon"]["pid"], signal.SIGKILL)
        while self.status()["daemon"]:
            time.sleep(0.05)

    def pack(self, archive):
        status = self.status()
        reports = {
            run["plan"]: json.loads(self.call(self.program, "report", run["plan"], "--json"))
            for run in status["runs"]
        }
        (self.root / "shown.json").write_text(json.dumps({"status": status, "reports": reports}))
        self.call("git", "gc", "--quiet", "--aggressive", "--prune=now")
        (runs,) = self.root.glob(".local/state/teamgate/*/runs")
        # These name the folder that they were made in.
        for path in (*runs.glob("*/*/*/tree/.git"), *runs.glob("*/*/*/git/objects/info/alternates")):
            path.write_text("")
        with tarfile.open(archive, "w:gz") as tar:
            for path in (self.project, runs, self.root / "shown.json"):
                tar.add(path, path.name, filter=_portable)


def _portable(entry):
    is_wanted = not {"conversations", "logs"} & set(entry.name.split("/"))
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False) if is_wanted else None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        maker = Maker(sys.argv[1], Path(folder))
        maker.make_runs()
        maker.pack(sys.argv[2])
