"""Small pieces of prose that every view shares. `status` uses them, so this imports little."""

import time


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def clock(when: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(when))


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def who(task: str) -> str:
    return f"Task {task}" if task else "Whole plan"
