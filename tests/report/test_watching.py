import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest
from rich.console import Console

from teamgate.cli.table import Watched
from teamgate.git.repo import Repo
from teamgate.report import logs
from teamgate.store import runs
from teamgate.text import plain
from tests.report.samples import SECRET
from tests.support.project import TEAMGATE, part


def start(project, *args, stdout=subprocess.PIPE, **env):
    return subprocess.Popen(
        [TEAMGATE, *args], cwd=project.path, env=project.env | env, stdout=stdout, text=True
    )


def read_until(process, words):
    assert any(words in line for line in process.stdout), f"it ended without {words!r}"


def test_a_piped_run_prints_timestamped_lines_then_what_to_do(finished):
    journal, ending = finished.output.split("\n\n", 1)
    assert all(re.match(r"\d\d:\d\d:\d\d ", line) for line in journal.splitlines())
    assert ending.startswith("work is partial. 3 of 5 tasks merged")
    for words in ("QUESTION", "teamgate retry work 2 --note", "teamgate report work", "git merge team/work"):
        assert words in ending


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_status_imports_nothing_slow(finished, form):
    imports = finished.execute(sys.executable, "-X", "importtime", "-m", "teamgate", "status", *form).stderr
    assert "pygit2" in imports
    assert not re.search(r"\| +(pydantic|rich|jinja2|asyncio)$", imports, re.M)


def test_a_tasks_log_tells_its_rounds_in_order(finished):
    told = finished.teamgate("log", "work", "4", "-f")
    assert re.search(
        r"build, round 1: DONE.*\$ sh check.sh.*\[blocking\] MENDED.*round 2: approve", told, re.S
    )


def test_the_log_shows_each_planning_phase(project):
    project.reply("questions", {"questions": ["What is in lib?"]})
    project.reply("research", {"answers": ["One file."]})
    project.reply("design", {"design": "# Design\n\nAdd a part."})
    project.cast("design-review", "accept")
    project.reply(
        "slices", {"tasks": [{"id": "1", "title": "Slice", "text": "Do it.", "files": ["lib/part_1.py"]}]}
    )
    project.commit({"plans/work.md": "---\nmethod: full\n---\n# Goal\n\nMake the library larger.\n"})
    project.run(plan="plans/work.md")
    order = (
        r"1\. What is in lib.*1\. One file.*\n    Add a part.*design-review: approve.*files: lib/part_1.py"
    )
    assert re.search(order + ".*Checkpoint after planning.*Journal", project.teamgate("log", "work"), re.S)


def test_a_run_is_watched_from_every_side(project):
    project.cast("build", "echo 'EDITING [red]x'; hold one; echo LATER; build", task="1")
    project.cast("build", "hold two; build", task="2")
    project.plan(part(1), part(2))
    screen, terminal = pty.openpty()
    running = start(
        project, "run", "plans/work.toml", stdout=terminal, TERM="xterm", COLUMNS="120", LINES="24"
    )
    os.close(terminal)
    shown = b""
    while b"EDITING [red]x" not in shown:
        shown += os.read(screen, 65536)
    one, whole = start(project, "log", "work", "1", "-f"), start(project, "log", "work", "-f")
    with running, one, whole, start(project, "status", "--watch") as status:
        try:
            read_until(one, "EDITING")
            read_until(status, "work: running")
            project.release("one")
            assert "LATER" in one.stdout.read(), "it ends with its task, while the run goes on"
            project.release("two")
            with suppress(OSError):  # how a terminal says that its program has gone
                while more := os.read(screen, 65536):
                    shown += more
            read_until(whole, "run: ready")
            read_until(status, "work: run: ready")
        finally:
            status.send_signal(signal.SIGINT)
    os.close(screen)
    assert [each.returncode for each in (running, one, whole, status)] == [0, 0, 0, 130]
    assert re.search(
        r"1 Build part 1 +working +1 +\d+ s.*2/2 merged.*work is ready", plain(shown.decode()), re.S
    )


@pytest.mark.parametrize("width", [30, 70, 120])
def test_the_table_of_a_large_run_fits_and_shows_what_is_at_work(project, repo, run, width):
    (project.path / ".git/objects/info/alternates").write_text(str(repo.git_dir / "objects"))
    own, idle = Repo.find(project.path), run.tasks["3"]
    tasks = {str(n): replace(idle, group=replace(idle.group, id=str(n)), state="waiting") for n in range(500)}
    tasks["400"] = replace(tasks["400"], state="gating")
    runs.RunStore(own, "work").save(
        replace(run, state="running", tasks=tasks), ["task 400: gate tests passed"]
    )
    watched, console = Watched(own, "work"), Console(width=width)
    assert watched.refresh()
    with console.capture() as capture:
        console.print(watched.table(width, 10))
    lines = capture.get().splitlines()
    assert (
        len(lines) == 12 and re.match("400 .* gating", lines[-2]) and lines[-1].strip() == "and 490 waiting"
    )


def test_a_secret_that_arrives_in_pieces_is_still_redacted(tmp_path):
    key = "-----BEGIN " + "PRIVATE KEY-----\n" + f"{SECRET[4:] * 2}\n" * 3 + "-----END PRIVATE KEY-----\n"
    path = tmp_path / "task.log"
    tail, shown = logs.LogReader(path, 100), ""
    for character in f"one {SECRET}\n{key}last":
        with path.open("a") as file:
            file.write(character)
        shown += tail.read()
    shown += tail.read(last=True)
    assert shown.startswith("one [redacted]\n") and shown.endswith("last") and SECRET[4:20] not in shown
