import sys

import pytest

from teamgate.cli.main import main
from teamgate.config import load
from teamgate.errors import ConfigError
from tests.support.project import BREAK, GREEN, part, wait_for


def test_a_run_goes_red_and_then_green_on_workers(cluster, project):
    project.configure(f'test -n "$MACHINE" && {GREEN}', workers=cluster.table)
    project.cast("build", f"build; {BREAK}; save", round=1)
    project.cast("build", "echo sound >lib/core.txt; save", round=2)
    project.plan(part(1, "lib/core.txt"))
    project.run()
    assert project.landed() == ["1"]
    assert "the core is broken" in project.calls("build")[1].prompt


def test_killing_the_daemon_stops_the_gate(cluster, project):
    project.configure(cluster.holding(), workers=cluster.table)
    project.teamgate("up")
    project.plan(part(1))
    cluster.holder()
    assert cluster.is_held()
    project.kill_daemon()
    wait_for(lambda: not cluster.is_held(), 10)


def test_nothing_lands_without_keys(own_cluster, project):
    project.configure(workers=own_cluster.table)
    project.plan(part(1))
    project.run(code=1)
    assert project.landed() == []
    assert "no usable keys" in project.summary()["tasks"][0]["reason"]


def test_dask_is_not_imported_until_a_gate_goes_to_it(project):
    code = "import sys, teamgate.service.loop, teamgate.cli.worker; print('dask' in sys.modules)"
    assert project.execute(sys.executable, "-c", code).stdout == "False\n"


def test_without_the_extra_it_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["worker", "tls://127.0.0.1:1"]) == 2
    assert "teamgate[workers]" in capsys.readouterr().err


def test_a_taken_port_is_a_clear_error(cluster, project):
    options = ("--scheduler", "--slots", "0", "--keys", str(cluster.keys))
    assert "cannot listen at" in project.teamgate("worker", cluster.address, *options, code=2)


@pytest.mark.parametrize(
    "address", ["tcp://localhost:1", "localhost:1", "tls://localhost", "tls://0.0.0.0:1", "tls://[::]:1"]
)
def test_an_address_must_be_explicit_and_tls(address):
    with pytest.raises(ConfigError, match="should be tls://HOST:PORT"):
        load(f'[agents.main]\nkind = "claude"\n[workers]\nscheduler = "{address}"'.encode())
