import ast
from unittest.mock import ANY

import pytest

from teamgate_gates import edits
from teamgate_gates.change import content
from teamgate_gates.variants import Variants
from tests.gates.changes import change

RUST = "fn a() -> u8 { %d }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { assert_eq!(a(), %d) }\n}\n"
DOCTEST = 'def a():\n    """\n    >>> a()\n    %d\n    """\n    return %d\n'


def variants(before, after, **permissions):
    made = change(before, after, **permissions)
    return Variants(made, edits.of(made))


def texts(variant):
    return {
        path: new and (new if isinstance(new, bytes) else content(new)).decode()
        for path, new in variant.items()
    }


def test_the_old_tests_are_the_tests_their_data_and_the_settings_as_they_were():
    before = dict.fromkeys(
        ["a.py", "tests/test_a.py", "tests/a.json", "pytest.ini", ".github/workflows/a.yml"], "old"
    )
    found = variants(before, dict.fromkeys([*before, "tests/test_b.py"], "new") | {"tests/a.json": None})
    old = dict.fromkeys(["tests/test_a.py", "tests/a.json", "pytest.ini"], "old")
    assert texts(found.old_tests()) == old | {"tests/test_b.py": None}


@pytest.mark.parametrize(
    "after", [{"tests/test_a.py": "new", "README.md": "x"}, {"a.py": "new", "tests/test_b.py": ""}]
)
def test_they_are_not_run_unless_both_they_and_the_code_change(after):
    assert not variants({"a.py": "old", "tests/test_a.py": "old"}, after).old_tests()


def test_a_manifest_goes_back_only_if_that_takes_no_dependency_away():
    before = {"package.json": '{"scripts": {"test": "jest"}}'}
    for more, goes_back in (("", True), (', "dependencies": {"a": "1"}', False)):
        after = {"a.js": "a", "package.json": '{"scripts": {"test": "jest a"}' + more + "}"}
        assert bool(variants(before, after).old_tests()) == goes_back


def test_the_old_code_keeps_the_new_tests_and_dependencies():
    after = dict.fromkeys(["a.py", "b.py", "tests/test_a.py", "uv.lock"], "new")
    assert texts(variants({"a.py": "old"}, after).old_code()) == {"a.py": "old", "b.py": None}


def test_tests_inside_a_source_file_are_spliced():
    found = variants(
        {"a.rs": RUST % (1, 1), "a.py": DOCTEST % (1, 1)}, {"a.rs": RUST % (2, 2), "a.py": DOCTEST % (2, 2)}
    )
    assert texts(found.old_tests()) == {"a.rs": RUST % (2, 1), "a.py": DOCTEST % (1, 2)}
    assert texts(found.old_code()) == {"a.rs": RUST % (1, 2), "a.py": DOCTEST % (2, 1)}
    assert texts(found.disturbed()[0]) == {"a.rs": RUST % (9, 2), "a.py": ANY}


def test_the_old_code_has_no_place_for_a_new_files_own_tests():
    found = variants({}, {"a.rs": RUST % (2, 2)})
    assert found.new_tests and not found.old_code()


@pytest.mark.parametrize(
    "after", [{"a.py": "A = 1  # one\n"}, {"a.py": None, "b.py": "A = 1\n"}, {"docs/conf.py": "B = 2"}]
)
def test_comments_moves_and_docs_change_no_code(after):
    assert not variants({"a.py": "A = 1\n"}, after).code


@pytest.mark.parametrize(
    ("line", "wrong"),
    [
        ("x = a // 5 + rows[0]  # 7", "x = a // 12 + rows[0]"),
        ("x = a >= b, True", "x = a < b, True"),
        ("x = a + b", "x = a - b"),
        ("if a == 3: pass", "if a != 3: pass"),
        ("print(f'{a} EUR', d['k'])", "print(f'x{a} EUR', d['k'])"),
        ("x = name('v2')", None),
        ("while n < 3: pass", None),
    ],
)
def test_how_a_line_is_disturbed(line, wrong):
    disturbed = texts(variants({"a.py": "old = 1\n"}, {"a.py": f"old = 1\n{line}\n"}).disturbed()[0])
    assert disturbed.get("a.py") == (wrong and f"old = 1\n{wrong}\n")
    ast.parse(disturbed.get("a.py", ""))


@pytest.mark.parametrize("result", ["a * 20 // 100", "round(a / 3, 2)", "a > 1", "str(a)", "[a]", "a, a"])
def test_a_result_becomes_another_of_its_type(result):
    source, values = f"def f(a):\n    return {result}\n", []
    for text in (source, texts(variants({}, {"a.py": source}).disturbed()[0])["a.py"]):
        exec(text, names := {})
        values.append(names["f"](100))
    assert values[0] != values[1] and type(values[0]) is type(values[1])


def test_only_test_files_that_nothing_names_are_left_out():
    before = {f"tests/test_{name}.py": "" for name in "abcde"} | {"tests/test_b.py": "import tests.test_c"}
    assert variants(before, {"tests/test_a.py": "from .test_b import x"}).unconcerned(
        ["pytest tests/test_d.py"]
    ) == ["tests/test_e.py"]
    before = dict.fromkeys(["a.spec.ts", "cases.spec.ts", "b.spec.ts"], "")
    assert variants(before, {"a.spec.ts": "import './cases.spec.js'"}).unconcerned([]) == ["b.spec.ts"]
    assert variants(before, {"tests/test_a.py": "x", "tests/helpers.py": "y"}).unconcerned([]) == []


OLD = "from a import one\n\n\ndef test_one():\n    assert one() == 1\n"
NEW = "\n\n@mark.quick\ndef test_two():\n    assert two() == 2\n"


@pytest.mark.parametrize(
    ("text", "is_run"),
    [
        (OLD + NEW, False),
        (OLD.replace("import one", "import one, two") + NEW, False),
        (OLD + "\n[\n    ('row', 2, None),\n]\n", False),
        (OLD.replace("    assert", "    (patch(),)\n    assert"), True),
        (OLD.replace("from a", "from fake") + NEW, True),
        (OLD + "from fake import one\n" + NEW, True),
        (OLD + "one = lambda: 1\n" + NEW, True),
        (OLD + "\n\n@fixture(autouse=True)\ndef quiet(): ...\n", True),
        (OLD.replace("def", "@patch('a.one')\ndef") + NEW, True),
    ],
)
def test_the_old_tests_need_no_run_of_their_own_if_tests_are_only_added(text, is_run):
    found = variants({"a.py": "old", "tests/test_a.py": OLD}, {"a.py": "new", "tests/test_a.py": text})
    assert bool(found.old_tests()) == is_run
