"""What a gate command's exit, its list of tests, its edits or its timings mean."""

import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import GateOutput, GateRequest, GateRunner, known_runners
from teamgate.config import Config, Gate
from teamgate.engine.jobs import RunGate
from teamgate.engine.state import GateException, GateResult, Mend
from teamgate.git import changes, trees
from teamgate.git.repo import Repo
from teamgate.jobs import findings
from teamgate.jobs.baselines import Baselines
from teamgate.redaction import redact
from teamgate.text import count, tail
from teamgate_gates.built_in import BENCHMARK, VERIFY
from teamgate_gates.change import Finding, Flag
from teamgate_gates.results import benchmark, junit, runners, still_red
from teamgate_gates.results.assertion import failed_by_assertion

FEEDBACK = 6000  # characters of output that a teammate gets
MOST_NAMED = 10


@dataclass(frozen=True, slots=True)
class GateVerdict:
    result: Literal["pass", "exception", "fail", "error"]
    output: str = ""
    by_assertion: bool = False
    not_found: bool = False
    ran_no_test: bool = False
    exceptions: tuple[GateException, ...] = ()
    flags: tuple[Flag, ...] = ()
    mends: tuple[Mend, ...] = ()


def judge(request: GateRequest, ran: GateOutput) -> GateVerdict:
    """By this one run alone."""
    ended = ran.exit
    if ended.timed_out:
        return GateVerdict("fail", f"{ended.tail}\nIt was stopped after {request.gate.timeout:g} s.")
    if ended.code in (126, 127):
        return GateVerdict("error", ended.tail, not_found=ended.code == 127)
    must_run_tests = request.gate.list_tests and not runners.asks_for_none(request.gate.run)
    if must_run_tests and not (ran.tests and ran.tests.ran_any) and (remedy := _why_no_test_ran(ran)):
        return GateVerdict("fail", f"{ended.tail}\nIt ran no test. {remedy}.", ran_no_test=True)
    if ended.code:
        output = ended.tail.strip() or f"exit {ended.code}"
        return GateVerdict("fail", output, failed_by_assertion(ended.tail))
    return GateVerdict("pass", f"it passed after it was killed {ended.kills} time(s)" if ended.kills else "")


def _why_no_test_ran(ran: GateOutput) -> str:
    if not ran.tests:
        # A runner that finds nothing exits with 0, 1 or 5; a command that fails later has its own reason.
        return runners.why_none_ran(ran.exit.tail) if ran.exit.code in (0, 1, 5) else ""
    # Of two runs of one runner, the list may be only the second's.
    return (
        "" if ran.tests.failing or re.search(r"[1-9]\d* passed", ran.exit.tail) else "Every test is skipped"
    )


def is_compared(repo: Repo, gate: Gate, tree: str) -> bool:
    """Whether its list of tests is held against that of the tree before. A task's own check is new."""
    return bool(gate.junit) or (gate.name != VERIFY and bool(known_runners(repo, gate, tree)))


@dataclass(frozen=True, slots=True)
class GateChecker:
    repo: Repo
    baselines: Baselines
    runner: GateRunner
    config: Config
    base: str
    source: str
    job: RunGate
    log: Path | None = None

    async def check(self) -> GateResult:
        job, started = self.job, time.time()
        request = GateRequest(
            job.gate,
            job.commit,
            self.config.sandbox,
            self.config.setup,
            job.stage == "final",
            self.base,
            self.source,
        )
        refused: tuple[str, ...] = ()
        if job.gate.name == BENCHMARK:
            judged = await _race(self.runner, replace(request, commit=job.against_commit), request, self.log)
        else:
            ran = await self.runner.run(request, self.log)
            started, refused = time.time() - ran.exit.seconds, findings.hosts(ran.exit.refused)
            if ran.tests or not ran.exit.code:
                self.baselines.keep(request, ran)
            judged = await self._by_edits(request, ran) or await self._by_tests(request, ran)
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
            ran_no_test=judged.ran_no_test,
            mid_turn=job.speculative,
            exceptions=judged.exceptions,
            flags=judged.flags,
            mends=judged.mends,
            refused_hosts=refused,
            started=started,
            seconds=time.time() - started,
        )

    async def _before(self, request: GateRequest) -> GateOutput:
        return await self.baselines.get(self.runner, replace(request, commit=self.job.against_commit), None)

    async def _by_edits(self, request: GateRequest, ran: GateOutput) -> GateVerdict | None:
        """A gate has not passed a tree that it changed. Files that it changes in any case do not count."""
        job, repo = self.job, self.repo
        if not ran.edits or job.stage == "before" or ran.exit.timed_out:
            return None
        changed = {path: new for path, _, new in trees.differences(repo, job.against_commit, job.commit)}
        others = [path for path in ran.edits if path not in changed]
        if others:
            before = await self._before(request)
            others = [path for path in others if path not in before.edits]
        if not (paths := others or [path for path in ran.edits if path in changed]):
            return None
        mends = tuple(
            Mend(job.gate.name, path, old.id, repo.write_blob(data))
            for path, data in ran.edits.items()
            if data is not None and (old := changed.get(path)) and trees.is_file(old)
        )
        why = (
            f"{ran.exit.tail}\nIt changed {', '.join(paths[:MOST_NAMED])}, so it has not passed"
            " the files that would land. Run it and commit what it changes; or, if a test writes there,"
            " have it write elsewhere."
        )
        return GateVerdict("fail", why, mends=mends if not others and len(mends) == len(paths) else ())

    async def _by_tests(self, request: GateRequest, ran: GateOutput) -> GateVerdict:
        job, plainly = self.job, judge(request, ran)
        if plainly.result == "error" or ran.exit.timed_out or plainly.ran_no_test:
            return plainly
        if job.gate.junit:
            return await self._by_report(request, ran, plainly)
        # At the end, a task gate's list has been compared at every step already.
        is_new = job.stage == "task" or job.stage == job.gate.stage
        if plainly.result != "pass" or not is_new or not is_compared(self.repo, job.gate, job.against_commit):
            return plainly
        if not (before := (await self._before(request)).tests):
            return plainly
        if not ran.tests:
            claim = f"The runner listed {count(len(before.cases), 'test')} before, and lists none now"
            return self._with_exceptions(
                plainly, [Finding("", claim, kind="test", evidence=tail(ran.exit.tail, 500))]
            )
        found = await off_loop(junit.regressions, before, ran.tests, job.raised)
        return self._with_exceptions(plainly, [each for each in found if each.kind])

    async def _by_report(self, request: GateRequest, ran: GateOutput, plainly: GateVerdict) -> GateVerdict:
        """Tests that failed before may go on failing, so that a red suite can be mended task by task."""

        def failure(why: str) -> GateVerdict:
            return GateVerdict("fail", f"{plainly.output}\n{why}", bool(after and after.failed_by_assertion))

        if not (after := ran.tests):
            why = f"{ran.exit.tail}\nIt left no usable report at {request.gate.junit}: {ran.unlisted}"
            return GateVerdict("error" if plainly.result == "pass" else "fail", why)
        if not after.ran_any:
            return replace(failure("It ran no test, as none could be loaded."), ran_no_test=True)
        if not (before := await self._before(request)).tests:
            # With nothing to compare with, only a suite that is all green will do.
            is_clean = plainly.result == "pass" and not after.failing
            return plainly if is_clean else failure(f"Before this change: {tail(before.exit.tail, 500)}")
        found = await off_loop(junit.regressions, before.tests, after, self.job.raised)
        if findings.result_of(found) == "fail":
            return failure(findings.as_text(found))
        if not after.failing:
            return self._with_exceptions(plainly, found) if plainly.result == "pass" else plainly
        commands = runners.commands(request.gate.run, changes.lookup(self.repo, self.job.tree))
        # A suite that could not be loaded before had its own exit code then.
        then = before.exit.code if before.tests.ran_any else ran.exit.code, before.exit.tail
        if ran.exit.code and (
            why := still_red.other_cause(after, (ran.exit.code, ran.exit.tail), then, commands)
        ):
            return failure(why)
        claim = f"{len(after.failing)} test(s) still fail, as before: {', '.join(after.failing[:MOST_NAMED])}"
        flag = Flag("still-red", "", redact(claim), redact("\n".join(after.failing[MOST_NAMED:100])))
        return self._with_exceptions(GateVerdict("pass", claim, flags=(flag,)), found)

    def _with_exceptions(self, passed: GateVerdict, found: list[Finding]) -> GateVerdict:
        if not found:
            return passed
        lost = findings.exceptions(self.job.gate.name, found, {})
        return replace(passed, result="exception", output=findings.as_text(found), exceptions=lost)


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
