"""The parts of a manifest that define the checks. The rest, such as dependencies, is ordinary work."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Set
from typing import Any


def _ini(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


# For each manifest: its reader, and the dotted keys that define checks.
_MANIFESTS: dict[str, tuple[Callable[[str], Any], str]] = {
    "pyproject.toml": (
        tomllib.loads,
        r"tool\.(pytest.*|coverage|tox|nox|ruff|black|isort|flake8|pylint|bandit|importlinter|mypy|ty|pyrefly"
        r"|(based)?pyright|poe|taskipy|hatch\.envs|(pdm|rye)\.scripts|pixi\.tasks)|.*\.pytest11",
    ),
    "setup.cfg": (
        _ini,
        r"(tool:.*|pytest|nosetests|coverage:.*|tox:.*|testenv.*|flake8|py(code|doc)style|isort|pylint.*|mypy.*"
        r"|aliases)|.*\.pytest11",
    ),
    "package.json": (
        json.loads,
        r"jest|vitest|mocha|ava|tap|c8|nyc|eslintConfig|eslintIgnore|prettier|stylelint|xo|standard|babel|husky"
        r"|lint-staged|simple-git-hooks"
        r"|scripts\.(pre|post)?(test|lint|check|type-?check|verify|ci|install|prepare)([:_-].*)?",
    ),
    "Cargo.toml": (
        tomllib.loads,
        r"(workspace\.)?lints|workspace\.(exclude|default-members)|package\.auto(tests|lib|bins)|test"
        r"|(lib|bin\.\d+)\.(test|doctest|harness)|lib\.path|profile\.test|profile\.dev\.(debug-assertions|overflow-checks)",
    ),
}
# Lists that may grow: what is taken off one is no longer tested.
_ROSTERS = re.compile(r"workspaces(\.packages)?|workspace\.members|features\.default")
_MEMBER_LISTS = {
    "package.json": r'"workspaces"[^[]*\[([^]]*)',
    "pnpm-workspace.yaml": r"(?m)^packages:((?:.*)(?:\n[ \t-].*)*)",
    "Cargo.toml": r"(?m)^(?:default-)?members *= *\[([^]]*)",
    "pyproject.toml": r"(?m)^members *= *\[([^]]*)",
    "go.work": r"(?s).+",
}


def has_checks(path: str) -> bool:
    return posixpath.basename(path) in _MANIFESTS


def members(read: Callable[[str], bytes]) -> list[str]:
    """The folders of a workspace, which a command at the root enters without naming them."""
    texts = {name: read(name).decode(errors="replace") for name in _MEMBER_LISTS}
    lists = (found for name, pattern in _MEMBER_LISTS.items() for found in re.findall(pattern, texts[name]))
    return [
        word.removeprefix("./") for found in lists for word in re.findall(r"(?<![!\w./*-])[\w./*-]+", found)
    ]


def changed_checks(path: str, old: bytes, new: bytes, npm_scripts: Set[str]) -> list[str]:
    """The keys that define checks and differ. A manifest that cannot be read differs as a whole."""
    reader, pattern = _MANIFESTS[posixpath.basename(path)]
    try:
        before, after = (dict(_keys(reader(data.decode("utf-8-sig")))) if data else {} for data in (old, new))
    except (ValueError, configparser.Error, RecursionError):
        return ["it cannot be parsed"]
    changed = []
    for key in sorted(before.keys() | after.keys()):
        was, now = before.get(key), after.get(key)
        if re.fullmatch(pattern, key) or (key.startswith("scripts.") and key[8:] in npm_scripts):
            changed += [key] if was != now else []
        elif re.fullmatch(r"bin\.\d+\.path", key):  # A new program is ordinary work.
            changed += [key] if was and was not in after.values() else []
        elif _ROSTERS.fullmatch(key) and isinstance(was, list):
            changed += [key] if not isinstance(now, list) or any(item not in now for item in was) else []
    return [key for key in changed if not any(key.startswith(f"{other}.") for other in changed)]


def changes_only_checks(path: str, old: bytes, new: bytes) -> bool:
    reader, pattern = _MANIFESTS[posixpath.basename(path)]
    try:
        before, after = (dict(_keys(reader(data.decode("utf-8-sig")))) for data in (old, new))
    except (ValueError, configparser.Error, RecursionError):
        return False
    changed = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
    innermost = (key for key in changed if not any(other.startswith(f"{key}.") for other in changed))
    return all(re.match(rf"({pattern}|scripts)(\.|$)", key) for key in innermost)


def _keys(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every value under its dotted key, to the depth that the patterns need."""
    if isinstance(value, dict | list) and prefix.count(".") < 4:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            # A dot in a key is escaped, so that "tool.pytest" in quotes cannot stand in for the real table.
            name = prefix + str(key).replace(".", "\\.")
            yield name, inner
            yield from _keys(inner, f"{name}.")
