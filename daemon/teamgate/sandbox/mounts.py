"""The file system that a sandboxed process sees, as bubblewrap's options."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from teamgate.sandbox import toolchains
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.home import make_folders
from teamgate.sandbox.toolchains import NOTHING, Mount

EMPTY = Path("/dev/empty")  # No such file: as a source, it stands for an empty folder.
INSIDE = Path("/run/teamgate")  # where the private `git`, and the real `objects` and `lfs`, appear
_SYSTEM_PREFIXES = tuple(f"{folder}/" for folder in toolchains.SYSTEM)
PROCESSORS = Path("/sys/devices/system")


def options(spec: ProcessSpec) -> list[str]:
    """Also makes the mount points, which bubblewrap cannot do in a read-only tree."""
    tools = toolchains.mounts(spec.project)
    cargo = toolchains.cargo_home()  # It may be within a system folder, as in Rust's container images.
    logins = (*toolchains.logins(tools), cargo / "credentials.toml", cargo / "credentials")
    secrets = (Path.home(), spec.project, *spec.hidden, *logins, *_private_system_files())
    present = tuple(secret for secret in secrets if os.access(secret, os.F_OK))
    around = _surroundings(tools, tuple(_granted(spec)), present, spec.hidden)
    own = (Mount(spec.home, spec.seen_home, writable=True), Mount(spec.tree, spec.project, spec.writable))
    mounts = [
        *sorted((*around, *own), key=lambda mount: len(mount.target.parts)),
        *_programs(spec),
        *_shared(spec),
        *_git(spec),
    ]
    words = [*_skeleton()]
    for index, mount in enumerate(mounts):
        if _make_point(spec, mount, mounts[:index]):
            words += _option(mount)
    return words


def _programs(spec: ProcessSpec) -> Iterable[Mount]:
    outside = (path for path in spec.programs if not path.is_relative_to(spec.project))
    found = (mount for path in outside for mount in toolchains.program_mounts(path))
    # A mount above the checkout would cover the tree with the user's own files.
    return dict.fromkeys(mount for mount in found if not spec.project.is_relative_to(mount.target))


def _shared(spec: ProcessSpec) -> list[Mount]:
    return [Mount(each.copy, each.place, writable=True) for each in spec.shared]


def _git(spec: ProcessSpec) -> Iterator[Mount]:
    if git := spec.git:
        yield Mount(git.real / "objects", INSIDE / "objects")
        yield Mount(git.private, INSIDE / "git", writable=True)
        yield from (Mount(store, store) for store in git.borrowed)
        if (git.real / "lfs").is_dir():  # git-lfs looks beside the objects that it borrows
            yield Mount(git.real / "lfs", INSIDE / "lfs")


def _granted(spec: ProcessSpec) -> Iterator[Mount]:
    for names, writable in ((spec.sandbox.read, False), (spec.sandbox.write, True)):
        for name in names:
            path = Path(os.path.normpath(spec.project / os.path.expanduser(name)))  # noqa: PTH111
            if os.access(path, os.F_OK):
                real = path.resolve()
                through_system = f"{path}/".startswith(_SYSTEM_PREFIXES)
                yield Mount(real, real if through_system else path, writable)


@cache
def _skeleton() -> tuple[str, ...]:
    """The root is a fresh tmpfs, so /tmp and /run need no mount of their own."""
    words = ["--dev", "/dev", "--proc", "/proc"]
    if os.geteuid() == 0:  # Root needs no capability to change the kernel's settings.
        words += ["--ro-bind", "/proc/sys", "/proc/sys"]
    for folder in toolchains.SYSTEM:
        if folder.is_symlink():
            words += ["--symlink", str(folder.readlink()), str(folder)]
    for name in ("/tmp", "/var/tmp", "/run"):
        words += ["--dir", name]
    return tuple(words)


@cache
def _system() -> tuple[Mount, ...]:
    folders = [folder.resolve() for folder in (*toolchains.SYSTEM, PROCESSORS) if folder.is_dir()]
    resolver = [hop for hop in toolchains.hops(Path("/etc/resolv.conf")) if hop.exists()]
    kept: list[Path] = []
    for place in (*folders, *resolver):
        if not any(map(place.is_relative_to, kept)):
            kept.append(place)
    return tuple(Mount(place, place) for place in kept)


@cache
def _private_system_files() -> tuple[Path, ...]:
    """What we can read under /etc and not everyone can: for root, password hashes and host keys."""
    found = []
    for folder, folders, files in os.walk("/etc"):
        for name in (*folders, *files):
            path = Path(folder, name)
            with suppress(OSError):
                status = path.lstat()
                if not status.st_mode & stat.S_IROTH and status.st_size and os.access(path, os.R_OK):
                    found.append(path)
                    folders[:] = [other for other in folders if other != name]
    return tuple(found)


@lru_cache(maxsize=32)
def _surroundings(
    tools: tuple[Mount, ...], granted: tuple[Mount, ...], secrets: tuple[Path, ...], hidden: tuple[Path, ...]
) -> tuple[Mount, ...]:
    """Everything but the tree and HOME, with a cover wherever a secret would show through."""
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


def _make_point(spec: ProcessSpec, mount: Mount, earlier: Sequence[Mount]) -> bool:
    """Whether the mount is still to be made. No link is followed: a process may have left it there."""
    parts = mount.target.parts
    under = next((m for m in reversed(earlier) if parts[: len(m.target.parts)] == m.target.parts), None)
    if under is None or under.source is EMPTY:
        return True
    inner = parts[len(under.target.parts) :]
    if inner and under.source == spec.home:
        _clear_way(spec.home, inner, mount)
    elif mount.link or (mount.writable, mount.source) == (under.writable, under.source.joinpath(*inner)):
        return False  # It shows already.
    elif under.source == spec.tree or under in _shared(spec):
        _make_plain_path(under.source, inner, mount)
    return True


def _clear_way(home: Path, parts: tuple[str, ...], mount: Mount) -> None:
    if _is_folder(mount):
        make_folders(home, parts)
    elif (point := make_folders(home, parts[:-1]) / parts[-1]).is_symlink() or mount.link:
        point.unlink(missing_ok=True)


def _make_plain_path(path: Path, parts: tuple[str, ...], mount: Mount) -> None:
    for depth, part in enumerate(parts, 1):
        path /= part
        if path.is_symlink():
            raise OSError(f"{path} is a symbolic link, where something is to be mounted; remove the link")
        if path.exists():
            continue
        if depth < len(parts) or _is_folder(mount):
            path.mkdir(exist_ok=True)
        else:
            path.touch()


def _is_folder(mount: Mount) -> bool:
    return mount.source is EMPTY or mount.source.is_dir()


def _option(mount: Mount) -> tuple[str, ...]:
    if mount.source is EMPTY:
        return "--tmpfs", str(mount.target)
    if mount.link:
        return "--symlink", str(mount.source.readlink()), str(mount.target)
    return "--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target)
