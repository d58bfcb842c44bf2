"""Slow work that must not hold up the event loop."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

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
