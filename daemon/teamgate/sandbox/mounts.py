"""The file system that a sandboxed process sees, as bubblewrap's options."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from teamgate.sandbox import toolchains
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.home import make_folders
from teamgate.sandbox.toolchains import Mount
from teamgate.sandbox.visible import EMPTY, programs, surroundings

INSIDE = Path("/run/teamgate")  # where the private `git`, and the borrowed `objects` and `lfs`, appear


def options(spec: ProcessSpec, *, has_sizes: bool) -> list[str]:
    """Also makes the mount points, which bubblewrap cannot do in a read-only tree."""
    own = (Mount(spec.home, spec.seen_home, writable=True), Mount(spec.tree, spec.project, spec.writable))
    mounts = [
        *sorted((*surroundings(spec), *own), key=lambda mount: len(mount.target.parts)),
        *programs(spec),
        *_shared(spec),
        *_git(spec),
    ]
    in_memory = ("--size", str(spec.sandbox.tmp_mb << 20), "--tmpfs") if has_sizes else ("--tmpfs",)
    words = [*_skeleton(in_memory)]
    for index, mount in enumerate(mounts):
        if _make_point(spec, mount, mounts[:index]):
            words += (*in_memory, str(mount.target)) if mount.source is EMPTY else _option(mount)
    return [*words, "--remount-ro", "/dev"]


def _shared(spec: ProcessSpec) -> list[Mount]:
    return [Mount(each.copy, each.place, writable=True) for each in spec.shared]


def _git(spec: ProcessSpec) -> Iterator[Mount]:
    if git := spec.git:
        yield Mount(git.history / "objects", INSIDE / "objects")
        yield Mount(git.private, INSIDE / "git", spec.writable)
        if (git.history / "lfs").is_dir():  # git-lfs looks beside the objects that it borrows
            yield Mount(git.history / "lfs", INSIDE / "lfs")


@cache
def _skeleton(in_memory: tuple[str, ...]) -> tuple[str, ...]:
    """/tmp and /run are folders of the root, and share its size."""
    words = [*in_memory, "/", "--dev", "/dev", *in_memory, "/dev/shm", "--proc", "/proc"]
    if os.geteuid() == 0:  # Root needs no capability to change the kernel's settings.
        words += ["--ro-bind", "/proc/sys", "/proc/sys"]
    for folder in toolchains.SYSTEM:
        if folder.is_symlink():
            words += ["--symlink", str(folder.readlink()), str(folder)]
    for name in ("/tmp", "/var/tmp", "/run"):
        words += ["--dir", name]
    return tuple(words)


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
    if mount.link:
        return "--symlink", str(mount.source.readlink()), str(mount.target)
    return "--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target)
