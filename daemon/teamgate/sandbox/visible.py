"""What a confined process sees of the machine: the system, the toolchains and what the user has named."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from teamgate.sandbox import toolchains
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.toolchains import NOTHING, Mount

EMPTY = Path("/dev/empty")  # No such file: as a source, it stands for an empty folder.
PROCESSORS = Path("/sys/devices/system")
# Where people keep settings and deploy programs, and how deep to look there.
LOCAL_FOLDERS = {Path("/etc"): 16, Path("/opt"): 3, Path("/usr/local/etc"): 4, Path("/usr/src"): 2}
_SYSTEM_PREFIXES = tuple(f"{folder}/" for folder in toolchains.SYSTEM)


def surroundings(spec: ProcessSpec) -> tuple[Mount, ...]:
    """Everything but the tree and HOME, with a cover wherever a secret would show through."""
    tools = toolchains.mounts(spec.project)
    cargo = toolchains.cargo_home()  # It may be within a system folder, as in Rust's container images.
    logins = (*toolchains.logins(tools), cargo / "credentials.toml", cargo / "credentials")
    secrets = (Path.home(), spec.project, *spec.hidden, *logins, *_private_system_files())
    present = tuple(secret for secret in secrets if os.access(secret, os.F_OK))
    return _surroundings(tools, tuple(_granted(spec)), present, spec.hidden)


def programs(spec: ProcessSpec) -> Iterable[Mount]:
    outside = (path for path in spec.programs if not path.is_relative_to(spec.project))
    found = (mount for path in outside for mount in toolchains.program_mounts(path))
    # A mount above the checkout would cover the tree with the user's own files.
    return dict.fromkeys(mount for mount in found if not spec.project.is_relative_to(mount.target))


def _granted(spec: ProcessSpec) -> Iterator[Mount]:
    for names, writable in ((spec.sandbox.read, False), (spec.sandbox.write, True)):
        for name in names:
            path = Path(os.path.normpath(spec.project / os.path.expanduser(name)))  # noqa: PTH111
            if os.access(path, os.F_OK):
                real = path.resolve()
                through_system = f"{path}/".startswith(_SYSTEM_PREFIXES)
                yield Mount(real, real if through_system else path, writable)


@cache
def _system() -> tuple[Mount, ...]:
    kept: list[Path] = []
    for place in (folder.resolve() for folder in (*toolchains.SYSTEM, PROCESSORS) if folder.is_dir()):
        if not any(map(place.is_relative_to, kept)):
            kept.append(place)
    return tuple(Mount(place, place) for place in kept)


@cache
def _private_system_files() -> tuple[Path, ...]:
    on_path = [Path(os.path.realpath(entry)) for entry in os.get_exec_path()]
    return tuple(path for top, depth in LOCAL_FOLDERS.items() for path in private_files(top, depth, on_path))


def private_files(folder: Path, depth: int, on_path: list[Path]) -> Iterator[Path]:
    """What we can read and not everyone can, such as root's host keys; and any `.env`."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            status = entry.stat(follow_symlinks=False)
            is_private = not status.st_mode & stat.S_IROTH and status.st_size and os.access(entry, os.R_OK)
            if is_private or (entry.name.startswith(".env") and stat.S_ISREG(status.st_mode)):
                # A toolchain may have been installed under a strict umask.
                if not any(each.is_relative_to(entry) for each in on_path):
                    yield Path(entry)
            elif depth > 1 and stat.S_ISDIR(status.st_mode):
                yield from private_files(Path(entry), depth - 1, on_path)


@lru_cache(maxsize=32)
def _surroundings(
    tools: tuple[Mount, ...], granted: tuple[Mount, ...], secrets: tuple[Path, ...], hidden: tuple[Path, ...]
) -> tuple[Mount, ...]:
    unseen = [place.resolve() for place in hidden]
    lent = (tool for tool in tools if not any(map(tool.source.resolve().is_relative_to, unseen)))
    shown = (*_system(), *lent, *granted)
    covered = {secret.resolve() for secret in secrets} - {mount.source for mount in granted}
    covers = (cover for mount in shown if not mount.link for cover in _covers(mount, covered))
    return (*shown, *dict.fromkeys(covers))


def _covers(mount: Mount, secrets: set[Path]) -> Iterator[Mount]:
    source = mount.source.resolve()
    inside = {secret for secret in secrets if secret.is_relative_to(source)}
    for secret in sorted(inside):
        if inside.isdisjoint(secret.parents):
            yield Mount(EMPTY if secret.is_dir() else NOTHING, mount.target / secret.relative_to(source))
