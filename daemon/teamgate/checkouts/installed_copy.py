"""A venv may hold a plain copy of the project, which tests would import in place of the tree."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from teamgate.files import remove

_ROOTS = ("src", ".", "lib", "python")


def find(venv: Path, project: Path, tree: Path) -> Iterator[tuple[Path, Path]]:
    """Each installed package or module that is the project's, with its source's path in the tree."""
    for packages in venv.glob("lib*/python*/site-packages"):
        if packages.resolve() == venv.resolve() / packages.relative_to(venv):  # no link leads elsewhere
            for folder in dict.fromkeys(_installed_from(packages, project, tree)):
                yield from _sources(packages, tree, folder)


def use_tree(venvs: Iterable[Path], project: Path, tree: Path, seen: Path, *, if_same: bool) -> bool:
    """Replace each copy by a path to the tree, which a process sees at `seen`. Returns whether all were.

    With `if_same`, a copy stays if it has files that were built for it.
    """
    is_complete = True
    for copy, source in (each for venv in venvs for each in list(find(venv, project, tree))):
        files = (path for path in copy.rglob("*") if path.is_file() and path.suffix != ".pyc")
        if if_same and not all((tree / source / path.relative_to(copy)).exists() for path in files):
            is_complete = False
        else:
            remove(copy)
            remove(pointer := copy.with_name(f"teamgate-{copy.stem}.pth"))
            pointer.write_text(f"{seen / source.parent}\n")
    return is_complete


def _installed_from(packages: Path, project: Path, tree: Path) -> Iterator[Path]:
    """The tree's folders whose projects are installed. A wheel records no folder, only a name."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        name = tomllib.loads((tree / "pyproject.toml").read_text())["project"]["name"]
        prefix = re.sub(r"[-_.]+", "_", name).lower() + "-"
        if any(each.name.lower().startswith(prefix) for each in packages.glob("*-info")):
            yield Path()
    for record in packages.glob("*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            path = Path(unquote(urlsplit(json.loads(record.read_bytes())["url"]).path))
            folder = path.relative_to(project if path.is_relative_to(project) else tree)
            yield Path() if folder.parent.name == "dist" else folder


def _sources(packages: Path, tree: Path, folder: Path) -> Iterator[tuple[Path, Path]]:
    found = {}
    for root in (folder / each for each in reversed(_ROOTS) if (tree / folder / each).is_dir()):
        for source in (tree / root).iterdir():
            is_python = source.suffix == ".py" or (source / "__init__.py").is_file()
            if is_python and (copy := packages / source.name).exists() and not copy.is_symlink():
                found[copy] = root / source.name
    yield from found.items()
