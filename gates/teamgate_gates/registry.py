"""Every gate that judges a change without running it, cheapest first."""

import importlib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from types import MappingProxyType

from teamgate_gates import built_in, secret_rules, syntax
from teamgate_gates.change import Change, Finding, Gate

GROUP = "teamgate.gates"


@cache
def gates() -> Mapping[str, Gate]:
    modules = {name: f"teamgate_gates.{name.replace('-', '_')}" for name in built_in.SINCE_FORMAT}
    found: dict[str, Gate] = {name: importlib.import_module(module).check for name, module in modules.items()}
    for point in sorted(entry_points(group=GROUP), key=lambda point: (point.name, point.value)):
        found[f"{point.name} ({point.value})" if point.name in found else point.name] = _deferred(point)
    return MappingProxyType(found)


def refresh() -> bool:
    """Look again at what is installed. Returns whether that has changed."""
    before = list(gates())
    importlib.invalidate_caches()
    gates.cache_clear()
    return list(gates()) != before


def warm() -> None:
    """Do the slow imports and compiles now, so that the first change does not wait for them."""
    gates()
    secret_rules.load()
    for language in set(syntax.LANGUAGES.values()):
        syntax.grammar(language)


def _deferred(point: EntryPoint) -> Gate:
    """Loads on use, so a package that cannot load is an error on each change, never a missing gate."""

    def gate(change: Change) -> Iterable[Finding]:
        try:
            loaded: Gate = point.load()
            return list(loaded(change))
        except SystemExit as error:
            raise RuntimeError(f"{point.value} called exit; a gate returns its findings") from error

    return gate
