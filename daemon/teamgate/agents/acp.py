"""Any agent that speaks the Agent Client Protocol: JSON-RPC over its standard input and output."""

import asyncio
import json
import re
from asyncio.subprocess import Process
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

from teamgate import awake
from teamgate.agents import activity, failures, files, instructions, mcp, output, program, run_tool
from teamgate.agents.base import Call, Result
from teamgate.agents.files import Json
from teamgate.agents.registry import vendor
from teamgate.agents.session import Session
from teamgate.engine.usage import Failure, Usage
from teamgate.sandbox.run import spawn
from teamgate.store.agent_settings import table

NEEDS_LOGIN, NO_SUCH_METHOD = -32000, -32601
OPEN_SECONDS = 120
NO_SESSION = (
    f"the agent opened no session in {OPEN_SECONDS} s; start it by hand to see if it waits for a login"
)
NEEDS_SANDBOX = (
    "an acp agent can judge only in the sandbox, because nothing else keeps it from writing; "
    "turn the sandbox on, or give this role to an agent of another kind"
)


class RefusedError(Exception):
    def __init__(self, error: Json) -> None:
        message, code = f"{error.get('message')} {error.get('data') or ''}".strip(), error.get("code")
        # Gemini CLI puts the HTTP status in the code.
        status = 401 if code == NEEDS_LOGIN else code if isinstance(code, int) and code > 0 else None
        self.failure = failures.from_error(message, status)


async def run(call: Call) -> Result:
    if not (call.process.writable or call.process.backend.confines):
        return Result(failure=Failure("login", NEEDS_SANDBOX))
    cli = vendor(call.agent)
    servers, argv = mcp.servers(call), program.command(call.agent)
    env = program.environment(call, cli.configure(call, {}) if cli else {})
    argv += ["--skip-trust"] if call.agent.vendor == "gemini" else []  # or it starts no MCP server
    async with spawn(program.with_agent_paths(call, mcp.programs(call)), argv, env=env) as process:
        client = Client(call, process, servers)
        draining = asyncio.create_task(client.drain_errors())
        try:
            async with awake.timeout(call.agent.timeout):
                result = await client.turn()
        except TimeoutError:
            result = Result(failure=failures.timeout(call.agent.timeout))
        except RefusedError as refused:
            result = Result(failure=refused.failure)
            if refused.failure.kind == "crash":
                Session().save(call)  # its history may be the cause
        except (EOFError, ConnectionError):
            await asyncio.wait([draining], timeout=1)  # for its last words
            result = Result(failure=failures.crash("hung up", client.errors.decode(errors="replace")))
        except failures.ODD_SHAPES as error:
            result = Result(failure=failures.crash("broke the protocol", repr(error)))
        finally:
            draining.cancel()
            await asyncio.wait([draining])
    return replace(result, usage=client.usage)


class Client:
    """Makes one request at a time, and serves the agent's own while it waits."""

    def __init__(self, call: Call, process: Process, servers: dict[str, Json]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.input, self.output, self.error_output = process.stdin, process.stdout, process.stderr
        self.call, self.session = call, Session.load(call)
        self.servers, self.is_resumed = servers, False
        self.message, self.errors, self.usage = "", b"", Usage()
        self.prompted = False  # until then, updates replay the history

    async def drain_errors(self) -> None:
        while chunk := await self.error_output.read(65536):
            self.errors = (self.errors + chunk)[-failures.MAX_MESSAGE :]

    async def turn(self) -> Result:
        call = self.call
        try:
            opened = await asyncio.wait_for(self._open(), OPEN_SECONDS)
        except TimeoutError:
            return Result(failure=Failure("login", NO_SESSION))
        if call.agent.model:
            try:
                await self._choose_model(opened)
            except RefusedError as refused:  # it would go on with a model that nobody chose
                why = f"it does not take the model {call.agent.model}: {refused.failure.message}"
                return Result(failure=Failure("setup", f"{why}; mend its `model` or its `login` in .teamrc."))
        # A CLI that we know reads them from its HOME.
        rules = "" if self.is_resumed or call.agent.vendor else f"{instructions.standing(call)}\n\n"
        prompt = [
            {"type": "text", "text": rules + instructions.prompt(call, "message", is_resumed=self.is_resumed)}
        ]
        self.prompted = True
        ended = await self._ask("session/prompt", sessionId=self.session.id, prompt=prompt)
        activity.note(call.log, self.message)
        if used := ended.get("usage"):
            self.usage = replace(self.usage, tokens=used["totalTokens"] - (used.get("cachedReadTokens") or 0))
        if ended["stopReason"] != "end_turn":
            return Result(failure=failures.crash("stopped early", ended["stopReason"]))
        return output.closing(self.message)

    async def _open(self) -> Json:
        agent = await self._ask("initialize", protocolVersion=1, clientCapabilities={})
        takes_http = bool(table(agent, "agentCapabilities", "mcpCapabilities").get("http"))
        usable = {
            name: each
            for name, each in self.servers.items()
            if takes_http or each["type"] == "stdio" or name == run_tool.SERVER
        }
        servers = [self._server(name, each, takes_http=takes_http) for name, each in usable.items()]
        place = {"cwd": str(self.call.process.cwd), "mcpServers": servers}
        if self.session.id and agent.get("agentCapabilities", {}).get("loadSession"):
            with suppress(RefusedError):
                loaded = await self._ask("session/load", sessionId=self.session.id, **place)
                self.is_resumed = True
                return loaded
        opened = await self._ask("session/new", **place)
        self.session = Session(opened["sessionId"])
        self.session.save(self.call)
        return opened

    def _server(self, name: str, server: Json, *, takes_http: bool) -> Json:
        if name == run_tool.SERVER and not takes_http:
            command = run_tool.write_program(self.call, server["url"].removesuffix("/mcp"))
            return {"name": name, "command": command, "args": ["--mcp"], "env": []}
        key = "env" if server["type"] == "stdio" else "headers"
        own = {each: value for each, value in server.items() if value != "stdio"}
        return own | {
            "name": name,
            key: [{"name": each, "value": value} for each, value in server[key].items()],
        }

    async def _choose_model(self, opened: Json) -> None:
        session, model = self.session.id, self.call.agent.model
        for option in opened.get("configOptions") or ():
            if option.get("category") == "model":
                await self._ask(
                    "session/set_config_option", sessionId=session, configId=option["id"], value=model
                )
                return
        await self._ask("session/set_model", sessionId=session, modelId=model)

    async def _ask(self, method: str, **params: object) -> Json:
        asked = uuid4().hex
        await self._send({"id": asked, "method": method, "params": params})
        while line := await self.output.readline():
            match files.table(line):
                case {"method": "session/update", "params": {"update": update}} if self.prompted:
                    self._on_update(update)
                case {"method": "session/request_permission", "id": request, "params": question}:
                    await self._send({"id": request, "result": {"outcome": self._decide(question)}})
                case {"method": _, "id": request}:
                    await self._send(
                        {"id": request, "error": {"code": NO_SUCH_METHOD, "message": "unsupported"}}
                    )
                case {"id": answered, "error": error} if answered == asked:
                    raise RefusedError(error)
                case {"id": answered, "result": result} if answered == asked:
                    return result or {}
        raise EOFError

    async def _send(self, message: Json) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        await self.input.drain()

    def _decide(self, question: Json) -> Json:
        title = str(question["toolCall"].get("title"))
        is_ours = re.fullmatch(
            r"(mcp_+)?teamgate[_./]+run|run \(teamgate MCP Server\)",
            title,
        )
        changes = not is_ours and question["toolCall"].get("kind") in (
            "edit",
            "delete",
            "move",
            "execute",
            "switch_mode",
        )
        wanted = "reject_once" if changes and not self.call.process.writable else "allow_once"
        chosen = (option["optionId"] for option in question["options"] if option["kind"] == wanted)
        self._on_update(question["toolCall"] | {"sessionUpdate": "tool_call"})
        return next(({"outcome": "selected", "optionId": each} for each in chosen), {"outcome": "cancelled"})

    def _on_update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self.message += text
            case {"sessionUpdate": "tool_call"}:
                activity.note(self.call.log, self.message)
                activity.note(self.call.log, update.get("title") or "")
                self.message = ""
            case {"sessionUpdate": "usage_update", "used": int(context)}:
                self.usage = replace(self.usage, context=context)
                self._on_cost(update.get("cost"))

    def _on_cost(self, cost: Json | None) -> None:
        if cost and cost["currency"] == "USD":
            total, before = float(cost["amount"]), self.session.usd
            replace(self.session, usd=total).save(self.call)
            self.usage = replace(self.usage, usd=total - before if total >= before else total)
            self.call.on_usage(self.usage)
