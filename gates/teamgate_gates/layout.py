"""Where projects keep their tests."""

import re

_TEST_PATH = re.compile(
    r"""(^|/)( (tests?|specs?|e2e|testing|testdata|test[-_]\w+|\w+[-_]tests?|fixtures
               |__(tests?|mocks|snapshots|fixtures)__)/
             | (test[^/]*\.py | conftest\.py | test([-_][^/]*)?\.([cm]?[jt]sx?|rs) | tests\.rs)$ )
        | [._-](tests?|spec|cy)\.\w+(\.snap)?$ | [a-z]Tests?\.(java|kt|cs|swift|php|scala)$""",
    re.VERBOSE,
)


def is_test_path(path: str) -> bool:
    """A test file, or a fixture of one."""
    return bool(_TEST_PATH.search(path))
