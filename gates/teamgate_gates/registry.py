"""Every gate that judges a change without running it, cheapest first."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, distributions
from types import MappingProxyType

from teamgate_gates import built_in, edits, secret_rules, syntax
from teamgate_gates.change import Change, Finding, Gate

GROUP = "teamgate.gates"
_MALFORMED = "malformed"
_broken: set[str] = set()  # packages whose gate has raised


@cache
def gates() -> Mapping[str, Gate]:
    modules = {name: f"teamgate_gates.{name.replace('-', '_')}" for name in built_in.SINCE_FORMAT}
    found: dict[str, Gate] = {name: importlib.import_module(module).check for name, module in modules.items()}
    for point in sorted(_points(), key=lambda point: (point.name, point.value)):
        found[f"{point.name} ({point.value})" if point.name in found else point.name] = _deferred(point)
    return MappingProxyType(found)


def _points() -> set[EntryPoint]:
    found: set[EntryPoint] = set()
    for package in distributions():
        try:
            found.update(package.entry_points.select(group=GROUP))
        except (ValueError, TypeError):  # if it was meant to add a gate, that gate is an error on each change
            if GROUP in (package.read_text("entry_points.txt") or ""):
                found.add(EntryPoint(package.name, _MALFORMED, GROUP))
    return found


def refresh() -> bool:
    """Look again at what is installed. Returns whether that has changed."""
    before = list(gates())
    importlib.invalidate_caches()
    for name in [name for name in sys.modules if name.partition(".")[0] in _broken]:
        del sys.modules[name]  # it may have been mended
    _broken.clear()
    gates.cache_clear()
    return list(gates()) != before


def warm() -> None:
    """Do the slow imports and compiles now, so that the first change does not wait for them."""
    gates()
    secret_rules.load()
    edits.lexer(".py")
    for language in set(syntax.LANGUAGES.values()):
        syntax.grammar(language)


def _deferred(point: EntryPoint) -> Gate:
    """Loads on use, so a package that cannot load is an error on each change, never a missing gate."""

    def gate(change: Change) -> Iterable[Finding]:
        if point.value == _MALFORMED:
            raise RuntimeError(f"the entry_points.txt of {point.name} is malformed; mend or uninstall it")
        try:
            loaded: Gate = point.load()
            return list(loaded(change))
        except (Exception, SystemExit) as error:
            _broken.update({point.module.partition(".")[0]} - {"teamgate_gates"})
            if isinstance(error, SystemExit):
                raise RuntimeError(f"{point.value} called exit; a gate returns its findings") from error
            raise

    return gate
