"""What the benchmarks share: a project whose agents take no time, and note when they start."""

import statistics
import subprocess
import time
from itertools import pairwise

from tests.support.project import Project

# The least that an agent can be: it notes the time, reads its prompt, and commits or approves.
AGENT = """
echo "$TEAMGATE_ROLE $TEAMGATE_PLAN $TEAMGATE_TASK $EPOCHREALTIME" >>"$1/clock"
cat >/dev/null
if [ "$TEAMGATE_ROLE" = teammate ]; then
  [ "$2" = 0 ] || sleep "$2"
  echo "PLAN = '$TEAMGATE_PLAN'" >"lib/part_$TEAMGATE_TASK.py"
  git add --all && git commit --quiet --message=work
else
  [ "$3" = 0 ] || sleep "$3"
  echo '{"verdict": "approve"}' >"$TEAMGATE_REPLY"
fi
"""


def project(folder, files=200, turn=0, gate=0, review=0, **tables):
    """`turn`, `gate` and `review` are how many seconds each takes."""
    made = Project(folder)
    assert made.sandboxed, "the figures are for the sandbox; install bubblewrap"
    (made.stage / "agent.sh").write_text(AGENT)
    made.agent = ["bash", str(made.stage / "agent.sh"), str(made.stage), str(turn), str(review)]
    made.write({f"app/{number // 100}/module_{number}.py": f"NUMBER = {number}\n" for number in range(files)})
    made.git("add", "--all")
    made.git("config", "gc.auto", "0")  # or the first commit would start one in the background
    made.configure(f"sleep {gate}" if gate else "true", agent={"command": made.agent}, **tables)
    return made


def starts(made, plan="work"):
    """When each of the plan's teammates started."""
    clock = made.stage / "clock"
    rows = [line.split() for line in clock.read_text().splitlines()] if clock.exists() else []
    return [float(row[3]) for row in rows if row[:2] == ["teammate", plan]]


def hand_off(made, plan="work"):
    """The median time from one teammate's start to the next one's."""
    return statistics.median(later - earlier for earlier, later in pairwise(starts(made, plan)))


def timed(made, *argv):
    began = time.perf_counter()
    subprocess.run(argv, cwd=made.path, env=made.env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began
