"""Time limits that do not run on while the machine sleeps, or while this process is suspended."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

TICK, PAUSE = 1.0, 10.0  # seconds; a tick that is this late was a pause
pauses = 0  # grows whenever a limit that is running sees one


@asynccontextmanager
async def timeout(seconds: float) -> AsyncIterator[None]:
    """As `asyncio.timeout`. A tick counts for at most twice its length, however long it took."""
    loop, left, last = asyncio.get_running_loop(), seconds, time.time()
    ticking: asyncio.TimerHandle

    def count() -> None:
        global pauses
        nonlocal left, last
        passed, last = time.time() - last, time.time()
        left -= min(max(passed, 0), 2 * TICK)
        pauses += passed > PAUSE

    def tick() -> None:
        nonlocal ticking
        count()
        if left > 0:
            ticking = loop.call_later(min(left, TICK), tick)
        else:
            limit.reschedule(loop.time())

    async with asyncio.timeout(None) as limit:
        ticking = loop.call_later(min(left, TICK), tick)
        try:
            yield
        finally:
            ticking.cancel()
            count()
