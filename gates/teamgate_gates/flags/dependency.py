"""A dependency that is new, or that is used without being declared."""

import json
import posixpath
import re
import sys
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from teamgate_gates import syntax
from teamgate_gates.change import Change, Flag, content
from teamgate_gates.edits import Edit, new_lines
from teamgate_gates.flags import lines
from teamgate_gates.manifests import is_manifest
from teamgate_gates.paths import is_product, is_test_path

MOST_IMPORTS = 20  # each costs a search of the tree
_SECTION = re.compile(r"dependenc(ies|y-groups)|^requires?(-dev)?$|^(dev-)?packages$", re.IGNORECASE)
_GRADLE = r"""(?m)^\s*\w*(?:mplementation|[aA]pi|Only)\W+([\w.-]+:[\w.-]+)"""
_LISTS = {
    "go.mod": r"(?m)^(?:require)?\s+([\w.-]+\.\w+/\S+) v\S+\s*$",
    "Gemfile": r"""(?m)^\s*gem\s+["']([\w.-]+)""",
    "pom.xml": r"<artifactId>([^<]+)",
    "build.gradle": _GRADLE,
    "build.gradle.kts": _GRADLE,
    "mix.exs": r'\{:(\w+), "',
}
_IMPORTS = {
    "python": re.compile(
        r"^\s*(?:from ([A-Za-z][\w.]*) import\b|import ([A-Za-z][\w., ]*)(?:#|$))"
        r"""|\b(?:import_module|__import__)\(["']([A-Za-z][\w.]*)["']""",
        re.MULTILINE,
    ),
    "node": re.compile(r"""(?:\bfrom\s+|\bimport\s*\(?|\brequire\()["']((?:@[\w.-]+/)?\w[\w.-]*)["'/]"""),
}
_NODE = (
    "assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel"
    " dns domain events fs http http2 https inspector module net os path perf_hooks process punycode zlib"
    " querystring readline repl stream string_decoder timers tls tty url util v8 vm wasi worker_threads bun"
)
_BUILT_IN = {"python": sys.stdlib_module_names, "node": frozenset(_NODE.split())}


def find(change: Change, edits: list[Edit]) -> Iterator[Flag]:
    manifests = [file for file in change.files if is_manifest(file.path) and not is_test_path(file.path)]
    known = {name for file in manifests for name in _declared(file.path, content(file.old))}
    declares = False
    for file in manifests:
        if new := sorted(_declared(file.path, content(file.new)) - known):
            declares = True
            yield Flag("dependency", file.path, f"It adds {', '.join(f'`{name}`' for name in new[:20])}")
    if not declares:  # a package may be imported under another name than it is declared by
        yield from _undeclared(change, [edit for edit in edits if is_product(edit.path)])


def _declared(path: str, data: bytes) -> set[str]:
    name, text = posixpath.basename(path), data.decode("utf-8-sig", "replace")
    readers: dict[str, Callable[[str], Any]] = dict.fromkeys(("package.json", "composer.json"), json.loads)
    readers |= dict.fromkeys(("pyproject.toml", "Cargo.toml", "Pipfile"), tomllib.loads)
    if name in readers:
        try:
            return {each.lower() for each in _in_sections(readers[name](text))}
        except (ValueError, RecursionError):
            return set()
    if name == "setup.cfg":
        lists = re.findall(r"(?m)^\w+_requires? *=(.*(?:\n[ \t].*)*)", text)
        return {each.lower() for found in lists for each in re.findall(r"(?m)^\s*([A-Za-z][\w.-]*)", found)}
    if name == "setup.py":
        lists = re.findall(r"_requires?\s*=\s*\[([^]]*)", text)
        return {each.lower() for found in lists for each in re.findall(r"""["']([A-Za-z][\w.-]*)""", found)}
    pattern = (
        r"(?m)^(?:-e +)?(\w+[+:]\S+|[A-Za-z][\w.-]*)" if name.endswith((".txt", ".in")) else _LISTS.get(name)
    )
    return {each.lower() for each in re.findall(pattern, text)} if pattern else set()


def _in_sections(table: Any) -> Iterator[str]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if not _SECTION.search(key) or key.endswith("Meta"):
            yield from _in_sections(value)
        elif isinstance(value, dict):
            for name, entry in value.items():
                is_local = isinstance(entry, dict) and {"path", "workspace"} & entry.keys()
                if not is_local and not str(entry).startswith("workspace:"):
                    yield from _requirements(entry) if isinstance(entry, list) else [name]
        elif isinstance(value, list) and key != "packages":
            yield from _requirements(value)


def _requirements(entries: list[Any]) -> Iterator[str]:
    return (found[0] for each in entries if isinstance(each, str) and (found := re.match(r"[\w.-]+", each)))


def _undeclared(change: Change, product: list[Edit]) -> Iterator[Flag]:
    imports = {}
    for edit, number in new_lines(product):
        family = {"python": "python", "go": "", "rust": "", None: ""}.get(
            syntax.language_of(edit.path), "node"
        )
        for name in _imported(family, edit.lines[number][: lines.LONGEST].rstrip()) if family else ():
            is_new = name not in _BUILT_IN[family] and name not in _imported(family, edit.old)
            if is_new and re.search("import|require|from", edit.part(number, "code")):
                imports[family, name] = edit, number
    if not imports:
        return
    paths = (*change.all_paths(), *(file.path for file in change.files))
    local = {part.partition(".")[0] for path in paths for part in path.split("/")}
    for (family, name), (edit, number) in list(imports.items())[:MOST_IMPORTS]:
        if name not in local and not _is_known(change, family, name):
            claim = f"It imports `{name}`, which no manifest declares"
            yield Flag("dependency", edit.path, claim, lines.quote(edit, number))


def _imported(family: str, text: str) -> list[str]:
    found = (each for match in _IMPORTS[family].finditer(text) for each in filter(None, match.groups()))
    names = (name.split()[0] for each in found for name in each.split(",") if name.strip())
    return [name.partition(".")[0] if family == "python" else name for name in names]


def _is_known(change: Change, family: str, name: str) -> bool:
    for path in {path for spelling in {name, name.replace("_", "-")} for path in change.search(spelling)}:
        text = content(change.before(path)).decode(errors="replace")
        # A package is often its module's name with a little more, as PyYAML is.
        is_declared = re.search(
            rf"(?i)(?<![a-z])(py)?{re.escape(name).replace('_', '[-_]')}(py)?(?![a-z])", text
        )
        if is_declared and (is_manifest(path) or "config" in posixpath.basename(path)):
            return True
        if syntax.language_of(path) and name in _imported(family, text):
            return True
    return False
