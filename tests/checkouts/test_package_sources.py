"""The package sources that a process may reach, with no line in `.teamrc`."""

import os

import pytest

from teamgate.checkouts.package_sources import in_lock_files
from teamgate.checkouts.prepare import Workspace
from teamgate.config import Sandbox
from teamgate.git import trees
from teamgate.sandbox import tool_settings
from tests.support.own_network import fetch, web_server


def commit(history, files):
    repo = history.repo
    tree = trees.edit(repo, None, {path: trees.file(repo, text) for path, text in files.items()})
    return repo.write_commit(tree, [], "Base\n")


def test_sources_are_read_from_lock_files_and_home_pages_are_not(history):
    files = {
        "web/package-lock.json": '{"resolved": "https://a.test/x.tgz", "funding": {"url": "https://no.test"}}',
        "yarn.lock": '  resolved "https://b.test/x.tgz#1"',
        "pnpm-lock.yaml": "resolution: {tarball: https://c.test/x.tgz}",
        "uv.lock": 'source = { registry = "https://d.test/simple" }\nsdist = { url = "https://e.test/x" }',
        "Cargo.lock": 'source = "registry+https://no.test/index"\nsource = "git+https://f.test/x#1"',
        "requirements.txt": "\ufeff--extra-index-url https://user:pw@g.test:8443/\r\n",
        "requirements/dev.txt": "# -i https://no.test\nx @ https://h.test/x",
        "pyproject.toml": '[project.urls]\nSource = "https://no.test"\n[[tool.uv.index]]\nurl = "https://i.test"',
        ".npmrc": "@own:registry=https://j.test/",
        "Gemfile.lock": "  remote: https://k.test/",
        ".cargo/config.toml": 'index = "sparse+https://l.test/"',
        "README.md": "registry: https://no.test",
    }
    found = sorted(map(str, in_lock_files(history.repo, commit(history, files))))
    assert found == [f"{letter}.test{':8443' * (letter == 'g')}" for letter in "abcdefghijkl"]


def spec_for(history, box, files):
    return Workspace(history.repo, box.home.with_name("state")).process_spec(
        Sandbox(), commit(history, files), box.tree, box.home
    )


@pytest.mark.own_network
def test_the_base_opens_public_hosts_and_the_users_settings_any(history, box, sh, write, own_home):
    locked = {
        "uv.lock": 'url = "http://public.test/x"\nurl = "http://private.test/x"\nurl = "http://localhost/x"'
    }
    write(box.tree / "uv.lock", 'url = "http://files.test/x"')
    with web_server(port=80), web_server() as local:
        write(
            own_home / ".npmrc",
            f"registry=http://registry.test\n@own:registry=http://localhost:{local.port}\n",
        )
        names = (
            "public.test",
            "registry.test",
            f"localhost:{local.port}",
            "private.test",
            "localhost",
            "files.test",
        )
        done = sh(spec_for(history, box, locked), fetch(*(f"http://{name}" for name in names)))
    assert done.tail.split() == ["served"] * 3 + ["none"] * 3


def test_only_the_sources_in_the_users_settings_count(write, own_home, monkeypatch):
    monkeypatch.setattr(tool_settings, "SYSTEM_FILES", ())
    files = {
        ".npmrc": "init-author-url=http://no.test\nhttps-proxy=http://no.test\n@own:registry=http://a.test",
        ".condarc": "channels:\n  - http://b.test\nproxy_servers:\n  https: http://no.test",
        ".config/pip/pip.conf": "[global]\nextra-index-url =\n  http://c.test\n  http://d.test",
        ".cargo/config.toml": '[env]\nURL = "http://no.test"\n[source.own]\nregistry = "sparse+http://e.test"',
        ".config/mise/config.toml": 'url = "http://no.test"',
        ".yarnrc": 'registry "http://f.test"',
    }
    for name, text in files.items():
        write(own_home / name, text)
    assert sorted(map(str, tool_settings.sources())) == [f"{letter}.test" for letter in "abcdef"]


@pytest.mark.own_network
def test_cargo_may_go_straight_to_the_host_of_the_files(history, box, sh, write, tmp_path):
    tool = write(
        tmp_path / "bin/cargo", "#!/bin/sh\ncurl -sf http://index.test && curl -sf http://files.test"
    )
    os.environ["PATH"] = f"{tool.parent}:{os.environ['PATH']}"
    write(box.tree / "Cargo.toml")
    with web_server(port=80):
        assert sh(spec_for(history, box, {}), fetch("http://files.test")).tail == "served\n"


@pytest.mark.own_network
def test_a_tools_own_index_is_found_by_trying_it_and_then_where_its_files_are(
    history, box, sh, write, tmp_path
):
    tool = write(tmp_path / "bin/gem", "#!/bin/sh\ncurl -sf http://index.test && curl -sf http://files.test")
    os.environ["PATH"] = f"{tool.parent}:{os.environ['PATH']}"
    spec = spec_for(history, box, {})
    with web_server(port=80) as server:
        assert sh(spec, fetch("http://files.test")).refused == ("files.test",)
        assert not server.requests, "nothing is fetched until a process turns to that index"
        done = sh(spec, fetch("http://index.test", "http://files.test", "http://public.test"))
    assert done.tail.split() == ["served", "served", "none"]
