"""Any program: the prompt on standard input, the brief and the reply in files."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from teamgate.agents import failures, files, instructions, mcp, output, program, run_tool
from teamgate.agents.base import Call, Result
from teamgate.engine.usage import Failure, Usage
from teamgate.sandbox.run import execute

MAX_FIGURE = 10**12


async def run(call: Call) -> Result:
    spec = program.with_agent_paths(call, mcp.programs(call))
    reply = f"reply-{uuid4().hex}.json"  # a new name, so that no earlier reply is taken for this one
    env = program.environment(call) | _variables(call) | {"TEAMGATE_REPLY": str(spec.seen_home / reply)}
    prompt = files.encode(instructions.prompt(call, "command", is_resumed=True))
    argv = program.command(call.agent)
    try:
        ended = await execute(spec, argv, timeout=call.agent.timeout, env=env, stdin=prompt, log=call.log)
    except asyncio.CancelledError:
        with suppress(OSError):
            call.on_usage(_read(call, reply).usage)
        raise
    result = _read(call, reply)
    if failure := failures.from_exit(ended, call.agent.timeout):
        return Result(failure=failure, usage=result.usage)
    return result


def _variables(call: Call) -> dict[str, str]:
    brief = program.write_home_file(
        call.process, "brief.json", json.dumps(dict(call.brief), ensure_ascii=False)
    )
    servers = mcp.servers(replace(call, run_command=None))
    values = {
        "ROLE": call.role,
        "PHASE": call.phase,
        "PLAN": call.plan,
        "TASK": call.task,
        "ROUND": call.round,
        "CONVERSATION": call.conversation,
        "BRIEF": brief,
        "PROMPT": call.process.seen_home / instructions.WHOLE,
        "RUN": run_tool.write_program(call, url) if (url := run_tool.address(call)) else "",
        "MODEL": call.agent.model,
        "USD_LEFT": "" if call.usd_left is None else call.usd_left,
        "MCP": program.write_home_file(call.process, "mcp.json", json.dumps({"mcpServers": servers}))
        if servers
        else "",
    }
    return {f"TEAMGATE_{name}": str(value) for name, value in values.items()}


def _read(call: Call, name: str) -> Result:
    try:
        result = output.parse(files.read(call.process.home, name))
    except FileNotFoundError:
        return Result()
    except OSError as error:
        return Result(failure=Failure("malformed", f"the reply cannot be read: {error}"))
    finally:
        files.remove(call.process.home, name)
    match result.reply:
        case {"usage": dict(usage)}:
            tokens, context = (_figure(usage.get(key), int) for key in ("tokens", "context"))
            result = replace(result, usage=Usage(tokens, _figure(usage.get("usd"), int, float), context))
    match result.reply:
        case {"error": "limit" | "outage" | "login" as kind} as reply if not {"status", "verdict"} & {*reply}:
            message = str(reply.get("message") or f"the agent reported: {kind}")[: failures.MAX_MESSAGE]
            until = _figure(reply.get("until"), int, float)
            return Result(failure=Failure(kind, message, until), usage=result.usage)
    return result


def _figure(value: Any, *types: type) -> Any:
    """Anything but a plausible number is unknown."""
    return value if type(value) in types and 0 <= value < MAX_FIGURE else None
