"""Runs one gate command on a clean checkout of one commit. Workers on other machines run this too."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from teamgate.aio import off_loop
from teamgate.checkouts.editable import imports_checkout
from teamgate.checkouts.pool import Pool, Slot
from teamgate.checkouts.prepare import PreparedCheckout, Workspace, kept
from teamgate.checkouts.private_git import PrivateGit
from teamgate.config import Gate, Sandbox
from teamgate.files import remove
from teamgate.sandbox.backends import backend_for
from teamgate.sandbox.run import CANNOT_START, Exit, execute, restart_if_killed

LARGEST_REPORT = 100_000_000


@dataclass(frozen=True, slots=True)
class GateRequest:
    gate: Gate
    commit: str
    sandbox: Sandbox
    setup: str = ""
    set_up_anew: bool = False  # though no manifest has changed, as it may have installed a copy of the code


@dataclass(frozen=True, slots=True)
class GateOutput:
    exit: Exit
    report: bytes | None = None  # the gate's junit file


class GateRunner(Protocol):
    async def run(self, request: GateRequest, log: Path | None = None) -> GateOutput: ...


class LocalRunner:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.pool = Pool(workspace.repo, workspace.folder / "gates")

    def warm(self, tree: str, sandbox: Sandbox, setup: str) -> None:
        self.pool.warm(tree, kept(sandbox, setup))

    async def run(self, request: GateRequest, log: Path | None = None) -> GateOutput:
        async def start(kills: int) -> GateOutput:
            ran = await self._run_once(request, log)
            return replace(ran, exit=replace(ran.exit, kills=kills))

        return await restart_if_killed(start, lambda ran: ran.exit.killed)

    async def _run_once(self, request: GateRequest, log: Path | None) -> GateOutput:
        repo, gate, sandbox = self.workspace.repo, request.gate, request.sandbox
        backend, tree = backend_for(sandbox), repo.tree_of(request.commit)
        if not backend.remaps and (why := imports_checkout(repo.project, gate.run, sandbox.env)):
            return GateOutput(Exit(CANNOT_START, False, why, 0))
        async with self.pool.use(tree, kept(sandbox, request.setup)) as slot:
            git, home = PrivateGit(slot.checkout, backend), slot.checkout.folder / "home"
            await off_loop(_start_afresh, git, request.commit, home)
            prepared = PreparedCheckout(self.workspace, git, sandbox, request.setup)
            if failed := await prepared.prepare(tree, log, anew=request.set_up_anew):
                why = f"`setup` failed:\n{failed.tail}"
                return GateOutput(Exit(CANNOT_START, False, why, failed.seconds))
            if gate.junit and (stale := _report(slot, gate)):
                stale.unlink()
            spec = replace(await prepared.process_spec(home), network=gate.network)
            env = {"TEAMGATE_SLOT": str(slot.number), "CI": "true"}
            ended = await execute(spec, ["sh", "-c", gate.run], timeout=gate.timeout, env=env, log=log)
            report = _report(slot, gate) if gate.junit else None
            return GateOutput(ended, report.read_bytes() if report else None)


def _start_afresh(git: PrivateGit, commit: str, home: Path) -> None:
    git.create(commit)
    remove(home)


def _report(slot: Slot, gate: Gate) -> Path | None:
    tree = slot.checkout.tree.resolve()
    path = (tree / gate.junit).resolve()
    return (
        path
        if path.is_relative_to(tree) and path.is_file() and path.stat().st_size <= LARGEST_REPORT
        else None
    )


class GateSlots:
    """How many gate commands run at once, over all runs."""

    def __init__(self) -> None:
        self._taken: list[bool] = []  # for each command at work, whether it is exclusive
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def take(self, most: int, exclusive: bool) -> AsyncIterator[None]:
        while len(self._taken) >= most or (exclusive and any(self._taken)):
            self._freed.clear()
            await self._freed.wait()
        self._taken.append(exclusive)
        try:
            yield
        finally:
            self._taken.remove(exclusive)
            self._freed.set()
