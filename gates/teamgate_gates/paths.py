"""What a path, a folder or a glob in a plan or in `.teamrc` stands for."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec

_WILDCARD = re.compile(r"[*?]")
_TEST_PATH = re.compile(
    r"""(^|/)( (tests?|specs?|e2e|testing|testdata|test[-_]\w+|\w+[-_]tests?|fixtures
               |__(tests?|mocks|snapshots|fixtures)__|[\w.]+\.Tests?)/
             | (test[^/]*\.py | conftest\.py | test([-_][^/]*)?\.([cm]?[jt]sx?|rs) | tests\.rs)$
             | test[-_][^/]*\.((ba)?sh|rb|c|cc|cpp|lua|pl|[rR])$ )
        | [._-](tests?|unittest|spec|cy)\.\w+(\.snap)?$ | [a-z]Tests?\.(java|kt|cs|swift|php|scala)$
        | \.(t|bats|feature)$ | ^t/""",
    re.VERBOSE,
)
_TEST_NAME = re.compile(
    r"""(^|/)test(s|[-_][^/]*)?\.\w+$ | [._-](tests?|unittest|spec|cy)\.\w+$ | \.(t|bats|feature)$
        | ((^|/)Test[A-Z]\w*|\w(Tests?|Spec)|[a-z\d]IT)\.(java|kt|groovy|cs|swift|php|scala)$""",
    re.VERBOSE,
)
_SOURCE = re.compile(
    r"""\.([cm]?[jt]sx?|py[ix]?|rs|go|rb|erb|java|kts?|groovy|scala|swift|[ch](pp|xx)?|cc|[cf]s|mm?|php|exs?|erl
        |dart|lua|zig|hs|ml|clj|p[lm]|t|r|jl|(ba)?sh|bats|feature|ps1|sql|proto|graphql|prisma|tf|vue|svelte
        |astro|s?css)$""",
    re.VERBOSE | re.IGNORECASE,
)
_BESIDE_THE_PRODUCT = re.compile(
    r"""(^|/)(\.[^/]+|_?examples?|samples?|demos?|bench(es|marks?)|vendor|third.party|node_modules)/(?!.*\.java$)
        | ^(docs?|dist)/ | \.(config|conf|min|d)\.\w+$ | (^|/)(setup|noxfile)\.py$
        | \.(pyi|s?css|gradle\.kts)$""",
    re.VERBOSE,
)


def is_test_path(path: str) -> bool:
    """A test file, or a fixture of one."""
    return bool(_TEST_PATH.search(path))


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_product(path: str) -> bool:
    """Source that a project's tests are there for."""
    return is_source(path) and not is_test_path(path) and not _BESIDE_THE_PRODUCT.search(path)


def is_named_as_test(path: str) -> bool:
    """By the file's own name, as runners find tests. Helpers and fixtures beside them are not."""
    return bool(_TEST_NAME.search(path)) and is_source(path)


def is_glob(pattern: str) -> bool:
    """Brackets alone make no glob: `app/[id]/page.tsx` is a real file name."""
    return bool(_WILDCARD.search(pattern))


def matches(patterns: Iterable[str], path: str) -> bool:
    """A plain pattern is a file or folder from the root. A glob reads as in `.gitignore`."""
    return any(_matcher(pattern)(path) for pattern in patterns)


def overlap(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    """Whether one file could match both sides. In doubt, yes."""
    theirs = tuple(theirs)
    return any(_overlap(one, other) for one in ours for other in theirs)


@lru_cache(maxsize=4096)
def _matcher(pattern: str) -> Callable[[str], bool]:
    if is_glob(pattern):
        line = re.sub(r"^(?=[!#])", r"\\", pattern.removeprefix("./"))
        # Brackets may be a class or part of a name. The other backends cannot take every file name.
        literal = re.sub(r"[][\\](?![!#])", r"\\\g<0>", line)
        try:
            return GitIgnoreSpec.from_lines({line, literal}, backend="simple").match_file
        except (re.error, ValueError):
            return GitIgnoreSpec.from_lines([literal], backend="simple").match_file
    plain = pattern.removeprefix("./").strip("/")
    return lambda path: path == plain or path.startswith(plain + "/")


def _overlap(one: str, other: str) -> bool:
    if not is_glob(one) and not is_glob(other):
        return _matcher(one)(other.strip("/")) or _matcher(other)(one.strip("/"))
    for plain, glob in ((one, other), (other, one)):
        if not is_glob(plain) and "." in plain.rpartition("/")[2].lstrip("."):
            return _matcher(glob)(plain)
    (head, tail), (other_head, other_tail) = _fixed_ends(one), _fixed_ends(other)
    return (head.startswith(other_head) or other_head.startswith(head)) and (
        tail.endswith(other_tail) or other_tail.endswith(tail)
    )


def _fixed_ends(pattern: str) -> tuple[str, str]:
    """The folder that all its matches are in, and the extension that they all have."""
    if not is_glob(pattern):
        return pattern.strip("/") + "/", ""
    anchored = "/" in pattern.rstrip("/")
    extension = re.search(r"\.\w+$", pattern)
    return re.split(r"[*?[]", pattern.lstrip("/"))[0] if anchored else "", extension[0] if extension else ""
