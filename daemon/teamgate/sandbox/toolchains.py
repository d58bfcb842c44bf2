"""What must be visible for the programs on PATH to work, and no more."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

SYSTEM = tuple(
    Path("/", name)
    for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "etc", "opt", "nix/store", "snap")
)
# Version managers, by the variable that moves each one's folder and the folder's usual place under ~.
MANAGERS = {
    "ASDF_DATA_DIR": ".asdf",
    "FNM_DIR": ".local/share/fnm",
    "MISE_DATA_DIR": ".local/share/mise",
    "NODENV_ROOT": ".nodenv",
    "NVM_DIR": ".nvm",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "SDKMAN_DIR": ".sdkman",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "VOLTA_HOME": ".volta",
}
CERTIFICATES = (
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
)
# One of these beside bin/ marks a folder that is all toolchain: a venv, conda, Go, a JDK, Homebrew.
WHOLE = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "Cellar")
BESIDE_BIN = ("lib", "lib64", "libexec", "include", "share")
LOGINS = (".condarc", "condarc", "pip.conf", "etc/npmrc", "versions/node/*/etc/npmrc")
SEARCHED = re.compile(r"/(?!mnt/[a-z]/)")  # Absolute, and not on one of the Windows drives that WSL adds.
NOTHING = Path("/dev/null")  # Mounted over a file, it hides it.
GO_MODULES = Path("/run/go-modules")
MOST_LINKS = 16


@dataclass(frozen=True, slots=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False
    link: bool = False  # `source` is a symlink: make the same link, rather than show what it leads to


def mounts(project: Path) -> tuple[Mount, ...]:
    """The toolchains behind PATH and behind the project's own .venv."""
    entries = [Path(entry) for entry in os.get_exec_path() if SEARCHED.match(entry)]
    named = [Path(value) for name in CERTIFICATES if (value := os.environ.get(name, "")).startswith("/")]
    folders = (*entries, project / ".venv/bin")
    # Installing or upgrading a program changes its folder's time, so the daemon sees it with no restart.
    stamps = tuple(map(_changed, folders))
    found = _mounts(project, folders, (*_managers().values(), *named), Path.home(), stamps)
    return (*found, Mount(modules, GO_MODULES)) if (modules := _go_modules()) else found


def program_mounts(program: Path) -> tuple[Mount, ...]:
    """What makes a program that is not on PATH work: its links, its package and its interpreter."""
    places = [*_program(program.absolute())]
    if interpreter := _interpreter(program):
        places += _program(interpreter)
    shown = _outermost(place for place in places if not Path.home().resolve().is_relative_to(place.resolve()))
    return (*shown, *(Mount(NOTHING, login) for login in logins(shown) if login.is_file()))


def variables(env: Mapping[str, str], *, remapped: bool) -> dict[str, str]:
    """What lets the toolchains find their files although HOME is another."""
    found = {name: str(folder) for name, folder in _managers().items()}
    found["GOFLAGS"] = "-modcacherw"  # Go's read-only folders would make the private HOME hard to delete.
    if modules := _go_modules():
        onward = env.get("GOPROXY") or _usual_go_proxy()
        found["GOPROXY"] = f"{(GO_MODULES if remapped else modules).as_uri()},{onward}"
    return found


def find_program(name: str) -> str | None:
    """One that is to run outside the sandbox."""
    return _find_program(name, os.environ.get("PATH"))


def absolute_entries(path: str | None) -> str:
    """A relative entry could name a file that a teammate wrote."""
    return os.pathsep.join(entry for entry in (path or os.defpath).split(os.pathsep) if entry.startswith("/"))


@lru_cache(maxsize=16)
def _find_program(name: str, path: str | None) -> str | None:
    return shutil.which(name, path=absolute_entries(path))


def cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


@lru_cache(maxsize=32)
def logins(shown: tuple[Mount, ...]) -> tuple[Path, ...]:
    """The files within these toolchains where a credential may be kept."""
    return tuple(file for mount in shown for pattern in LOGINS for file in mount.source.glob(pattern))


def hops(path: Path) -> Iterator[Path]:
    """Every name on the way from a path to the file it finally means."""
    real = Path(os.path.realpath(path))
    for _ in range(MOST_LINKS):
        yield path
        if not path.is_symlink():
            break
        path = Path(os.path.normpath(path.parent / path.readlink()))
    yield real


def _managers() -> dict[str, Path]:
    home = Path.home()
    places = {name: os.environ.get(name) or f"{home}/{usual}" for name, usual in MANAGERS.items()}
    return {name: Path(place) for name, place in places.items() if os.access(place, os.X_OK)}


@lru_cache(maxsize=1)
def _usual_go_proxy() -> str:
    """Go's own default, which it keeps in go.env at the root of its installation."""
    go = Path(os.path.realpath(shutil.which("go") or "/"))
    for root in (Path(os.environ.get("GOROOT", "/")), go.parent.parent, go.parent.parent / "go"):
        with suppress(OSError):
            if found := re.search(r"^GOPROXY=(\S+)", (root / "go.env").read_text(errors="replace"), re.M):
                return found[1]
    return "direct"


def _go_modules() -> Path | None:
    """Go's download cache has the layout of a module proxy, so it can be lent read-only."""
    workspace = os.environ.get("GOPATH", "").partition(":")[0] or f"{Path.home()}/go"
    downloads = f"{os.environ.get('GOMODCACHE') or f'{workspace}/pkg/mod'}/cache/download"
    return Path(downloads).absolute() if os.access(downloads, os.X_OK) else None


def _changed(folder: Path) -> int:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return 0


@lru_cache(maxsize=32)
def _mounts(
    project: Path, folders: tuple[Path, ...], whole: tuple[Path, ...], home: Path, _stamps: tuple[int, ...]
) -> tuple[Mount, ...]:
    places = {hop for place in whole for hop in hops(place)}
    for folder in dict.fromkeys(folders):
        with suppress(OSError):  # A PATH entry may be missing or unreadable.
            places.update(_path_entry(folder))
    checkout, home = project.resolve(), home.resolve()

    def private(place: Path) -> bool:
        real = Path(os.path.realpath(place))
        above = home.is_relative_to(real) or checkout.is_relative_to(real)
        return above or real.is_relative_to(checkout) or place.is_relative_to(project)

    return _outermost(place for place in places if not private(place))


def _path_entry(folder: Path) -> Iterator[Path]:
    real = Path(os.path.realpath(folder))
    if real.is_relative_to("/usr") and not real.is_relative_to("/usr/local"):
        yield folder
        return  # The distribution's own links stay within the system folders.
    with os.scandir(folder) as entries:
        links = [Path(entry) for entry in entries if entry.is_symlink()]
    for name in {folder, real}:
        yield name
        yield from _installation(name)
    yield from _base_python(folder)
    for link in links:
        if os.access(link, os.X_OK) and link.is_file():
            yield from _program(link)


def _program(program: Path) -> Iterator[Path]:
    for hop in hops(program):
        yield hop
        yield from _installation(hop.parent)
        yield from _base_python(hop.parent)


def _base_python(folder: Path) -> Iterator[Path]:
    """If `folder` is a venv's bin, the Python that the venv was made from."""
    with suppress(OSError):
        settings = (folder.parent / "pyvenv.cfg").read_text(errors="replace")
        for base in re.findall(r"^home *= *(/.*\S)", settings, re.MULTILINE):
            yield from _installation(Path(base))
        for python in hops(folder / "python"):
            yield python
            yield from _installation(python.parent)


def _installation(folder: Path) -> Iterator[Path]:
    """The folders that a program in `folder` loads its code from."""
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif prefix.name == ".local":  # Its share/ holds every program's data and logins.
        yield prefix / "lib"
    elif folder.name == "shims" and any((prefix / each).is_dir() for each in ("installs", "versions")):
        # A version manager, in a place of its own.
        yield prefix
    elif folder.name in ("bin", "sbin", "condabin") and not _personal(prefix):
        if any((prefix / marker).exists() for marker in WHOLE):
            yield prefix
        elif (prefix / "lib").is_dir():
            yield from (prefix / name for name in BESIDE_BIN)


def _personal(folder: Path) -> bool:
    return folder.resolve() == Path.home().resolve() or (folder / ".git").exists()


def _interpreter(script: Path) -> Path | None:
    try:
        with script.open("rb") as file:
            first = file.readline(512)
    except OSError:
        return None
    words = os.fsdecode(first[2:]).split() if first.startswith(b"#!") else []
    name = next((word for word in words if Path(word).name != "env" and not word.startswith("-")), "")
    # The node beside an npm install's link is the one that installed it.
    search = os.pathsep.join([*os.get_exec_path(), str(script.parent)])
    return Path(found).absolute() if name and (found := shutil.which(name, path=search)) else None


def _outermost(places: Iterable[Path]) -> tuple[Mount, ...]:
    """A link is mounted as a link: node, for one, finds a script's package by where the link leads."""
    kept: list[Path] = []
    for place in sorted({Path(os.path.normpath(place)) for place in places}):
        if os.access(place, os.R_OK) and not any(map(place.is_relative_to, (*SYSTEM, *kept[-1:]))):
            kept.append(place)
    return tuple(Mount(place, place, link=place.is_symlink() and place.is_file()) for place in kept)
