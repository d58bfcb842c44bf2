"""Reads the logs that agents and gates write. They are raw, so all that leaves here is redacted."""

from pathlib import Path

from teamgate.redaction import redact

LONGEST_KEY = 16_384  # bytes of a private key


class LogReader:
    """A growing log, from about `back` bytes before its end."""

    def __init__(self, path: Path, back: int) -> None:
        self._path, self._held = path, b""
        self._position = max(0, _size(path) - back)
        self._within_a_line = self._position > 0

    def read(self, *, last: bool = False) -> str:
        """What is new. Half a secret would not be recognised, so half a line or key waits for its end."""
        if _size(self._path) > self._position:
            with self._path.open("rb") as file:
                file.seek(self._position)
                self._held += file.read()
                self._position = file.tell()
        if self._within_a_line:
            _, found, self._held = self._held.partition(b"\n")
            self._within_a_line = not found
        end = len(self._held) if last else _whole(self._held)
        ready, self._held = self._held[:end], self._held[end:]
        return (
            redact(ready.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")) if ready else ""
        )


def latest(path: Path) -> str:
    lines = LogReader(path, LONGEST_KEY).read().strip().splitlines()
    return lines[-1].split(" ", 2)[-1] if lines and lines[-1].startswith("== ") else "".join(lines[-1:])


def _whole(data: bytes) -> int:
    key = data.rfind(b"-----BEGIN", -LONGEST_KEY)
    lines = data.rfind(b"\n") + 1
    return data.rfind(b"\n", 0, key) + 1 if key >= 0 and b"-----END" not in data[key:lines] else lines


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # nothing has run yet, or the run was cleaned
        return 0
