import os
from dataclasses import replace

import pytest


@pytest.fixture
def on_path(monkeypatch):
    return lambda *folders: monkeypatch.setenv("PATH", ":".join([*map(str, folders), os.environ["PATH"]]))


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def make_venv(venv, base, write):
    write(base / "lib/stdlib", "stdlib")
    python = write(base / "bin/python3", f"#!/bin/sh\ncat {base}/lib/stdlib")
    write(venv / "pyvenv.cfg", f"home = {base}/bin\n")
    link(venv / "bin/python", python)


def test_a_version_manager_works_read_only(box, sh, write, own_home, on_path):
    write(own_home / ".pyenv/versions/3/python", "#!/bin/sh\necho three")
    on_path(write(own_home / ".pyenv/shims/python", "#!/bin/sh\n$PYENV_ROOT/versions/3/python").parent)
    assert sh(box, "python").tail == "three\n"
    assert sh(box, "touch ~/.pyenv/shims/new").code == 1


def test_a_version_manager_works_without_the_sandbox(open_box, sh, write, own_home):
    write(own_home / ".rustup/settings.toml", "stable")
    assert sh(open_box, "cat $RUSTUP_HOME/settings.toml").tail == "stable"


def test_a_linked_tool_brings_its_venv_and_python_only(box, sh, write, own_home, on_path):
    venv = own_home / ".local/share/pipx/venvs/tool"
    make_venv(venv, own_home / "pythons/3", write)
    write(venv / "bin/tool", f"#!/bin/sh\n{venv}/bin/python")
    write(own_home / ".local/share/keyrings/login", "PRIVATE")
    write(own_home / ".local/lib/module")
    on_path(link(own_home / ".local/bin/tool", "../share/pipx/venvs/tool/bin/tool").parent)
    assert sh(box, "tool; cat ~/.local/share/keyrings/login 2>/dev/null").tail == "stdlib"


def test_a_program_upgraded_while_we_run(box, sh, write, own_home, on_path):
    entry = own_home / ".local/bin/agent"
    on_path(entry.parent)
    for version in (1, 2):
        entry.unlink(missing_ok=True)
        link(entry, write(own_home / f".local/share/agent/versions/{version}", f"#!/bin/sh\necho {version}"))
        os.utime(entry.parent, (version, version))
        assert sh(box, "agent").tail == f"{version}\n"


def test_the_python_behind_the_projects_venv(box, sh, write, own_home):
    make_venv(box.project / ".venv", own_home / "pythons/3", write)
    assert sh(box, "~/pythons/3/bin/python3; ls -A").tail == "stdlib"


def test_path_never_shows_the_home_or_the_checkout(box, sh, write, own_home, on_path, tmp_path):
    for name in ("notes", "lib/notes", "other/lib/code", "other/.git/config", ".cargo/credentials.toml"):
        write(own_home / name, "PRIVATE")
    for name in ("other/bin/tool", ".cargo/bin/cargo"):
        write(own_home / name)
    link(own_home / "bin/script", write(box.project / "bin/script", "PRIVATE"))
    alias = link(own_home / "alias", box.project)
    on_path(own_home, own_home.parent, tmp_path, "/", box.project, box.project / "bin", alias)
    on_path(own_home / "bin", own_home / "other/bin", own_home / ".cargo/bin", own_home / "absent", ".")
    assert sh(box, f"test -x ~/.cargo/bin/cargo && grep -Rsl PRIVATE ~ {tmp_path}; echo end").tail == "end\n"
    assert sh(box, "cargo").code == 0


def test_a_login_inside_a_toolchain_is_covered(box, sh, write, own_home, on_path):
    write(own_home / "conda/conda-meta/history", "history")
    write(own_home / "conda/.condarc", "PRIVATE")
    conda = write(own_home / "conda/bin/conda")
    look = "cat ~/conda/conda-meta/history ~/conda/.condarc 2>/dev/null"
    assert sh(replace(box, programs=(conda,)), look).tail == "history"
    on_path(conda.parent)
    assert sh(box, look).tail == "history"


@pytest.mark.parametrize("under_home", [True, False])
def test_an_npm_program_by_full_path(box, sh, write, own_home, tmp_path, under_home):
    prefix = (own_home if under_home else tmp_path) / "npm"
    write(prefix / "lib/node_modules/dependency/index.js", "dependency")
    write(
        prefix / "bin/fake-node", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$1")")"/../dependency/index.js'
    )
    write(prefix / "lib/node_modules/agent/cli.js", "#!/usr/bin/env fake-node\n")
    program = link(prefix / "bin/agent", "../lib/node_modules/agent/cli.js")
    box = replace(box, programs=(program,))
    for _ in range(2):
        assert sh(box, f"PATH=$PATH:{prefix}/bin {program}").tail == "dependency"


def test_a_program_that_is_both_on_path_and_asked_for(box, sh, write, own_home, on_path):
    program = link(own_home / ".local/bin/agent", write(own_home / "versions/1", "#!/bin/sh\necho hello"))
    on_path(program.parent)
    assert sh(replace(box, programs=(program,)), "agent").tail == "hello\n"


def test_gos_downloads_are_offered_as_a_proxy(any_box, sh, write, own_home, monkeypatch):
    monkeypatch.setenv("GOPROXY", "off")
    write(own_home / "go/pkg/mod/cache/download/list", "v1 ")
    assert sh(any_box, 'p=${GOPROXY#file://}; cat "${p%,*}/list"; echo ${p#*,}').tail == "v1 off\n"
