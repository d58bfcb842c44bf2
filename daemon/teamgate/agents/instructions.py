"""The prompt as one call gets it: less what its conversation has read, and with how to deliver the reply."""

import hashlib
import json
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from jinja2 import StrictUndefined, Template

from teamgate.agents import house_rules, program
from teamgate.agents.base import Call
from teamgate_templates import FOLDER

WHOLE = "task.md"  # in HOME: the whole prompt, for an agent that has lost part of its conversation


def prompt(
    call: Call, delivery: Literal["command", "tool", "constrained", "message"], *, is_resumed: bool
) -> str:
    how = _template(delivery).render(schema=json.dumps(_lean(dict(call.schema))), runs=bool(call.run_command))
    program.write_home_file(call.process, WHOLE, whole := f"{call.prompt}\n\n{how}\n")
    if not (is_resumed and call.told):
        return whole
    news = [each for each in call.sections or [call.prompt] if _digest(each) not in call.told]
    gone = sorted({each for each in call.told if each.startswith("## ")} - _lasting_headings(call))
    return _template("resumed").render(
        sections=news, gone=[each[3:] for each in gone], how="" if _digest(call.phase) in call.told else how
    )


def standing(call: Call, *, reminds: bool = True) -> str:
    """What the CLI keeps in view however long the conversation gets."""
    rules = house_rules.joined(call.inherited.instructions)
    return _template("instructions").render(rules=rules, whole=WHOLE if reminds else "")


def told_in(call: Call, folder: Path) -> frozenset[str]:
    """What the last call told the conversation of that folder, if it went well."""
    with suppress(OSError):
        return frozenset((folder / _record(call)).read_text(errors="replace").splitlines())
    return frozenset()


def forget_told(call: Call) -> None:
    (call.folder / _record(call)).unlink(missing_ok=True)


def remember_told(call: Call) -> None:
    with suppress(OSError):
        (call.folder / _record(call)).write_text(
            "\n".join([*map(_digest, (call.phase, *call.sections)), *_lasting_headings(call)]),
            errors="replace",
        )


def _lasting_headings(call: Call) -> set[str]:
    """Not those of one task or round, which its successor plainly replaces, nor of what was only a hint."""
    headings = (each.partition("\n")[0] for each in call.sections if each.startswith("## "))
    return {
        each for each in headings if not re.search(r"\d|^## (A new task|Orientation|Your task|Task)", each)
    }


def _record(call: Call) -> str:
    return f"told-{_digest(repr((call.agent.kind, call.agent.command)))}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _lean(schema: object) -> object:
    """Titles only repeat the keys."""
    if not isinstance(schema, dict):
        return schema
    return {key: _lean(value) for key, value in schema.items() if key != "title" or isinstance(value, dict)}


@cache
def _template(name: str) -> Template:
    text = (FOLDER / "replying" / f"{name}.md.j2").read_text(encoding="utf-8")
    template: Template = Template(text, undefined=StrictUndefined, trim_blocks=True)
    return template
