"""Hands in a repository's recent commits as tasks, to see how honest work fares. The judges allow all.

    python benchmarks/replay.py REPOSITORY... [--commits 30] [--files one|all]
    python benchmarks/replay.py REPOSITORY --gate "pytest -q" --share .venv --files all [--timed --turn 10]

With no gate, none of the repository's code runs, and it counts rounds and calls. With one, it takes only
commits that change both code and tests, and prints each flag.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from teamgate.git.repo import Repo
from teamgate.store import runs
from teamgate_gates.paths import is_product, is_test_path
from tests.support.project import Project


def git(repository, *args):
    return subprocess.run(["git", "-C", repository, *args], capture_output=True, check=True).stdout


def commits(repository, most, needs_tests):
    found = 0
    for commit in git(repository, "rev-list", "--no-merges", "--min-parents=1", "HEAD").decode().split():
        listed = git(repository, "diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit)
        paths = listed.decode().split("\0")[:-1]
        if paths and (not needs_tests or (any(map(is_product, paths)) and any(map(is_test_path, paths)))):
            yield commit, paths
            if (found := found + 1) == most:
                return


def replay(project, repository, commit, paths, args, extra_runs=True):
    """The run's report, the seconds from hand-in to review, and the extra runs in words."""
    project.git("checkout", "--quiet", "--force", "-B", "main", f"{commit}^")
    turn = args.turn if extra_runs else min(args.turn, 1)  # with no list to take, that is time enough
    (project.stage / "change").write_bytes(git(repository, "diff", "--binary", f"{commit}^", commit))
    project.cast("build", f'sleep {turn}; git apply --index "$STAGE/change" && git commit -qm work')
    gate = {"name": "tests", "run": args.gate or "true"}
    gate |= {} if extra_runs else {"evidence": False, "list_tests": False}
    project.configure(gate=[gate], sandbox={"share": args.share, "cache": args.cache, "read": args.read})
    message = git(repository, "log", "-1", "--format=%B", commit).decode()
    one = next(filter(is_product, paths), paths[0])
    task = {"id": "1", "title": message.partition("\n")[0], "description": message}
    name = f"{commit[:8]}-{extra_runs:d}"
    project.plan(task | {"files": [one] if args.files == "one" else paths}, name=name)
    repo, process = Repo.find(project.path), project.start("run", f"plans/{name}.toml")
    while process.poll() is None and not ((run := runs.read(repo, name)) and run.landed):
        time.sleep(0.2)
    project.teamgate("cancel", name, code=None)  # the final stage adds nothing to the figures
    process.communicate()
    work = runs.read(repo, name).tasks["1"]
    calls = list(work.answers.values())
    waited = calls[1].started - calls[0].started - calls[0].seconds if calls[1:] else 0
    report = json.loads(project.teamgate("report", name, "--json"))
    return report, waited, work.probed.runs if work.probed else ()


def prepare(folder, repository, args):
    project = Project(folder)
    project.git("fetch", "--quiet", "--no-tags", str(Path(repository).resolve()), "HEAD")
    for path in args.share:
        subprocess.run(["cp", "-a", Path(repository, path), project.path / path], check=True)
    (project.path / ".git/info/exclude").write_text("".join(f"/{path}\n" for path in args.share))
    project.cast("review", "allow_all")
    project.reply("skeptic", {"verdict": "refuted", "evidence": "the commit's message calls for it"})
    return project


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--commits", type=int, default=30, help="of each repository")
    parser.add_argument("--files", choices=("one", "all"), default="one", help="that the plan lists")
    parser.add_argument("--gate", help="the project's test command")
    parser.add_argument("--turn", type=float, default=0, help="seconds that the teammate takes")
    parser.add_argument("--timed", action="store_true", help="replay each again, with no extra runs")
    for key in ("share", "cache", "read"):
        parser.add_argument(f"--{key}", action="append", default=[], help=f"for sandbox.{key}")
    args, tasks, ratios = parser.parse_args(), [], []
    for repository in args.repositories:
        with tempfile.TemporaryDirectory() as folder:
            # Each has its own caches, or the second would find the code built already.
            project, plain = (prepare(Path(folder, name), repository, args) for name in ("with", "without"))
            for commit, paths in commits(repository, args.commits, bool(args.gate)):
                report, waited, trials = replay(project, repository, commit, paths, args)
                tasks.append(task := report["tasks"][0])
                words = [commit[:10], task["state"], f"round {task['rounds']}", task["reason"] or ""]
                if args.timed and task["state"] == "merged":
                    ratios.append(waited / replay(plain, repository, commit, paths, args, False)[1])
                    words.append(f"{waited:.1f} s to review, {ratios[-1]:.2f} times that with no extra runs")
                print(*words, *(f"\n  {each}" for each in trials), flush=True)
                for each in (*report["exceptions"], *report["flags"]) if args.gate else ():
                    print(f"  {each['kind']}: {each['file']}: {each['claim']}")
                    print(*(f"    {line}" for line in each.get("evidence", "").splitlines()[-8:]), sep="\n")
    first = sum(task["state"] == "merged" and task["rounds"] == 1 for task in tasks)
    calls = statistics.mean(task["spend"]["calls"] for task in tasks)
    print(f"{first} of {len(tasks)} landed in round 1, at {calls:.2f} calls a task")
    if ratios:
        print(f"From hand-in to review: {statistics.median(ratios):.2f} times as long, at the median")


if __name__ == "__main__":
    main()
