"""Sends a gate to a worker, unless its checkout can only be made here. Importing this imports no Dask."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import LocalRunner, Order, Ran
from teamgate.config import Workers
from teamgate.errors import UserError
from teamgate.sandbox.run import CANNOT_START, Exit
from teamgate.sandbox.streams import Tail
from teamgate.workers import extra, transfer

if TYPE_CHECKING:
    from teamgate.workers.client import Dispatch


@dataclass(frozen=True, slots=True)
class RemoteRunner:
    workers: Workers
    home: LocalRunner

    async def run(self, order: Order, log: Path | None = None) -> Ran:
        output = Tail(log)
        if why := await off_loop(transfer.why_immovable, self.home.grounds.repo, order.commit):
            output.note(f"running here and not on a worker, because {why}")
            return await self.home.run(order, log)
        try:
            return await (await off_loop(self._dispatch, order, output)).run()
        except UserError as error:
            output.note(str(error))
            return Ran(Exit(CANNOT_START, False, str(error), 0))
        finally:
            output.finish()

    def _dispatch(self, order: Order, output: Tail) -> "Dispatch":
        extra.require()
        from teamgate.workers.client import Dispatch

        return Dispatch(self.home.grounds.repo, self.workers, order, output)
