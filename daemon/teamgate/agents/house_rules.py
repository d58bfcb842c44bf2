"""Instruction files such as CLAUDE.md and AGENTS.md, with the files that they import."""

import json
import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from teamgate.agents import sources
from teamgate.agents.sources import DiskFiles, File, Files

NAMES = {"claude": "CLAUDE.md", "codex": "AGENTS.md", "gemini": "GEMINI.md"}
DEEPEST, MOST_NESTED = 5, 200
_CODE = re.compile(r"(?ms)^ {0,3}```.*?^ {0,3}```|`[^`\n]*`")
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])*[\w/])")
Found = dict[str, str]  # each text, by where it is from


def of_user(vendor: str, user: DiskFiles) -> Found:
    names = ("AGENTS.override.md",) * (vendor == "codex") + (NAMES[vendor],)
    name = next((each for each in names if user.file(each)), "")
    return _with_imports(str(user.root / name), user, user.root, is_users=True) if name else {}


def of_project(vendor: str, base: Files, project: Path, more: Iterable[str] = ()) -> Found:
    """Its own and AGENTS.md; with neither, another vendor's. Gemini CLI reads a project's by itself."""
    agents = "AGENTS.override.md" if vendor == "codex" and base.file("AGENTS.override.md") else "AGENTS.md"
    claude = ("CLAUDE.md", ".claude/CLAUDE.md")
    own = {"claude": (*claude, agents), "codex": (agents,), "gemini": ("GEMINI.md", agents)}.get(vendor, ())
    has_own = any(map(base.file, own))
    names = (own if vendor != "gemini" else ()) if has_own else (agents, *claude, "GEMINI.md")
    found: Found = {}
    for folder in reversed(project.parents) if vendor == "claude" else ():
        found |= _with_imports(str(folder / "CLAUDE.md"), base, project, is_users=True)
    for name in names:
        found |= _with_imports(name, base, project, is_users=False)
    for name in more:
        found |= _with_imports(name, base, project, is_users=False)
    if vendor == "claude":
        is_own = sources.is_users_own(project, local := "CLAUDE.local.md")
        found |= _with_imports(str(project / local) if is_own else local, base, project, is_users=is_own)
    once = {text: name for name, text in reversed(found.items())}  # one is often a link to another
    return {name: text for name, text in found.items() if once[text] == name}


def nested(base: Files) -> dict[str, File]:
    """As rules of Claude Code's that apply below their folders, which is when it would read them by hand."""
    paths = [
        path for path in base.below("") if path.endswith("/CLAUDE.md") and not path.startswith(".claude/")
    ]
    rules = {}
    for number, path in enumerate(paths[:MOST_NESTED]):
        text = joined(_with_imports(path, base, None, is_users=False))
        front = f"---\npaths:\n  - {json.dumps(posixpath.dirname(path) + '/**')}\n---\n"
        rules[f".claude/rules/nested-{number}.md"] = File((front + text).encode(errors="replace"))
    return rules


def joined(found: Found) -> str:
    return "\n\n".join(f"# Instructions from {name}\n\n{text.strip()}" for name, text in found.items())


def _with_imports(path: str, base: Files, project: Path | None, *, is_users: bool, depth: int = 0) -> Found:
    """A relative `path` is the base's. A commit can import no file of the user's but instructions."""
    if posixpath.isabs(path):
        data = (
            sources.read(DiskFiles(Path("/")), path)
            if is_users or _is_instructions(Path(path), project)
            else None
        )
    else:
        data = None if path.startswith("..") else sources.read(base, path)
        if data is None and project and depth:  # it may be ignored, and the user's to write
            return _with_imports(os.path.normpath(project / path), base, project, is_users=False, depth=depth)
    if not data or b"\0" in data:
        return {}
    found = {path: (text := data.decode("utf-8-sig", errors="replace"))}
    for name in dict.fromkeys(_IMPORT.findall(_CODE.sub("", text))) if depth < DEEPEST else ():
        place = posixpath.join(posixpath.dirname(path), os.path.expanduser(name.replace("\\ ", " ")))  # noqa: PTH111
        if (place := posixpath.normpath(place)) not in found:
            found |= _with_imports(place, base, project, is_users=is_users, depth=depth + 1)
    return found


def _is_instructions(path: Path, project: Path | None) -> bool:
    real = Path(os.path.realpath(path))
    is_local = project and real.is_relative_to(project) and real.name.endswith((".local.md", *NAMES.values()))
    return bool(is_local) or (path.suffix == ".md" and path.parent == Path.home() / ".claude")
