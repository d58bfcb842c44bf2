import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.project import SANDBOXED, TEAMGATE, wait_for

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def scratch(user):
    user.env["TMPDIR"] = str(user.root / "scratch")
    (user.root / "scratch").mkdir()
    return user.root / "scratch"


def processes_of(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if any(f"{folder}/".encode() in (process / name).read_bytes() for name in ("environ", "cmdline")):
                found.append(process.name)
    return found


def test_it_shows_the_main_job_and_leaves_nothing(user, scratch):
    said = user.teamgate("demo")
    for shown in (
        "scripted",
        "task 1: gate tests failed",
        "loses a cent",
        "[[review]]",
        "is proven",
        "teamgate init",
    ):
        assert shown in said
    assert said.index("task 2: round 1 starts") < said.index("task 1: the teammate reports")
    assert ("Left out: the sandbox" in said) != SANDBOXED
    assert not [*scratch.iterdir(), *processes_of(scratch)]
    assert not user.state_folder.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_an_interrupted_demo(user, scratch, number):
    with subprocess.Popen([TEAMGATE, "demo"], env=user.env, stdout=subprocess.PIPE, text=True) as demo:
        next(line for line in demo.stdout if "round 1 starts" in line)
        assert processes_of(scratch) or sys.platform != "linux"
        demo.send_signal(number)
        demo.communicate()
    if number == signal.SIGINT:
        assert demo.returncode == 130
        assert not [*scratch.iterdir(), *processes_of(scratch)]
    wait_for(lambda: not processes_of(scratch))


def test_it_runs_from_a_wheel_with_only_python_and_git(user, scratch):
    venv = user.home / "venv"
    user.installs(f"'{sys.executable}' -m pip wheel --quiet --no-deps --wheel-dir .. '{CHECKOUT}'")
    user.execute(sys.executable, "-m", "venv", "--without-pip", venv)
    (wheel,), (packages,) = user.root.glob("*.whl"), venv.glob("lib/*/site-packages")
    user.execute(sys.executable, "-m", "zipfile", "--extract", wheel, packages)
    # The dependencies are borrowed. A folder named here does not bring its own editable installs.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for program in user.bin.iterdir():
        if program.name not in ("git", "sh"):
            program.unlink()
    said = user.execute(venv / "bin/python", "-m", "teamgate", "demo").stdout
    assert "Left out: the sandbox" in said
    assert "is proven" in said
