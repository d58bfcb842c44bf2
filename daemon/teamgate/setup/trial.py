"""Tries the gates on a commit just as a run would, and says what each result means."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from textwrap import indent

from teamgate import redaction
from teamgate.checkouts.gate_runner import GateOutput, GateRequest
from teamgate.config import Config, Gate
from teamgate.git import changes, trees
from teamgate.git.repo import Repo
from teamgate.jobs.gate import judge
from teamgate.jobs.resources import temporary_resources
from teamgate.redaction import redact
from teamgate.setup.diagnosis import Diagnosis
from teamgate_gates import scripts
from teamgate_gates.paths import is_named_as_test, is_source, is_test_path
from teamgate_gates.results import runners

LINES = 12
NO_GATE = (
    "there is none, so a plan is refused unless each of its tasks has a `Verify:` line.\n"
    "Add a [[gate]] with your test command to .teamrc."
)
RED = (
    'Every task would be blocked as "red before this task". If it passes in your checkout, commit what it\n'
    "needs, or name that under [sandbox] in .teamrc (`share`, `read`, `env`). If the team is to mend it,\n"
    "give the gate a `junit` report, or the plan `red_base: true`."
)
NO_TEST = "No task can land until it runs one. If the project has tests, mend the gate's `run` in .teamrc."
NEVER_RED = (
    "it still passes when every test file is broken, so it proves nothing about them.\n"
    "See that its `run` in .teamrc reaches the tests, and keeps their exit code."
)
UNSTARTED = (
    "No task can land until it starts. Install what is missing and put it on PATH, or mend the gate's\n"
    "`run`, or `setup`, in .teamrc."
)


def try_gates(repo: Repo, config: Config, commit: str | None, tell: Callable[[Diagnosis], None]) -> None:
    redaction.hide(config.trusted().variables)
    if not config.gate:
        tell(Diagnosis("note", "gates", NO_GATE))
    elif commit is None:
        tell(
            Diagnosis("note", "gates", "not tried, as there is no commit yet. `teamgate doctor` tries them.")
        )
    else:
        asyncio.run(_try(repo, config, commit, tell))


async def _try(repo: Repo, config: Config, commit: str, tell: Callable[[Diagnosis], None]) -> None:
    async with temporary_resources(repo) as resources:
        for gate in config.gate:
            request = GateRequest(gate, commit, config.sandbox, config.setup)
            ran = await resources.local.run(request)
            tell(diagnosis := _meaning(request, ran))
            if diagnosis.mark == "ok" and (broken := _with_broken_tests(repo, gate, commit)):
                again = replace(request, commit=broken)
                if judge(again, await resources.local.run(again)).result == "pass":
                    tell(Diagnosis("note", f"gate {gate.name}", NEVER_RED))
            if ran.exit.tail.startswith("`setup` failed"):
                return  # it would fail again for each gate


def _with_broken_tests(repo: Repo, gate: Gate, commit: str) -> str | None:
    """A commit on which a test gate must fail. If tests have no files of their own, all code is broken."""
    if gate.evidence is False or not runners.runs_tests(gate.name, gate.run, changes.lookup(repo, commit)):
        return None
    files = {path: entry for path, entry in trees.files(repo, commit).items() if trees.is_file(entry)}
    run = scripts.run_by([gate.run], changes.lookup(repo, commit))
    source = [path for path in files if is_source(path) and (is_named_as_test(path) or not run.runs(path))]
    paths = [path for path in source if is_test_path(path) or path.endswith(".rs")] or source
    wrong = repo.write_blob(b"exit 1\n(\n")  # fails in a shell, and parses in no other language
    tree = trees.edit(repo, commit, {path: files[path]._replace(id=wrong) for path in paths})
    return repo.write_commit(tree, [commit], "A trial\n") if paths else None


def _meaning(request: GateRequest, ran: GateOutput) -> Diagnosis:
    gate, judged = request.gate, judge(request, ran)
    subject, where = f"gate {gate.name}", f"on {request.commit[:8]}"
    lines = redact(judged.output).strip().splitlines()
    shown = lines if len(lines) <= LINES else [lines[0], "...", *lines[-LINES:]]
    output = indent("\n".join([f"$ {gate.run}", *shown]), "| ", lambda _: True)
    if judged.result == "error":
        return Diagnosis("FAIL", subject, f"could not start {where}\n{output}\n{UNSTARTED}")
    if judged.ran_no_test:
        return Diagnosis("FAIL", subject, f"ran no test {where}\n{output}\n{NO_TEST}")
    if gate.junit and not ran.exit.timed_out:
        if not ran.tests:
            remedy = f"Have its command write one to {gate.junit}, or remove `junit` from the gate."
            return Diagnosis("FAIL", subject, f"{ran.unlisted}\n{output}\n{remedy}")
        if failing := ran.tests.failing:
            then = (
                "Tasks can land if they add none" if ran.tests.ran_any else "A first task must make them load"
            )
            return Diagnosis("note", subject, f"failing tests {where}: {len(failing)}. {then}.")
    if judged.result == "fail":
        return Diagnosis("FAIL", subject, f"red {where}\n{output}\n{RED}")
    return Diagnosis("ok", subject, f"passes {where} in {ran.exit.seconds:.1f} s")
