from typing import Literal

import pytest
from pydantic import BaseModel, Field

from teamgate.agents import output


@pytest.mark.parametrize(
    "message",
    [
        '{"a": {"b": 1}}',
        'Done.\n```json\n{"a": {"b": 1}}\n```\n',
        'It said\n{"a": 0}\nbut:\n```\n{\n"a":\n{"b": 1}\n}\n```',
    ],
)
def test_closing_object_is_the_reply(message):
    assert output.closing(message).reply == {"a": {"b": 1}}


@pytest.mark.parametrize(
    "message",
    [
        "",
        "Looks good.",
        'The test expects {"a": 1}',
        '> {"a": 1}',
        '```json\n{"a": 1}\n```\nis what it prints.',
    ],
)
def test_quoted_object_is_not(message):
    result = output.closing(message)
    assert (result.reply, result.failure) == (None, None)


def test_broken_closing_object_does_not_fall_back_on_an_earlier_one():
    result = output.closing('{"verdict": "approve"}\nNo:\n{"verdict": request_changes}')
    assert (result.reply, result.failure.kind) == (None, "malformed")


def test_strict_schema_keeps_fields_named_like_keywords():
    class Inner(BaseModel):
        default: int = 1
        items: list[str]

    class Outer(BaseModel):
        one: Inner = Field(description="beside a reference")
        kind: Literal["a"] | None = None

    schema = output.strict(Outer.model_json_schema())
    inner = schema["$defs"]["Inner"]
    assert schema["properties"]["one"] == {"$ref": "#/$defs/Inner"}
    assert schema["properties"]["kind"]["anyOf"].count({"type": "null"}) == 1
    assert (inner["required"], inner["additionalProperties"]) == (["default", "items"], False)
    assert inner["properties"]["default"] == {
        "anyOf": [{"title": "Default", "type": "integer"}, {"type": "null"}]
    }
