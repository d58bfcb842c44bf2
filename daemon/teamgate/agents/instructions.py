"""What an adapter adds to the prompt: how to deliver the reply, and the repository's instructions."""

import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from jinja2 import StrictUndefined, Template

from teamgate.agents import files
from teamgate.agents.base import Call
from teamgate_templates import FOLDER

MAX_RULES_BYTES = 200_000


def prompt(call: Call, delivery: Literal["command", "tool", "constrained", "message"]) -> str:
    return f"{call.prompt}\n\n{_template(delivery).render(schema=json.dumps(dict(call.schema)))}\n"


def of_repository(tree: Path, *names: str) -> str:
    """For a CLI that reads these files only from a repository whose hooks it would also run."""
    root, found = tree.resolve(), dict[str, str]()
    for name in names:
        with suppress(OSError, ValueError):  # missing, or a link out of the tree
            target = Path(os.path.realpath(root / name)).relative_to(root)
            found[str(target)] = files.read(root, target, MAX_RULES_BYTES).decode(errors="replace")
    return _template("instructions").render(files=found)


@cache
def _template(name: str) -> Template:
    text = (FOLDER / "replying" / f"{name}.md.j2").read_text(encoding="utf-8")
    template: Template = Template(text, undefined=StrictUndefined, trim_blocks=True)
    return template
