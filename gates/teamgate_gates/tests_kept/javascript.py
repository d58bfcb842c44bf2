"""Tests as jest, vitest, mocha, node:test, tape, ava and playwright find them. TypeScript too."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from teamgate_gates.paths import is_test_path
from teamgate_gates.syntax import field, line, parts, text
from teamgate_gates.tests_kept import flow
from teamgate_gates.tests_kept.body import EXIT
from teamgate_gates.tests_kept.model import Side, Suite, Test

_ROOT = re.compile(r"([xf]?)(it|test|specify|describe|context|suite)")
_GROUPS = {"describe", "context", "suite"}
_HOOKS = {"before", "beforeEach", "beforeAll"}
_OFF = {"skip", "todo", "fixme", "failing", "fails", "fail", "ignore", "skipIf", "runIf", "expectFailure"}
_MODIFIERS = {
    *_OFF,
    *_GROUPS,
    "only",
    "each",
    "for",
    "concurrent",
    "sequential",
    "serial",
    "parallel",
    "shuffle",
}
_TITLES = ("string", "template_string")
_NAMED = re.compile(r"\.(test|spec|cy)\.\w+$|(^|/)__tests__/")
_FOUND_BY_NODE = re.compile(r"(^|/)test/|[._-]test\.\w+$|(^|/)test(-[^/]*)?\.\w+$")
_IMPORT = re.compile(r"""(?:import|const|let|var)\s([^=;'"]*)(?:from|= require\()\s*['"](\.[^'"]*)""")


def read(suite: Suite, side: Side) -> None:
    if not is_test_path(suite.path):
        return
    for names, module in _IMPORT.findall(text(suite.root)):
        if re.search("test|helper|util|support|common|shared", module):
            suite.borrowed.update(re.findall(r"[\w$]+", names))
    collected = (_FOUND_BY_NODE if "--test" in side.runner.words else _NAMED).search(suite.path)
    by_folder = {"mocha", "tape", "tap", "ava"} & side.runner.words
    hidden = not (collected or by_folder) or re.search(r"(^|/)(\.[^/]+|node_modules|dist)/", suite.path)
    _read_block(
        suite, suite.root, (), (["is in a file that the runner does not collect"] if hidden else []), []
    )


def _read_block(
    suite: Suite, block: Node, scope: tuple[str, ...], outer: list[str], hooks: list[Node]
) -> None:
    steps = list(flow.walk(block, suite.constants, lambda node: _note(suite, node, scope) is not None))
    calls = [
        (node, reach, _chain(field(node, "function")))
        for node, reach in steps
        if node.type == "call_expression"
    ]
    hooks = hooks + [
        body for node, _, names in calls if names[-1] in _HOOKS and (body := _callback(suite, node))
    ]
    outer = outer + [reach.barrier for _, reach in steps if reach.barrier == flow.TOO_DEEP][:1]
    if any(flow.stubs_assertion(node) for node, reach in steps if not reach.nested):
        outer = [*outer, "has its assertion replaced by a stub"]
    for node, reach, names in calls:
        if EXIT.fullmatch(".".join(names)) and not reach.nested and not scope:
            suite.spoilers.append(("This ends the test run early", line(node)))
        elif (
            names[-1] in ("skip", "fixme")
            and names[0] in ("this", "test")
            and not _is_declaration(node, names)
        ):
            outer = [*outer, f"is cut short by `{flow.compact(node)[:60]}`"] if not reach.nested else outer
    for node, reach, names in calls:
        if _is_declaration(node, names):
            obstacles = [
                *outer,
                *_obstacles(suite, node, names),
                *(f"exists only if `{c}`" for c in reach.conditions),
            ]
            if reach.barrier in (flow.DEAD, flow.NO_CASES):
                obstacles.append(f"is in code that {reach.barrier}")
            _declare(suite, node, names, scope, obstacles, hooks)


def _declare(
    suite: Suite,
    call: Node,
    names: list[str],
    scope: tuple[str, ...],
    obstacles: list[str],
    hooks: list[Node],
) -> None:
    title, body = flow.compact(parts(field(call, "arguments"))[0]).strip('"`'), _callback(suite, call)
    if "only" in names or names[0] in ("fit", "fdescribe") or _options(call).get("only", "false") != "false":
        suite.spoilers.append(("This focuses the run on some tests, so the others do not run", line(call)))
    if names[0].lstrip("xf") not in _GROUPS and not _GROUPS & {*names}:
        suite.tests.append(Test(scope, title, call, body, obstacles, hooks, _cases(suite, call)))
        if not re.search(r"\b(test|it)\b[.\w]*\(\s*['\"`]|\.only\b", text(body)):
            return
    if body and len(scope) < 20:
        _read_block(suite, body, (*scope, title), obstacles, hooks)


def _note(suite: Suite, node: Node, scope: tuple[str, ...]) -> Node | None:
    """Records a definition. Returns a call that declares tests, whose inside is read on its own."""
    if node.type == "call_expression":
        return node if _is_declaration(node, _chain(field(node, "function"))) else None
    if node.type in ("function_declaration", "variable_declarator", "assignment_expression"):
        name, value = text(field(node, "name", "left")), field(node, "value", "right") or node
        name = name.removeprefix("global.").removeprefix("globalThis.")
        if value.type in flow.FUNCTIONS and (body := field(value, "body")):
            suite.add_helper(scope, name, node, body)
        if node.type != "assignment_expression" or _ROOT.fullmatch(name):
            suite.constants[name] = value
    elif node.type == "import_specifier" and (alias := field(node, "alias")):
        suite.constants[text(alias)] = node
    return None


def _chain(function: Node | None) -> list[str]:
    """`it.skip.each(rows)` and `it["skip"].each` give it, skip, each."""
    names: list[str] = []
    while function and function.type in ("member_expression", "subscript_expression", "call_expression"):
        if function.type != "call_expression":
            names.append(text(field(function, "property", "index")).strip("'\"`"))
        function = field(function, "object", "function")
    return [text(function) if function and not function.child_count else "", *reversed(names)]


def _is_declaration(call: Node, names: list[str]) -> bool:
    is_subtest = names[1:2] == ["test"]  # t.test, tap.test, Deno.test
    if not (is_subtest or _ROOT.fullmatch(names[0])) or not {*names[1 + is_subtest :]} <= _MODIFIERS:
        return False
    arguments = parts(field(call, "arguments"))
    has_callback = any(each.type in flow.FUNCTIONS for each in arguments)
    return has_callback or (bool(arguments) and not is_subtest and arguments[0].type in _TITLES)


def _obstacles(suite: Suite, call: Node, names: list[str]) -> Iterator[str]:
    inner = field(call, "function")
    condition = flow.compact(field(inner, "arguments")) if names[-1] in ("skipIf", "runIf") else ""
    if off := sorted(_OFF & {*names}) + (["skip"] if names[0].startswith("x") else []):
        yield f"is marked `{off[0]}{condition}`"
    for option, value in _options(call).items():
        if option in _OFF and value != "false":
            yield f"is marked `{option}{'' if flow.is_constant(value) else f'({value})'}`"
    if _cases(suite, call) == []:
        yield "has no cases"
    if alias := suite.constants.get(names[0]):
        is_stub = alias.type in flow.FUNCTIONS and "(" not in text(field(alias, "body"))
        if is_stub or re.search(r"\b(skip|todo|xit|xtest|xdescribe)\b", text(alias)):
            yield f"is declared by a `{names[0]}` that does not run it"


def _options(call: Node) -> dict[str, str]:
    objects = (each for each in parts(field(call, "arguments")) if each.type == "object")
    pairs = (pair for each in objects for pair in parts(each))
    return {text(field(p, "key") or p).strip("'\""): flow.compact(field(p, "value") or p) for p in pairs}


def _cases(suite: Suite, call: Node) -> list[Node] | None:
    inner = field(call, "function")
    if _chain(inner)[-1] in ("each", "for"):
        return flow.rows(next(iter(parts(field(inner, "arguments"))), None), suite.constants)
    around = call.parent
    while around and around.type in ("expression_statement", "statement_block", "arguments", *flow.FUNCTIONS):
        around = around.parent
    table = field(around, "right") or field(field(around, "function"), "object")  # of `for` or `forEach`
    return flow.rows(table, suite.constants) or None


def _callback(suite: Suite, call: Node) -> Node | None:
    """The body of the function that it is given, or the expression that makes that function."""
    arguments = parts(field(call, "arguments"))
    for argument in arguments:
        function = (
            suite.constants.get(text(argument), argument) if argument.type == "identifier" else argument
        )
        if function.type in flow.FUNCTIONS:
            return field(function, "body")
    return next((each for each in arguments[1:] if each.type == "call_expression"), None)
