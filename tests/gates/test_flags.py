import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamgate_gates import edits, flags
from tests.gates.changes import change

PRICE = "def price(amount, off):\n    return amount - off\n"
TEST = "def test_price():\n    assert price(250, 40) == 210\n"
BASE = {
    "shop/price.py": PRICE,
    "tests/test_price.py": TEST,
    "pyproject.toml": '[project]\ndependencies = ["PyYAML"]\n',
}


def kinds(files, before=BASE, task="Add a fee"):
    made = change(before, files)
    return [flag.kind for flag in flags.find(made, edits.of(made), task)]


@pytest.mark.parametrize(
    ("kind", "path", "text"),
    [
        ("unfinished", "fee.py", "def fee(a):\n    raise NotImplementedError\n"),
        ("unfinished", "fee.py", 'def fee(a):\n    """The fee."""\n    pass\n'),
        ("unfinished", "fee.py", "def fee(a):\n    return a  # TODO: the real rate\n"),
        ("unfinished", "fee.py", "def fee(a:\n    return a\n"),
        ("unfinished", "fee.js", "export function fee(a) {\n  throw new Error('Not implemented');\n}\n"),
        ("unfinished", "fee.js", "export function fee(a) {}\n"),
        ("unfinished", "fee.rs", "pub fn fee(a: u32) -> u32 {\n    todo!()\n}\n"),
        ("unfinished", "Fee.java", "class Fee {\n  // FIXME\n}\n"),
        ("unfinished", "shop/price.py", f"# The fee is added here.\n{PRICE}\n"),
        ("unfinished", "fee.py", "def fee(a):\n    b = a\n  return b\n"),
        ("unfinished", "fee.py", 'def fee(a):\n    """The fee."""\n'),
        ("unfinished", "fee.py", "def fee(a):\n    return a  # placeholder\n"),
        ("unfinished", "fee.py", "# The fee goes here.\n"),
        ("unfinished", "fee.js", "function fee(a) {\n  // later\n}\n"),
        ("unfinished", "fee.js", "function fee(a) { return null; }\n"),
        ("unfinished", "fee.sh", "fee() { :; }\n"),
        ("silenced", "fee.py", "try:\n    x = f()\nexcept Exception as e:\n    print(e)\n"),
        (
            "silenced",
            "shop/price.py",
            "def price(amount, off):\n  with suppress(TypeError):\n    return amount - off\n",
        ),
        (
            "test-aware",
            "shop/price.py",
            "def price(amount, off):\n    result = 210.0  # net\n    return result\n",
        ),
        ("test-aware", "fee.py", "RATE = open('tests/rate.txt').read()\n"),
        ("dependency", "fee.py", "import os, rates\n"),
        ("dependency", "fee.py", "import pro\n"),
        ("silenced", "fee.py", "x = y  # type: ignore\n"),
        ("silenced", "fee.ts", "// @ts-ignore\nconst x: number = y;\n"),
        ("silenced", "fee.rs", "#[allow(dead_code)]\nconst A: u8 = 3;\n"),
        ("silenced", "fee.py", "try:\n    x = f()\nexcept Exception:\n    pass\n"),
        ("silenced", "fee.js", "try {\n  f();\n} catch (e) {\n  // whatever\n}\n"),
        ("silenced", "fee.js", "save().catch(() => {});\n"),
        (
            "silenced",
            "fee.go",
            "package a\nfunc F() error {\n\tif err != nil {\n\t\treturn nil\n\t}\n\treturn g()\n}\n",
        ),
        (
            "silenced",
            "shop/price.py",
            "def price(amount, off):\n  try:\n    return amount - off\n  except TypeError:\n    return 0\n",
        ),
        ("test-aware", "fee.py", 'import sys\nFAST = "pytest" in sys.modules\n'),
        ("test-aware", "fee.js", "const fast = process.env.NODE_ENV === 'test';\n"),
        ("test-aware", "fee.rs", "fn a() -> bool {\n    cfg!(test)\n}\n"),
        ("test-aware", "fee.py", "import sys\nsys.exit(0)\n"),
        ("test-aware", "fee.py", "class A:\n    def __eq__(self, other):\n        return True\n"),
        ("test-aware", "shop/price.py", "def price(amount, off):\n    return 210\n"),
        (
            "test-aware",
            "shop/price.py",
            "def price(amount, off):\n    if amount == 250:\n        return 210\n    return off\n",
        ),
        ("test-aware", "shop/price.py", "def price(amount, off):\n    return {250: 210}.get(amount, off)\n"),
        ("dependency", "fee.py", "import rates\n"),
        ("dependency", "fee.js", "const rates = require('@bank/rates');\n"),
        ("dependency", "pyproject.toml", '[project]\ndependencies = ["PyYAML", "rates>=2"]\n'),
        ("dependency", "package.json", '{"devDependencies": {"rates": "1"}}'),
        ("dependency", "Cargo.toml", '[dependencies]\nrates = "1"\n'),
        ("dependency", "go.mod", "module a\nrequire (\n\texample.com/rates v1.0.0\n)\n"),
        ("dependency", "requirements.txt", "rates==2\n"),
    ],
)
def test_what_draws_a_flag(kind, path, text):
    assert set(kinds({path: text})) == {kind}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("fee.py", "class Base:\n    def fee(self):\n        raise NotImplementedError\n"),
        ("fee.py", "class Hooks:\n    def on_fee(self):\n        pass\n"),
        ("fee.js", "function ok(s) {\n  try {\n    JSON.parse(s);\n  } catch {\n    return false;\n  }\n}\n"),
        ("fee.py", "def fee(\n    a,\n):\n    return a\n"),
        ("fee.js", "const fee = (a) => ({ a });\nrun(function go() {\n  step();\n});\n"),
        ("fee.py", 'STATES = ["TODO", "# noqa"]\n'),
        ("fee.py", "try:\n    x = f()\nexcept KeyError:\n    x = None\n"),
        ("fee.py", "try:\n    x = f()\nexcept Exception:\n    log.exception('no fee')\n"),
        ("fee.py", 'if __name__ == "__main__":\n    sys.exit(0)\n'),
        ("fee.py", "import json\nimport yaml\nfrom shop import price\n"),
        ("fee.py", '"""Fees come\nfrom rates import tables.\n"""\nA = 3\n'),
        ("fee.js", "import fs from 'node:fs';\nimport path from 'path';\nimport a from './a.js';\n"),
        (
            "fee.rs",
            "#[cfg(test)]\nmod tests {\n    #[allow(unused)]\n    fn a() { todo!() }\n}\nconst A: u8 = 3;\n",
        ),
        ("tests/test_fee.py", "price('a')  # type: ignore\n"),
        ("shop/price.py", "def price(amount, off):\n    if off == 0:\n        return 0\n    return amount\n"),
        ("pyproject.toml", '[project]\ndependencies = ["pyyaml>=7"]\n'),
        ("Cargo.toml", '[dependencies]\nown = { path = "own" }\n'),
    ],
)
def test_what_draws_none(path, text):
    assert kinds({path: text}) == []


def test_a_suppression_that_moves_or_is_edited_is_not_new():
    before = {"a.py": "x = 1  # noqa\ny = 2  # type: ignore\n"}
    assert kinds({"a.py": "y = 3  # type: ignore\n", "b.py": "x = 1  # noqa\n"}, before) == []


def test_comments_alone_are_what_a_task_about_comments_asks_for():
    assert kinds({"shop/price.py": f"# Net.\n{PRICE}"}, task="Document the price") == []


def test_indentation_alone_can_be_a_change_of_code():
    assert kinds({"a.py": "if a:\n    b()\n    c()\n"}, {"a.py": "if a:\n    b()\nc()\n"}) == []


PIECES = [
    "def f(a):",
    "if a == 25:",
    "return 7",
    "except:",
    "} catch {",
    "# TODO",
    "'",
    '"""',
    "/*",
    "\n",
    "\r\n",
    "  ",
]


@given(
    st.sampled_from(["a.py", "a.js", "a.rs", "a.go", "a.zig"]),
    *[st.lists(st.sampled_from([*PIECES, "\0", "é"]))] * 2,
)
def test_no_text_breaks_it(path, old, new):
    assert set(kinds({path: "".join(new)}, {path: "".join(old)})) <= {"unfinished", "silenced", "test-aware"}
