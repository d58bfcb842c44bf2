"""A worker's side of one gate: fetch what is lacking, run it as at home, and pass on its output."""

import asyncio
import hashlib
import socket
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import IO, Any

from distributed.comm.core import Comm

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import GateOutput, GateRequest, LocalRunner
from teamgate.checkouts.prepare import Workspace
from teamgate.config import Gate, Sandbox
from teamgate.errors import UserError
from teamgate.git.command import GitError
from teamgate.hosts import Host
from teamgate.workers.protocol import pack_output
from teamgate.workers.transfer import ObjectStore

BEAT = 0.2  # seconds between two messages with output


class WorkerState:
    """What a worker keeps between gates: its operator's sandbox, and a store for each repository."""

    def __init__(self, folder: Path, sandbox: Sandbox, keys: Path) -> None:
        self.folder, self.sandbox, self._secrets = folder, sandbox, (folder, keys)
        self._runners: dict[Path, LocalRunner] = {}
        self._fetching: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def serve(self, connection: Comm) -> None:
        """Raises OSError, in a group or not, once the daemon has gone and the gate is stopped."""
        await connection.write({"worker": socket.gethostname()})
        asked, chunks = await connection.read(), asyncio.Queue[bytes]()
        await off_loop(self.folder.mkdir, mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.folder) as log:
            async with asyncio.TaskGroup() as group:
                group.create_task(_listen(connection, chunks))  # it ends the group when the connection closes
                work = group.create_task(self._answer(asked, connection, chunks, Path(log.name)))
                while not work.done():
                    await asyncio.wait([work], timeout=BEAT)
                    await connection.write({"log": log.read()})
                await connection.write({"log": log.read(), **work.result()})

    async def _answer(
        self, asked: dict[str, Any], connection: Comm, chunks: asyncio.Queue[bytes], log: Path
    ) -> dict[str, Any]:
        try:
            ran = await self._run(asked, connection, chunks, log)
        except Exception as error:
            return {"refused": str(error) or repr(error)}
        return {"output": pack_output(ran)}

    async def _run(
        self, asked: dict[str, Any], connection: Comm, chunks: asyncio.Queue[bytes], log: Path
    ) -> GateOutput:
        if asked["sandboxed"] != self.sandbox.enabled:
            raise UserError(
                f"its sandbox is {'on' if self.sandbox.enabled else 'off'}, unlike what the notes would say. "
                "Give `teamgate worker` --no-sandbox if and only if this clone does without the sandbox"
            )
        folder = self.folder / hashlib.sha256(asked["repository"]).hexdigest()[:16]
        async with self._fetching[folder]:
            store = ObjectStore(folder / "store")
            repo = await off_loop(store.open)
            await _fetch(store, asked["tree"], connection, chunks)
            await off_loop(store.adopt, asked["tree"], asked["raw_commit"])
        if folder not in self._runners:
            self._runners[folder] = LocalRunner(Workspace(repo, folder, secrets=self._secrets))
        # These two only name folders of the tree that a checkout keeps.
        sandbox = self.sandbox.model_copy(update={name: tuple(asked[name]) for name in ("share", "cache")})
        # The project's hosts count only at public addresses. Only the operator opens this network.
        public = tuple(map(Host.parse, (*asked["hosts"], *asked["locked"])))
        gate = Gate.model_validate(asked["gate"])
        request = GateRequest(
            gate, asked["commit"], sandbox, asked["setup"], asked["set_up_anew"], locked=public
        )
        return await self._runners[folder].run(request, log)


async def _listen(connection: Comm, chunks: asyncio.Queue[bytes]) -> None:
    while True:
        chunks.put_nowait((await connection.read())["chunk"])


async def _fetch(store: ObjectStore, tree: str, connection: Comm, chunks: asyncio.Queue[bytes]) -> None:
    # The second try is for a store that has lost some of what it thinks it holds.
    tries = [store.recent(), []]
    while not await off_loop(store.holds, tree):
        if not tries:
            raise GitError(f"{store.path} is damaged; delete it")
        with tempfile.TemporaryFile(dir=store.path) as pack:
            await connection.write({"want": tries.pop(0)})
            await _download(connection, chunks, pack)
            await off_loop(store.receive, pack)


async def _download(connection: Comm, chunks: asyncio.Queue[bytes], pack: IO[bytes]) -> None:
    """One chunk at a time, because Dask buffers whatever is written to a connection."""
    while chunk := await chunks.get():
        await off_loop(pack.write, chunk)
        await connection.write({"more": True})
    pack.seek(0)
