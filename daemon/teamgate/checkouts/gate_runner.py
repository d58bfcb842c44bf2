"""Runs one gate command on a clean checkout of one commit. Workers on other machines run this too."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from teamgate.aio import off_loop
from teamgate.checkouts.checkout import Checkout
from teamgate.checkouts.editable import imports_checkout
from teamgate.checkouts.listing import LARGEST, Listing
from teamgate.checkouts.pool import Pool
from teamgate.checkouts.prepare import PreparedCheckout, Workspace, kept
from teamgate.config import Gate, Sandbox
from teamgate.git import changes, trees
from teamgate.git.command import fields
from teamgate.git.repo import Repo
from teamgate.hosts import Host
from teamgate.sandbox.backends import backend_for
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.run import CANNOT_START, Exit, execute, restart_if_killed
from teamgate.sandbox.streams import TAIL_BYTES
from teamgate_gates.results import junit, runners

MOST_EDITS, LARGEST_EDIT = 1000, 5_000_000  # files, and bytes of one


@dataclass(frozen=True, slots=True)
class GateRequest:
    gate: Gate
    commit: str
    sandbox: Sandbox
    setup: str = ""
    set_up_anew: bool = False  # though no manifest has changed, as it may have installed a copy of the code
    base: str = ""  # the run's: its history may be read, and the sources in its lock files reached
    source: str | None = None  # the branch that the plan came from. None: git shows no tags either
    locked: tuple[Host, ...] = ()  # for a worker, which has no base: those sources, and the project's hosts
    watched: tuple[int, ...] = ()  # as in ProcessSpec


@dataclass(frozen=True, slots=True)
class GateOutput:
    exit: Exit
    tests: junit.Results | None = None  # as its runner listed them
    unlisted: str = ""  # why the gate's own `junit` report is of no use
    edits: dict[str, bytes | None] = field(
        default_factory=dict
    )  # tracked files that it changed; None: no text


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

    @asynccontextmanager
    async def opened(
        self, request: GateRequest, log: Path | None
    ) -> AsyncIterator[tuple[ProcessSpec, Checkout, Exit | None]]:
        """A clean checkout that is set up for the gate, with how `setup` failed if it did."""
        sandbox, tree = request.sandbox, self.workspace.repo.tree_of(request.commit)
        async with self.pool.use(tree, kept(sandbox, request.setup)) as slot:
            git = self.workspace.private_git(slot.checkout, sandbox, request.base, request.source)
            home = slot.checkout.folder / "home"
            self.workspace.trash.put(home)
            await off_loop(git.create, request.commit)
            prepared = PreparedCheckout(self.workspace, git, sandbox, request.setup, request.locked)
            if sandbox.cache:
                await off_loop(prepared.empty_caches, tree, is_final=request.set_up_anew)
            failed = await prepared.prepare(tree, log, anew=request.set_up_anew)
            spec = await prepared.process_spec(home)
            yield replace(spec, network=request.gate.network, watched=request.watched), slot.checkout, failed

    async def _run_once(self, request: GateRequest, log: Path | None) -> GateOutput:
        repo, gate, sandbox = self.workspace.repo, request.gate, request.sandbox
        backend, tree = backend_for(sandbox), repo.tree_of(request.commit)
        if not backend.remaps and (why := imports_checkout(repo.project, gate.run, sandbox.env)):
            return GateOutput(Exit(CANNOT_START, False, why, 0))
        async with self.opened(request, log) as (spec, checkout, failed):
            if failed:
                why = f"`setup` failed:\n{failed.tail}"
                return GateOutput(Exit(CANNOT_START, False, why, failed.seconds, refused=failed.refused))
            listing = Listing(gate, known_runners(repo, gate, tree), spec)
            env = {"CI": "true"} | listing.prepare()
            (marker := checkout.folder / "started").touch()
            started = marker.stat().st_ctime_ns  # by the file system's clock
            most = LARGEST if listing.is_in_output else TAIL_BYTES
            command = ["sh", "-c", gate.run]
            with self.workspace.slot() as number:
                env["TEAMGATE_SLOT"] = number
                ended = await execute(spec, command, timeout=gate.timeout, env=env, log=log, tail_bytes=most)
            return await off_loop(_output, ended, listing, checkout, tree, started)


def known_runners(repo: Repo, gate: Gate, tree: str) -> set[str]:
    return runners.known(gate.run, changes.lookup(repo, tree)) if gate.list_tests else set()


def _output(ended: Exit, listing: Listing, checkout: Checkout, tree: str, started: int) -> GateOutput:
    shown = replace(ended, tail=listing.without_own_output(ended.tail)[-TAIL_BYTES:])
    output = GateOutput(shown, edits=_edits(checkout, tree, started))
    try:
        return replace(output, tests=listing.read(ended.tail))
    except ValueError as error:
        return replace(output, unlisted=str(error))


def _edits(checkout: Checkout, tree: str, since: int) -> dict[str, bytes | None]:
    """git may take a file for modified that nobody touched, if it is older than its line-ending rule."""

    def is_touched(path: str) -> bool:
        file = checkout.tree / path
        return not file.is_dir() and (not os.path.lexists(file) or file.lstat().st_ctime_ns >= since)

    modified = fields(checkout.git("ls-files", "-z", "--modified")) if checkout.exists else []
    if not (paths := list(filter(is_touched, dict.fromkeys(modified)))[:MOST_EDITS]):
        return {}
    repo = checkout.repo
    return {
        path: repo.blob(new.id) if new and trees.is_file(new) and repo.size(new.id) <= LARGEST_EDIT else None
        for path, old, new in trees.differences(repo, tree, checkout.stage(paths))
        if old and (not new or new.id != old.id)
    }


class Slots:
    """How many gate commands, or agent calls, run at once over all runs."""

    def __init__(self) -> None:
        self._taken: list[bool] = []  # for each command at work, whether it is exclusive
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def take(self, most: int, exclusive: bool = False) -> AsyncIterator[None]:
        while len(self._taken) >= most or (exclusive and any(self._taken)):
            self._freed.clear()
            await self._freed.wait()
        self._taken.append(exclusive)
        try:
            yield
        finally:
            self._taken.remove(exclusive)
            self._freed.set()


@dataclass(frozen=True, slots=True)
class SlottedRunner:
    """Each command waits for a slot of its own, so that a job which runs several holds none between them."""

    runner: GateRunner
    slots: Slots
    most: int

    async def run(self, request: GateRequest, log: Path | None = None) -> GateOutput:
        async with self.slots.take(self.most, request.gate.exclusive):
            return await self.runner.run(request, log)
