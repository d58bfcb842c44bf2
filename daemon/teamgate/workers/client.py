"""The daemon's side of one gate. It connects anew for each, so there is nothing to keep alive or to mend."""

import asyncio
import logging
import os
import socket
import tempfile
import time
import uuid
from typing import IO, Any

from distributed import Client, Future
from distributed.comm.core import Comm
from distributed.security import Security
from distributed.versions import get_versions

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import GateOutput, GateRequest
from teamgate.checkouts.package_sources import in_lock_files
from teamgate.config import Workers
from teamgate.errors import UserError
from teamgate.git.repo import Repo
from teamgate.sandbox.streams import Tail
from teamgate.workers import keys, transfer, worker
from teamgate.workers.protocol import CONNECT, open_connection, receive, unpack_output

TRIES = 3  # a gate may itself be what kills its workers
CHUNK = 2 * 1024 * 1024
PAUSE = 0.2


class RemoteGate:
    def __init__(self, repo: Repo, workers: Workers, request: GateRequest, output: Tail) -> None:
        """Slow: make it off the event loop."""
        self.repo, self.workers, self.request, self.output = repo, workers, request, output
        self.security: Security = keys.security(keys.folder(workers.keys))
        self._locked = in_lock_files(repo, request.base) if request.base else ()
        self._worker = ""  # the one that has the gate
        self._deadline = time.monotonic() + workers.wait
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters goes to `output`
        get_versions()  # the client calls this, and the first call imports whatever it finds

    async def run(self) -> GateOutput:
        lost: list[str] = []
        while len(lost) < TRIES:
            try:
                return await self._try()
            except OSError as error:
                if self._worker:
                    lost.append(self._worker)
                    self.output.note(f"lost the worker on {self._worker}")
                    self._worker, self._deadline = "", time.monotonic() + self.workers.wait
                else:
                    self._be_patient(
                        f"no scheduler answered at {self.workers.scheduler}", "--scheduler ", error
                    )
                    await asyncio.sleep(PAUSE)
        raise UserError(
            f"the gate lost its worker {TRIES} times ({', '.join(lost)}). "
            "See what the workers print, and whether it exhausts their memory"
        )

    def _be_patient(self, trouble: str, option: str = "", cause: Exception | None = None) -> None:
        if time.monotonic() > self._deadline:
            raise UserError(
                f"{trouble} within {self.workers.wait:g} s. Run `teamgate worker {option}"
                f"{self.workers.scheduler}`, or remove [workers] to run gates here; then `teamgate retry`"
            ) from cause

    async def _try(self) -> GateOutput:
        address, ticket = self.workers.scheduler, uuid.uuid4().hex
        async with (
            open_connection(address, self.security, "daemon", ticket) as connection,
            Client(
                address, security=self.security, timeout=CONNECT, asynchronous=True, set_as_default=False
            ) as client,
        ):
            try:
                task = client.submit(worker.gate, ticket, key=f"gate-{ticket}")
                self._worker = await self._await_slot(connection, task)
                self.output.note(f"running on {self._worker}")
                await connection.write(self._asking())
                return await self._follow(connection)
            finally:
                connection.abort()  # now, as closing the client takes a moment

    async def _await_slot(self, connection: Comm, task: Future[Any]) -> str:
        heard = 0
        while "worker" not in (message := await receive(connection)):
            if task.done():
                self._worker = "a machine that never answered"
                raise ConnectionError(task.status)
            if message["workers"]:  # they are busy, and each gate ahead has a time limit
                self._deadline = time.monotonic() + self.workers.wait
            self._be_patient("no worker joined the scheduler")
            if (heard := heard + 1) == 3:
                self.output.note(f"waiting for a free slot; workers: {message['workers']}")
        return str(message["worker"])

    def _asking(self) -> dict[str, Any]:
        """All that leaves this machine, but for the files. Of the sandbox's settings, no path or variable."""
        request = self.request
        return {
            "repository": os.fsencode(f"{socket.gethostname()}:{self.repo.git_dir}"),
            "commit": request.commit,
            "raw_commit": transfer.raw_commit(self.repo, request.commit),
            "tree": self.repo.tree_of(request.commit),
            "gate": request.gate.model_dump(),
            "setup": request.setup,
            "set_up_anew": request.set_up_anew,
            "sandboxed": request.sandbox.enabled,
            "share": request.sandbox.share,
            "cache": request.sandbox.cache,
            "hosts": request.sandbox.hosts,
            "locked": [each.authority for each in self._locked],
        }

    async def _follow(self, connection: Comm) -> GateOutput:
        with tempfile.TemporaryFile(dir=self.repo.git_dir, buffering=0) as pack:
            while True:
                message = await receive(connection)
                self.output.add(message.get("log", b""))
                if "want" in message:
                    size = await off_loop(self._pack, message["want"], pack)
                    self.output.note(f"sending {size:,} bytes of git objects")
                if "want" in message or "more" in message:
                    await connection.write({"chunk": await off_loop(pack.read, CHUNK)})
                if "refused" in message:
                    raise UserError(f"the worker on {self._worker} cannot run it: {message['refused']}")
                if "output" in message:
                    return unpack_output(message["output"])

    def _pack(self, held: list[str], pack: IO[bytes]) -> int:
        pack.seek(0)
        pack.truncate()
        transfer.pack(self.repo, self.repo.tree_of(self.request.commit), held, pack)
        size = pack.seek(0, os.SEEK_END)
        pack.seek(0)
        return size
