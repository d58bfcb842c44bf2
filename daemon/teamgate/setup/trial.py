"""Tries the gates on a commit just as a run would, and says what each result means."""

import asyncio
from collections.abc import Callable
from textwrap import indent

from teamgate import redaction
from teamgate.checkouts.gate_runner import GateOutput, GateRequest
from teamgate.config import Config
from teamgate.git.repo import Repo
from teamgate.jobs.gate import judge
from teamgate.jobs.resources import temporary_resources
from teamgate.redaction import redact
from teamgate.setup.diagnosis import Diagnosis
from teamgate_gates.results import junit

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
            tell(_meaning(request, ran))
            if ran.exit.tail.startswith("`setup` failed"):
                return  # it would fail again for each gate


def _meaning(request: GateRequest, ran: GateOutput) -> Diagnosis:
    gate, judged = request.gate, judge(request, ran)
    subject, where = f"gate {gate.name}", f"on {request.commit[:8]}"
    lines = redact(judged.output).strip().splitlines()
    shown = lines if len(lines) <= LINES else [lines[0], "...", *lines[-LINES:]]
    output = indent("\n".join([f"$ {gate.run}", *shown]), "| ", lambda _: True)
    if judged.result == "error":
        return Diagnosis("FAIL", subject, f"could not start {where}\n{output}\n{UNSTARTED}")
    if gate.junit and not ran.exit.timed_out:
        try:
            failing = junit.read(ran.report or b"").failing
        except ValueError as error:
            remedy = f"Have its command write one to {gate.junit}, or remove `junit` from the gate."
            return Diagnosis("FAIL", subject, f"{error}\n{output}\n{remedy}")
        if failing:
            return Diagnosis(
                "note", subject, f"failing tests {where}: {len(failing)}. Tasks can land if they add none."
            )
    if judged.result == "fail":
        return Diagnosis("FAIL", subject, f"red {where}\n{output}\n{RED}")
    return Diagnosis("ok", subject, f"passes {where} in {ran.exit.seconds:.1f} s")
