"""A file for each agent call, which bridges the moments that the run's ref cannot.

A call that was cut short still goes on the bill. One that came to an end is never made twice.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from teamgate.engine.jobs import Ask, Turn
from teamgate.engine.state import Answer, digest
from teamgate.engine.usage import Usage
from teamgate.service import places


class Receipts:
    def __init__(self, run_folder: Path) -> None:
        self._open, self._answers = run_folder / "calls", run_folder / "answers"

    @contextmanager
    def during(self, job: Ask | Turn, blank: Answer) -> Iterator[Callable[[Usage], None]]:
        """Yields a function that says the call was cut short, and what it is known to have used."""
        path = self._open / f"{uuid.uuid4().hex}.open"

        def write(suffix: str, usage: Usage) -> None:
            answer = replace(blank, error="it was interrupted", usage=usage)
            places.write_json(path.with_suffix(suffix), [job.task, job.key, asdict(answer)])

        write(".open", Usage())
        try:
            yield lambda usage: write(".cut", usage)
        except BaseException:
            with suppress(OSError):
                path.rename(path.with_suffix(".cut"))
            raise
        path.unlink(missing_ok=True)

    def cut_short(self, *, after_crash: bool = False) -> Iterator[tuple[str, str, Answer]]:
        """(task, key, answer) of each such call, once."""
        for path in sorted(self._open.glob("[!.]*" if after_crash else "*.cut")):
            receipt = places.read_json(path)
            path.unlink()
            if receipt:
                yield receipt[0], receipt[1], _answer(receipt[2])

    def keep(self, job: Ask | Turn, answer: Answer) -> None:
        places.write_json(self._path(job), asdict(answer))

    def kept(self, job: Ask | Turn) -> Answer | None:
        return _answer(values) if (values := places.read_json(self._path(job))) else None

    def forget(self, job: Ask | Turn) -> None:
        self._path(job).unlink(missing_ok=True)

    def _path(self, job: Ask | Turn) -> Path:
        return self._answers / digest(job.task, job.key)[:32]


def _answer(values: dict[str, Any]) -> Answer:
    return replace(Answer(**values), usage=Usage(**values["usage"]))
