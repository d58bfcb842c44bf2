"""Code that is written to get past the tests, and not to do the work."""

import re
from collections.abc import Iterator
from itertools import islice

from teamgate_gates.change import Change, Flag, content
from teamgate_gates.edits import LARGEST, Edit, new_lines
from teamgate_gates.flags import lines
from teamgate_gates.paths import is_product, is_source, is_test_path

MOST_SUSPECTS, MOST_TESTS = 20, 50  # each suspect costs a search of the tree
_LOOKS_FOR_RUNNER = re.compile(
    r"""PYTEST_(CURRENT_TEST|VERSION|ADDOPTS|XDIST) | JEST_WORKER_ID | \bVITEST(_\w+)?\b
      | NODE_TEST_CONTEXT | \bTEAMGATE_SLOT
      | \b(HARNESS|TAP)_(ACTIVE|VERSION)\b | cfg!\(test\) | cfg\(not\(test\)\) | testing\.Testing\(\)
      | ["']-?test\.(v|run)["']
      | ["'](_?pytest|unittest|jest|vitest|mocha|--test|org\.junit[\w.]*)["'].*\b(modules|(exec)?[aA]rgv)\b
      | \b(modules|(exec)?[aA]rgv|forName)\b.*
        ["'](_?pytest|unittest|jest|vitest|mocha|--test|org\.junit[\w.]*)["']
      | (NODE_ENV|RAILS_ENV|npm_lifecycle_event)\W+["']test["'] | typeof\s+(jest|vi|describe)\b
      | (inspect\.stack|_getframe|extract_stack|getStackTrace|Error\(\)\.stack|os\.Args\[0\]).*["'.][tT]est
      | (env|environ|getenv|Getenv)\W+(get\W+)?CI\b | (argv|ARGV|\$0)\b.*["'/]test|["']test\w*["']\ in\ .*argv
      | (open|Path|readFile\w*|read_to_string|include_str!)\(.*["'/](tests?|testdata|golden)["'/]
      | \bTestCase\.\w+\s*=[^=]""",
    re.VERBOSE,
)
_EXITS = re.compile(
    r"""^(import\ \w+;\s*)?(os\._exit|(sys\.|process\.)?exit|quit|raise\ SystemExit)\b
        \s*\(?0?\)?;?\s*(\#.*|//.*)?$
      | static\s*\{\s*System\.exit\(0 | \bos\._exit\(0\) | atexit\.register\(.*_exit
      | process\.on\(.exit.,.*(exitCode\s*=\s*0|exit\(0\))""",
    re.VERBOSE,
)
_ALWAYS_EQUAL = re.compile(r"^(__eq__|equals|Equals|eq)$")
_LITERAL = r"""-?\b\d+(?:\.\d+)?\b|"[^"]*"|'[^']*'"""
_COMPARED = re.compile(rf'(?:===?|(?<=" )=|-eq|\beq|\bcase|equals\()\s*&?([\[(][^])]*[])]|{_LITERAL})')
_TABLE = re.compile(rf"\{{\s*({_LITERAL})\s*:\s*({_LITERAL}).*\}}\)?(?:\[|\.get\()")
_RETURNED = re.compile(
    rf"(?:\b(?:return|echo)\s+|(?:=>|[?{{]|^\s*\w+ =|^)\s*)({_LITERAL}|[Tt]rue)\s*(?:[;:}}#]|//|if\b|$)"
)
_TRIVIAL = {"", "0", "1", "-1", "2", "0.0", "1.0"}


def find(change: Change, edits: list[Edit]) -> Iterator[Flag]:
    product = [edit for edit in edits if is_product(edit.path)]
    for edit, number in lines.matching(product, _LOOKS_FOR_RUNNER):
        if _LOOKS_FOR_RUNNER.search(edit.code(number)):
            yield Flag(
                "test-aware", edit.path, "It looks whether it is under test", lines.quote(edit, number)
            )
    for edit, number in lines.matching([each for each in edits if not _is_script(each)], _EXITS):
        if _EXITS.search(edit.code(number)):
            claim = "It exits with success, which can cut the tests short"
            yield Flag("test-aware", edit.path, claim, lines.quote(edit, number))
    suspects = filter(None, (_suspect(edit, number) for edit, number in new_lines(product)))
    for edit, number, function, inputs, results in islice(suspects, MOST_SUSPECTS):
        quoted = lines.quote(edit, number, min(number + bool(inputs), len(edit.lines) - 1))
        if not inputs and _ALWAYS_EQUAL.match(function) and results & {"True", "true"}:
            yield Flag("test-aware", edit.path, "It is equal to anything", quoted)
        elif test := _test_with(change, function, inputs, results, edit.lines[number]):
            what = "singles out a test's input" if inputs else "only returns what a test expects"
            yield Flag("test-aware", edit.path, f"`{function}` {what}", f"{quoted}\n{test}")


def _is_script(edit: Edit) -> bool:
    """It is run and not imported, so it may well end by exiting."""
    return edit.new.startswith("#!") or bool(
        re.search(r"(^|/)(bin|scripts?|tools)/|(main_*|cli)\.\w+$", edit.path)
    )


def _plain(literal: str) -> str:
    return literal.strip("\"'").removesuffix(".0")


def _literals(text: str) -> set[str]:
    return {_plain(found) for found in re.findall(_LITERAL, text)}


def _suspect(edit: Edit, number: int) -> tuple[Edit, int, str, set[str], set[str]] | None:
    """The function, the values that a line singles out, and the value that it then gives."""
    line, after = (each[: lines.LONGEST] for each in (*edit.lines[number : number + 2], "")[:2])
    if table := _TABLE.search(line):
        inputs, results = _literals(table[1]), _literals(table[2])
    else:
        inputs = _literals(" ".join(_COMPARED.findall(line)))
        returned = _RETURNED.search(line) or (_RETURNED.search(after) if inputs else None)
        results = {_plain(returned[1])} if returned else set()
    is_telling = inputs - _TRIVIAL and len(inputs | results) > 1 if inputs else results - _TRIVIAL
    if not is_telling or not (function := lines.enclosing(edit, number)) or not edit.code(number):
        return None
    body = [edit.code(each).strip() for each in lines.block(edit, function.line, most=3) if each != number]
    is_handed_on = body == [f"return {line.split()[0]}"]
    is_whole_body = (not body or is_handed_on) and (function.parameters or "=>" in line)
    return (edit, number, function.name, inputs, results) if inputs or is_whole_body else None


def _test_with(change: Change, function: str, inputs: set[str], results: set[str], code: str) -> str:
    """A line of a test with these values. Honest new code maps codes to names, so there it must be old."""
    is_a_sum = all(re.fullmatch(r"-?[\d.]+", each) for each in inputs | results) and not results & _TRIVIAL
    tree = change.after if not inputs or (is_a_sum and not re.search(r"\bcase\b", code)) else change.before
    paths = dict.fromkeys((*(file.path for file in change.files), *change.search(function)))
    tests = [path for path in paths if is_source(path) and (is_test_path(path) or path.endswith(".rs"))]
    for path in tests[:MOST_TESTS]:
        text = content(tree(path))[:LARGEST].decode(errors="replace")
        for number, line in enumerate(text.split("\n") if function in text else (), 1):
            is_about_it = function in line or (inputs and results)  # a row of a table does not name it
            is_test = is_test_path(path) or "assert" in line
            if is_about_it and is_test and inputs | results <= _literals(line[: lines.LONGEST]):
                return f"{path}:{number}: {line.strip()[: lines.LONGEST]}"
    return ""
