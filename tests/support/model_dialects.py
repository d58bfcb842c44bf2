"""Three providers' wire formats: who said what in a request, and a step as streamed events."""

import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from tests.support.model_steps import CACHED, INPUT, OUTPUT, Reply, Say, Shell, Step, Tool, Write

Json = dict[str, Any]
Said = tuple[str, str]  # "user" and a text, or "model" for one response


class Anthropic:
    path = "/v1/messages"

    def history(self, body: Json) -> Iterator[Said]:
        for message in body["messages"]:
            content = message["content"]
            if message["role"] == "assistant":
                yield "model", ""
            elif isinstance(content, str):
                yield "user", content
            else:
                yield from (("user", block["text"]) for block in content if block["type"] == "text")

    def events(self, step: Step) -> Iterator[Json]:
        match step:
            case Reply(value):
                step = Tool("StructuredOutput", value)
            case Shell(command):
                step = Tool("Bash", {"command": command})
            case Write(path, content):
                step = Tool("Write", {"file_path": path, "content": content})
        if isinstance(step, Say):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": step.text}
        else:
            block, stop = {"type": "tool_use", "id": _id("toolu"), "name": step.name, "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "content": [], "usage": usage}
        yield {"type": "message_start", "message": message | {"model": "claude-sonnet-4-5"}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_stop"}


class OpenAI:
    path = "/v1/responses"

    def history(self, body: Json) -> Iterator[Said]:
        for item in body["input"]:
            if item.get("role") == "assistant" or item.get("type") in ("function_call", "custom_tool_call"):
                yield "model", ""
            elif item.get("role") == "user":
                yield from (("user", part.get("text", "")) for part in item["content"])

    def events(self, step: Step) -> Iterator[Json]:
        match step:
            case Reply(value):
                step = Say(json.dumps(value))
            case Shell(command):
                step = Tool("exec_command", {"cmd": command})
        match step:
            case Say(text):
                content = [{"type": "output_text", "text": text}]
                item = {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
            case Write(path, content):
                lines = "".join(f"+{line}\n" for line in content.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
                item = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
            case Tool(name, arguments):
                namespace, _, name = name.rpartition(".")
                item = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
                item |= {"namespace": namespace} if namespace else {}
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        response = {"id": _id("resp")}
        yield {"type": "response.created", "response": response}
        yield {"type": "response.output_item.done", "item": item | {"call_id": _id("call")}}
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class Google:
    path = ":streamGenerateContent"

    def history(self, body: Json) -> Iterator[Said]:
        for content in body["contents"]:
            if content["role"] == "model":
                yield "model", ""
            else:
                yield from (("user", part["text"]) for part in content["parts"] if "text" in part)

    def events(self, step: Step) -> Iterator[Json]:
        match step:
            case Reply(value):
                step = Say(f"Here is my reply.\n\n```json\n{json.dumps(value, indent=2)}\n```")
            case Shell(command):
                step = Tool("run_shell_command", {"command": command})
            case Write(path, content):
                step = Tool("write_file", {"file_path": path, "content": content})
        if isinstance(step, Say):
            part = {"text": step.text}
        else:
            part = {"functionCall": {"name": step.name, "args": step.arguments}}
        yield {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": INPUT,
                "cachedContentTokenCount": CACHED,
                "candidatesTokenCount": OUTPUT,
                "totalTokenCount": INPUT + OUTPUT,
            },
        }


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex}"


DIALECTS = (Anthropic(), OpenAI(), Google())
