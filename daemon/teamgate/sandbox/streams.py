"""A child's input and output, in bounded memory and without blocking the event loop."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

TAIL_BYTES = 64 * 1024
LOG_BYTES = 16 * 1024 * 1024  # per command
LINE_BYTES = 64 * 1024 * 1024
CHUNK = 64 * 1024
FULLEST_PIPE = 1024 * 1024

Sink = Callable[[bytes], None]  # an empty chunk marks the end


class Tail:
    """Keeps the end of the output. The log gets the start as it comes, and the end when it is known."""

    def __init__(self, log: Path | None, most: int = TAIL_BYTES) -> None:
        self._log, self._most = log, most
        self._last = bytearray()
        self._total = 0

    def add(self, chunk: bytes) -> None:
        self._append(chunk[: max(0, LOG_BYTES - self._total)])
        self._total += len(chunk)
        self._last += chunk
        del self._last[: -self._most]

    def note(self, message: str) -> None:
        self.add(f"teamgate: {message}\n".encode(errors="replace"))

    def finish(self) -> str:
        if (unlogged := self._total - LOG_BYTES) > TAIL_BYTES:
            self._append(f"\n[{unlogged - TAIL_BYTES:,} bytes left out]\n".encode())
        if unlogged > 0:
            self._append(bytes(self._last[-min(unlogged, TAIL_BYTES) :]))
        return self._last.decode(errors="replace")

    def _append(self, data: bytes) -> None:
        if self._log and data:
            with suppress(OSError):  # A full disk costs the log, not the result.
                self._log.parent.mkdir(parents=True, exist_ok=True)
                with self._log.open("ab") as file:
                    file.write(data)


class Lines:
    """Hands on each line, without its newline."""

    def __init__(self, on_line: Callable[[bytes], None], tail: Tail) -> None:
        self._on_line, self._tail = on_line, tail
        self._line = bytearray()

    def add(self, chunk: bytes) -> None:
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            self._extend(part)
            self._emit()
        self._extend(rest)
        if not chunk and self._line:
            self._emit()

    def _extend(self, part: bytes) -> None:
        if len(self._line) <= LINE_BYTES:
            self._line += part

    def _emit(self) -> None:
        line, self._line = self._line, bytearray()
        if len(line) > LINE_BYTES:
            self._tail.note(f"dropped a line of output longer than {LINE_BYTES:,} bytes")
        else:
            self._on_line(bytes(line))


class Pipes:
    """Serves pipes from the event loop. If a sink raises, `on_error` is called and `close` raises it."""

    def __init__(self, on_error: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_error = on_error
        self._error: Exception | None = None
        self._sinks: dict[IO[bytes], Sink] = {}
        self._input: IO[bytes] | None = None
        self._unsent = memoryview(b"")

    def read(self, pipe: IO[bytes], sink: Sink) -> None:
        os.set_blocking(pipe.fileno(), False)
        self._sinks[pipe] = sink
        self._loop.add_reader(pipe, self._pump, pipe, CHUNK)

    def write(self, pipe: IO[bytes], data: bytes) -> None:
        os.set_blocking(pipe.fileno(), False)
        self._input, self._unsent = pipe, memoryview(data)
        self._loop.add_writer(pipe, self._feed, pipe)

    def close(self) -> None:
        """Takes what is still in the pipes, without waiting for whoever else may hold them."""
        self._close_input()
        for pipe in self._sinks:
            self._pump(pipe, FULLEST_PIPE)
            self._loop.remove_reader(pipe)
            self._deliver(pipe, b"")
            pipe.close()
        if self._error:
            raise self._error

    def _pump(self, pipe: IO[bytes], size: int) -> None:
        with suppress(BlockingIOError):
            if chunk := os.read(pipe.fileno(), size):
                self._deliver(pipe, chunk)
            else:
                self._loop.remove_reader(pipe)

    def _deliver(self, pipe: IO[bytes], chunk: bytes) -> None:
        try:
            if not self._error:
                self._sinks[pipe](chunk)
        except Exception as error:
            self._error = error
            self._on_error()

    def _feed(self, pipe: IO[bytes]) -> None:
        try:
            self._unsent = self._unsent[os.write(pipe.fileno(), self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._close_input()

    def _close_input(self) -> None:
        if self._input:
            self._loop.remove_writer(self._input)
            self._input.close()
            self._input = None
