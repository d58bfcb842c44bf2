"""The variables that a process gets: an allow-list, with the sandbox on or off."""

import os
import re
import socket
from pathlib import Path

from teamgate.sandbox import tool_settings, toolchains
from teamgate.sandbox.base import ProcessSpec

# These point at the user's repository or speak for the user, so not even `sandbox.env` passes them.
NEVER = re.compile(r"GIT_.*|SSH_AUTH_SOCK")
PLAIN = re.compile(
    r"PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ|USER|LOGNAME|JAVA_HOME|GOROOT|GOTOOLCHAIN|DOTNET_ROOT|CONDA_PREFIX"
    r"|RUSTUP_TOOLCHAIN|RUSTUP_AUTO_INSTALL|(PYENV|RBENV|NODENV|ASDF_[A-Z]+)_VERSION|UV_PYTHON"
    r"|DEVELOPER_DIR|SDKROOT|MACOSX_DEPLOYMENT_TARGET|HOMEBREW_(PREFIX|CELLAR|REPOSITORY)"
)
# Passed only if they hold no credential.
NETWORK = re.compile(
    rf"{tool_settings.SOURCE_VARIABLES.pattern}|PIP_(NO_INDEX|TRUSTED_HOST|DEFAULT_TIMEOUT)"
    r"|UV_(NATIVE_TLS|OFFLINE)|CARGO_NET_OFFLINE|GO(PRIVATE|NOPROXY|NOSUMDB)|(HTTPS?|ALL|NO)_PROXY",
    re.IGNORECASE,
)
PROXIES = re.compile(r"(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE)
CREDENTIAL_IN_ADDRESS = re.compile(r"[@?]|/t/|token", re.IGNORECASE)


def environment(spec: ProcessSpec) -> dict[str, str]:
    env = {"PATH": os.defpath, "TERM": "dumb"}
    env |= {name: os.environ[name] for name in os.environ if _allowed(name)}
    env |= toolchains.variables(env, remapped=spec.backend.remaps)
    if not spec.backend.remaps:
        env["PATH"] = os.pathsep.join(_in_tree(spec, entry) for entry in env["PATH"].split(os.pathsep))
        env |= {"TMPDIR": os.environ["TMPDIR"]} if "TMPDIR" in os.environ else {}
        # If the checkout's .git went missing, git would otherwise work on a repository above it.
        env["GIT_CEILING_DIRECTORIES"] = str(spec.tree.resolve().parent)
    named = (name for name in spec.sandbox.env if name in os.environ and not NEVER.fullmatch(name))
    env |= {name: os.environ[name] for name in named}
    if spec.backend.confines:
        env = {name: value for name, value in env.items() if not PROXIES.fullmatch(name)}
        env |= _through_proxy(spec.backend.proxy_port(spec.proxy), env) if spec.proxy else {}
    elif spec.proxy:  # its route to its provider is on this machine
        env |= dict.fromkeys(
            ("NO_PROXY", "no_proxy"),
            f"{env.get('no_proxy') or env.get('NO_PROXY', '')},127.0.0.1".lstrip(","),
        )
    return env | {"HOME": str(spec.seen_home), "PWD": str(spec.cwd)}


def _in_tree(spec: ProcessSpec, folder: str) -> str:
    """An activated venv is then the tree's copy. A home that is also the checkout holds other tools."""
    path = Path(folder)
    is_inside = path.is_relative_to(spec.project) and spec.project != Path.home()
    return str(spec.tree / path.relative_to(spec.project)) if is_inside else folder


def _through_proxy(port: int, env: dict[str, str]) -> dict[str, str]:
    own = f"localhost,.localhost,.invalid,127.0.0.1,::1,0.0.0.0,{socket.gethostname()}"
    usual = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{port}") | {"NO_PROXY": own}
    java = " ".join(f"-D{each}.proxyHost=127.0.0.1 -D{each}.proxyPort={port}" for each in ("http", "https"))
    java += " -Daether.connector.http.useSystemProperties=true"
    return {
        **usual,
        **{name.lower(): value for name, value in usual.items()},
        # Node's own fetch, Yarn, Gradle and Maven pass over those.
        "NODE_USE_ENV_PROXY": "1",
        **{f"YARN_{name}": usual[name] for name in ("HTTP_PROXY", "HTTPS_PROXY")},
        **{name: f"{env.get(name, '')} {java}".strip() for name in ("GRADLE_OPTS", "MAVEN_OPTS")},
    }


def _allowed(name: str) -> bool:
    if NETWORK.fullmatch(name):
        return not CREDENTIAL_IN_ADDRESS.search(os.environ[name])
    return name in toolchains.CERTIFICATES or bool(PLAIN.fullmatch(name))
