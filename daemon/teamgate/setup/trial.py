"""Tries the gates on a commit just as a run would, and says what each result means."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from textwrap import indent

from teamgate import redaction
from teamgate.checkouts.gate_runner import GateOutput, GateRequest, GateRunner
from teamgate.config import Config, Gate, Sandbox
from teamgate.git import changes, trees
from teamgate.git.repo import Repo
from teamgate.hosts import Host
from teamgate.jobs import findings
from teamgate.jobs.gate import judge
from teamgate.jobs.resources import temporary_resources
from teamgate.redaction import redact
from teamgate.setup.diagnosis import Diagnosis
from teamgate.setup.sandbox_trial import listening_ports
from teamgate_gates import scripts
from teamgate_gates.paths import is_named_as_test, is_source, is_test_path
from teamgate_gates.results import runners

LINES, MOST_STEPS = 12, 3
NO_GATE = (
    "there is none, so a plan is refused unless each of its tasks has a `Verify:` line.\n"
    "Add a [[gate]] with your test command to .teamrc."
)
RED = (
    'Every task would be blocked as "red before this task". If it passes in your checkout, commit what it\n'
    "needs, or name that under [sandbox] in .teamrc (`share`, `read`, `env`, `hosts`, `ports`; on macOS,\n"
    "`open_localhost` for tests that listen on a port). If the team is to mend it,\n"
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


def try_gates(
    repo: Repo,
    config: Config,
    commit: str | None,
    tell: Callable[[Diagnosis], None],
    *,
    may_add: bool = False,
) -> Sandbox:
    """With `may_add`, the hosts that a gate fails without are added. Returns the settings with those."""
    redaction.hide(config.trusted().variables)
    if not config.gate:
        tell(Diagnosis("note", "gates", NO_GATE))
    elif commit is None:
        tell(
            Diagnosis("note", "gates", "not tried, as there is no commit yet. `teamgate doctor` tries them.")
        )
    else:
        return asyncio.run(_try(repo, config, commit, tell, may_add))
    return config.sandbox


async def _try(
    repo: Repo, config: Config, commit: str, tell: Callable[[Diagnosis], None], may_add: bool
) -> Sandbox:
    sandbox, source = config.sandbox, repo.current_branch() or repo.default_branch()
    async with temporary_resources(repo) as resources:
        for gate in config.gate:
            request = GateRequest(gate, commit, sandbox, config.setup, base=commit, source=source)
            request, ran = await _with_what_it_reaches_for(resources.local, request, may_add)
            sandbox = request.sandbox
            tell(diagnosis := _meaning(request, ran))
            if diagnosis.mark == "ok" and (broken := _with_broken_tests(repo, gate, commit)):
                again = replace(request, commit=broken)
                if judge(again, await resources.local.run(again)).result == "pass":
                    tell(Diagnosis("note", f"gate {gate.name}", NEVER_RED))
            if ran.exit.tail.startswith("`setup` failed"):
                break  # it would fail again for each gate
    return sandbox


async def _with_what_it_reaches_for(
    runner: GateRunner, request: GateRequest, may_add: bool
) -> tuple[GateRequest, GateOutput]:
    """A port is only ever named, never added: the user's own server must not answer for the tree."""
    ran, wider = await runner.run(request), request
    latest = ran
    for _ in range(MOST_STEPS if may_add else 0):  # one host may send on to the next
        public = [each for each in latest.exit.refused if not _is_near(Host.parse(each))]
        if not latest.exit.code or not (more := [each for each in public if each not in wider.sandbox.hosts]):
            break
        wider = replace(
            wider, sandbox=wider.sandbox.model_copy(update={"hosts": (*wider.sandbox.hosts, *more)})
        )
        if not (latest := await runner.run(wider)).exit.code:
            return wider, latest
    if ran.exit.code and not ran.exit.timed_out and request.sandbox.enabled and (ports := listening_ports()):
        tried = (await runner.run(replace(request, watched=ports))).exit.refused
        ran = replace(ran, exit=replace(ran.exit, refused=tuple(dict.fromkeys((*ran.exit.refused, *tried)))))
    return request, ran


def _is_near(host: Host) -> bool:
    return host.is_localhost or host.is_address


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
    if judged.result != "pass" and (refusal := request.sandbox.refusal(findings.hosts(ran.exit.refused))):
        return Diagnosis("FAIL", subject, f"red {where}\n{output}\nT{refusal[1:]}.")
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
