"""Gives a private HOME what package managers need from the user's own, and no credential."""

import asyncio
import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from teamgate.sandbox import tool_settings
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.toolchains import cargo_home

CREDENTIAL = re.compile(
    r"://[^/\s]*@|:[^/\s]+@|/t/\w|token|passw|secret|auth|credential|(api|private|access)[-_]?key|\[env\]",
    re.IGNORECASE,
)
LOCKED_CRATE = re.compile(r'^name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"\r?\nsource', re.MULTILINE)


async def prepare(spec: ProcessSpec) -> None:
    spec.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    user = Path.home()
    for name in tool_settings.FILES:
        if os.access(f"{user}/{name}", os.R_OK) and not os.path.lexists(f"{spec.home}/{name}"):
            _copy_settings(user / name, spec, name)
    if (spec.tree / "pnpm-lock.yaml").exists() and not os.path.lexists(spec.home / ".config/pnpm/rc"):
        # pnpm would put a new store into the tree, and fetch all of a shared node_modules again.
        _write_settings(spec.home, ".config/pnpm/rc", f"store-dir={spec.seen_home}/.local/share/pnpm/store\n")
    registry = cargo_home() / "registry"
    if os.access(registry, os.R_OK) and not os.path.lexists(spec.home / ".cargo/registry"):
        await asyncio.to_thread(_copy_crates, registry, spec)


def make_folders(home: Path, parts: tuple[str, ...]) -> Path:
    """An earlier process may have left a link in the way, and we are outside the sandbox: never follow it."""
    for part in parts:
        home /= part
        if home.is_symlink() or (home.exists() and not home.is_dir()):
            home.unlink()
        home.mkdir(exist_ok=True)
    return home


def _copy_settings(source: Path, spec: ProcessSpec, name: str) -> None:
    text = source.read_text(errors="replace")
    if spec.backend.confines:  # only our proxy can reach theirs
        text = tool_settings.PROXY_LINE.sub("", text)
    if name == ".npmrc":  # Its lines stand alone. Elsewhere, dropping one could change what the rest mean.
        text = "".join(line for line in text.splitlines(keepends=True) if not _npm_login(line))
    elif CREDENTIAL.search(text):
        return
    _write_settings(spec.home, name, text)


def _write_settings(home: Path, name: str, text: str) -> None:
    *folders, last = name.split("/")
    with suppress(FileExistsError), (make_folders(home, tuple(folders)) / last).open("x") as file:
        file.write(text)


def _npm_login(line: str) -> bool:
    return line.lstrip().startswith(("//", "key", "otp")) or bool(CREDENTIAL.search(line))


def _copy_crates(registry: Path, spec: ProcessSpec) -> None:
    """Cargo reads and writes one registry folder, so it gets its own, with the locked crates in it."""
    cargo = make_folders(spec.home, (".cargo",))
    draft = Path(tempfile.mkdtemp(dir=cargo))  # Cargo would take a half-copied crate for a whole one.
    crates = _locked_crates(spec.project) | _locked_crates(spec.tree)
    for index in (folder.name for folder in registry.glob("index/*") if crates):
        files = {f"index/{index}/config.json"}
        for name, version in crates:
            files |= {f"cache/{index}/{name}-{version}.crate", f"index/{index}/.cache/{_index_path(name)}"}
        for file in files:
            if (registry / file).is_file():
                (draft / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(registry / file, draft / file)
    draft.rename(cargo / "registry")


def _locked_crates(checkout: Path) -> set[tuple[str, str]]:
    locks = (checkout / "Cargo.lock", *checkout.glob("*/Cargo.lock"))
    texts = (lock.read_text(errors="replace") for lock in locks if lock.is_file() and not lock.is_symlink())
    return {crate for text in texts for crate in LOCKED_CRATE.findall(text)}


def _index_path(crate: str) -> str:
    name = crate.lower()
    folder = {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    return f"{folder}/{name}"
