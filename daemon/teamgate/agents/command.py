"""Any program: the prompt on standard input, the brief and the reply in files."""

import json
import os
from uuid import uuid4

from teamgate.agents.base import Call, Result
from teamgate.engine.usage import Failure
from teamgate.process.launch import execute


async def run(call: Call) -> Result:
    brief, reply = (call.box.home / f"{name}-{uuid4().hex}.json" for name in ("brief", "reply"))
    call.box.home.mkdir(parents=True, exist_ok=True)
    brief.write_bytes(json.dumps(call.brief, ensure_ascii=False).encode(errors="backslashreplace"))
    env = {name: os.environ[name] for name in call.agent.env if name in os.environ} | {
        "TEAMGATE_ROLE": call.role,
        "TEAMGATE_PHASE": call.phase,
        "TEAMGATE_PLAN": call.plan,
        "TEAMGATE_TASK": call.task,
        "TEAMGATE_ROUND": str(call.round),
        "TEAMGATE_CONVERSATION": call.conversation,
        "TEAMGATE_BRIEF": str(brief),
        "TEAMGATE_REPLY": str(reply),
    }
    prompt = call.prompt.encode(errors="replace")
    ended = await execute(
        call.box, call.agent.command, timeout=call.agent.timeout, env=env, stdin=prompt, log=call.log
    )
    if ended.timed_out:
        return Result(failure=Failure("timeout", f"no end after {call.agent.timeout:g} s"))
    if ended.code:
        return Result(failure=Failure("crash", f"exit {ended.code}: {ended.tail}"))
    if reply.is_symlink() or not reply.is_file():
        return Result()
    try:
        return Result(json.loads(reply.read_bytes()))
    except ValueError as error:
        return Result(failure=Failure("malformed", f"the reply is not JSON: {error}"))
