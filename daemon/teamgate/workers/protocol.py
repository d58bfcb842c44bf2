"""A connection to the scheduler, which joins a daemon's to that of the worker with the same ticket.

    daemon: order                worker: want (the trees that it holds), then more, more, ...
    daemon: a chunk for each     worker: log, all along and as a sign of life; at last ran or refused

When either end goes away, for whatever reason, the other's connection closes. That is all of cancellation.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, Literal

from distributed.comm.core import Comm, FatalCommClosedError, connect
from distributed.security import Security

from teamgate.checkouts.gate_runner import GateOutput
from teamgate.errors import UserError
from teamgate.sandbox.run import Exit
from teamgate.workers.keys import COPY
from teamgate_gates.results.junit import Case, Results

VERSION = f"teamgate {version('teamgate')} with Dask {version('distributed')}"
SILENCE = 30  # seconds after which a peer counts as dead
CONNECT = 3  # seconds for one try

Role = Literal["daemon", "worker"]


@asynccontextmanager
async def open_connection(
    address: str, security: Security, role: Role, ticket: str = ""
) -> AsyncIterator[Comm]:
    """Raises OSError if trying again may help, and UserError if not."""
    try:
        connection = await connect(address, timeout=CONNECT, **security.get_connection_args("client"))
    except FatalCommClosedError as error:
        raise UserError(f"the scheduler at {address} has other keys than this machine. {COPY}") from error
    try:
        await connection.write({"op": "teamgate", "reply": False, "role": role, "ticket": ticket})
        if (theirs := await receive(connection)) != {"version": VERSION}:
            raise UserError(
                f"this machine has {VERSION}, but the scheduler has {theirs.get('version')}. "
                "Install the same on all machines"
            )
        yield connection
    finally:
        connection.abort()


async def receive(connection: Comm) -> dict[str, Any]:
    async with asyncio.timeout(SILENCE):
        message: dict[str, Any] = await connection.read()
    return message


def pack_output(ran: GateOutput) -> dict[str, Any]:
    tests = ran.tests and [
        list(map(list, ran.tests.cases)),
        ran.tests.failed_by_assertion,
        list(ran.tests.lines),
    ]
    edits = [[os.fsencode(path), data] for path, data in ran.edits.items()]
    return {"exit": asdict(ran.exit), "tests": tests, "unlisted": ran.unlisted, "edits": edits}


def unpack_output(packed: dict[str, Any]) -> GateOutput:
    tests = packed["tests"]
    results = tests and Results(tuple(Case(*each) for each in tests[0]), tests[1], frozenset(tests[2]))
    edits = {os.fsdecode(path): data and bytes(data) for path, data in packed["edits"]}
    return GateOutput(
        Exit(**packed["exit"] | {"refused": tuple(packed["exit"]["refused"])}),
        results,
        packed["unlisted"],
        edits,
    )
