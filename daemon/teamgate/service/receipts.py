"""Calls that never came to an answer: killed, cancelled, or cut off by a crash. They were not free."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from teamgate.engine.jobs import Ask, Turn
from teamgate.engine.state import Answer
from teamgate.engine.usage import Usage
from teamgate.service import places


class Receipts:
    """A file for each call in progress. One that is still there after its call goes on the bill."""

    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / "calls"

    @contextmanager
    def during(self, job: Ask | Turn, blank: Answer) -> Iterator[Callable[[Usage], None]]:
        """Yields a function that says the call was cut short, and what it is known to have used."""
        path = self._folder / f"{uuid.uuid4().hex}.open"

        def write(suffix: str, usage: Usage) -> None:
            receipt = asdict(blank) | {"task": job.task, "key": job.key, "usage": asdict(usage)}
            places.write_json(path.with_suffix(suffix), receipt)

        write(".open", Usage())
        try:
            yield lambda usage: write(".cut", usage)
        except BaseException:
            with suppress(OSError):
                path.rename(path.with_suffix(".cut"))
            raise
        path.unlink(missing_ok=True)

    def collect(self, *, after_crash: bool = False) -> Iterator[tuple[str, str, Answer]]:
        """(task, key, answer) of each, once."""
        for path in sorted(self._folder.glob("[!.]*" if after_crash else "*.cut")):
            receipt = places.read_json(path)
            path.unlink()
            task, key, usage = (receipt.pop(name) for name in ("task", "key", "usage"))
            yield task, key, Answer(**receipt | {"error": "it was interrupted", "usage": Usage(**usage)})
