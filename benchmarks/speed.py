"""What teamgate adds to the time of its agents and gates, as ratios of timings from this one run.

python benchmarks/speed.py [NAME ...]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import bench
from tests.support.project import TEAMGATE, chain, part, wait_for

# The same turns, merges, checkouts and reviews with nothing else: no sandbox, evidence or recovery.
SCRIPT = """
export TEAMGATE_PLAN=script TEAMGATE_REPLY=$STAGE/reply TEAMGATE_TASK
for place in builder judge; do git worktree add --quiet --detach "$STAGE/$place"; done
landed=$(git rev-parse HEAD)
for TEAMGATE_TASK in $(seq "$TASKS"); do
  cd "$STAGE/builder" && git checkout --quiet --detach "$landed"
  TEAMGATE_ROLE=teammate "$@" </dev/null
  landed=$(git commit-tree -m landed -p "$landed" "$(git merge-tree --write-tree "$landed" HEAD)")
  cd "$STAGE/judge" && git checkout --quiet --detach "$landed" && git clean -dfq
  sh -c true
  TEAMGATE_ROLE=reviewer "$@" </dev/null
  git update-ref refs/heads/script "$landed"
done
"""


def chain_cost(project, length=20, verify=False):
    project.plan(*(task | {"verify": [f"true {task['id']}"] * verify} for task in chain(length)))
    subprocess.run(
        [TEAMGATE, "run", "plans/work.toml"],
        cwd=project.path,
        env=project.env,
        check=True,
        capture_output=True,
    )
    return bench.hand_off(project)


def against_script(folder, files, length):
    plain = bench.project(folder / "plain", files)
    plain.env |= {"STAGE": str(plain.stage), "TASKS": str(length)}
    plain.execute("bash", "-ec", SCRIPT, "-", *plain.agent)
    ours, theirs = chain_cost(bench.project(folder / "ours", files), length), bench.hand_off(plain, "script")
    return ours / theirs, f"{ours * 1000:.0f} ms a task, a bare script {theirs * 1000:.0f} ms"


def hand_off(folder):
    yield "hand-off, 200 files", "<=", 3, *against_script(folder, 200, 30)


def large_repository(folder):
    yield "hand-off, 50,000 files", "<=", 2, *against_script(folder, 50_000, 10)


def span(project, tasks):
    """From the plan's commit to its last landing, with the daemon up."""
    project.teamgate("up")
    try:
        project.plan(*tasks)
        began = time.perf_counter()
        wait_for(lambda: len(project.landed()) == len(tasks), 120)
        return time.perf_counter() - began
    finally:
        project.teamgate("down")


def makespan(folder):
    took = span(
        bench.project(folder, turn=4, gate=2, review=1, limits={"gates": 8}), [part(id) for id in range(8)]
    )
    yield "8 tasks on 4 teammates", "<=", 1.15, took / 11, f"{took:.1f} s, the best possible 11 s"


def lookahead(folder):
    off, on = (
        span(
            bench.project(folder / str(ahead), turn=3, gate=2, review=1, team={"lookahead": ahead}), chain(8)
        )
        for ahead in (False, True)
    )
    yield "lookahead, chain of 8", ">=", 1.7, off / on, f"{on:.1f} s, without it {off:.1f} s"


def daemon(folder):
    """One daemon through 100 runs: how soon each starts, and what it holds on to."""
    project, waits, sizes = bench.project(folder), [], []
    project.teamgate("up")
    pid = project.status()["daemon"]["pid"]
    try:
        for number in range(101):
            name = f"run{number}"
            project.plan(*chain(3), name=name)
            committed = (project.path / ".git/refs/heads/main").stat().st_mtime
            wait_for(lambda name=name: len(bench.starts(project, name)) == 3)
            assert project.outcome(name) == "ready"
            waits.append((bench.starts(project, name)[0] - committed, bench.hand_off(project, name)))
            sizes.append(_resident(pid))
            project.teamgate("clean", name)
        before = _cpu(pid)
        time.sleep(60)
        busy = (_cpu(pid) - before) / 60
    finally:
        project.teamgate("down")
    start, step = (statistics.median(column) for column in zip(*waits, strict=True))
    yield (
        "commit to first teammate",
        "<=",
        2,
        start / step,
        f"{start * 1000:.0f} ms, a hand-off {step * 1000:.0f} ms",
    )
    yield "idle CPU, % of a core", "<=", 0.1, busy * 100, "over a minute"
    yield "idle memory, MB", "<=", 80, sizes[-1], "after 100 runs"
    yield (
        "memory, run 100 over run 10",
        "<=",
        1.05,
        sizes[-1] / sizes[10],
        f"{sizes[-1]:.1f} MB, then {sizes[10]:.1f} MB",
    )


def _resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _cpu(pid):
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def status(folder):
    project = bench.project(folder)
    chain_cost(project)
    commands = ([TEAMGATE, "status"], [sys.executable, "-c", "import pygit2, pydantic"])
    rounds = [[bench.timed(project, *command) for command in commands] for _ in range(21)]
    ours, imports = (statistics.median(column) for column in zip(*rounds, strict=True))
    yield "status", "<=", 1.5, ours / imports, f"{ours * 1000:.0f} ms, the imports {imports * 1000:.0f} ms"


def add_branches(project):
    """10,000 of them, each on a commit with a note."""
    who, base = "committer A <a@example.invalid> 1 +0000\ndata 0\n", project.git("rev-parse", "HEAD")
    commits = (
        f"commit refs/heads/old/{n}\nmark :{n}\n{who}from {base}\nM 644 inline {n}\ndata 0\n"
        for n in range(1, 10_001)
    )
    notes = (f"N inline :{n}\ndata 11\nformat = 1\n" for n in range(1, 10_001))
    stream = "".join((*commits, f"commit refs/notes/team\n{who}", *notes))
    subprocess.run(
        ["git", "fast-import", "--quiet"],
        cwd=project.path,
        env=project.env,
        input=stream.encode(),
        check=True,
    )
    return project


def scale(folder):
    small = chain_cost(bench.project(folder / "small"), verify=True)
    refs = chain_cost(add_branches(bench.project(folder / "refs")), verify=True)
    yield (
        "10,000 refs and notes",
        "<=",
        1.5,
        refs / small,
        f"{refs * 1000:.0f} ms a task, without {small * 1000:.0f} ms",
    )
    long = chain_cost(bench.project(folder / "long"), 500, verify=True)
    yield (
        "a plan of 500 tasks",
        "<=",
        1.5,
        long / small,
        f"{long * 1000:.0f} ms a task, of 20 {small * 1000:.0f} ms",
    )


def workers(folder):
    from benchmarks.workers import measure

    one, four = measure()
    yield "8 gates on 4 workers", ">=", 3.3, one / four, f"{four:.1f} s, on one {one:.1f} s"


def peer(folder):
    from benchmarks.peer import measure

    if found := measure():
        ours, theirs = found
        yield (
            "overhead, against Bernstein",
            ">=",
            30,
            theirs / ours,
            f"{ours * 1000:.0f} ms a task, the peer {theirs:.1f} s",
        )


def tokens(folder):
    from benchmarks.tokens import measure

    yield from measure(folder)


ALL = (hand_off, makespan, large_repository, lookahead, daemon, status, scale, workers, peer, tokens)

if __name__ == "__main__":
    known, missed = {measure.__name__: measure for measure in ALL}, False
    if unknown := set(sys.argv[1:]) - known.keys():
        sys.exit(f"there is no benchmark {unknown.pop()}; there are {', '.join(known)}")
    for name in sys.argv[1:] or known:
        with tempfile.TemporaryDirectory() as scratch:
            for label, sense, target, figure, detail in known[name](Path(scratch)):
                holds = figure <= target if sense == "<=" else figure >= target
                missed |= not holds
                verdict = "ok  " if holds else "MISS"
                print(f"{verdict} {label:30}{figure:7.2f}  (target {sense} {target}; {detail})", flush=True)
    sys.exit(missed)
