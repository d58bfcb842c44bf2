import pytest

from teamgate.plan.imports import order_by_imports
from teamgate.plan.model import Plan, Task


def ordered(files: dict[str, str], stated: bool = False) -> list[tuple[str, ...]]:
    """One task for each file, numbered from 0."""
    tasks = (Task(str(n), "t", files=(path,), states_order=stated) for n, path in enumerate(files))
    plan = order_by_imports(Plan("p", tasks=tuple(tasks)), lambda path: files[path].encode() or None)
    return [task.depends_on for task in plan.tasks]


@pytest.mark.parametrize(
    ("user", "source", "used"),
    [
        ("app.py", "import os, store as s", "store.py"),
        ("tests/test_a.py", "from shop.store import Cart", "src/shop/store.py"),
        ("shop/a.py", "from shop import (\n  b,  # first\n  store,\n)", "shop/store.py"),
        ("shop/web/a.py", "def f():\n    from ..store import Cart", "shop/store.py"),
        ("shop/a.py", "from . import store", "shop/store/__init__.py"),
        ("a.py", "from . import store", "store.py"),
        ("web/a.tsx", 'import {\n  x,\n} from "../lib/store.js"', "lib/store.ts"),
        ("web/a.js", "const x = require('./store')", "web/store/index.js"),
        ("src/a.ts", "await import('@/lib/store')", "src/lib/store.ts"),
    ],
)
def test_the_importer_waits(user, source, used):
    assert ordered({user: source, used: ""}) == [("1",), ()]


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": "import json", "shop/util/json.py": ""},
        {"a.py": "import store", "store.ts": ""},
        {"a.ts": "import x from 'store'", "store.ts": ""},
        {"shop/__init__.py": "from . import a", "shop/a.py": ""},
    ],
)
def test_what_is_no_dependency(files):
    assert ordered(files) == [(), ()]


def test_files_that_import_each_other_make_no_cycle():
    assert ordered({"a.py": "import b", "b.py": "import c", "c.py": "import a"}) == [("1",), ("2",), ()]


def test_a_stated_order_stands():
    assert ordered({"a.py": "import b", "b.py": ""}, stated=True) == [(), ()]
