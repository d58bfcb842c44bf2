"""Eight gates that sleep for 5 s, on one one-slot worker and on four: `python -m benchmarks.workers`."""

import tempfile
from contextlib import closing
from pathlib import Path

from teamgate.git.repo import Repo
from teamgate.store import runs
from tests.support.project import Project, part
from tests.workers.cluster import Cluster

GATES, SECONDS = 8, 5


def span(cluster: Cluster, root: Path) -> float:
    """Of a real run's final stage, from asking for the first gate to the last one's result."""
    project = Project(root)
    gates = [{"name": f"g{n}", "run": f"sleep {SECONDS}", "stage": "final"} for n in range(GATES)]
    project.configure(gate=gates, limits={"gates": GATES}, workers=cluster.table)
    project.plan(part(1, verify=["true"]))
    project.run()
    run = runs.read(Repo.find(project.path), "work")
    assert run
    results = [result for result in run.plan_level.results if result.command == f"sleep {SECONDS}"]
    assert [result.result for result in results] == ["pass"] * GATES
    return max(each.started + each.seconds for each in results) - min(each.started for each in results)


def measure() -> tuple[float, float]:
    """Seconds on one worker, and on four."""
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder, "cluster"))) as cluster:
        cluster.start_scheduler()
        cluster.start_workers("a")
        one = span(cluster, Path(folder, "one"))
        cluster.start_workers("b", "c", "d")
        return one, span(cluster, Path(folder, "four"))


if __name__ == "__main__":
    one, four = measure()
    print(f"one worker {one:.1f} s, four workers {four:.1f} s: {one / four:.2f} times quicker")
