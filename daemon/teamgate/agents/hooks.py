"""Has hooks and MCP servers run the base's scripts, and not those of the tree, which a task can change."""

import posixpath
import re
from typing import Any

from teamgate.agents.files import Json
from teamgate.agents.sources import File, Files
from teamgate_gates.paths import is_source

COPY = "base"  # in HOME
_PATH = re.compile(
    r"""(?x) (?: \$\{?(?:CLAUDE|GEMINI)_PROJECT_DIR(?::-\.)?\}? | \$\(git\ rev-parse\ --show-toplevel\) )
             (?P<between> "?/ ) (?P<below> [\w.@/-]+ )
           | (?<![\w$/.~}-]) (?P<relative> [\w.@-]+ (?:/[\w.@-]+)* )"""
)


def with_base_scripts(hooks: Any, base: Files, copies: dict[str, File]) -> Any:
    """The scripts that they name are added to `copies`."""
    if isinstance(hooks, list):
        return [with_base_scripts(each, base, copies) for each in hooks]
    if not isinstance(hooks, dict):
        return hooks
    return {
        key: _moved(value, base, copies)
        if key == "command" and isinstance(value, str)
        else with_base_scripts(value, base, copies)
        for key, value in hooks.items()
    }


def server_with_base_scripts(server: Json, base: Files, copies: dict[str, File]) -> Json:
    moved = {"args": [_moved(str(each), base, copies) for each in server.get("args", ())]}
    return (
        server | moved | {"command": _moved(str(server["command"]), base, copies)}
        if "command" in server
        else server
    )


def _moved(command: str, base: Files, copies: dict[str, File]) -> str:
    def move(found: re.Match[str]) -> str:
        path = posixpath.normpath(found["below"] or found["relative"])
        file = None if path.startswith("..") else base.file(path)
        is_script = file and (is_source(path) or (file.is_executable and "/" in found[0]))
        if not (file and is_script):
            return found[0]
        folder = posixpath.dirname(path)  # it may load what lies beside it
        beside = (f"{folder}/{name}" for name in base.below(folder)) if folder else ()
        copies.update(
            {
                f"{COPY}/{each}": other
                for each in (path, *beside)
                if (other := base.file(each)) and ".." not in each.split("/")
            }
        )
        return f"${{HOME}}/{COPY}{found['between'] or '/'}{path}"

    return _PATH.sub(move, command)
