"""A judge's tool `run`, which the proxy serves: over MCP, and to a small program."""

import asyncio
import json
from collections.abc import Awaitable

from teamgate.agents import activity, files, program
from teamgate.agents.base import Call
from teamgate.agents.files import Json
from teamgate.sandbox.proxy import Request
from teamgate.text import tail
from teamgate_templates import FOLDER

SERVER, TOOL = "teamgate", "run"
LONGEST_OUTPUT, LONGEST_REQUEST = 20_000, 1_000_000  # characters, and bytes
BEAT = 10  # seconds between signs of life, without which a CLI gives up
DESCRIPTION = (
    "Runs one shell command in your throwaway copy of the project, and gives its output and exit code. "
    "Files last from one command to the next, and processes do not."
)


def address(call: Call) -> str:
    """Empty if this call has no such tool."""
    if not (call.run_command and (proxy := call.process.proxy)):
        return ""
    prefix = proxy.offer(lambda request, reader, writer: _serve(call, request, reader, writer))
    return f"http://127.0.0.1:{call.process.backend.proxy_port(proxy)}/{prefix}"


def write_program(call: Call, url: str) -> str:
    text = (FOLDER / "run.sh").read_text().replace("@ADDRESS@", url.removeprefix("http://"))
    return str(program.write_home_file(call.process, "run", text, is_executable=True))


async def _serve(
    call: Call, request: Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    length = next((int(value) for name, value in request.headers if name.lower() == "content-length"), 0)
    if request.method != "POST" or length > LONGEST_REQUEST:
        return writer.write(_head("405 Method Not Allowed"))
    body = await reader.readexactly(length)
    if request.target.endswith("/plain"):
        code, output = await _run(call, body.decode(errors="replace"))
        return writer.write(_head("200 OK") + files.encode(f"{code}\n{output}"))
    if "id" not in (message := files.table(body)):
        return writer.write(_head("202 Accepted"))
    writer.write(_head("200 OK", "text/event-stream"))
    answer = await _with_beats(_answer(call, message), writer)
    return writer.write(f"data: {json.dumps({'jsonrpc': '2.0', 'id': message['id'], **answer})}\n\n".encode())


async def _answer(call: Call, message: Json) -> Json:
    match message:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": SERVER, "version": "1"}}
            return {"result": {"protocolVersion": version, **about}}
        case {"method": "tools/list"}:
            schema = {
                "type": "object",
                "properties": {"command": {"type": "string"}},
                "required": ["command"],
            }
            return {"result": {"tools": [{"name": TOOL, "description": DESCRIPTION, "inputSchema": schema}]}}
        case {"method": "tools/call", "params": {"arguments": {"command": str(command)}}}:
            code, output = await _run(call, command)
            return {"result": {"content": [{"type": "text", "text": f"{output}\n[exit {code}]"}]}}
        case {"method": "ping"}:
            return {"result": {}}
    return {"error": {"code": -32601, "message": "the only tool is `run`, which takes a `command`"}}


async def _run(call: Call, command: str) -> tuple[int, str]:
    assert call.run_command
    ended = await call.run_command(command)
    activity.note(call.log, f"run, exit {ended.code}: {command}")
    stopped = f"It was stopped after {ended.seconds:.0f} s.\n" if ended.timed_out else ""
    output = tail(ended.tail, LONGEST_OUTPUT)
    return ended.code, (output and f"{output}\n") + stopped


async def _with_beats(work: Awaitable[Json], writer: asyncio.StreamWriter) -> Json:
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=BEAT))[0]:
            writer.write(b":\n\n")
            await writer.drain()
        return task.result()
    finally:
        task.cancel()


def _head(status: str, kind: str = "") -> bytes:
    content = (
        f"Content-Type: {kind}\r\n" if kind else "" if status.startswith("200") else "Content-Length: 0\r\n"
    )
    return f"HTTP/1.1 {status}\r\n{content}Connection: close\r\n\r\n".encode()
