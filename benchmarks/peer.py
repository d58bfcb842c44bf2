"""Overhead per task on a chain of 8: teamgate against Bernstein at its best settings.

    benchmarks/install_peer.sh && python benchmarks/peer.py

Overhead is the time from the command's start to the last merge, less the agents' own time, per task.
Both get the same repository, agent and gate. Only teamgate also sandboxes and reviews.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import bench
from tests.support.project import TEAMGATE, chain

PEER = Path(__file__).parents[1] / ".tools/peer"
TASKS, RUNS, TARGET, PATIENCE = 8, 3, 30, 300

# Each tool names the task and hears of its end in its own way. The peer's prompt is the last argument.
AGENT = r"""#!/bin/bash
began=$EPOCHREALTIME prompt=${*: -1}
if [ -n "$TEAMGATE_ROLE" ]; then cat >/dev/null; fi
if [ "$TEAMGATE_ROLE" = reviewer ]; then
  echo '{"verdict": "approve"}' >"$TEAMGATE_REPLY"
elif [[ $TEAMGATE_TASK =~ (.+) || $prompt =~ Completed:\ Build\ part\ ([0-9]+) ]]; then
  echo 'BUILT = True' >"lib/part_${BASH_REMATCH[1]}.py"
  git add lib && git commit --quiet --message=work
  if [[ $prompt =~ task\ complete\ ([0-9a-f]{8,}) ]]; then
    # Its own command for this takes a second to start, which would hide its waiting in the agent's time.
    curl --silent --fail --header "Authorization: Bearer $BERNSTEIN_AUTH_TOKEN" \
      --header 'Content-Type: application/json' --data '{"result_summary": "Done"}' \
      "${BERNSTEIN_SERVER_URL:-http://127.0.0.1:8052}/tasks/${BASH_REMATCH[1]}/complete"
  fi
fi
echo "$began $EPOCHREALTIME" >>STAGE/turns
"""
# It notes what it saw, to show afterwards that it ran on every task.
GATE = "echo lib/part_*.py >>STAGE/gated"
SETTINGS = {
    "goal": "Build the parts",
    "cli": "qwen",
    "model": "qwen3-coder-plus",
    "role_model_policy": {"backend": {"cli": "qwen", "model": "qwen3-coder-plus"}},
    "internal_llm_provider": "none",
    "max_agents": 4,
    "tuning": {"orchestrator": {"tick_interval_s": 5, "normal_tick_phase": 1, "spawn_backoff_base_s": 1}},
}
# Loopback only; and its own process namespace, so that its servers end when this one process does.
ISOLATED = "bwrap --dev-bind / / --proc /proc --unshare-net --unshare-pid --die-with-parent".split()  # noqa: SIM905


def prepare(folder):
    """The project, its agent and its gate. The peer takes any program named `qwen` for that agent CLI."""
    project = bench.project(folder)
    agent = project.stage / "qwen"
    agent.write_text(AGENT.replace("STAGE", str(project.stage)))
    agent.chmod(0o755)
    return project, agent, GATE.replace("STAGE", str(project.stage))


def merged(project, branch):
    return project.git("ls-tree", "--name-only", branch, "lib/").count("lib/part_")


def overhead(project, branch, began):
    ended = (project.path / ".git/refs/heads" / branch).stat().st_mtime
    assert merged(project, branch) == TASKS, "not every task was merged"
    gated = {len(line.split()) for line in (project.stage / "gated").read_text().splitlines()}
    assert gated >= set(range(1, TASKS + 1)), f"the gate saw only these tasks: {gated}"
    turns = (map(float, line.split()) for line in (project.stage / "turns").read_text().splitlines())
    return (ended - began - sum(end - start for start, end in turns if start < ended)) / TASKS


def ours(folder):
    project, agent, gate = prepare(folder)
    project.configure(gate, agent={"command": [str(agent)]})
    project.plan(*chain(TASKS))
    began = time.time()
    project.execute(TEAMGATE, "run", "plans/work.toml")
    project.teamgate("verify", "team/work")
    return overhead(project, "team/work", began)


def theirs(folder):
    project, _, gate = prepare(folder)
    stages = [
        {
            "name": task["id"],
            "depends_on": task["depends_on"],
            "steps": [{key: task[key] for key in ("title", "description", "files")}],
        }
        for task in chain(TASKS)
    ]
    gates = {"enabled": True, "lint": False, "tests": True, "test_command": gate}
    project.commit(
        {
            ".gitignore": ".sdd/\n",
            "bernstein.yaml": json.dumps(SETTINGS | {"quality_gates": gates}),
            "plan.yaml": json.dumps({"name": "work", "stages": stages}),
        }
    )
    project.git("switch", "--quiet", "--create", "work")  # It does not merge into main.
    project.write({".sdd/runtime/run_config.json": json.dumps({"merge_strategy": "direct"})})
    env = project.env | {"PATH": f"{project.stage}:{PEER / 'bin'}:/usr/bin:/bin"}
    # The command may return while the servers that it started still work.
    command = [
        "sh",
        "-c",
        '"$0" run plan.yaml --auto-approve; sleep "$1"',
        PEER / "bin/bernstein",
        str(PATIENCE),
    ]
    log, began = folder / "log", time.time()
    with log.open("w") as output:
        peer = subprocess.Popen(
            [*ISOLATED, *command],
            cwd=project.path,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        while merged(project, "work") < TASKS:
            assert peer.poll() is None and time.time() < began + PATIENCE, log.read_text()
            time.sleep(0.25)
        return overhead(project, "work", began)
    finally:
        peer.kill()
        peer.wait()


def measure() -> tuple[float, float] | None:
    """Ours and theirs, in seconds per task: the medians of runs that take turns."""
    if not (PEER / "pinned").exists():
        print("The peer is not installed; run benchmarks/install_peer.sh")
        return None
    pairs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            pairs.append((ours(Path(folder, "ours")), theirs(Path(folder, "theirs"))))
    return statistics.median(pair[0] for pair in pairs), statistics.median(pair[1] for pair in pairs)


if __name__ == "__main__":
    if (figures := measure()) is None:
        sys.exit(2)
    ratio = figures[1] / figures[0]
    print(f"Overhead per task: teamgate {figures[0]:.3f} s, Bernstein {figures[1]:.2f} s")
    print(f"Ratio: {ratio:.1f} (target: at least {TARGET})")
    sys.exit(ratio < TARGET)
