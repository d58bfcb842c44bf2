"""What a gate command's exit, its junit report or its timings mean."""

import asyncio
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from teamgate.checkouts.gate_runner import GateOutput, GateRequest, GateRunner
from teamgate.config import Config
from teamgate.engine.jobs import RunGate
from teamgate.engine.state import GateException, GateResult
from teamgate.jobs import findings
from teamgate.redaction import redact
from teamgate.text import tail
from teamgate_gates.built_in import BENCHMARK
from teamgate_gates.results import benchmark, junit
from teamgate_gates.results.assertion import failed_by_assertion

FEEDBACK = 6000  # characters of output that a teammate gets
MOST_REPORTS = 16


@dataclass(frozen=True, slots=True)
class GateVerdict:
    result: Literal["pass", "exception", "fail", "error"]
    output: str = ""
    by_assertion: bool = False
    not_found: bool = False
    exceptions: tuple[GateException, ...] = ()


def judge(request: GateRequest, ran: GateOutput) -> GateVerdict:
    ended = ran.exit
    if ended.timed_out:
        return GateVerdict("fail", f"{ended.tail}\nIt was stopped after {request.gate.timeout:g} s.")
    if ended.code in (126, 127):
        return GateVerdict("error", ended.tail, not_found=ended.code == 127)
    if ended.code:
        return GateVerdict(
            "fail", ended.tail.strip() or f"exit {ended.code}", failed_by_assertion(ended.tail)
        )
    return GateVerdict(
        "pass", (f"it passed after it was killed {ended.kills} time(s)" if ended.kills else "")
    )


@dataclass
class GateChecker:
    """One run's. It keeps recent junit reports, as one task's `after` is the next one's `before`."""

    _reports: dict[tuple[object, ...], junit.Results] = field(default_factory=dict)
    _baseline: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def check(self, runner: GateRunner, config: Config, job: RunGate, log: Path | None) -> GateResult:
        request, started = (
            GateRequest(job.gate, job.commit, config.sandbox, config.setup, job.stage == "final"),
            time.time(),
        )
        if job.gate.name == BENCHMARK:
            judged = await _race(runner, replace(request, commit=job.against_commit), request, log)
        elif job.gate.junit:
            judged = await self._test_by_test(runner, job, request, log)
        else:
            judged = judge(request, await runner.run(request, log))
        return GateResult(
            name=job.gate.name,
            result=judged.result,
            tree=job.tree,
            subject=job.subject,
            command=job.gate.run,
            against=job.against,
            output=tail(redact(judged.output), FEEDBACK),
            by_assertion=judged.by_assertion,
            stage=job.stage,
            attempt=job.attempt,
            gate_config_version=job.gate_config_version,
            not_found=judged.not_found,
            mid_turn=job.speculative,
            exceptions=judged.exceptions,
            started=started,
            seconds=time.time() - started,
        )

    async def _test_by_test(
        self, runner: GateRunner, job: RunGate, request: GateRequest, log: Path | None
    ) -> GateVerdict:
        after, plainly = await self._report(runner, job, request, job.tree, log)
        if after is None:
            return plainly
        async with self._baseline:
            before = self._reports.get((job.gate, job.against, job.gate_config_version))
            if before is None:
                before, then = await self._report(
                    runner, job, replace(request, commit=job.against_commit), job.against, log
                )
        if before is None:
            # With nothing to compare with, only a suite that is all green will do.
            clean = plainly.result == "pass" and not after.failing
            return (
                plainly
                if clean
                else GateVerdict("fail", f"{plainly.output}\nBefore this change: {tail(then.output, 500)}")
            )
        found = junit.regressions(before, after)
        if findings.result_of(found) == "fail":
            return GateVerdict(
                "fail", f"{plainly.output}\n{findings.as_text(found)}", after.failed_by_assertion
            )
        if not after.failing and plainly.result != "pass":
            return plainly  # a command that fails though no test does has failed at something else
        if found:
            lost = findings.exceptions(job.gate.name, found, {})
            return GateVerdict("exception", findings.as_text(found), exceptions=lost)
        still_red = f"{len(after.failing)} test(s) still fail, as before: {', '.join(after.failing[:10])}"
        return GateVerdict("pass", still_red) if after.failing else plainly

    async def _report(
        self, runner: GateRunner, job: RunGate, request: GateRequest, tree: str, log: Path | None
    ) -> tuple[junit.Results | None, GateVerdict]:
        ran = await runner.run(request, log)
        plainly = judge(request, ran)
        if plainly.result == "error" or ran.exit.timed_out:
            return None, plainly
        try:
            report = junit.read(ran.report or b"")
        except ValueError as error:
            why = f"{ran.exit.tail}\nIt left no usable report at {request.gate.junit}: {error}"
            return None, GateVerdict("error" if plainly.result == "pass" else "fail", why)
        # A test that has passed on this tree stays owed, though an outage may fail it now.
        known = self._reports.setdefault((job.gate, tree, job.gate_config_version), report)
        if set(report.failing) <= set(known.failing):
            self._reports[job.gate, tree, job.gate_config_version] = report
        while len(self._reports) > MOST_REPORTS:
            del self._reports[next(iter(self._reports))]
        return report, plainly


async def _race(
    runner: GateRunner, base: GateRequest, candidate: GateRequest, log: Path | None
) -> GateVerdict:
    """In turns, and in both orders, so that drift in the machine's load favours neither."""
    timings: dict[GateRequest, list[float]] = {base: [], candidate: []}
    for pair in range(benchmark.PAIRS + 1):
        for request in (base, candidate) if pair % 2 else (candidate, base):
            ran = await runner.run(request, log)
            if (judged := judge(request, ran)).result != "pass":
                return (
                    judged
                    if request is candidate
                    else GateVerdict("error", f"before this change: {judged.output}")
                )
            timings[request].append(ran.exit.seconds)
    gained, summary = benchmark.judge(
        timings[base][1:], timings[candidate][1:]
    )  # the first pair warms caches
    return GateVerdict("pass" if gained else "fail", summary)
