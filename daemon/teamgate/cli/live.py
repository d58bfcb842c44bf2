"""Shows a run as it goes, and how it ended."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from teamgate.cli.terminal import has_screen, repeat, say, say_entries
from teamgate.git.repo import Repo
from teamgate.store import summary
from teamgate.text import count, one_line

MOST_BLOCKERS = 10


@contextmanager
def following(repo: Repo, name: str, since: str | None) -> Iterator[None]:
    """From a thread of its own, as this process may be the service too."""
    over = threading.Event()

    def follow() -> None:
        with suppress(BrokenPipeError):  # the run does not depend on its audience
            if has_screen():
                from teamgate.cli import table

                table.show(repo, lambda: [name], over.wait)
            else:
                follower = summary.Follower(repo, name, since)
                repeat(lambda: say_entries(follower.news()), over.wait)

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def conclude(repo: Repo, name: str) -> int:
    """A few lines of the report, and what to type next. Returns the exit code."""
    from teamgate.cli.report import load
    from teamgate.report import remedies, sections

    report, _ = load(repo, name)
    say("", f"{name} is {report.state}. {sections.tally(report)}".rstrip())
    for line in (*sections.summary(report), *sections.cautions(report)):
        say(one_line(line))
    for blocker in report.blockers[:MOST_BLOCKERS]:
        item = sections.blocked_item(blocker)
        say("", one_line(item.text), f"  {item.detail}", f"  Then: {item.command}")
    if more := report.blockers[MOST_BLOCKERS:]:
        say("", f"And {count(len(more), 'more blocker')}.")
    steps = [("Read the report" + sections.worth_reading(report), remedies.command("report", name))]
    steps += [(step.purpose, step.command) for step in report.next]
    steps += [("Review the pull request", report.pull_request)] if report.pull_request else []
    say("", *(f"{purpose}:\n  {command}" for purpose, command in steps))
    return 0 if report.state == "ready" else 1
