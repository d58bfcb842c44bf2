"""Start a command, bound it in time, and leave nothing of it behind."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import TypeVar

from teamgate import awake
from teamgate.sandbox import home
from teamgate.sandbox.base import ProcessSpec, Supervisor
from teamgate.sandbox.environment import environment
from teamgate.sandbox.lending import lent
from teamgate.sandbox.proxy import Proxy
from teamgate.sandbox.reach import Reach
from teamgate.sandbox.streams import LINE_BYTES, TAIL_BYTES, Lines, Pipes, Tail
from teamgate.sandbox.unconfined import Reaper

SET_UP_FAILED, TIMED_OUT, OVER_A_LIMIT, CANNOT_START = 1, 124, 125, 126
MOST_RESTARTS = 2
POLL_SECONDS = 0.005
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Exit:
    code: int  # as a shell gives it: 126 or 127 if it could not start, 128 + N after signal N
    timed_out: bool  # the code is then 124
    tail: str
    seconds: float
    kills: int = 0  # earlier starts of this command that were killed
    refused: tuple[str, ...] = ()  # hosts that it tried, and may not reach

    @property
    def killed(self) -> bool:
        """By a person or for want of memory, which says nothing of the work."""
        return self.code == 128 + signal.SIGKILL


async def execute(
    spec: ProcessSpec,
    argv: Sequence[str],
    *,
    timeout: float,
    env: Mapping[str, str] = {},
    stdin: bytes = b"",
    log: Path | None = None,
    on_line: Callable[[bytes], None] | None = None,
    tail_bytes: int = TAIL_BYTES,
    enough: asyncio.Event | None = None,
) -> Exit:
    """`on_line` takes standard output, line by line; all other output goes to `log` and the tail.

    Once `enough` is set, the command is ended, and counts as having exited with 0.
    """
    tail = Tail(log, tail_bytes)
    async with AsyncExitStack() as stack:
        try:
            spec = stack.enter_context(connected(spec)) if spec.backend.confines else spec
            supervisor = await stack.enter_async_context(_supervised(spec, argv, env))
        except OSError as error:
            return _unstarted(error, tail)
        ended = await _run(supervisor, timeout, tail, stdin, on_line, enough)
    return replace(ended, refused=spec.proxy.refused if spec.proxy else ())


@contextmanager
def connected(spec: ProcessSpec) -> Iterator[ProcessSpec]:
    """With a proxy of its own, unless it has one or is to have no network."""
    if spec.proxy or not spec.network:
        yield spec
        return
    with closing(Proxy(Reach(spec.sandbox, spec.sources), spec.watched)) as proxy:
        yield replace(spec, proxy=proxy)


async def restart_if_killed(start: Callable[[int], Awaitable[T]], was_killed: Callable[[T], bool]) -> T:
    """`start` is told how often it has been killed so far."""
    for kills in range(MOST_RESTARTS):
        if not was_killed(ended := await start(kills)):
            return ended
    return await start(MOST_RESTARTS)


async def execute_as_user(command: str, *, cwd: Path, env: Mapping[str, str], timeout: float) -> Exit:
    """For a command that the user wrote: no sandbox, and their own environment."""
    with closing(Reaper(cwd, ["/bin/sh", "-c", command], {**os.environ, **env})) as supervisor:
        return await _run(supervisor, timeout, Tail(None))


@asynccontextmanager
async def spawn(
    spec: ProcessSpec, argv: Sequence[str], *, env: Mapping[str, str] = {}
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A command to talk to over its three pipes. Raises OSError if it cannot be set up."""
    loop = asyncio.get_running_loop()
    async with _supervised(spec, argv, env) as supervisor:
        transport, protocol = await loop.subprocess_exec(
            lambda: asyncio.subprocess.SubprocessStreamProtocol(LINE_BYTES, loop),
            *supervisor.argv,
            env=supervisor.env,
            pass_fds=supervisor.inherited,
            start_new_session=True,
        )
        with closing(transport):
            process = asyncio.subprocess.Process(transport, protocol, loop)
            try:
                while process.returncode is None and not supervisor.started():
                    await asyncio.sleep(POLL_SECONDS)
                if process.stderr and not supervisor.started():
                    raise OSError(
                        (await process.stderr.read()).decode(errors="replace") + supervisor.why_not_started()
                    )
                yield process
            finally:
                await _end(supervisor, process.pid, transport.get_returncode)


@asynccontextmanager
async def _supervised(
    spec: ProcessSpec, argv: Sequence[str], env: Mapping[str, str]
) -> AsyncIterator[Supervisor]:
    if not spec.tree.is_dir():
        raise FileNotFoundError(f"the checkout {spec.tree} is gone")
    await home.prepare(spec)
    with lent(spec), closing(spec.backend.supervisor(spec, argv, {**environment(spec), **env})) as supervisor:
        yield supervisor


async def _run(
    supervisor: Supervisor,
    timeout: float,
    tail: Tail,
    stdin: bytes = b"",
    on_line: Callable[[bytes], None] | None = None,
    enough: asyncio.Event | None = None,
) -> Exit:
    began = time.monotonic()
    try:
        # Started on the loop's own thread, because bubblewrap dies with the thread that started it.
        process = subprocess.Popen(
            supervisor.argv,
            stdin=PIPE if stdin else DEVNULL,
            stdout=PIPE,
            stderr=PIPE if on_line else STDOUT,
            bufsize=0,
            env=supervisor.env,
            pass_fds=supervisor.inherited,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return _unstarted(error, tail)
    with closing(Pipes(on_error=lambda: supervisor.stop(process.pid))) as pipes:
        try:
            if process.stdin:
                pipes.write(process.stdin, stdin)
            if process.stdout:
                pipes.read(process.stdout, Lines(on_line, tail).add if on_line else tail.add)
            if process.stderr:
                pipes.read(process.stderr, tail.add)
            timed_out = not await _exits_within(process, timeout, enough or asyncio.Event())
        finally:
            code = await _end(supervisor, process.pid, process.poll)
    if enough and enough.is_set():
        code, timed_out = 0, False
    elif timed_out:
        code = TIMED_OUT
    elif supervisor.overuse:
        code = OVER_A_LIMIT
        tail.note(supervisor.overuse)
    elif code == SET_UP_FAILED and not supervisor.started():
        code = CANNOT_START
        tail.note(supervisor.why_not_started())
    return Exit(code if code >= 0 else 128 - code, timed_out, tail.finish(), time.monotonic() - began)


def _unstarted(error: Exception, tail: Tail) -> Exit:
    tail.note(f"cannot start the command: {error}")
    return Exit(CANNOT_START, False, tail.finish(), 0.0)


async def _exits_within(process: subprocess.Popen[bytes], seconds: float, enough: asyncio.Event) -> bool:
    waits = [asyncio.create_task(_exit_of(process)), asyncio.create_task(enough.wait())]
    try:
        with suppress(TimeoutError):
            async with awake.timeout(seconds):
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in waits:
            each.cancel()
    return process.poll() is not None


async def _exit_of(process: subprocess.Popen[bytes]) -> None:
    with suppress(AttributeError, OSError):  # No pidfd on macOS, or before Linux 5.3.
        await _readable(os.pidfd_open(process.pid))
    while process.poll() is None:
        await asyncio.sleep(POLL_SECONDS)


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)


async def _end(supervisor: Supervisor, pid: int, poll: Callable[[], int | None]) -> int:
    """A further cancellation waits too: the caller is about to reuse the checkout."""
    cancelled = None
    while (code := poll()) is None:
        supervisor.stop(pid)
        try:
            await asyncio.sleep(POLL_SECONDS)
        except asyncio.CancelledError as error:
            cancelled = error
    if code < 0:
        supervisor.sweep()
    if cancelled:
        raise cancelled
    return code
