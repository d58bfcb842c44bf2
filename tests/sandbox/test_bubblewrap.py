import os
from dataclasses import replace

import pytest

from teamgate.config import Sandbox
from teamgate.sandbox import bubblewrap, visible
from teamgate.sandbox.base import SharedCopy
from tests.support.boxes import with_settings


def test_the_tree_stands_in_for_the_checkout(box, sh, write):
    write(box.project / ".env", "PRIVATE")
    write(box.tree / "app.py")
    assert sh(box, f"ls -A {box.project}; touch new").tail == "app.py\n"
    assert (box.tree / "new").exists() and not (box.project / "new").exists()


def test_other_places_are_out_of_sight(box, sh, write, own_home, tmp_path):
    places = [write(own_home / ".ssh/key"), write(tmp_path / "sibling/code"), box.tree]
    assert sh(box, "".join(f"test -e {place} && echo {place};" for place in places)).tail == ""
    assert sh(box, "find /run /var/tmp -mindepth 1").tail == ""


def test_home_is_private_and_lasts(box, sh, own_home):
    assert sh(box, "echo kept >~/note; echo ~").tail == f"{own_home}\n"
    assert sh(box, "cat ~/note").tail == "kept\n"
    assert not (own_home / "note").exists()


@pytest.mark.parametrize("place", ["code/app", "."])
def test_a_project_in_or_at_the_home(box, sh, write, own_home, place):
    write(own_home / place / ".env", "PRIVATE")
    assert sh(replace(box, project=own_home / place), "touch ~/note mine; ls -A").tail == "mine\n"
    assert (box.home / "note").exists()


def test_mounts_in_a_read_only_tree(box, sh, write, tmp_path):
    lent, pointer = write(tmp_path / "lent/file", "A").parent, write(tmp_path / "pointer", "B")
    copies = (SharedCopy(lent, box.project / "deep/lent"), SharedCopy(pointer, box.project / ".git"))
    judge = replace(box, writable=False, shared=copies)
    assert sh(judge, "cat deep/lent/file .git; touch deep/lent/new").tail == "AB"
    assert sh(judge, "touch new").code == 1 and not (box.tree / "new").exists()


def test_read_and_write_grants(box, sh, write, own_home, tmp_path):
    write(own_home / "data/a", "A")
    write(box.project / "local.ini", "B")
    out = write(tmp_path / "out/c", "C").parent
    box = replace(
        box, sandbox=Sandbox(read=("~/data", "local.ini", "/absent", "~nobody9/x"), write=("../out",))
    )
    assert sh(box, f"cat ~/data/a local.ini {out}/c; touch {out}/new").tail == "ABC"
    assert sh(box, "touch ~/data/new").code == 1 and (out / "new").exists()


def test_a_wide_grant_does_not_uncover_what_is_hidden(box, sh, write, tmp_path):
    write(tmp_path / "state/run", "PRIVATE")
    write(box.project / ".git/config", "PRIVATE")
    write(tmp_path / "open", "PUBLIC")
    (tmp_path / "alias").symlink_to(tmp_path)
    hidden = (tmp_path / "state", box.project / ".git", tmp_path / "absent")
    for grant in (tmp_path, tmp_path / "alias"):
        wide = replace(box, sandbox=Sandbox(read=(str(grant),)), hidden=hidden)
        assert sh(wide, f"cd {grant}; cat open state/run project/.git/config 2>/dev/null").tail == "PUBLIC"


def test_a_link_left_on_the_way_to_a_mount_is_not_followed(box, sh, write, own_home, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    write(own_home / ".config/pip/pip.conf", "[global]\n")
    data = write(own_home / "tools/data/a").parent
    box.home.mkdir()
    for link in (box.home / ".config", box.home / "tools", box.tree / "packages"):
        link.symlink_to(outside)
    assert sh(replace(box, sandbox=Sandbox(read=(str(data),))), "ls ~/tools/data").tail == "a\n"
    done = sh(replace(box, shared=(SharedCopy(data, box.project / "packages/lent"),)), "true")
    assert done.code == 126 and "symbolic link" in done.tail
    assert not list(outside.iterdir())


def test_no_capabilities_and_no_system_secrets(box, sh):
    assert sh(box, "grep CapEff /proc/self/status").tail.split()[1] == "0" * 16
    assert sh(box, "test -w /proc/sys/kernel/core_pattern").code == 1
    assert sh(box, "find /etc -type f ! -perm -o=r -size +0 -readable 2>/dev/null").tail == ""


def test_temporary_files_are_capped(box, sh):
    for folder in ("/tmp", "/dev/shm", "/dev"):
        done = sh(with_settings(box, tmp_mb=1), f"head -c 2000000 /dev/zero >{folder}/large")
        assert "No space left" in done.tail or "Read-only" in done.tail
    assert sh(with_settings(box, tmp_mb=3), "head -c 2000000 /dev/zero >/tmp/large").code == 0


def test_a_sandbox_that_takes_too_much_memory_is_stopped(box, sh):
    done = sh(with_settings(box, memory_mb=20), "large=$(head -c 40000000 /dev/zero | tr '\\0' x); sleep 20")
    assert (done.code, done.killed) == (125, False) and "raise `memory_mb`" in done.tail


def test_a_sandbox_cannot_keep_too_many_processes(box, sh):
    done = sh(with_settings(box, processes=10), "for each in $(seq 30); do sleep 20 & done; wait")
    assert done.code and ("raise `processes`" in done.tail or "fork" in done.tail)


def test_private_files_of_deployed_programs_are_found(write, tmp_path):
    private = [write(tmp_path / "app/.env.production", "x", 0o644), write(tmp_path / "app/key", "x", 0o600)]
    write(tmp_path / "app/main.py", "x", 0o644)
    write(tmp_path / "tool/bin/run", "x").parents[1].chmod(0o700)
    assert sorted(visible.private_files(tmp_path, 3, [tmp_path / "tool/bin"])) == private


def test_the_next_sandbox_starts_though_the_helper_was_killed(box, sh):
    sh(box, "true")
    helper, _ = bubblewrap._helper()
    helper.kill()
    helper.wait()
    assert sh(box, "true").code == 0


@pytest.mark.parametrize(("restricted", "remedy"), [("1", "apparmor_parser"), ("0", "max_user_namespaces")])
def test_trouble_names_the_cause_and_the_remedy(write, tmp_path, monkeypatch, restricted, remedy):
    write(
        tmp_path / "bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    monkeypatch.setattr(bubblewrap, "APPARMOR", write(tmp_path / "setting", restricted))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    assert "uid map" in bubblewrap.unavailable() and remedy in bubblewrap.unavailable()
