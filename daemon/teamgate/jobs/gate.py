"""What a gate command's exit, its junit report or its timings mean."""

import asyncio
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from teamgate.checkouts.gate_runner import Order, Ran, Runner
from teamgate.config import Config
from teamgate.engine.gating import BENCHMARK
from teamgate.engine.jobs import Check
from teamgate.engine.state import GateResult
from teamgate.redaction import cleaned
from teamgate.text import tail
from teamgate_gates.results import benchmark, junit
from teamgate_gates.results.assertion import failed_by_assertion

FEEDBACK = 6000  # characters of output that a teammate gets
MOST_REPORTS = 16


@dataclass(frozen=True, slots=True)
class Judged:
    result: Literal["pass", "fail", "error"]
    output: str = ""
    by_assertion: bool = False
    not_found: bool = False


def judge(order: Order, ran: Ran) -> Judged:
    ended = ran.exit
    if ended.timed_out:
        return Judged("fail", f"{ended.tail}\nIt was stopped after {order.gate.timeout:g} s.")
    if ended.code in (126, 127):
        return Judged("error", ended.tail, not_found=ended.code == 127)
    if ended.code:
        return Judged("fail", ended.tail.strip() or f"exit {ended.code}", failed_by_assertion(ended.tail))
    return Judged("pass", f"it passed after it was killed {ended.kills} time(s)" * bool(ended.kills))


@dataclass
class Checker:
    """One run's. It keeps recent junit reports, as one task's `after` is the next one's `before`."""

    _reports: dict[tuple[object, ...], junit.Report] = field(default_factory=dict)
    _baseline: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def check(
        self, runner: Runner, config: Config, job: Check, may_remove: bool, log: Path | None
    ) -> GateResult:
        order, started = (
            Order(job.gate, job.commit, config.sandbox, config.setup, job.stage == "final"),
            time.time(),
        )
        if job.gate.name == BENCHMARK:
            judged = await _race(runner, replace(order, commit=job.against_commit), order, log)
        elif job.gate.junit:
            judged = await self._test_by_test(runner, job, order, may_remove, log)
        else:
            judged = judge(order, await runner.run(order, log))
        return GateResult(
            name=job.gate.name,
            result=judged.result,
            tree=job.tree,
            subject=job.subject,
            command=job.gate.run,
            against=job.against,
            output=tail(cleaned(config, judged.output), FEEDBACK),
            by_assertion=judged.by_assertion,
            stage=job.stage,
            attempt=job.attempt,
            settings=job.settings,
            not_found=judged.not_found,
            in_passing=job.speculative,
            started=started,
            seconds=time.time() - started,
        )

    async def _test_by_test(
        self, runner: Runner, job: Check, order: Order, may_remove: bool, log: Path | None
    ) -> Judged:
        after, plainly = await self._report(runner, job, order, job.tree, log)
        if after is None:
            return plainly
        async with self._baseline:
            before = self._reports.get((job.gate, job.against, job.settings))
            if before is None:
                before, then = await self._report(
                    runner, job, replace(order, commit=job.against_commit), job.against, log
                )
        if before is None:
            # With nothing to compare with, only a suite that is all green will do.
            clean = plainly.result == "pass" and not after.failing
            return (
                plainly
                if clean
                else Judged("fail", f"{plainly.output}\nBefore this change: {tail(then.output, 500)}")
            )
        if found := junit.regressions(before, after, may_remove=may_remove):
            lines = "\n".join(
                f"{each.path}: {each.message}" if each.path else each.message for each in found[:30]
            )
            return Judged("fail", f"{plainly.output}\n{lines}", after.failed_by_assertion)
        if not after.failing:
            return plainly  # a command that fails though no test does has failed at something else
        return Judged(
            "pass",
            f"{len(after.failing)} test(s) still fail, as before: {', '.join(after.failing[:10])}",
        )

    async def _report(
        self, runner: Runner, job: Check, order: Order, tree: str, log: Path | None
    ) -> tuple[junit.Report | None, Judged]:
        ran = await runner.run(order, log)
        plainly = judge(order, ran)
        if plainly.result == "error" or ran.exit.timed_out:
            return None, plainly
        try:
            report = junit.read(ran.report or b"")
        except ValueError as error:
            why = f"{ran.exit.tail}\nIt left no usable report at {order.gate.junit}: {error}"
            return None, Judged("error" if plainly.result == "pass" else "fail", why)
        # A test that has passed on this tree stays owed, though an outage may fail it now.
        known = self._reports.setdefault((job.gate, tree, job.settings), report)
        if set(report.failing) <= set(known.failing):
            self._reports[job.gate, tree, job.settings] = report
        while len(self._reports) > MOST_REPORTS:
            del self._reports[next(iter(self._reports))]
        return report, plainly


async def _race(runner: Runner, base: Order, candidate: Order, log: Path | None) -> Judged:
    """In turns, and in both orders, so that drift in the machine's load favours neither."""
    timings: dict[Order, list[float]] = {base: [], candidate: []}
    for pair in range(benchmark.PAIRS + 1):
        for order in (base, candidate) if pair % 2 else (candidate, base):
            ran = await runner.run(order, log)
            if (judged := judge(order, ran)).result != "pass":
                return (
                    judged if order is candidate else Judged("error", f"before this change: {judged.output}")
                )
            timings[order].append(ran.exit.seconds)
    gained, summary = benchmark.judge(
        timings[base][1:], timings[candidate][1:]
    )  # the first pair warms caches
    return Judged("pass" if gained else "fail", summary)
