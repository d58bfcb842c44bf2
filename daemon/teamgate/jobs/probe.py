"""Looks for flags: in the text of a change, and by running the test gates on other trees."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import GateOutput, GateRequest, GateRunner, known_runners
from teamgate.config import Gate
from teamgate.engine.gating import task_gates
from teamgate.engine.jobs import Probe
from teamgate.engine.state import Probed, Run
from teamgate.git import changes, trees
from teamgate.git.repo import Repo
from teamgate.jobs import agent_call
from teamgate.jobs.baselines import Baselines
from teamgate.jobs.candidate import permissions
from teamgate.jobs.gate import is_compared, judge
from teamgate.redaction import redact
from teamgate.text import tail
from teamgate_gates import edits, flags
from teamgate_gates.built_in import BENCHMARK, VERIFY
from teamgate_gates.change import Blob, Change, Flag
from teamgate_gates.results import runners
from teamgate_gates.results.assertion import failed_by_assertion
from teamgate_gates.variants import Variant, Variants, stem

EVIDENCE, MOST_NAMED = 3000, 5
PATIENCE = 20  # seconds, beyond three times the usual, as old or disturbed code may never end
# Leaving test files out makes these quicker. cargo would only have to build anew.
BY_FILE = {"pytest", "unittest", "vitest", "jest", "node", "go", "maven", "gradle"}


@dataclass(frozen=True, slots=True)
class Trial:
    """One gate on one other tree."""

    gate: Gate
    passed: bool | None  # None: it could not run, which shows nothing
    is_green: bool  # the command itself passed, which it has not if it ran no test
    failing: list[str]  # where the runner names them
    output: str
    seconds: float


@dataclass
class Prober:
    repo: Repo
    baselines: Baselines
    runner: GateRunner
    run: Run
    job: Probe
    log: Path
    _runs: list[str] = field(default_factory=list)

    async def probe(self) -> Probed:
        started = time.time()
        found, is_runnable = await off_loop(self._read)
        if is_runnable:
            found += await self._old_tests()
            found += [] if found else await self._untested()  # any other flag says more
        safe = (replace(each, claim=redact(each.claim), evidence=redact(each.evidence)) for each in found)
        job, seconds = self.job, time.time() - started
        return Probed(
            job.change, job.gate_config_version, job.tree, tuple(safe), tuple(self._runs), started, seconds
        )

    def _read(self) -> tuple[list[Flag], bool]:
        repo, job, work = self.repo, self.job, self.run.tasks[self.job.task]
        changed = list(trees.differences(repo, job.parent, job.commit))
        change = changes.change(repo, job.parent, job.commit, changed, permissions(self.run, work))
        edited, text = edits.of(change), "\n".join(f"{step.title}\n{step.text}" for step in work.group.steps)
        self._variants, self._gates = Variants(change, edited), _test_gates(self.run, job.task, change)
        has_opted_out = not self._gates and any(gate.evidence is False for gate in self.run.config.gate)
        self._code = self._variants.code
        return flags.find(change, edited, text), not has_opted_out

    async def _old_tests(self) -> list[Flag]:
        if not (variant := await off_loop(self._variants.old_tests)):
            return []
        found, paths = [], self._variants.edited_tests
        for gate in self._gates:
            trial = await self._try(gate, variant, "the old tests on the new code")
            if trial.passed is False:
                # Without their parameters, which can be long and many.
                tests = list(dict.fromkeys(name.partition("[")[0] for name in trial.failing))
                names = f": {_some(tests)}" if tests else ""
                claim = f"With {_some(paths)} as before this change, `{gate.name}` fails{names}"
                found.append(Flag("old-tests-fail", paths[0], claim, trial.output))
        return found

    async def _untested(self) -> list[Flag]:
        variants, code = self._variants, self._code
        if not code:
            return []
        if not variants.new_tests:
            mends_a_test = self.run.spec.written.red_base or self.run.tasks[self.job.task].is_fix
            if mends_a_test or await self._failed_before():
                return []
            return [Flag("untested", code, "The code changes, and no test does")]
        if not self._gates:
            return [Flag("untested", code, "No gate of this task runs its tests")]
        gates = self._gates
        disturbed, lines = await off_loop(variants.disturbed)
        is_foregone = bool(disturbed) and await off_loop(lambda: variants.tests_use_new_names)
        if not is_foregone and (old_code := await off_loop(variants.old_code)):
            for gate in self._gates:
                trial = await self._try(gate, old_code, "the new tests on the old code")
                if not trial.passed:
                    break
            else:
                claim = f"The tests in {_some(variants.new_tests)} pass without the change, or do not run"
                return [Flag("untested", code, claim, trial.output)]
            if failed_by_assertion(trial.output):  # so they check a result that the change alters
                return []
            gates = [trial.gate]
        for gate in gates if disturbed else ():
            if not (await self._try(gate, disturbed, "the tests on disturbed code")).passed:
                return []
        claim = "The tests still pass when the new lines are made wrong like this"
        return [Flag("untested", code, claim, "\n".join(lines)[:EVIDENCE])] if disturbed else []

    async def _failed_before(self) -> set[str]:
        """Only a `junit` gate lets a task start from failing tests."""
        requests = (self._request(gate, self.job.parent) for gate in self._gates if gate.junit)
        outputs = [await self.baselines.get(self.runner, request, None) for request in requests]
        return {name for each in outputs if each.tests for name in each.tests.failing}

    async def _try(self, gate: Gate, variant: Variant, what: str) -> Trial:
        """On the tests concerned. A failure that no test owns may come from leaving the others out."""
        names = known_runners(self.repo, gate, self.job.commit)
        commands = runners.commands(gate.run, changes.lookup(self.repo, self.job.commit))
        left_out = await off_loop(self._variants.unconcerned, commands) if names and names <= BY_FILE else []
        if is_compared(self.repo, gate, self.job.parent) and not self.baselines.seconds(gate):
            await self.baselines.get(self.runner, self._request(gate, self.job.parent), None)
        trial = await self._trial(gate, variant | dict.fromkeys(left_out))
        is_in_doubt = not trial.failing or any(stem(path) in trial.output for path in left_out)
        if left_out and not trial.is_green and trial.passed is not None and is_in_doubt:
            trial = await self._trial(gate, variant)
        result = {True: "passes", False: "fails", None: "could not run"}[trial.passed]
        result += ", as it should" if trial.passed is what.startswith("the old tests") else ""
        self._runs.append(f"tried {what}, for flags: `{gate.name}` {result} ({trial.seconds:.1f} s)")
        # Afterwards and whole, as the gate itself writes to this log meanwhile.
        agent_call.heading(self.log, f"{self._runs[-1]}\n{trial.output}")
        return trial

    async def _trial(self, gate: Gate, variant: Variant) -> Trial:
        usual = self.baselines.seconds(gate)
        timeout = min(gate.timeout, PATIENCE + 3 * usual) if usual else gate.timeout
        request = self._request(
            gate.model_copy(update={"timeout": timeout}), await off_loop(self._commit, variant)
        )
        ran: GateOutput = await self.runner.run(request)
        judged = judge(request, ran)
        known = await self._failed_before() if gate.junit else set()
        failing = [name for name in ran.tests.failing if name not in known] if ran.tests else []
        passed = not failing if ran.tests and known else judged.result == "pass" or judged.ran_no_test
        is_silent = judged.result == "error" or ran.exit.timed_out
        return Trial(
            gate,
            None if is_silent else passed,
            judged.result == "pass",
            failing,
            _telling(ran.exit.tail),
            ran.exit.seconds,
        )

    def _request(self, gate: Gate, commit: str) -> GateRequest:
        run = self.run
        return GateRequest(gate, commit, run.config.sandbox, run.config.setup, False, run.base, run.source)

    def _commit(self, variant: Variant) -> str:
        repo, commit = self.repo, self.job.commit

        def entry(path: str, new: Blob | bytes | None) -> trees.Entry | None:
            if isinstance(new, bytes):
                now = trees.entry(repo, commit, path)
                return trees.Entry(now.mode if now else trees.FILE, repo.write_blob(new))
            return trees.Entry(new.mode, new.id) if new else None

        tree = trees.edit(repo, commit, {path: entry(path, new) for path, new in variant.items()})
        return repo.write_commit(tree, [self.job.parent], "A trial\n")


def _test_gates(run: Run, task: str, change: Change) -> list[Gate]:
    """The project's. If it has none, the task's own checks."""
    gates = (gate for gate in task_gates(run.config, run.tasks[task].group) if gate.name != BENCHMARK)
    testing = [
        gate
        for gate in gates
        if gate.evidence or (gate.evidence is None and runners.runs_tests(gate.name, gate.run, change.before))
    ]
    has_opted_out = any(gate.evidence is False for gate in run.config.gate)
    return [gate for gate in testing if gate.name != VERIFY] or ([] if has_opted_out else testing)


def _telling(output: str) -> str:
    """pytest quotes each failing test's source, which crowds out what failed."""
    lines = output.splitlines()
    if any(line.startswith("E  ") for line in lines):
        lines = [line for line in lines if line.strip() and not line.startswith("    ")]
    return tail("\n".join(lines), EVIDENCE)


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - MOST_NAMED} more" if len(paths) > MOST_NAMED else ""
    return ", ".join(paths[:MOST_NAMED]) + more
