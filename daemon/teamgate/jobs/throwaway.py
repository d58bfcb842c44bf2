"""Where a judge's commands run: a sandbox like a gate's, which has neither its verdict nor its login."""

import asyncio
import shlex
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Self

from teamgate.aio import off_loop
from teamgate.checkouts.gate_runner import GateRequest
from teamgate.config import Gate
from teamgate.engine.jobs import Prove
from teamgate.engine.state import Proof, Run
from teamgate.jobs.resources import Resources
from teamgate.prompts.judge_view import two_commits
from teamgate.redaction import redact
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.run import TIMED_OUT, Exit, execute
from teamgate.text import tail
from teamgate_gates.results import runners

PATIENCE = 600  # seconds for one command
PYTEST_USAGE = 4  # its exit code for a file or an option that it does not know
PROOF_OUTPUT = 3000  # characters


class ThrowawayCopy:
    """It is made at the first command, as most reviews run none."""

    def __init__(self, resources: Resources, run: Run, head: str) -> None:
        self._resources, self._config = resources, run.config
        gate = Gate.model_construct(name="run", run="")
        self._request = GateRequest(gate, head, run.config.sandbox, run.config.setup, base=run.base)
        self._stack, self._lock = AsyncExitStack(), asyncio.Lock()
        self._spec: ProcessSpec | None = None
        self.failed_setup: Exit | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._lock:  # a command that was cancelled may still be ending
            await self._stack.aclose()

    async def run(self, command: str) -> Exit:
        resources = self._resources
        is_exclusive = any(gate.exclusive for gate in self._config.gate)  # it may well run that suite
        async with self._lock, resources.gate_slots.take(self._config.limits.gates, is_exclusive):
            note = ""
            if not self._spec:
                opened = resources.judging.opened(self._request, None)
                self._spec, _, self.failed_setup = await self._stack.enter_async_context(opened)
                note = (
                    f"`setup` failed here:\n{tail(self.failed_setup.tail, 1000)}\n\n"
                    if self.failed_setup
                    else ""
                )
            with resources.workspace.slot() as number:
                env = {"CI": "true", "TEAMGATE_SLOT": number}
                ended = await execute(self._spec, ["sh", "-c", command], timeout=PATIENCE, env=env)
        return replace(ended, tail=note + ended.tail)


async def prove(resources: Resources, run: Run, job: Prove) -> Proof:
    if not run.config.sandbox.enabled:  # nothing would keep a judge's command from writing
        return Proof(job.command, job.tree, False)
    head = await off_loop(two_commits, resources.repo, run.base, job.parent, job.commit)
    async with ThrowawayCopy(resources, run, head) as copy:
        ended = await copy.run(f"sh -nc {(quoted := shlex.quote(job.command))} || exit 126; sh -c {quoted}")
    # From 124 on: it was stopped, or could not start.
    is_telling = ended.code < TIMED_OUT or (ended.code > 128 and not ended.killed)
    is_telling &= not runners.why_none_ran(ended.tail) and not (
        "pytest" in job.command and ended.code == PYTEST_USAGE
    )
    fails = bool(ended.code) and is_telling and not copy.failed_setup and not ended.refused
    return Proof(job.command, job.tree, fails, tail(redact(ended.tail), PROOF_OUTPUT) or f"exit {ended.code}")
