"""Paths as plans write them: in a list, with line ranges, or in the middle of a sentence."""

import re

MAX_PATH = 1000
_RANGE = re.compile(r"(?::~?L?\d|#L\d|::).*")
_BRACES = re.compile(r"\{([^{},]*(?:,[^{},]*)+)\}")
_WORD = re.compile(r"`[^`\n]+`|[\w.~/*@$<{\[](?:[\w.~/*@$:<>{}\[\]+-]|\(\w+\)(?=/))*", re.ASCII)
_HINT = re.compile(r"[./]|file|LICENSE")
_PATH = re.compile(r"[\w.~/*@$+\[\]()-]+")
_FILE = re.compile(
    r"(?:\.(?:[cm]?[jt]sx?|py[ix]?|ipynb|rs|go|mod|sum|rb|erb|java|kts?|scala|swift|[ch](?:pp|xx)?|cc|cs|mm"
    r"|csproj|php|exs?|dart|lua|zig|sh|ps1|sql|proto|graphql|prisma|tf|vue|svelte|astro|html?|s?css|mdx?|rst"
    r"|txt|jsonc?|ya?ml|toml|ini|cfg|conf|xml|plist|gradle|lock|csv|svg|png|example)"
    r"|^(?:Makefile|Dockerfile|Gemfile|Justfile|LICENSE|\.\w+(?:ignore|rc|attributes|config)))$"
)
_IN_FOLDER = re.compile(r"`([\w-]+\.[\w.-]+)` (?:in|inside|under) `([^`\s]+/)`")
_NO_FILE = re.compile(r"[A-Z]\w*\.js|\*?\.\w{1,4}")  # Node.js, a bare extension


def clean(written: str) -> list[str]:
    """The patterns that one written path stands for: `./a/{b,c}.py:12` is `a/b.py` and `a/c.py`."""
    path = _RANGE.sub("", written.strip().strip("“”‘’„«»"))
    # A backslash is Markdown's escape, or else Windows' separator, as in `pkg\__init__.py` and `src\*.py`.
    is_escaped = "/" in path or not re.search(r"\\([^_*[\]]|__|\*\.)", path)
    path = (re.sub(r"\\(?=[_*[\]()#~.!+-])", "", path) if is_escaped else path).replace("\\", "/")
    found = _BRACES.search(path[:MAX_PATH])
    choices = found[1].split(",") if found else [""]
    paths = [path.replace(found[0], choice.strip(), 1) if found else path for choice in choices]
    return [_normal(each) for each in paths if each]


def outside(path: str) -> bool:
    """Whether the path leaves the repository's working tree."""
    parts = path.lower().split("/")
    return path.startswith(("/", "~", "$HOME")) or path[1:3] == ":/" or ".." in parts or ".git" in parts


def in_prose(text: str) -> list[str]:
    """Words that can only be paths in the repository; symbols, commands and addresses are left."""
    text = _IN_FOLDER.sub(r"`\2\1`", re.sub(r"\\(?=_(?!_))", "", text))
    words = (word.strip("`").rstrip(".:") for word in _WORD.findall(text) if _HINT.search(word))
    paths = (path for word in words if "://" not in word for path in clean(word))
    found = dict.fromkeys(path for path in paths if _is_path(path) and not outside(path))
    in_folders = {path.rpartition("/")[2] for path in found if "/" in path}
    return [path for path in found if path not in in_folders]


def _is_path(word: str) -> bool:
    if len(word) > MAX_PATH or not _PATH.fullmatch(word) or re.search(r"\.\.[^\w]|[^.\[]\.\.", word):
        return False
    folder, _, name = word.rpartition("/")
    if not folder:
        return bool(_FILE.search(name)) and not _NO_FILE.fullmatch(name)
    return not name.strip("*") or bool(_FILE.search(name) or re.search(r"\.[a-z]{1,10}$", name))


def _normal(path: str) -> str:
    inner = "/".join(part for part in path.split("/") if part not in ("", "."))
    if path.startswith("/"):
        return "/" + inner
    return inner + ("/" if path.endswith("/") else "") if inner else "**"
