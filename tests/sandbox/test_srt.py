"""srt as it runs on Linux. For macOS, only what it is told can be checked here."""

import asyncio
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from teamgate.sandbox import reaper, srt
from teamgate.sandbox.base import SharedCopy
from teamgate.sandbox.run import connected
from tests.support.boxes import make_box, with_settings


@pytest.fixture
def box(tmp_path):
    return make_box(tmp_path, enabled=True, backend="srt")


def test_it_sees_and_writes_only_what_is_named(box, sh, write, own_home, tmp_path):
    private = [
        write(path, "PRIVATE")
        for path in (own_home / ".ssh/key", box.project / ".env", tmp_path / "wide/state/run")
    ]
    data, out = write(tmp_path / "wide/data", "DATA"), write(tmp_path / "out/old").parent
    box = replace(
        with_settings(box, read=(str(data.parent),), write=(str(out),)), hidden=(private[2].parent,)
    )
    targets = (
        box.project / "new",
        own_home / "new",
        data.with_name("new"),
        out / "new",
        box.tree / ".vscode",
        box.home / "new",
    )
    done = sh(
        box,
        f"exec 2>/dev/null; cat {data} {' '.join(map(str, private))};"
        f"touch {' '.join(map(str, targets))}; ls -A",
    )
    assert done.tail == "DATA.vscode\n"
    assert [each.exists() for each in targets] == [False] * 3 + [True] * 3


def test_a_judge_cannot_write(box, sh):
    assert sh(replace(box, writable=False), "touch new").code == 1 and not list(box.tree.iterdir())


@pytest.mark.parametrize(
    ("script", "code"), [("cat", 0), ("exit 7", 7), (f"exit {srt.PASSED}", 1), ("kill -9 $$", 137)]
)
def test_exit_codes_and_input(box, sh, script, code):
    done = sh(box, script, stdin=b"given")
    assert done.code == code and (code or done.tail == "given")


@pytest.mark.parametrize(("body", "code"), [("exit 0", 137), ("echo broken; exit 1", 126)])
def test_an_srt_that_ran_nothing_is_no_pass(box, sh, write, tmp_path, body, code):
    os.environ["PATH"] = (
        f"{write(tmp_path / 'bin/srt', f'#!/bin/sh{chr(10)}{body}').parent}:{os.environ['PATH']}"
    )
    assert sh(box, "true").code == code


def test_nothing_of_the_commands_runs_outside(box, sh, write, tmp_path):
    planted = write(
        box.tree / "planted.js", f"try {{ require('fs').writeFileSync('{tmp_path}/escaped', '') }} catch {{}}"
    )
    done = sh(box, "echo $NODE_OPTIONS $ALL_PROXY", env={"NODE_OPTIONS": f"--require {planted}"})
    assert done.tail == f"--require {planted}\n" and not (tmp_path / "escaped").exists()


def test_shared_folders_are_in_the_tree_only_for_the_command(box, sh, write, tmp_path):
    copy = write(tmp_path / "copy/file", "A").parent
    box = replace(box, shared=(SharedCopy(copy, box.project / "web/deps"),))
    assert sh(box, "cat web/deps/file; touch web/deps/new").tail == "A"
    assert (copy / "new").exists() and not (box.tree / "web/deps").exists()
    users = write(tmp_path / "elsewhere/deps/own")
    sh(box, f"mv web gone; ln -s {users.parents[1]} web")
    assert sh(box, "true").code == 126 and users.exists()


def for_mac(box, tmp_path):
    async def made():
        with connected(box) as spec:
            return srt.settings(spec, tmp_path, is_mac=True)

    return asyncio.run(made())


def test_on_macos_localhost_is_closed_but_for_one_port(box, tmp_path):
    network = for_mac(with_settings(box, ports=(5432,)), tmp_path)["network"]
    assert (network["allowLocalBinding"], network["socksProxyPort"]) == (False, 5432)
    assert "allowAllUnixSockets" not in network
    with pytest.raises(OSError, match="open_localhost = true"):
        for_mac(with_settings(box, ports=(5432, 6379)), tmp_path)
    assert for_mac(with_settings(box, ports=(1, 2), open_localhost=True), tmp_path)["network"][
        "allowLocalBinding"
    ]


def test_an_orphan_is_found_by_its_mark():
    marks = [os.urandom(8).hex() for _ in range(2)]
    wait = [sys.executable, "-c", "print(flush=True); input()"]
    ours, other = (subprocess.Popen(wait, env={reaper.MARK: each}, stdin=-1, stdout=-1) for each in marks)
    with ours, other:
        assert ours.stdout.readline() and other.stdout.readline()
        reaper.kill_marked(marks[0])
        other.communicate(b"\n")
    assert (ours.returncode, other.returncode) == (-9, 0)
