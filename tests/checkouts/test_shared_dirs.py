import asyncio
import shutil
import subprocess
from dataclasses import replace

import pytest

from teamgate.checkouts.shared_dirs import SharedDirs, find_shared


@pytest.fixture
def venv(tmp_path, write):
    venv = tmp_path / "user/.venv"
    write(venv / "lib/module.py", "original", 0o644)
    write(venv / "lib/__pycache__/module.pyc", "compiled")
    write(venv / "bin/tool", "tool")
    (venv / "lib64").symlink_to("lib")
    return venv


@pytest.fixture
def loan(venv, tmp_path):
    """A new object at each call, as after a restart."""
    return lambda: SharedDirs(venv.parent, [".venv"], tmp_path / "loan")


@pytest.fixture
def view(loan):
    assert asyncio.run(loan().refresh())
    asyncio.run(loan().snapshot())
    return loan().copies()[0].copy


def contents(root):
    def describe(path):
        if path.is_symlink():
            return path.readlink()
        return path.is_file() and (path.read_text(), path.stat().st_mode, path.stat().st_mtime_ns)

    return {
        path.relative_to(root): describe(path) for path in root.rglob("*") if "__pycache__" not in path.parts
    }


def test_what_is_shared(tmp_path, write):
    ignored = [".venv/", ".venv/x/node_modules/", "a/b/node_modules/", "build/", ".env", "my_node_modules/"]
    for path in ignored:
        write(tmp_path / path / "file")
    write(tmp_path / "build/deps/file")
    (tmp_path / "node_modules").symlink_to("nowhere")
    patterns = [".venv", "node_modules/", "build/deps", "build/../..", "src/tracked"]
    found = find_shared(tmp_path, patterns, [*ignored, "node_modules"])
    assert found == (".venv", "a/b/node_modules", "build/deps")


def test_the_copy_is_faithful_and_separate(venv, view):
    assert contents(view) == contents(venv)
    (view / "lib/module.py").write_text("changed")
    assert (venv / "lib/module.py").read_text() == "original"


@pytest.mark.parametrize(
    "damage",
    [
        "true",
        "cp -p lib/module.py was; printf tampered >lib/module.py; touch -r was lib/module.py",
        "rm -r lib bin lib64",
        "mv lib x; mv bin lib; mv x bin",
        "mkdir -p new/deep; touch new/deep/file lib/evil.pth; chmod 0 new/deep new lib",
        'rm -r lib; ln -s "$0/lib" lib',
        "rm bin/tool; mkdir bin/tool; mkfifo bin/tool/pipe",
    ],
)
def test_damage_is_undone_without_setup(venv, view, loan, damage):
    before = contents(venv)
    for _ in range(2):
        subprocess.run(["sh", "-ec", damage, venv], cwd=view, check=True)
        assert not asyncio.run(loan().refresh())
        assert contents(view) == contents(venv) == before


def test_caches_are_dropped_and_never_call_for_setup(venv, view, loan, write):
    write(view / "lib/__pycache__/module.pyc", "poisoned")
    write(view / ".vite/results.json")
    write(venv / "bin/__pycache__/tool.pyc")
    assert not asyncio.run(loan().refresh())
    assert not (view / "lib/__pycache__/module.pyc").exists() and not (view / ".vite").exists()


def test_what_setup_made_is_kept_until_it_is_damaged(venv, view, loan, write):
    write(view / "lib/installed.py", "by setup")
    (view / "bin/tool").unlink()
    asyncio.run(loan().snapshot())
    assert not asyncio.run(loan().refresh())
    assert (view / "lib/installed.py").exists() and not (view / "bin/tool").exists()
    write(view / "lib/installed.py", "by a gate")
    assert asyncio.run(loan().refresh()) and contents(view) == contents(venv)
    assert asyncio.run(loan().refresh()), "setup has not been sealed yet"


def test_the_users_changes_are_followed(venv, view, loan, write):
    write(venv / "lib/module.py", "upgraded!")
    shutil.rmtree(venv / "bin")
    assert asyncio.run(loan().refresh()) and contents(view) == contents(venv)
    shutil.rmtree(venv)
    assert asyncio.run(loan().refresh()) and loan().copies() == ()


def test_a_crash_in_mid_copy(venv, view, loan, tmp_path):
    (tmp_path / "loan/record").write_bytes(b"")
    (view / "lib/module.py").write_text("orig")
    assert asyncio.run(loan().refresh()) and contents(view) == contents(venv)


def test_nothing_to_lend_costs_nothing(tmp_path):
    loan = SharedDirs(tmp_path, [], tmp_path / "loan")
    assert not asyncio.run(loan.refresh())
    asyncio.run(loan.snapshot())
    assert loan.copies() == () and not (tmp_path / "loan").exists()


def test_a_linked_and_activated_venv_and_a_file_in_the_sandbox(
    box, sh, write, own_home, tmp_path, monkeypatch
):
    real = own_home / "venvs/app"
    write(real / "bin/tool", f"#!/bin/sh\ntouch {real}/used; cat .env")
    write(box.project / ".env", "settings")
    (box.project / ".venv").symlink_to(real)
    monkeypatch.setenv("PATH", f"{box.project}/.venv/bin", prepend=":")
    loan = SharedDirs(box.project, find_shared(box.project, [".*"], [".venv", ".env"]), tmp_path / "loan")
    asyncio.run(loan.refresh())
    assert (
        sh(replace(box, writable=False, shared=loan.copies()), "tool; ls .venv").tail == "settingsbin\nused\n"
    )
    assert not (real / "used").exists()
