"""One agent call: from a brief to a validated answer, with its artifact."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from teamgate import awake
from teamgate.agents.base import Call, Result, RunCommand
from teamgate.agents.registry import call_agent
from teamgate.agents.sources import BaseFiles
from teamgate.engine.jobs import Ask, ProviderRefused, Turn
from teamgate.engine.phases import PHASES, schema
from teamgate.engine.state import Answer, Run
from teamgate.jobs import findings
from teamgate.jobs.call_log import CallLog
from teamgate.jobs.resources import Resources
from teamgate.prompts import render
from teamgate.prompts.context import Brief
from teamgate.redaction import redact
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.run import MOST_RESTARTS, restart_if_killed
from teamgate.store import paths
from teamgate.text import tail

LONGEST_ERROR, LONGEST_TEXT = 2000, 100_000  # characters
LAST_DATE = 2**33  # past which a clock cannot be shown


@dataclass(frozen=True, slots=True)
class Called:
    event: Answer | ProviderRefused
    artifact: dict[str, Any]
    prompt_length: int


async def call(
    resources: Resources,
    run: Run,
    job: Ask | Turn,
    brief: Brief,
    *,
    folder: Path,
    conversation: str,
    process: ProcessSpec,
    run_command: RunCommand | None = None,
    forked_from: str = "",
) -> Called:
    phase, limits, agent = PHASES[job.phase], run.config.limits, run.config.agents[job.agent]
    own, log = conversation_folder(folder, conversation), paths.task_log(folder, job.task)
    own.mkdir(parents=True, exist_ok=True)
    heading(log, f"{phase.role}: {job.phase}, round {brief['round']}")
    sections = partial(render.sections, resources.repo, run.spec.commit, job.phase)
    role = run.config.role(brief["specialist"] or phase.role)
    request = Call(
        agent=agent.model_copy(update={"model": job.model}) if job.model else agent,
        process=process,
        folder=own,
        log=log,
        role=phase.role,
        phase=job.phase,
        plan=run.name if phase.sees_plan else "",
        task=brief.get("step", job.task),
        round=brief["round"],
        conversation=conversation,
        prompt="\n\n".join(whole := sections(brief)),
        sections=sections(brief | {"resumed": True}) if isinstance(job, Turn) else whole,
        base=BaseFiles(resources.repo, run.base),
        tools=role.tools if role and process.writable else (),
        run_command=run_command,
        forked_from=conversation_folder(folder, forked_from) if forked_from else None,
        brief=brief,
        schema=schema(job.phase),
        usd_left=job.usd,
    )
    call_log = CallLog(folder)
    event: Answer | ProviderRefused | None
    if not (event := call_log.kept(job)):
        async with resources.agent_slots.take(limits.agents):
            with resources.workspace.slot() if process.writable else nullcontext("") as slot:
                event = await _make(replace(request, slot=slot), call_log, job)
    answer = event.answer if isinstance(event, ProviderRefused) else event
    told = {key: value for key, value in brief.items() if key != "diff"}  # git has the diff
    return Called(event, {"brief": told, "reply": answer.reply, "error": answer.error}, len(request.prompt))


async def _make(request: Call, call_log: CallLog, job: Ask | Turn) -> Answer | ProviderRefused:
    blank = Answer(
        job.phase, job.agent, request.round, None, started=time.time(), review=job.extra.get("review", "")
    )
    result = await _outlast_kills(request, call_log, job, blank)
    # A builder's silence is a claim of DONE, which the gates then judge.
    default = {"status": "DONE"} if isinstance(job, Turn) else None
    reply, error = _validate(result, PHASES[job.phase].reply, default)
    answer = replace(blank, reply=reply, error=error, usage=result.usage, seconds=time.time() - blank.started)
    answer = replace(answer, refused_hosts=findings.hosts(result.refused))
    if (failure := result.failure) and failure.kind in ("limit", "outage", "login", "setup", "share"):
        when = f" (until {time.ctime(min(failure.until, LAST_DATE))})" if failure.until else ""
        return ProviderRefused(replace(answer, error=error + when), failure.kind, failure.until)
    if reply is not None:  # a failure may be the full disk's, and so is worth another call
        call_log.keep(job, answer)
    return answer


async def _outlast_kills(request: Call, call_log: CallLog, job: Ask | Turn, blank: Answer) -> Result:
    def was_killed(result: Result) -> bool:
        return bool(result.failure and result.failure.kind == "killed")

    async def start(kills: int) -> Result:
        with call_log.during(job, blank) as note:
            pauses = awake.pauses
            result = await call_agent(replace(request, on_usage=note))
            # A connection does not outlast the machine's sleep, which is no fault of the work.
            if result.failure and result.failure.kind == "crash" and awake.pauses != pauses:
                result = replace(result, failure=replace(result.failure, kind="killed"))
            if was_killed(result) and kills < MOST_RESTARTS:  # the last try is counted as the answer
                note(result.usage, is_cut_short=True)
        return result

    return await restart_if_killed(start, was_killed)


def conversation_folder(folder: Path, conversation: str) -> Path:
    return folder / "conversations" / conversation


def home(folder: Path, conversation: str) -> Path:
    return conversation_folder(folder, conversation) / "home"


def heading(log: Path, text: str) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", errors="replace") as file:
        file.write(f"== {time.strftime('%H:%M:%S')} {text}\n")


def _validate(result: Result, shape: type[BaseModel], default: object) -> tuple[dict[str, Any] | None, str]:
    if result.failure:
        return None, tail(redact(result.failure.message), LONGEST_ERROR)
    if (reply := default if result.reply in (None, {}) else result.reply) is None:
        return None, "it gave no reply in the form that was asked for"
    try:
        return shape.model_validate(_redacted(reply)).model_dump(mode="json", exclude_unset=True), ""
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, each['loc'])) or 'reply'}: {each['msg']}" for each in error.errors()[:5]
        )
        return None, f"its reply is not valid: {'; '.join(faults)}"
    except RecursionError:
        return None, "its reply is nested too deeply"


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(each) for each in value]
    return redact(value)[:LONGEST_TEXT] if isinstance(value, str) else value
