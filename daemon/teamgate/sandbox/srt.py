"""The back end on Anthropic's sandbox-runtime: Seatbelt on macOS. It confines, but can mount nothing."""

import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from teamgate.files import remove
from teamgate.sandbox import toolchains, visible
from teamgate.sandbox.base import GitAccess, ProcessSpec, Supervisor
from teamgate.sandbox.bubblewrap import WITHOUT
from teamgate.sandbox.proxy import Proxy
from teamgate.sandbox.reaper import MARK
from teamgate.sandbox.toolchains import NOTHING, find_program
from teamgate.sandbox.unconfined import Reaper

IS_MAC = sys.platform == "darwin"
INSTALL = "npm install --global @anthropic-ai/sandbox-runtime"
LINUX_PROGRAMS = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}
LINUX_PROXY_PORT = 3128  # where srt offers ours in its namespace
FIRST_FREE_PORT = 1024
SYSTEM = {*(path.parts[1] for path in toolchains.SYSTEM), "dev", "proc", "sys"}
MAC_SYSTEM = {"Applications", "Library", "System", "private", "var"}
# srt exits with 0 if a signal ends its sandbox, so success has to come out as something else.
PASSED = 213
_OUTER = f'"$@"; code=$?; case $code in {PASSED}) exit 0;; 0) exit 137;; esac; exit $code'


class Srt:
    confines, remaps = True, False

    def unavailable(self) -> str | None:
        if not find_program("srt"):
            return f"srt is not installed. Install it with `{INSTALL}`, {WITHOUT}"
        lacking = [
            package for name, package in LINUX_PROGRAMS.items() if not IS_MAC and not find_program(name)
        ]
        return f"srt needs {' and '.join(lacking)}. Install that, {WITHOUT}" if lacking else None

    def seen_home(self, spec: ProcessSpec) -> Path:
        return spec.home

    def seen_git(self, git: GitAccess) -> tuple[Path, Path]:
        return git.private, git.history / "objects"

    def proxy_port(self, proxy: Proxy) -> int:
        return proxy.own_port if IS_MAC else LINUX_PROXY_PORT

    def supervisor(self, spec: ProcessSpec, argv: Sequence[str], env: Mapping[str, str]) -> Supervisor:
        if trouble := self.unavailable():
            raise FileNotFoundError(trouble)
        return _Runtime(spec, argv, env)


class _Runtime(Reaper):
    """srt itself is not confined, so it gets nothing of the command's: not its variables, PATH or folder."""

    def __init__(self, spec: ProcessSpec, argv: Sequence[str], env: Mapping[str, str]) -> None:
        # Not in the state folder, as the path of a socket must be short.
        self._folder = Path(tempfile.mkdtemp(prefix="teamgate-", dir="/tmp")).resolve()
        self._tmp = self._folder / "tmp"
        try:
            self._start(spec, argv, env)
        except OSError:
            remove(self._folder)
            raise

    def _start(self, spec: ProcessSpec, argv: Sequence[str], env: Mapping[str, str]) -> None:
        srt = str(find_program("srt"))
        for name in ("tmp", "sockets"):
            (self._folder / name).mkdir()
        (self._tmp / "start").write_text(
            _script(spec, argv, {**env, "TMPDIR": str(self._tmp)}), errors="surrogateescape"
        )
        (self._folder / "settings.json").write_text(json.dumps(settings(spec, self._folder, is_mac=IS_MAC)))
        inner = f"/usr/bin/env -i {MARK}=${MARK} /bin/sh {self._tmp}/start"
        own = {"PATH": toolchains.absolute_entries(os.environ.get("PATH")), "HOME": str(Path.home())}
        command = ["/bin/sh", "-c", _OUTER, "teamgate", srt, "--settings", "settings.json", "-c", inner]
        super().__init__(
            self._folder, command, own | {"TMPDIR": str(self._folder / "sockets"), "SHELL": "/bin/sh"}
        )

    def started(self) -> bool:
        return not (self._tmp / "start").exists()

    def why_not_started(self) -> str:
        return f"srt could not set the sandbox up, so the command did not run. Update it with `{INSTALL}`"

    def close(self) -> None:
        super().close()
        remove(self._folder)


def settings(spec: ProcessSpec, folder: Path, *, is_mac: bool) -> dict[str, Any]:
    mounts = (*visible.surroundings(spec), *visible.programs(spec))
    covers = [mount for mount in mounts if mount.source in (visible.EMPTY, NOTHING)]
    # What the user names inside the checkout is copied to the tree.
    shown = [
        mount for mount in mounts if mount not in covers and not mount.source.is_relative_to(spec.project)
    ]
    system = SYSTEM | (MAC_SYSTEM if is_mac else set())
    unseen = [top for top in Path("/").iterdir() if top.name not in system]
    unseen += (
        Path.home(),
        spec.project,
        *spec.hidden,
        Path(tempfile.gettempdir()),
        *(each.target for each in covers),
    )
    written = [folder / "tmp", spec.home, *(mount.source for mount in shown if mount.writable)]
    own = [spec.tree, *([spec.git.private] if spec.git else [])]
    written += own * spec.writable
    read = [
        folder / "sockets",
        *own,
        *(mount.source for mount in shown if mount.source not in toolchains.SYSTEM),
    ]
    read += (spec.git.history / name for name in ("objects", "lfs")) if spec.git else ()
    read = [each for path in read for each in _around(path, written)]
    files = {"denyRead": unseen, "allowRead": read + written, "allowWrite": written, "denyWrite": []}
    return {
        "filesystem": {key: list(dict.fromkeys(map(os.path.realpath, paths))) for key, paths in files.items()}
        | (
            {"denyWrite": ["/tmp/claude", "/private/tmp/claude"]} if is_mac else {}
        ),  # all of srt's users share it
        "network": _network(spec, folder, is_mac=is_mac),
    }


def _around(path: Path, written: list[Path]) -> list[Path]:
    """On Linux, srt would make all below a readable folder read-only."""
    if path in written or not any(each.is_relative_to(path) for each in written):
        return [path]
    return [each for child in path.iterdir() if not child.is_symlink() for each in _around(child, written)]


def _network(spec: ProcessSpec, folder: Path, *, is_mac: bool) -> dict[str, Any]:
    network: dict[str, Any] = {"allowedDomains": [], "deniedDomains": []}
    if spec.proxy:
        network |= dict.fromkeys(("httpProxyPort", "socksProxyPort"), spec.proxy.own_port)
    if not is_mac:  # The machine's own sockets are in folders that it cannot see.
        return network | {"allowAllUnixSockets": True}
    ports = sorted(spec.proxy.reach.ports) if spec.proxy and not spec.sandbox.open_localhost else []
    if ports[1:]:
        raise OSError(
            f"on macOS, only one port of localhost can be opened, not {ports}. "
            "To open all of them, put `open_localhost = true` under [sandbox] in .teamrc"
        )
    # Seatbelt is told to open two ports, and nothing here needs the second one for SOCKS.
    network |= {"socksProxyPort": ports[0]} if ports else {}
    own = [str(folder / "tmp"), str(spec.tree), str(spec.home)]
    return network | {"allowLocalBinding": spec.sandbox.open_localhost, "allowUnixSockets": own}


def _script(spec: ProcessSpec, argv: Sequence[str], env: Mapping[str, str]) -> str:
    names = (name for name in env if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII))
    lines = [*_forwarding(spec.proxy)] if spec.proxy and not IS_MAC else []
    lines += (f"export {name}={shlex.quote(env[name])}" for name in names)
    lines += [f'cd {shlex.quote(str(spec.tree))} && /bin/rm "$0" || exit 1', f"(exec {shlex.join(argv)})"]
    return "\n".join(
        [*lines, f"code=$?; case $code in 0) exit {PASSED};; {PASSED}) exit 1;; esac; exit $code\n"]
    )


def _forwarding(proxy: Proxy) -> list[str]:
    """In srt's namespace, each port goes through the proxy. srt does not wait until that is there."""
    if low := [port for port in proxy.reach.ports if port < FIRST_FREE_PORT]:
        raise OSError(f"srt cannot forward port {low[0]}. Use one from {FIRST_FREE_PORT} on, or bubblewrap")
    socat = shlex.quote(str(find_program("socat")))
    ports = [port for port in proxy.ports if port >= FIRST_FREE_PORT and port != LINUX_PROXY_PORT]
    lines = [
        f"{socat} TCP-LISTEN:{port},fork,reuseaddr"
        f" PROXY:127.0.0.1:127.0.0.1:{port},proxyport={LINUX_PROXY_PORT} >/dev/null 2>&1 &"
        for port in ports
    ]
    wait = "until grep -qs ':{:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6; do sleep 0.005; done"
    return lines + [wait.format(port) for port in (LINUX_PROXY_PORT, *ports)]
