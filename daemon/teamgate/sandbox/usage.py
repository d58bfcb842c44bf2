"""Whether the processes of one bubblewrap sandbox are over their limits. It needs no cgroup."""

import os
import re
from contextlib import suppress
from pathlib import Path

from teamgate.config import Sandbox

USUAL_SHARE = 0.75  # of the machine's memory


def overuse(pid: int, sandbox: Sandbox) -> str:
    """`pid` is its first process, whose /proc lists the others. Empty if all is well."""
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    most, folders = sandbox.memory_mb or int(whole * USUAL_SHARE), []
    with suppress(OSError):
        if Path(f"/proc/{pid}/root/proc").stat().st_dev != Path("/proc").stat().st_dev:  # it is set up
            folders = list(Path(f"/proc/{pid}/root/proc").glob("[0-9]*"))
    statuses = _read(folders, "status")
    if _sum("Threads", statuses) > sandbox.processes:  # the kernel's own limit does not bind root
        return _stopped(f"more than {sandbox.processes:,} processes and threads", "processes")
    # The first figure is quick, but counts a page once for each process that has it.
    may_be_over = _sum("RssAnon|RssShmem", statuses) >> 10 > most
    if may_be_over and _sum("Pss_Anon|Pss_Shmem", _read(folders, "smaps_rollup")) >> 10 > most:
        return _stopped(f"more than {most:,} MB of memory", "memory_mb")
    return ""


def _read(folders: list[Path], name: str) -> str:
    texts = []
    for folder in folders:
        with suppress(OSError):
            texts.append((folder / name).read_text(errors="replace"))
    return "".join(texts)


def _sum(keys: str, text: str) -> int:
    return sum(map(int, re.findall(rf"(?m)^(?:{keys}):\s*(\d+)", text)))


def _stopped(what: str, key: str) -> str:
    return f"it was stopped, as it had {what}. If it needs that, raise `{key}` under [sandbox] in .teamrc"
