"""Has hooks and MCP servers run the base's scripts, and not those of the tree, which a task can change."""

import posixpath
import re
from typing import Any

from teamgate.agents.files import Json
from teamgate.agents.sources import File, Files

COPY = "base"  # in HOME
_INTERPRETER = r"(?:\S*/)?(?:(?:ba|z)?sh|python[\d.]*|node|tsx|ruby|perl|(?:uv|bun|deno)(?:\ run)?)"
# Only what is run. An argument, such as a test to run or a file to format, stays the tree's.
_SCRIPT = re.compile(
    rf"""(?x) (?P<before> (?:^|[;&|(\n]) \s* (?:{_INTERPRETER} \s+ (?:-\S+\s+)* )? "? )
              (?: (?: \$\{{?(?:CLAUDE|GEMINI)_PROJECT_DIR(?::-\.)?\}}?
                    | \$\(git\ rev-parse\ --show-toplevel\) )
                  (?P<between> "?/ ) )?
              (?P<path> [\w.@-]+ (?:/[\w.@-]+)* )"""
)


def with_base_scripts(hooks: Any, base: Files, copies: dict[str, File]) -> Any:
    """The scripts that they name are added to `copies`."""
    if isinstance(hooks, list):
        return [with_base_scripts(each, base, copies) for each in hooks]
    if not isinstance(hooks, dict):
        return hooks
    if isinstance(command := hooks.get("command"), str):
        return hooks | {"command": _moved(command, base, copies)}
    return {key: with_base_scripts(value, base, copies) for key, value in hooks.items()}


def server_with_base_scripts(server: Json, base: Files, copies: dict[str, File]) -> Json:
    words = [str(each) for each in (server.get("command", ""), *(server.get("args") or ()))]
    if not words[0] or any(" " in each or not each for each in words):
        return server
    command, *args = _moved(" ".join(words), base, copies).split(" ")
    return server | {"command": command, "args": args}


def _moved(command: str, base: Files, copies: dict[str, File]) -> str:
    def move(found: re.Match[str]) -> str:
        path = posixpath.normpath(found["path"])
        folder = posixpath.dirname(path)
        # At the root, any but a shell script is likely to load the project from beside itself.
        if path.startswith("..") or not (folder or path.endswith(".sh")) or not base.file(path):
            return found[0]
        for each in (path, *(f"{folder}/{name}" for name in (base.below(folder) if folder else ()))):
            if ".." not in each.split("/") and (file := base.file(each)):
                copies[f"{COPY}/{each}"] = file
        return f"{found['before']}${{HOME}}/{COPY}{found['between'] or '/'}{path}"

    return _SCRIPT.sub(move, command)
