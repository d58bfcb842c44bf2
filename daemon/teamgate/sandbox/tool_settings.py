"""The user's own settings for package managers: which a process gets, and the addresses in them."""

import os
import re
from functools import lru_cache
from pathlib import Path

from teamgate import hosts
from teamgate.hosts import Host

# Under HOME. Each private one gets a copy.
FILES = (
    ".cargo/config.toml",
    ".condarc",
    ".config/go/env",
    ".config/mise/config.toml",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".npmrc",
    ".pip/pip.conf",
    ".tool-versions",
    ".yarnrc",
    ".yarnrc.yml",
    "Library/Application Support/go/env",
    "Library/Application Support/pip/pip.conf",
)
SYSTEM_FILES = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc")
SOURCE_VARIABLES = re.compile(
    r"PIP_((EXTRA_)?INDEX_URL|FIND_LINKS)|UV_(INDEX|DEFAULT_INDEX|(EXTRA_)?INDEX_URL|FIND_LINKS)"
    r"|(NPM_CONFIG|COREPACK_NPM|YARN)_REGISTRY|YARN_NPM_REGISTRY_SERVER|GO(PROXY|SUMDB)|CARGO_REGISTRIES_\w+_INDEX",
    re.IGNORECASE,
)
PROXY_LINE = re.compile(r"""(?mi)^[ \t]*(?:https?-?)?proxy[ \t]*[=: ][ \t]*["']?([^\s"']*).*\n?""")


# A key, and its value with any further lines of addresses.
_SETTING = re.compile(r"""(?m)^[ \t"]*((?:@[\w.-]+:)?[\w.-]+)"?[ \t]*[=: ](.*(?:\n[ \t"'-]*https?://.*)*)""")
_NAMES_SOURCE = re.compile(
    r"(?i)registry(Server)?$|index([-_]url)?$|find[-_]links$|channel|^GO(PROXY|SUMDB)$|^url$"
)


def sources() -> set[Host]:
    values = " ".join(os.environ[name] for name in os.environ if SOURCE_VARIABLES.fullmatch(name))
    settings = (each[2] for each in _SETTING.finditer(_text()) if _NAMES_SOURCE.search(each[1]))
    return hosts.in_text(" ".join([values, *settings]))


def proxy() -> str:
    """For a user who names theirs only there."""
    return next((each for each in PROXY_LINE.findall(_text()) if "://" in each), "")


def _text() -> str:
    home = Path.home()
    paths = (
        path
        for path in (*(f"{home}/{name}" for name in FILES if "mise" not in name), *SYSTEM_FILES)
        if os.access(path, os.R_OK)
    )
    return "\n".join(_without_comments(path, Path(path).stat().st_mtime_ns) for path in paths)


@lru_cache(maxsize=32)
def _without_comments(path: str, _changed: int) -> str:
    """And without the variables that Cargo is to set."""
    text = re.sub(r"(?m)(^|\s)[#;].*", "", Path(path).read_text("utf-8-sig", errors="replace"))
    return re.sub(r"(?ms)^\[env\].*?(?=^\[|\Z)", "", text)
