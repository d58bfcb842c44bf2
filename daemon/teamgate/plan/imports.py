"""Order that a plan leaves unsaid but the existing code shows."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from teamgate.plan import order
from teamgate.plan.graph import dependencies
from teamgate.plan.model import Plan
from teamgate_gates.paths import is_glob

_SCRIPTS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".vue", ".svelte")
_HUBS = ("__init__", "index")
# Patterns and not a parser: half-written code, or a newer Python than ours, still shows its imports.
_PYTHON = re.compile(
    r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import\b[ \t]*(\([^()]{0,5000}\)|[^\n;]*)", re.MULTILINE
)
_SCRIPT = re.compile(r"""\b(?:from|import|require)[\s(]{0,20}["']((?:\.|[@~]/)[^"'\n]{0,500})["']""")


def order_by_imports(plan: Plan, read: Callable[[str], bytes | None]) -> Plan:
    """A task that states no order waits for those whose files its own files import, short of a cycle.

    A hub such as `__init__.py` imports its whole package, so its imports say nothing about order.
    Tasks that name one take turns, as for any shared file.
    """
    if all(task.states_order for task in plan.tasks if task.todo):
        return plan
    files = {task.id: [path for path in task.files if not is_glob(path)] for task in plan.tasks if task.todo}
    owners: dict[str, list[str]] = defaultdict(list)
    for id, owned in files.items():
        for name in (name for path in owned for name in _names(path)):
            owners[name].append(id)
    graph = dependencies(plan.tasks)
    later, tasks = order.reverse(graph), []
    for task in plan.tasks:
        sources = files.get(task.id, []) if not task.states_order else []
        names = (name for path in sources for name in _imports(path, read))
        wanted = dict.fromkeys(
            id for name in names for id in owners.get(name, ()) if task.id not in owners[name]
        )
        behind = set(order.reach(later, task.id, set())) if wanted else set()
        added = tuple(id for id in wanted if id not in behind and id not in task.depends_on)
        for id in added:
            later[id].append(task.id)
        tasks.append(replace(task, depends_on=task.depends_on + added))
    return replace(plan, tasks=tuple(tasks))


def _names(path: str) -> Iterator[str]:
    """What an import of this file may resolve to. Any folder above it may be a source root."""
    stem, suffix = posixpath.splitext(path)
    stems = [stem, posixpath.dirname(stem)] if posixpath.basename(stem) in _HUBS else [stem]
    language = "py" if suffix in (".py", ".pyi") else "js" if suffix in _SCRIPTS else ""
    for each in stems if language else ():
        yield f"{language}:/{each}"
        parts = each.split("/")
        # A lone name deep in a package, such as `json`, is far more likely another module's.
        roots = [
            depth
            for depth in range(len(parts))
            if depth < len(parts) - 1 or parts[:depth] in ([], ["src"], ["lib"])
        ]
        yield from (f"{language}:{'/'.join(parts[depth:])}" for depth in roots)


def _imports(path: str, read: Callable[[str], bytes | None]) -> Iterator[str]:
    stem, suffix = posixpath.splitext(path)
    if posixpath.basename(stem) in _HUBS and suffix in (".py", ".ts", ".js"):
        return
    if suffix in (".py", ".pyi", *_SCRIPTS):
        source = (read(path) or b"").decode("utf-8-sig", errors="replace")
        yield from (_script if suffix in _SCRIPTS else _python)(source, posixpath.dirname(path))


def _python(source: str, folder: str) -> Iterator[str]:
    for package, listed in _PYTHON.findall(source):
        entries = re.sub(r"#.*|[()]", "", listed).split(",")
        names = [words[0].replace(".", "/") for entry in entries if (words := entry.split())]
        dots = len(package) - len(package.lstrip("."))
        base = package[dots:].replace(".", "/")
        if dots:
            base = posixpath.normpath(posixpath.join("/", folder, *[".."] * (dots - 1), base))
        yield from (f"py:{posixpath.join(base, name)}" for name in names)
        yield f"py:{base}"


def _script(source: str, folder: str) -> Iterator[str]:
    for target in _SCRIPT.findall(source):
        stem, suffix = posixpath.splitext(target)
        module = stem if suffix in _SCRIPTS else target
        relative = posixpath.normpath(posixpath.join("/", folder, module))
        yield f"js:{relative if module.startswith('.') else module[2:]}"
