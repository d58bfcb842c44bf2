import asyncio
import os
import pickle
import select
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from teamgate.sandbox import streams
from teamgate.sandbox.base import SharedCopy
from teamgate.sandbox.run import execute, execute_as_user, spawn

# Leaves a twice-forked child in a session of its own, which holds `alive` open for as long as it lives.
STRAY = "mkfifo up; (setsid sh -c 'exec 3>alive; echo >&3; echo >up; exec sleep 60' &); read _ <up"
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps track of orphans")


class Stray:
    def __init__(self, tree):
        os.mkfifo(tree / "alive")
        self.pipe = os.open(tree / "alive", os.O_RDONLY | os.O_NONBLOCK)

    def wait_for_start(self):
        assert select.select([self.pipe], [], [], 30)[0]
        assert os.read(self.pipe, 1) == b"\n"

    def gone(self, within=0):
        return bool(select.select([self.pipe], [], [], within)[0]) and os.read(self.pipe, 1) == b""


@pytest.fixture
def stray(any_box):
    if sys.platform != "linux":
        pytest.skip("only Linux keeps track of orphans")
    watched = Stray(any_box.tree)
    yield watched
    os.close(watched.pipe)


def test_code_output_and_log(any_box, sh, tmp_path):
    log = tmp_path / "logs/gate.log"
    done = sh(any_box, "cat; echo $WORD >&2; pwd; exit 1", stdin=b"in\n", env={"WORD": "err"}, log=log)
    assert (done.code, done.timed_out, done.tail) == (1, False, f"in\nerr\n{any_box.cwd}\n")
    assert log.read_text() == done.tail


def test_lines_come_whole_and_stay_out_of_the_tail(any_box, sh):
    lines = []
    done = sh(any_box, r"head -c 3000000 /dev/zero; printf '\n\nlast'; echo err >&2", on_line=lines.append)
    assert (lines, done.tail) == ([bytes(3_000_000), b"", b"last"], "err\n")


def test_an_endless_line_is_dropped(open_box, sh, monkeypatch):
    monkeypatch.setattr(streams, "LINE_BYTES", 1000)
    lines = []
    done = sh(open_box, "head -c 500000 /dev/zero; echo; echo next", on_line=lines.append)
    assert lines == [b"next"] and "dropped a line" in done.tail


def test_a_flood_keeps_its_start_and_end(open_box, sh, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "LOG_BYTES", 1000)
    done = sh(open_box, "echo first; yes | head -c 5000000; echo last", log=tmp_path / "log")
    logged = (tmp_path / "log").read_text()
    assert len(done.tail) == streams.TAIL_BYTES and done.tail.endswith("last\n")
    assert logged.startswith("first") and logged.endswith("last\n") and len(logged) < 70_000


@linux
def test_a_full_disk_costs_only_the_log(open_box, sh):
    assert sh(open_box, "echo fine", log=Path("/dev/full")).tail == "fine\n"


def test_large_input_read_or_not(any_box, sh):
    assert sh(any_box, "exit 4", stdin=bytes(5_000_000)).code == 4
    assert sh(any_box, "wc -c", stdin=bytes(5_000_000)).tail.split() == ["5000000"]


@pytest.mark.parametrize(("program", "code"), [("no-such-program", 127), ("./data", 126)])
def test_a_program_that_cannot_start(any_box, program, code):
    (any_box.tree / "data").touch()
    done = asyncio.run(execute(any_box, [program], timeout=30))
    assert done.code == code and program in done.tail


def test_a_deleted_checkout_and_a_bad_argument_cannot_start(any_box, sh):
    assert sh(any_box, "echo \0").code == 126
    any_box.tree.rmdir()
    done = sh(any_box, "true")
    assert done.code == 126 and "is gone" in done.tail


def test_a_failure_of_bubblewrap_is_not_the_commands(box, sh, tmp_path):
    broken = replace(box, shared=(SharedCopy(tmp_path / "absent", Path("/run/x")),))
    done = sh(broken, "true")
    assert done.code == 126 and "absent" in done.tail and ".teamrc" in done.tail

    async def talk():
        async with spawn(broken, ["cat"]):
            pytest.fail("it started")

    with pytest.raises(OSError, match="absent"):
        asyncio.run(talk())


def test_no_terminal_and_a_broken_pipe_kills(any_box, sh):
    assert sh(any_box, "echo >/dev/tty").code != 0
    assert sh(any_box, "yes | head -n 1").tail == "y\n"


@pytest.mark.parametrize(("ending", "code"), [("exit 0", 0), ("kill -9 $$", 137), ("kill -9 0", 137)])
def test_nothing_outlives_the_command(any_box, sh, stray, ending, code):
    assert sh(any_box, f"{STRAY}; {ending}").code == code
    stray.wait_for_start()
    assert stray.gone()


def test_a_timeout_ends_everything(any_box, sh, stray):
    done = sh(any_box, f"trap '' TERM; {STRAY}; sleep 60", timeout=1)
    assert (done.code, done.timed_out) == (124, True)
    stray.wait_for_start()
    assert stray.gone()


def test_a_timeout_during_start_up(any_box, sh):
    assert sh(any_box, "sleep 600", timeout=0).timed_out


def test_cancelling_again_and_again_still_ends_everything(any_box, stray):
    async def scenario():
        task = asyncio.create_task(execute(any_box, ["sh", "-c", f"{STRAY}; sleep 60"], timeout=60))
        await asyncio.to_thread(stray.wait_for_start)
        while task.cancel():
            await asyncio.sleep(0)
        assert task.cancelled() and stray.gone()

    asyncio.run(scenario())


def test_an_error_in_on_line_ends_everything(any_box, sh, stray):
    with pytest.raises(ValueError, match="word"):
        sh(any_box, f"{STRAY}; echo word; sleep 600", timeout=600, on_line=int)
    stray.wait_for_start()
    assert stray.gone()


def test_our_own_death_ends_everything(any_box, stray):
    script = f"""
import asyncio, pickle
from teamgate.sandbox.run import execute
spec = pickle.loads({pickle.dumps(any_box)!r})
asyncio.run(execute(spec, ["sh", "-c", {STRAY + "; sleep 60"!r}], timeout=60))
"""
    with subprocess.Popen([sys.executable, "-c", script]) as daemon:
        try:
            stray.wait_for_start()
            assert not stray.gone()
        finally:
            daemon.kill()
    assert stray.gone(within=10)


def test_a_killed_reaper_takes_the_commands_group_along(open_box, sh):
    watched = Stray(open_box.tree)
    assert sh(open_box, "exec 3>alive; echo >&3; read _; kill -9 $PPID; sleep 60").code == 137
    watched.wait_for_start()
    assert watched.gone(within=10)
    os.close(watched.pipe)


def test_spawn_talks_and_ends_everything_with_output_unread(any_box, stray):
    async def scenario():
        async with spawn(any_box, ["sh", "-c", f"{STRAY}; read x; echo $x$Y; yes"], env={"Y": "!"}) as agent:
            agent.stdin.write(b"hello\n")
            assert await agent.stdout.readline() == b"hello!\n"
        stray.wait_for_start()
        assert stray.gone()

    asyncio.run(scenario())


def test_the_users_own_command_gets_their_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", "theirs")
    done = asyncio.run(
        execute_as_user("echo $CHAT_TOKEN $PLAN; pwd", cwd=tmp_path, env={"PLAN": "p"}, timeout=30)
    )
    assert done.tail == f"theirs p\n{tmp_path}\n"


@linux
def test_no_descriptor_leaks(any_box, sh):
    before = len(list(Path("/proc/self/fd").iterdir()))
    sh(any_box, "cat", stdin=b"x", on_line=len)
    assert len(list(Path("/proc/self/fd").iterdir())) == before


def test_without_bubblewrap_nothing_runs(box, sh, tmp_path, monkeypatch):
    touch = shutil.which("touch")
    monkeypatch.setenv("PATH", str(tmp_path))
    done = sh(box, f"{touch} ran")
    assert done.code == 126 and "--no-sandbox" in done.tail and not (box.tree / "ran").exists()
