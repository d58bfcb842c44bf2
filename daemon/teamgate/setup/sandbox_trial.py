"""Proves on this machine that the sandbox confines, and finds the package sources that it would refuse."""

import asyncio
import shlex
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from teamgate.checkouts.package_sources import in_lock_files
from teamgate.config import Sandbox
from teamgate.git.repo import Repo
from teamgate.hosts import Host
from teamgate.sandbox import reach, tool_settings
from teamgate.sandbox.backends import backend_for
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.run import execute
from teamgate.setup.diagnosis import Diagnosis

UNSANDBOXED = "off, so agents and gates can read, write and reach all that you can"
OPEN = "`open_localhost` is on, so agents and gates reach every server on this machine"
PATIENCE = 30  # seconds


def of_sandbox(repo: Repo, sandbox: Sandbox) -> Diagnosis:
    if not sandbox.enabled:
        return Diagnosis("note", "sandbox", UNSANDBOXED)
    if trouble := backend_for(sandbox).unavailable():
        return Diagnosis("FAIL", "sandbox", trouble)
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as server:
        folder = Path(name).resolve()
        for each in ("tree", "outside"):
            (folder / each).mkdir()
        (folder / "outside/private").write_text("private")
        own = sandbox.model_copy(update={"read": (), "write": ()})
        spec = ProcessSpec(
            backend_for(own), own, repo.project, folder / "tree", folder / "home", writable=True
        )
        outside, port = shlex.quote(str(folder / "outside")), server.getsockname()[1]
        # git is the one client that every user has. If it does connect, it waits for an answer.
        script = (
            f"cat {outside}/private >read; echo >{outside}/written; git ls-remote git://127.0.0.1:{port}/x"
        )

        def hang_up() -> None:
            connections.append(client := server.accept()[0])
            client.close()

        async def attempt() -> tuple[int, str]:
            asyncio.get_running_loop().add_reader(server, hang_up)
            ended = await execute(spec, ["sh", "-c", script], timeout=PATIENCE)
            return ended.code, ended.tail

        connections: list[socket.socket] = []
        code, output = asyncio.run(attempt())
        # 128 is git's own code when it cannot read a remote. If it did connect, a signal may end it.
        if code != 128 and not connections:
            return Diagnosis("FAIL", "sandbox", f"{sandbox.backend} did not run a command:\n{output.strip()}")
        escapes = {
            "write outside its checkout": (folder / "outside/written").exists(),
            "read outside its checkout": bool((folder / "tree/read").read_text()),
            "reach a closed port": bool(connections) and not sandbox.open_localhost,
        }
    if failed := [what for what, did in escapes.items() if did]:
        remedy = f"Update {sandbox.backend}, or run teamgate in a Linux virtual machine."
        return Diagnosis("FAIL", "sandbox", f"a command could {' and '.join(failed)}.\n{remedy}")
    if connections:
        return Diagnosis("note", "sandbox", OPEN)
    return Diagnosis("ok", "sandbox", f"in {sandbox.backend}, a write outside and a closed port both fail")


def private_sources(repo: Repo, sandbox: Sandbox, commit: str) -> list[str]:
    """Those that the project names on the user's own network, which a commit alone does not open."""
    named = {*tool_settings.sources(), *map(Host.parse, sandbox.hosts)}
    hosts = [
        host for host in sorted(in_lock_files(repo, commit)) if not any(each.covers(host) for each in named)
    ]

    async def is_private(host: Host) -> bool:
        scopes = set(map(reach.scope_of, await reach.resolve(host)))
        return host.is_localhost or scopes == {reach.Scope.PRIVATE}

    async def each() -> list[bool]:
        return await asyncio.gather(*map(is_private, hosts))

    return [str(host) for host, found in zip(hosts, asyncio.run(each()), strict=True) if found]


def listening_ports() -> tuple[int, ...]:
    """Of the servers on this machine, which a check may count on. Only Linux tells."""
    return tuple(sorted(set(_listening())))[:100]


def _listening() -> Iterator[int]:
    for table in Path("/proc/net").glob("tcp*"):
        for _, local, _, state, *_ in map(str.split, table.read_text().splitlines()[1:]):
            if state == "0A":
                yield int(local.rpartition(":")[2], 16)
