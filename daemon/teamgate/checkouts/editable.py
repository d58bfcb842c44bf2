"""Where paths are not remapped, a gate may import the user's checkout in place of the tree under test."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from teamgate.checkouts import installed_copy

SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH")
EDITABLE = ("*.pth", "*.egg-link", "__editable__*.py", "_editable_impl_*.py", "*_editable*loader.py")
ABSOLUTE_PATH = re.compile(r"""(?<=["'])/[^"':]+|(?<![\w./}-])/[^\s"':;&|()]+""")


def imports_checkout(project: Path, command: str, passed: Collection[str] = SEARCH_PATHS) -> str | None:
    """Why `command` would import the checkout, with the remedy. `passed` is `sandbox.env`, if known."""
    checkout = project.resolve()
    for name in SEARCH_PATHS:
        values = re.findall(rf"""\b{name}=("[^"]*"|'[^']*'|\S*)""", command)
        values += [f'"{entry}"' for entry in os.environ.get(name, "").split(":") if name in passed]
        if any(_within(path, checkout) for value in values for path in _paths(_expand(value))):
            return _refusal(f"{name} points into {project}", "Make it relative to the checkout's root")
    for prefix in dict.fromkeys(_prefixes(checkout, command)):
        # A package at the root is found first anyway.
        if copy := next(
            (c for c, source in installed_copy.find(prefix, checkout, checkout) if source.parts[1:]), None
        ):
            return _refusal(f"{copy} is a copy of the project", "Uninstall it and let `setup` make a venv")
        for packages in prefix.glob("lib*/python*/*-packages"):
            if file := _editable_install(packages, checkout, packages.stat().st_mtime_ns):
                return _refusal(
                    f"{file} installs {project} in editable mode",
                    "Start teamgate with that environment off PATH and let `setup` make one in each checkout",
                )
    return None


def _refusal(cause: str, remedy: str) -> str:
    return f"{cause}, so the gate would test your files and not the task's. {remedy}, or use bubblewrap"


def _expand(text: str) -> str:
    """$PWD is left alone: in a gate, it is the tree under test."""
    text = re.sub(r"\$\{?PWD\}?", ".", text)
    return os.path.expandvars(re.sub(r"(?<![\w/])~(?=/)", "$HOME", text))


def _paths(text: str) -> list[Path]:
    return [Path(found) for found in ABSOLUTE_PATH.findall(text)]


def _within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(folder)


def _prefixes(checkout: Path, command: str) -> Iterator[Path]:
    """The Python installations that PATH or the command can reach."""
    for named in _paths(_expand(command)):
        yield from (named, named.parent, named.parent.parent)
    for folder in (Path(entry) for entry in os.get_exec_path() if entry.startswith("/")):
        if folder.is_relative_to(checkout) and checkout != Path.home():
            continue  # the gate gets the tree's own in its place
        yield folder.parent
        if folder.name == "shims":
            yield from (
                folder.parent / "versions" / name for name in _pyenv_versions(folder.parent, checkout)
            )


def _pyenv_versions(root: Path, checkout: Path) -> list[str]:
    if chosen := os.environ.get("PYENV_VERSION"):
        return chosen.split(":")
    for file in (checkout / ".python-version", root / "version"):
        with suppress(OSError):
            wanted = tuple(file.read_text(errors="replace").split())
            return [each.name for each in root.glob("versions/*") if each.name.startswith(wanted)]
    return []


@lru_cache(maxsize=64)
def _editable_install(packages: Path, checkout: Path, _changed: int) -> Path | None:
    environment = packages.parents[2].resolve()
    for file in (file for pattern in EDITABLE for file in packages.glob(pattern)):
        with suppress(OSError):
            text = file.read_text(errors="replace")
            lines = [packages / line.strip() for line in text.splitlines() if line.startswith(("/", "."))]
            if any(
                _within(path, checkout) and not _within(path, environment) for path in (*lines, *_paths(text))
            ):
                return file
    return None
