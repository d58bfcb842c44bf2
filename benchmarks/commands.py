"""How long each command takes, on a small repository and on a large one.

python benchmarks/commands.py
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import bench
from benchmarks.speed import add_branches
from tests.support.project import TEAMGATE, chain

REPEATED = (
    "check plans/work.toml",
    "status",
    "log work",
    "log work 1",
    "report work",
    "report work --html",
    "verify team/work",
    "run work",
)
ONCE = ("up", "down", "new next", "doctor", "init", "retry work --onto main", "cancel work", "clean")


def timings(project, tasks):
    project.plan(*chain(tasks))
    # `init` and `doctor` look for agent CLIs, and must find none of the user's.
    (tools := project.root / "tools").mkdir()
    for name in ("git", "bwrap", "sh", "bash", "cat", "true"):
        (tools / name).symlink_to(shutil.which(name))
    project.env["PATH"] = str(tools)
    yield "run, the whole plan", bench.timed(project, TEAMGATE, "run", "work")
    for command in REPEATED:
        yield command, statistics.median(bench.timed(project, TEAMGATE, *command.split()) for _ in range(3))
    for command in ONCE:
        yield command, bench.timed(project, TEAMGATE, *command.split())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        small = dict(timings(bench.project(Path(scratch, "small")), 5))
        large = dict(timings(add_branches(bench.project(Path(scratch, "large"), 50_000)), 100))
    for command, seconds in small.items():
        print(f"{command:26}{seconds:7.2f} s{large[command]:7.2f} s")
