"""Files that tell of agent calls which the run's ref does not know of yet.

One is written as a call starts, so that a call which a crash cuts short is still counted. Another is written
as it ends, so that a crash just then does not make the call again.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from teamgate.engine.jobs import Ask, Turn
from teamgate.engine.state import Answer, digest
from teamgate.engine.usage import Usage
from teamgate.store.records import Record


@dataclass(frozen=True, slots=True)
class StartedCall:
    task: str
    key: str
    answer: Answer  # what is known of it, should it go no further


STARTED, ANSWERED = Record("call", StartedCall), Record("answer", Answer)


class CallLog:
    def __init__(self, run_folder: Path) -> None:
        self._started, self._answers = run_folder / "calls", run_folder / "answers"

    @contextmanager
    def during(self, job: Ask | Turn, blank: Answer) -> Iterator[Callable[..., None]]:
        """Yields a function that notes what the call is known to have used so far."""
        path = self._started / f"{uuid.uuid4().hex}.open"

        def note(usage: Usage, *, is_cut_short: bool = False) -> None:
            suffix = ".cut" if is_cut_short else ".open"
            answer = replace(blank, error="it was interrupted", usage=usage)
            STARTED.write(path.with_suffix(suffix), StartedCall(job.task, job.key, answer))

        note(Usage())
        try:
            yield note
        except BaseException:
            with suppress(OSError):
                path.rename(path.with_suffix(".cut"))
            raise
        path.unlink(missing_ok=True)

    def cut_short(self, *, after_crash: bool = False) -> Iterator[StartedCall]:
        """Each such call, once."""
        for path in sorted(self._started.glob("[!.]*" if after_crash else "*.cut")):
            call = STARTED.read(path)
            path.unlink()
            if call:
                yield call

    def keep(self, job: Ask | Turn, answer: Answer) -> None:
        ANSWERED.write(self._path(job), answer)

    def kept(self, job: Ask | Turn) -> Answer | None:
        """If it cannot be read, the call is made again."""
        return ANSWERED.read(self._path(job))

    def forget(self, job: Ask | Turn) -> None:
        self._path(job).unlink(missing_ok=True)

    def _path(self, job: Ask | Turn) -> Path:
        return self._answers / digest(job.task, job.key)[:32]
