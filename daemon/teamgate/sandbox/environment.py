"""The variables that a process gets: an allow-list, with the sandbox on or off."""

import os
import re

from teamgate.sandbox import toolchains
from teamgate.sandbox.base import ProcessSpec

# These point at the user's repository or speak for the user, so not even `sandbox.env` passes them.
NEVER = re.compile(r"GIT_.*|SSH_AUTH_SOCK")
PLAIN = re.compile(
    r"PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ|USER|LOGNAME|JAVA_HOME|GOROOT|GOTOOLCHAIN|DOTNET_ROOT|CONDA_PREFIX"
    r"|RUSTUP_TOOLCHAIN|RUSTUP_AUTO_INSTALL|(PYENV|RBENV|NODENV|ASDF_[A-Z]+)_VERSION|UV_PYTHON"
)
# Passed only if they hold no credential.
NETWORK = re.compile(
    r"(HTTPS?|ALL|NO)_PROXY|PIP_((EXTRA_)?INDEX_URL|FIND_LINKS|NO_INDEX|TRUSTED_HOST|DEFAULT_TIMEOUT)"
    r"|UV_(INDEX|DEFAULT_INDEX|(EXTRA_)?INDEX_URL|FIND_LINKS|NATIVE_TLS|OFFLINE)|CARGO_NET_OFFLINE"
    r"|(NPM_CONFIG|COREPACK_NPM)_REGISTRY|GO(PROXY|SUMDB|PRIVATE|NOPROXY|NOSUMDB)",
    re.IGNORECASE,
)
CREDENTIAL_IN_ADDRESS = re.compile(r"[@?]|/t/|token", re.IGNORECASE)


def environment(spec: ProcessSpec) -> dict[str, str]:
    env = {"PATH": os.defpath, "TERM": "dumb"}
    env |= {name: os.environ[name] for name in os.environ if _allowed(name)}
    env |= toolchains.variables(env, remapped=spec.backend.remaps)
    if not spec.backend.confines:
        # If the checkout's .git went missing, git would otherwise work on a repository above it.
        env["GIT_CEILING_DIRECTORIES"] = str(spec.tree.resolve().parent)
    named = (name for name in spec.sandbox.env if name in os.environ and not NEVER.fullmatch(name))
    env |= {name: os.environ[name] for name in named}
    return env | {"HOME": str(spec.seen_home), "PWD": str(spec.cwd)}


def _allowed(name: str) -> bool:
    if NETWORK.fullmatch(name):
        return not CREDENTIAL_IN_ADDRESS.search(os.environ[name])
    return name in toolchains.CERTIFICATES or bool(PLAIN.fullmatch(name))
