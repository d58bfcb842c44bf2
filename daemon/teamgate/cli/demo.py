import argparse
import time

from teamgate.cli.live import conclude, following
from teamgate.cli.terminal import say
from teamgate.config import Sandbox
from teamgate.sandbox import bubblewrap
from teamgate.sandbox.backends import backend_for
from teamgate.setup import demo
from teamgate.setup.demo import PLAN
from teamgate.store import summary

OPENING = """\
The teammates and reviewers in this demo are scripted: no model is called, and no key is needed.
The daemon, git, the gates and the evidence are real. It all happens in a temporary repository.

The plan has three tasks, and the first two run in parallel. Watch for a red gate on task 1,
a review finding on task 2, and the fix of each."""
CLOSING = f"""\
main is untouched: merging team/{PLAN} would be your decision. To do this in your own repository:

  teamgate init             # finds your agent CLI and your checks, and writes .teamrc; commit it
  teamgate up               # starts the daemon
  teamgate new my-feature   # writes a starter plan; fill it in and commit it
  teamgate status --watch   # follows the run"""


def run(args: argparse.Namespace) -> int:
    started, trouble = time.monotonic(), backend_for(Sandbox()).unavailable()
    say(OPENING)
    if trouble:
        why = trouble.removesuffix(f", {bubblewrap.WITHOUT}")
        say("", f"Left out: the sandbox, which confines agents and gates. Here, {why}.")
    with demo.stage(sandboxed=not trouble) as stage:
        say("", "$ teamgate up")
        with stage.daemon() as daemon, following(stage.repo, PLAN, since=None):
            say(f'$ git add plans/{PLAN}.md && git commit -m "Plan the bill splitter"')
            stage.git("add", "plans")
            stage.git("commit", "--message=Plan the bill splitter")
            stage.wait_for_end(daemon)
        if (summary.status(stage.repo, PLAN) or {}).get("state") != "ready":
            return conclude(stage.repo, PLAN)
        log, note = f"log --oneline --decorate team/{PLAN}", f"notes --ref=team show team/{PLAN}"
        say("", f"$ git {log}", stage.git(*log.split()))
        say("", f"$ git {note}", _abridged(stage.git(*note.split())))
        say("", f"$ teamgate verify team/{PLAN}", stage.teamgate("verify", f"team/{PLAN}"))
    say("", f"That took {time.monotonic() - started:.1f} s, and the temporary repository is gone.", CLOSING)
    return 0


def _abridged(note: str) -> str:
    """The whole note would push the run off the screen."""
    entries = note.split("\n\n")
    shown = [each for each in entries if "\nrun = " in each or each.startswith("[[review]]")][:2]
    return "\n\n".join([*shown, "# ... and more: the built-in gates, and the final gates and reviews"])
