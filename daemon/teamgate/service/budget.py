"""What all runs of this clone have spent in the last day, and what their calls at work were offered."""

import time
from dataclasses import dataclass, field

from teamgate.engine.limits import Day
from teamgate.git.repo import Repo
from teamgate.store import paths
from teamgate.store.records import Record

DAY, STEP = 86_400, 600  # seconds; spending is summed up by steps, so that the record stays small


@dataclass
class Ledger:
    usd: dict[int, float] = field(default_factory=dict)  # by the time at which each step ends


RECORD = Record("spending", Ledger)


class Budget:
    def __init__(self, repo: Repo) -> None:
        self._path = paths.control(repo) / "spending.json"
        self._ledger = RECORD.read(self._path) or Ledger()
        self.offered: dict[str, float] = {}  # by run

    def day(self, run: str, unrecorded: float) -> Day:
        """As `run` sees it, which has just spent `unrecorded`."""
        others = sum(usd for name, usd in self.offered.items() if name != run)
        return Day(sum(self._recent().values()) + unrecorded, others)

    def add(self, usd: float) -> None:
        if usd > 0:
            recent, step = self._recent(), int(time.time()) // STEP * STEP + STEP
            self._ledger = Ledger(recent | {step: recent.get(step, 0) + usd})
            RECORD.write(self._path, self._ledger)

    def _recent(self) -> dict[int, float]:
        return {step: usd for step, usd in self._ledger.usd.items() if step > time.time() - DAY}
