"""Sends a gate to a worker, unless its checkout can only be made here. Importing this imports no Dask."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import GateOutput, GateRequest, LocalRunner
from teamgate.config import Workers
from teamgate.errors import UserError
from teamgate.sandbox.run import CANNOT_START, Exit
from teamgate.sandbox.streams import Tail
from teamgate.workers import extra, transfer

if TYPE_CHECKING:
    from teamgate.workers.client import RemoteGate


@dataclass(frozen=True, slots=True)
class RemoteRunner:
    workers: Workers
    home: LocalRunner

    async def run(self, request: GateRequest, log: Path | None = None) -> GateOutput:
        output = Tail(log)
        if why := await off_loop(transfer.why_immovable, self.home.workspace.repo, request.commit):
            output.note(f"running here and not on a worker, because {why}")
            return await self.home.run(request, log)
        try:
            return await (await off_loop(self._remote_gate, request, output)).run()
        except UserError as error:
            output.note(str(error))
            return GateOutput(Exit(CANNOT_START, False, str(error), 0))
        finally:
            output.finish()

    def _remote_gate(self, request: GateRequest, output: Tail) -> "RemoteGate":
        extra.require()
        from teamgate.workers.client import RemoteGate

        return RemoteGate(self.home.workspace.repo, self.workers, request, output)
