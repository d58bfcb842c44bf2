"""Kills the daemon, its agents and its gates at random, amends the plan and prunes the repository meanwhile,
and checks that every run still ends proven.

python benchmarks/soak.py [KILLS] [FIRST SEED]
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.project import SANDBOXED, Project, part, wait_for

KILLED, OTHER = Counter(), Counter()


def processes_of(project):
    """The agents, gates and their children of this project: each has the stage in its command line."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.fsencode(project.stage) in (command := (entry / "cmdline").read_bytes()):
                found[int(entry.name)] = command
    return found


def one_run(folder, seed, tasks=24, most_kills=40):
    """Returns how many times it killed."""
    chance = random.Random(seed)
    project = Project(folder / f"seed{seed}", sandboxed=SANDBOXED and seed % 2 == 1)
    project.configure(f"sleep 0.1; sh check.sh # {project.stage}", team={"lookahead": seed % 3 == 0})
    project.cast("build", "build; sleep 0.1; save; sleep 0.2; echo 'DONE = 1' >>lib/part_$TASK.py")
    project.cast(
        "review",
        'sleep 0.1; if [ "$ROUND" = 1 ] && [ $((TASK % 5)) = 0 ]; then reject again; else accept; fi',
    )
    project.teamgate("up")
    ids = range(1, tasks + 1)
    parts = [part(id, needs=chance.sample(range(1, id), min(id - 1, chance.randrange(3)))) for id in ids]
    project.plan(*parts)
    kills, is_disturbed = 0, seed % 2 == seed // 2 % 2  # half the runs, sandboxed or not
    try:
        while kills < most_kills and project.summary()["state"] in (None, "running"):
            time.sleep(chance.uniform(0, 0.5))
            kills += _kill_one(project, chance)
            if is_disturbed and chance.random() < 0.3:
                _amend_or_prune(project, parts, chance)
        project.run()
        assert project.outcome() == "ready", project.summary()
    finally:
        project.teamgate("down")
    assert sorted(project.landed(), key=int) == [each["id"] for each in parts]
    assert all(project.show(f"lib/part_{id}.py").endswith("DONE = 1") for id in ids)
    if not is_disturbed:
        _require_no_repeats(project, ids)
    project.teamgate("verify", "team/work")
    project.git("fsck", "--strict")
    project.git("gc", "--quiet")
    assert not processes_of(project)
    assert "Traceback" not in project.own_log(), project.own_log()
    return kills


def _amend_or_prune(project, parts, chance):
    if chance.random() < 0.5:
        project.git("gc", "--quiet", "--prune=now", code=None)
        OTHER["gc"] += 1
    else:
        parts.append(part(len(parts) + 1, needs=[chance.randrange(1, len(parts))]))
        project.plan(*chance.sample(parts, len(parts)))
        OTHER["amendment"] += 1


def _require_no_repeats(project, ids):
    rounds = {task["id"]: task["rounds"] for task in project.summary()["tasks"]}
    assert rounds == {str(id): 1 + (id % 5 == 0) for id in ids}, project.teamgate("log", "work")
    answered = project.git("ls-tree", "-r", "--name-only", "refs/teamgate/runs/work:artifacts").split()
    for phase in ("build", "review"):
        assert sum(f"/{phase}." in path for path in answered) == sum(rounds.values())


def _kill_one(project, chance):
    """Mostly the daemon. Only processes of this project are ever chosen."""
    children = {
        pid: command
        for pid, command in processes_of(project).items()
        if command.startswith((b"bash\0", b"sh\0"))
    }
    if children and chance.random() < 0.25:
        pid = chance.choice(sorted(children))
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
            KILLED["agent" if children[pid].startswith(b"bash") else "gate"] += 1
            return 1
        return 0
    project.kill_daemon()
    KILLED["daemon"] += 1
    wait_for(lambda: not processes_of(project), 10)
    project.teamgate("up")
    return 1


if __name__ == "__main__":
    wanted, seed = (int(value) for value in (sys.argv[1:] + ["300", "1"][len(sys.argv) - 1 :]))
    first = seed
    while KILLED.total() < wanted:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"seed {seed}: ready after {one_run(Path(scratch), seed)} kills", flush=True)
        seed += 1
    print(f"{seed - first} runs of 24 tasks, all proven, through {KILLED.total()} kills: {dict(KILLED)}")
    print(f"and through {dict(OTHER)}")
