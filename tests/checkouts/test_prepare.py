"""`setup`, `share`, `cache` and the gates' own settings, through whole runs."""

import socket
import sys

import pytest

from tests.setup.newcomer import needs_sandbox
from tests.support.boxes import NODE, TOOLS
from tests.support.project import SANDBOXED, chain, part

IGNORED = {".gitignore": "deps/\nbuilt/\n.venv/\n"}


@needs_sandbox
def test_a_gate_gets_what_the_manifest_says_and_not_what_a_teammate_installed(project):
    project.commit(IGNORED | {"requirements.txt": "old\n"})
    project.write({"deps/mine": ""})
    project.configure(
        check="test -e deps/mine && for name in $(cat lib/part_*); do test -e deps/$name || exit 1; done",
        setup="for name in $(cat requirements.txt); do touch deps/$name; done",
        sandbox={"share": ["deps"]},
    )
    project.cast("build", "touch deps/new; echo old new >lib/part_1.py", round=1)
    project.cast("build", "echo new >>requirements.txt", round=2)
    project.plan(part(1, "requirements.txt"))
    assert "task 1: gate tests failed" in project.run()
    assert project.summary()["tasks"][0]["rounds"] == 2
    assert [path.name for path in (project.path / "deps").iterdir()] == ["mine"]


def test_setup_runs_once_for_each_checkout_and_only_cached_folders_last(project):
    record = project.stage / "record"
    project.commit(IGNORED)
    project.configure(
        check=f"test ! -e stray && touch stray && echo used >>built/uses && cat built/uses >>{record}",
        setup="mkdir -p built; echo set-up >>built/uses",
        sandbox={"cache": ["built"]},
        limits={"gates": 1},
    )
    project.cast("build", "build")
    project.plan(*chain(3))
    project.run()
    histories = [history.split() for history in record.read_text().split("set-up")[1:]]
    assert all(histories)
    assert max(map(len, histories)) > 1
    assert not (project.path / "built").exists()


@pytest.mark.own_network
def test_a_gate_without_the_network_cannot_reach_this_machines_servers(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"bash -c ': </dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        project.configure(
            gate=[
                {"name": "online", "run": connect},
                {"name": "offline", "run": f"! {connect}", "network": False},
            ],
            sandbox={"ports": [server.getsockname()[1]]},
        )
        project.plan(part(1))
        project.run()
    assert project.landed() == ["1"]


def test_parallel_gates_have_their_own_slots_and_an_exclusive_one_runs_alone(project):
    signals = project.stage / "signals"
    meet = f"cd {signals}; touch slot-$TEAMGATE_SLOT; until ls slot-0 slot-1; do sleep 0.02; done"
    alone = f"mkdir {signals}/held || touch {signals}/clash; sleep 0.2; rmdir {signals}/held"
    project.configure(
        gate=[
            {"name": "meet", "run": meet, "timeout": 30},
            {"name": "alone", "run": alone, "exclusive": True},
        ]
    )
    project.cast("build", "build")
    project.plan(part(1), part(2))
    project.run()
    assert project.signalled("slot-0")
    assert project.signalled("slot-1")
    assert not project.signalled("clash")


def test_unsandboxed_a_gate_that_would_import_the_users_checkout_is_refused(make_project):
    project = make_project(sandboxed=False)
    venv = project.root / "venv"
    project.execute(sys.executable, "-m", "venv", "--without-pip", venv)
    (next(venv.glob("lib/*/site-packages")) / "lib.pth").write_text(f"{project.path}/lib\n")
    project.env["PATH"] = f"{venv}/bin:{project.env['PATH']}"
    project.commit({"lib/part_1.py": ""})
    project.configure(check="python -c 'import part_1'")
    project.cast("build", "echo 'raise SystemExit(1)' >lib/part_1.py")
    project.plan(part(1))
    assert "editable mode" in project.run(code=1)
    assert project.landed() == []


@pytest.mark.parametrize("enabled", [False, True], ids=["unsandboxed", "srt"])
def test_without_remapping_a_shared_venv_still_tests_the_tree(project, enabled):
    if enabled and not ((TOOLS / "srt").exists() and SANDBOXED):
        pytest.skip("needs srt")
    venv = project.path / ".venv"
    project.execute(sys.executable, "-m", "venv", "--without-pip", venv)
    (next(venv.glob("lib/*/site-packages")) / "lib.pth").write_text(f"{project.path}/lib\n")
    project.write({".venv/bin/check": f"#!{venv}/bin/python\nimport part_1\n", ".env.test": "given"})
    (venv / "bin/check").chmod(0o755)
    project.env["PATH"] = f"{venv}/bin:{TOOLS}:{NODE}:{project.env['PATH']}"
    project.commit({"lib/part_1.py": "", ".gitignore": ".venv/\n.env.test\n__pycache__/\n"})
    sandbox = {"enabled": enabled, "backend": "srt", "read": [".env.test"]}
    project.configure(check="check && grep -q given .env.test", sandbox=sandbox)
    project.cast("build", "echo 'raise SystemExit(1)' >lib/part_1.py", round=1)
    project.cast("build", "echo 'SOUND = 1' >lib/part_1.py; check", round=2)
    project.plan(part(1))
    project.run()
    assert project.summary()["tasks"][0]["rounds"] == 2
