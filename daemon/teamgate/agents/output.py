"""From what an agent wrote to its reply."""

import json
import re
from typing import Any

from teamgate.agents.base import Result
from teamgate.engine.usage import Failure

MAX_OPENINGS = 50


def parse(text: str | bytes) -> Result:
    try:
        return Result(json.loads(text, object_pairs_hook=_unambiguous) if text.strip() else None)
    except (ValueError, RecursionError) as error:
        return Result(failure=Failure("malformed", f"the reply is not JSON: {error}"))


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return values


def closing(message: str) -> Result:
    """The object that starts on a line of its own and ends the message. Any other JSON is only quoted."""
    text = message.strip().removesuffix("```").rstrip()
    result = Result()
    if text.endswith("}"):
        for opening in reversed(list(re.finditer(r"^ {0,3}\{", text, re.MULTILINE))[-MAX_OPENINGS:]):
            if not (result := parse(text[opening.start() :])).failure:
                break
    return result


def strict(schema: Any) -> Any:
    """OpenAI's form of a schema: closed objects, every field required, and null for "left out"."""
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}  # nothing may stand beside it
    node = {key: value for key, value in schema.items() if key not in ("default", "discriminator", "oneOf")}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        node["anyOf"] = [strict(choice) for choice in choices]
    if "items" in schema:
        node["items"] = strict(schema["items"])
    if "$defs" in schema:
        node["$defs"] = {name: strict(each) for name, each in schema["$defs"].items()}
    if schema.get("type") == "object":
        fields = {
            name: strict(each) if name in schema.get("required", ()) else _nullable(strict(each))
            for name, each in schema.get("properties", {}).items()
        }
        node |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return node


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def _nullable(schema: dict[str, Any]) -> dict[str, Any]:
    null = {"type": "null"}
    return schema if null in schema.get("anyOf", ()) else {"anyOf": [schema, null]}
