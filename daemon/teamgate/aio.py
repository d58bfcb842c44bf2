"""Work beside the event loop: in a thread, or as a task that nobody awaits."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def off_loop(function: Callable[P, T], *args: P.args, **options: P.kwargs) -> T:
    """A thread cannot be cancelled, so cancellation waits for it: the caller's lock must outlast it."""
    work = asyncio.get_running_loop().run_in_executor(None, lambda: function(*args, **options))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        while not work.done():
            try:
                await asyncio.wait([work])
            except asyncio.CancelledError:
                continue
        work.exception()  # it no longer matters, but asyncio would log one that nobody asked for
        raise


class Background:
    """Holds on to tasks until they end, since the loop itself does not. `on_done` gets each one's error."""

    def __init__(self, on_done: Callable[[Exception | None], None] = lambda _: None) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._on_done = on_done

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._done)
        return task

    def _done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        self._on_done(error if isinstance(error, Exception) else None)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def wait(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
