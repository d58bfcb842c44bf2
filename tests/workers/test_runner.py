import asyncio
import os
import re
import shutil
import signal
import socket
import ssl

import pytest

from teamgate.checkouts.gate_runner import GateRequest, LocalRunner
from teamgate.checkouts.prepare import Workspace
from teamgate.config import Gate, Sandbox, Workers
from teamgate.git.repo import Repo
from teamgate.workers.runner import RemoteRunner
from tests.support.project import SANDBOXED, wait_for

needs_sandbox = pytest.mark.skipif(not SANDBOXED, reason="needs bubblewrap")


async def gate(project, table, command, *, setup="", sandbox=None, junit=""):
    local = LocalRunner(Workspace(Repo.find(project.path), project.root / "state"))
    sandbox = Sandbox(**{"enabled": SANDBOXED} | (sandbox or {}))
    request = GateRequest(
        Gate(name="g", run=command, junit=junit), project.git("rev-parse", "HEAD"), sandbox, setup
    )
    try:
        return await RemoteRunner(Workers(**table), local).run(request, project.root / "log")
    finally:
        await local.pool.close()


def run(*args, **options):
    return asyncio.run(gate(*args, **options))


def log(project):
    return path.read_text() if (path := project.root / "log").exists() else ""


def test_exit_output_setup_and_report_come_back(cluster, project):
    command = "cat made; git rev-parse HEAD; git status --short lib; exit 3"
    command = f"""echo "<a><testcase name='$MACHINE'/></a>" >report.xml; echo x >notes.md; {command}"""
    ran = run(project, cluster.table, command, setup="echo by-setup >made", junit="report.xml")
    assert (ran.exit.code, ran.exit.tail) == (3, f"by-setup\n{project.git('rev-parse', 'HEAD')}\n")
    assert ran.tests.cases[0].name in ("a", "b") and ran.edits == {"notes.md": b"x\n"}
    assert log(project).endswith(ran.exit.tail)


def test_gates_spread_over_the_workers_and_the_rest_queue(cluster, make_project):
    projects = [make_project(), make_project()]
    for number, project in enumerate(projects):
        project.commit({"name": str(number)})
    meet = f"cat name; cd {cluster.signals}; touch $MACHINE; until test -e a -a -e b; do sleep 0.02; done"

    async def five():
        return await asyncio.gather(*(gate(projects[n % 2], cluster.table, meet) for n in range(5)))

    assert [(ran.exit.code, ran.exit.tail) for ran in asyncio.run(five())] == [(0, n) for n in "01010"]


@needs_sandbox
def test_the_operator_decides_what_a_gate_gets(cluster, project, monkeypatch):
    monkeypatch.setenv("TOKEN", "the user's")
    asked = {"read": [str(cluster.keys)], "write": [str(project.stage)], "env": ["TOKEN"]}
    command = f"echo ${{TOKEN-unset}}; ls -d {cluster.keys} {project.stage} {cluster.signals} 2>/dev/null"
    assert run(project, cluster.table, command, sandbox=asked).exit.tail == f"unset\n{cluster.signals}\n"


def test_a_worker_refuses_what_would_make_the_note_untrue(cluster, project):
    ended = run(
        project, cluster.table, f"touch {cluster.signals}/ran", sandbox={"enabled": not SANDBOXED}
    ).exit
    assert (ended.code, list(cluster.signals.iterdir())) == (126, [])
    assert "--no-sandbox" in ended.tail


def test_output_arrives_as_it_comes_and_cancelling_stops_the_process(cluster, project):
    async def cancelled():
        task = asyncio.create_task(gate(project, cluster.table, f"echo so-far; {cluster.holding()}"))
        await asyncio.to_thread(cluster.holder)
        await asyncio.to_thread(wait_for, lambda: "so-far" in log(project))
        assert cluster.is_held()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancelled())
    wait_for(lambda: not cluster.is_held(), 10)
    assert "Traceback" not in "".join(machine.output for machine in cluster.machines.values())


def test_a_killed_workers_gate_stops_and_runs_on_the_other(cluster, project):
    first = cluster.signals / "first"
    command = f"test -e {first} || {{ touch {first}; {cluster.holding()}; }}; printf $MACHINE"

    async def interrupted():
        task = asyncio.create_task(gate(project, cluster.table, command))
        cluster.machines[victim := await asyncio.to_thread(cluster.holder)].kill()
        return victim, await task

    victim, ran = asyncio.run(interrupted())
    assert (ran.exit.code, {victim, ran.exit.tail}) == (0, {"a", "b"})
    assert "lost the worker" in log(project)
    wait_for(lambda: not cluster.is_held(), 10)


def test_a_gate_that_keeps_losing_workers_is_an_error(cluster, project, monkeypatch):
    monkeypatch.setattr("teamgate.workers.client.TRIES", 2)

    async def interrupted():
        task = asyncio.create_task(gate(project, cluster.table, cluster.holding()))
        for _ in range(2):
            cluster.machines[await asyncio.to_thread(cluster.holder)].kill()
        return await task

    ended = asyncio.run(interrupted()).exit
    assert ended.code == 126
    assert "lost its worker 2 times" in ended.tail


@pytest.mark.parametrize(
    "files",
    [{"lib/.gitattributes": "*.bin filter=lfs -text\n"}, {".gitmodules": '[submodule "x"]\npath = x\n'}],
)
def test_a_tree_that_needs_more_than_its_objects_runs_at_home(project, files):
    project.commit(files)
    assert run(project, {"scheduler": "tls://127.0.0.1:1"}, "echo ${MACHINE-home}").exit.tail == "home\n"
    assert "not on a worker" in log(project)


def test_other_keys_are_refused_at_both_ends(cluster, project, tmp_path):
    from teamgate.workers import keys

    keys.make(other := tmp_path / "other")
    ended = run(project, cluster.table | {"keys": str(other)}, "true").exit
    assert (ended.code, "has other keys" in ended.tail) == (126, True)

    def greeting(folder):
        """As a peer that trusts the scheduler, so that only the scheduler can refuse."""
        context = ssl.create_default_context(cafile=cluster.keys / keys.CA)
        context.check_hostname, context.verify_flags = False, ssl.VERIFY_DEFAULT
        if folder:
            context.load_cert_chain(folder / keys.CERTIFICATE, folder / keys.KEY)
        plain = socket.create_connection(("127.0.0.1", int(cluster.address.rpartition(":")[2])), 10)
        try:
            with context.wrap_socket(plain) as peer:
                return peer.recv(1)
        except (ssl.SSLError, ConnectionError):
            return b""

    assert [bool(greeting(folder)) for folder in (cluster.keys, other, None)] == [True, False, False]
    assert {path.stat().st_mode & 0o777 for path in cluster.keys.iterdir()} == {0o600}


def test_each_process_listens_on_one_loopback_port(cluster):
    import psutil

    for machine in cluster.machines.values():
        sockets = psutil.Process(machine.process.pid).net_connections()
        assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]


def test_another_version_is_an_error(cluster, project, monkeypatch):
    monkeypatch.setattr("teamgate.workers.protocol.VERSION", "teamgate 0.0.1")
    ended = run(project, cluster.table, "true").exit
    assert ended.code == 126
    assert "this machine has teamgate 0.0.1, but the scheduler has teamgate" in ended.tail


def test_without_a_worker_or_a_scheduler_it_is_an_error_until_they_are_back(own_cluster, project):
    impatient = own_cluster.table | {"wait": 0.1}
    own_cluster.start_scheduler()
    ended = run(project, impatient, "true").exit
    assert (ended.code, "no worker joined" in ended.tail) == (126, True)

    own_cluster.start_workers("a")

    async def orphaned():
        task = asyncio.create_task(gate(project, impatient | {"wait": 2}, own_cluster.holding()))
        await asyncio.to_thread(own_cluster.holder)
        own_cluster.machines["scheduler"].kill()
        return await task

    ended = asyncio.run(orphaned()).exit
    assert (ended.code, "no scheduler answered" in ended.tail) == (126, True)
    assert not own_cluster.is_held()

    own_cluster.start_scheduler()
    assert run(project, own_cluster.table, "true").exit.code == 0
    own_cluster.machines["a"].process.send_signal(signal.SIGINT)
    assert own_cluster.machines["a"].process.wait(20) == 130


def test_only_what_the_worker_lacks_is_sent(own_cluster, project):
    own_cluster.start("a", "--scheduler").wait_until_it_says("Joined")

    def sent():
        (project.root / "log").unlink(missing_ok=True)
        digest = run(project, own_cluster.table, "cat big notes.md | git hash-object --stdin").exit.tail
        assert digest == project.execute("sh", "-c", "cat big notes.md | git hash-object --stdin").stdout
        return sum(int(size.replace(",", "")) for size in re.findall(r"sending (\S+) bytes", log(project)))

    project.commit({"big": os.urandom(1_000_000)})  # history, which no gate needs
    project.commit({"big": os.urandom(3_000_000)})
    assert 3_000_000 < sent() < 3_100_000
    assert sent() == 0
    project.commit({"notes.md": "changed\n"})
    assert 0 < sent() < 1000

    state = own_cluster.machines["a"].home / ".local/state/teamgate/workers/0"
    for lost in (*state.glob("*/store/objects/pack"), state):
        shutil.rmtree(lost)
        assert 3_000_000 < sent() < 3_100_000
