"""Where packages come from, as the base's lock files and the user's own tools say. No host is listed here."""

import asyncio
import posixpath
import re
import tempfile
import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from teamgate import hosts
from teamgate.aio import off_loop
from teamgate.git import trees
from teamgate.git.repo import Repo
from teamgate.hosts import Host
from teamgate.sandbox import tool_settings
from teamgate.sandbox.base import ProcessSpec
from teamgate.sandbox.proxy import Proxy
from teamgate.sandbox.reach import Reach, Scope
from teamgate.sandbox.run import execute
from teamgate.sandbox.toolchains import find_program
from teamgate_gates.manifests import is_manifest

PATIENCE, KEPT = 20, 3600  # seconds for a tool, and for what it showed
LARGEST = 50_000_000  # bytes of a lock file
_CRATE = r'[package]\nname="x"\nversion="1.0.0"\n[lib]\npath="x"\n[dependencies]\nitoa="1"'
# Each fetches one small package, and runs none of its code.
FETCHES = {
    "python3": "python3 -m pip download --no-deps --only-binary :all: six || "
    "(python3 -m venv v && v/bin/pip download --no-deps --only-binary :all: six)",
    "uv": "uv pip install --no-deps --only-binary :all: --target . six",
    "npm": "npm pack --ignore-scripts ms",
    "pnpm": "echo {} >package.json; pnpm add --ignore-scripts ms",
    "yarn": "echo {} >package.json; yarn add ms",
    "bun": "echo {} >package.json; bun add --ignore-scripts ms",
    "cargo": f"printf '{_CRATE}' >Cargo.toml; cargo fetch",
    "go": "go mod download rsc.io/quote@latest",
    "mvn": "mvn --batch-mode help:help",
    "gem": "gem fetch rake",
}
_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "uv.toml", "pip.conf", "config.toml")
# Lock files also name home pages and sponsors. Cargo's names a git index that it does not use.
_SOURCE = re.compile(
    r"""(?mix) (?: (?:resolved|tarball|registry|RegistryServer|remote|index|index-url|find-links|source|git)
                   ["']? [ \t]* [:= ] [ \t]* | \burl[ ]=[ ] | ^-[if][ ] | [ ]@[ ] )
               [\["']* (?:git\+|sparse\+)? (https?://\S+)"""
)


@lru_cache(maxsize=8)
def in_lock_files(repo: Repo, base: str) -> frozenset[Host]:
    """And in the manifests and the tools' settings beside them. A task cannot add to those of the base."""
    found: set[Host] = set()
    for path in trees.all_paths(repo, base):
        name = posixpath.basename(path)
        is_settings = name in _SETTINGS and (name != "config.toml" or path.endswith(".cargo/config.toml"))
        if (is_settings or is_manifest(path)) and name not in ("setup.py", "setup.cfg"):
            entry = trees.entry(repo, base, path)
            if entry and trees.is_file(entry) and repo.size(entry.id) <= LARGEST:
                found |= hosts.in_text(" ".join(_SOURCE.findall(_sources_part(name, repo.blob(entry.id)))))
    return frozenset(found)


def _sources_part(name: str, data: bytes) -> str:
    text = re.sub(r"(?m)^\s*[#;].*", "", data.decode("utf-8-sig", errors="replace"))
    # In the table of a project's links, `Source` is its home.
    return re.sub(r"(?ms)^\[[\w.]*urls\].*?(?=^\[|\Z)", "", text) if name == "pyproject.toml" else text


@dataclass
class _Recorder:
    """As the sources of one tool's trial: it notes each host, and lets none or all be reached."""

    allowed: Scope
    asked: list[Host]
    first: asyncio.Event
    named: Collection[Host] = ()

    async def scope(self, host: Host, reached: Collection[Host], beyond: Scope) -> Scope:
        self.asked.append(host)
        self.first.set()
        return self.allowed


class Tools:
    """A tool's usual source is built into it, so each is started in a sandbox, to see where it turns."""

    def __init__(self) -> None:
        self._trials: dict[tuple[str, Scope], asyncio.Task[tuple[list[Host], float]]] = {}

    async def use(self, spec: ProcessSpec, host: Host, reached: Collection[Host]) -> bool:
        names = list(filter(find_program, FETCHES))
        indexes = await asyncio.gather(*(self._hosts(spec, name, Scope.NONE) for name in names))
        if any(host in each for each in indexes):
            return True
        # An index sends for the files elsewhere. Only one that this process uses is asked where.
        at_work = (
            self._hosts(spec, name, Scope.LOCAL)
            for name, each in zip(names, indexes, strict=True)
            if not set(each).isdisjoint(reached) or _has_lent_index(spec, name)
        )
        return any(host in each for each in await asyncio.gather(*at_work))

    async def _hosts(self, spec: ProcessSpec, name: str, allowed: Scope) -> list[Host]:
        trial = self._trials.get((name, allowed))
        if not trial or (
            trial.done() and (trial.cancelled() or trial.exception() or trial.result()[1] < time.monotonic())
        ):
            trial = self._trials[name, allowed] = asyncio.create_task(_try(spec, FETCHES[name], allowed))
        return (await asyncio.shield(trial))[0]


def _has_lent_index(spec: ProcessSpec, name: str) -> bool:
    """Cargo and Go get the user's copy of theirs, and so may go straight to another host."""
    manifest = {"cargo": "Cargo.toml", "go": "go.mod"}.get(name)
    return bool(manifest and any(any(spec.tree.glob(f"{'*/' * depth}{manifest}")) for depth in range(3)))


async def _try(spec: ProcessSpec, command: str, allowed: Scope) -> tuple[list[Host], float]:
    """The hosts, and until when that holds. With nothing allowed, it ends at the first: its index."""
    recorder = _Recorder(allowed, [], asyncio.Event(), tool_settings.sources() if allowed else ())
    sandbox = spec.sandbox.model_copy(update={"hosts": (), "ports": ()})
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        closing(Proxy(Reach(sandbox, recorder))) as proxy,
    ):
        (tree := Path(folder, "tree").resolve()).mkdir()
        own = replace(
            spec, tree=tree, home=tree.with_name("home"), writable=True, sandbox=sandbox, proxy=proxy
        )
        quiet = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "npm_config_update_notifier": "false", "CI": "true"}
        # Even an index on localhost is to be asked for through the proxy.
        env = quiet | ({} if allowed else dict.fromkeys(("NO_PROXY", "no_proxy"), ""))
        waits: list[asyncio.Future[Any]] = [
            asyncio.ensure_future(execute(own, ["sh", "-c", command], timeout=PATIENCE, env=env))
        ]
        waits += [] if allowed else [asyncio.ensure_future(recorder.first.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in waits:
                each.cancel()
            await asyncio.wait(waits)
    ended = None if waits[0].cancelled() else waits[0].result()
    is_sure = not ended or not (ended.timed_out or (allowed and ended.code))
    return recorder.asked if allowed else recorder.asked[:1], time.monotonic() + (
        KEPT if is_sure else PATIENCE
    )


@dataclass(frozen=True, slots=True)
class PackageSources:
    """For one process."""

    tools: Tools
    blank: ProcessSpec  # what a tool's trial starts from
    repo: Repo
    base: str
    given: tuple[Host, ...] = ()  # on a worker, which has no base: the project's hosts

    @property
    def named(self) -> Collection[Host]:
        return tool_settings.sources()

    async def scope(self, host: Host, reached: Collection[Host], beyond: Scope) -> Scope:
        locked = await off_loop(in_lock_files, self.repo, self.base) if self.base else self.given
        if not beyond and any(each.covers(host) for each in locked):
            return Scope.PUBLIC  # a commit does not open the user's own network
        return Scope.LOCAL if await self.tools.use(self.blank, host, reached) else Scope.NONE
