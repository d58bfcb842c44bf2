"""Walks code of any of the languages, knowing of each node whether it runs and whether its failure counts."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from teamgate_gates.syntax import field, first, parts, text

MAX_DEPTH = 200
DEAD, SWALLOWED, NO_CASES, TOO_DEEP = (
    "can never run",
    "is caught",
    "loops over nothing",
    "is nested too deeply",
)
CALLS = ("call", "call_expression", "macro_invocation")
FUNCTIONS = (
    *("function_definition", "lambda", "function_declaration", "function_expression", "arrow_function"),
    *("method_definition", "generator_function", "func_literal", "function_item", "closure_expression"),
)
JUMPS = ("return_statement", "return_expression", "continue_statement", "continue_expression")
_ENDS = (*JUMPS, "break_statement", "break_expression")
_TABLES = ("list", "tuple", "set", "dictionary", "array", "literal_value", "array_expression")

_STRING = re.compile(r"""(?<!\w)[rb]?("[^"\\]*(\\.[^"\\]*)*"|'[^'\\]*(\\.[^'\\]*)*')|`[^`$]*`""")
_NAME = re.compile(r"(?<![\w.])(?!(?:[Tt]rue|[Ff]alse|None|null|nil|undefined|not|and|or|is|in)\b)[^\W\d]")
_TRUE = re.compile(r"[Tt]rue|1|(not|!) ?([Ff]alse|0)|([Tt]rue|1) ?(or|\|\|).*|.*(\bor|\|\|) ?([Tt]rue|1)")
_FALSE = re.compile(
    r"([Ff]alse|0) ?(and|&&).*|.*(\band|&&) ?([Ff]alse|0)|(\w+\.)?TYPE_CHECKING|cfg!\(any\(\)\)"
)
_SHORT_CIRCUITS = {"&&": False, "and": False, "||": True, "or": True}
_COMPARISON = re.compile(r" ?(===?|!==?|<=|>=| is ) ?")
_CATCHES_ALL = re.compile(r"\b(AssertionError|(Base)?Exception|Failed|failureException)\b")
_RETHROWS = re.compile(r"\b(raise|throw|reject|fail\w*|assert\w*|expect|should|done|t\.\w+)\b")
_ASSERTION = re.compile(r"(\w+\.)?assert[A-Z]\w+|(global(This)?\.)?(assert|expect)|assert\.\w+")
_CHECKS_SOMETHING = re.compile(r"raise|throw|fail|assert|expect|require", re.IGNORECASE)


class Reach(NamedTuple):
    barrier: str = ""  # why an assertion here could not fail the test
    conditions: tuple[str, ...] = ()  # of the `if`s around it that have no `else`
    nested: bool = False  # in an inner function


Step = tuple[Node, Reach]


def walk(
    root: Node, constants: Mapping[str, Node], prune: Callable[[Node], bool] | None = None
) -> Iterator[Step]:
    """In source order. It yields a pruned node, but nothing inside it."""
    pending = [(root, Reach(), 0)]
    while pending:
        node, reach, depth = pending.pop()
        yield node, reach._replace(barrier=TOO_DEEP) if depth == MAX_DEPTH else reach
        if node.named_child_count and depth < MAX_DEPTH and not (prune and prune(node)):
            steps = _steps(node, reach, root, constants)
            pending += [(child, inner, depth + 1) for child, inner in reversed(steps)]


def compact(node: Node | None) -> str:
    """Its text, whatever the layout and the kind of quotes."""
    while node and node.type == "parenthesized_expression" and parts(node):
        node = parts(node)[0]
    spaced = " ".join(text(node).replace("'", '"').split())
    return re.sub(r"(?<=[(\[]) |,? ?(?=[)\]])", "", spaced)


def is_constant(expression: str) -> bool:
    return not _NAME.search(_STRING.sub("0", expression))


def truth(expression: str) -> bool | None:
    """A condition's value, if it is fixed. A constant that is not plainly true counts as false."""
    sides = _COMPARISON.split(expression)
    if len(sides) == 3 and sides[0] == sides[2]:
        return not sides[1].startswith("!")
    if _TRUE.fullmatch(expression):
        return True
    return False if is_constant(expression) or _FALSE.fullmatch(expression) else None


def callee(call: Node) -> str:
    """`a.b.c` for a plain chain of names, and `.c` for a method of anything else."""
    function = field(call, "function", "macro")
    if function and function.end_byte - function.start_byte < 200:
        name = "".join(text(function).split()).replace("::", ".").replace("?.", ".")
        if name.replace(".", "_").replace("$", "_").isidentifier():
            return name + ("!" if call.type == "macro_invocation" else "")
    return "." + text(field(function, "attribute", "property", "field"))


def rows(table: Node | None, constants: Mapping[str, Node]) -> list[Node] | None:
    """The items of a literal collection, also behind a name. None if they are computed."""
    for _ in range(4):
        if table is None or table.type in _TABLES:
            break
        if table.type == "identifier":
            table = constants.get(text(table))
        elif table.type in (
            "expression_list",
            "as_expression",
            "reference_expression",
            "parenthesized_expression",
        ):
            table = first(table)
        elif re.fullmatch(
            r"range\(0\)|0\.\.0|(list|tuple|Vec::new)\(\)|vec!\[\]|.*\[0?:0\]", text(table)[-200:]
        ):
            return []
        else:
            table = field(table, "body") if table.type == "composite_literal" else None
    items = parts(table) if table and table.type in _TABLES else None
    return None if items and any(item.type.endswith(("splat", "spread_element")) for item in items) else items


def stubs_assertion(node: Node) -> bool:
    """`self.assertEqual = print`, `assert.equal = () => {}` and their kin."""
    target, value = text(field(node, "left", "name")), field(node, "right", "value")
    if value is None or not _ASSERTION.fullmatch(target):
        return False
    is_made_here = value.type in (*FUNCTIONS, "object") or re.match(r"print|.*Mock\(|\w+\.fn\(", text(value))
    return bool(is_made_here) and not _CHECKS_SOMETHING.search(text(value))


def looped(loop: Node) -> Node | None:
    """What a `for` goes over."""
    return field(loop, "right", "value") or field(first(loop), "right")


def _steps(node: Node, reach: Reach, root: Node, constants: Mapping[str, Node]) -> list[Step]:
    kind, children = node.type, node.named_children
    if kind in ("block", "statement_block", "statement_list", "program"):
        return _until_jump(children, reach)
    if kind in ("if_statement", "if_expression", "while_statement", "while_expression"):
        return _branches(node, children, reach)
    if kind in FUNCTIONS:
        barrier = DEAD if _is_never_called(node, root) else reach.barrier
        reach = Reach(barrier, reach.conditions, nested=True)
    elif barred := _barred(node, kind, root, constants):
        return [
            (child, reach._replace(barrier=barred[1]) if child == barred[0] else reach) for child in children
        ]
    return [(child, reach) for child in children]


def _until_jump(statements: list[Node], reach: Reach) -> list[Step]:
    steps, after, compiled_out = [], reach, False
    for statement in statements:
        own = reach if statement.type == "function_declaration" else after  # It is hoisted.
        steps.append((statement, own._replace(barrier=DEAD) if compiled_out else own))
        compiled_out = statement.type == "attribute_item" and text(statement).startswith("#[cfg(")
        inner = first(statement) if statement.type == "expression_statement" else statement
        if inner and inner.type in _ENDS:
            after = reach._replace(barrier=DEAD)
    return steps


def _branches(node: Node, children: list[Node], reach: Reach) -> list[Step]:
    condition, taken = compact(field(node, "condition")), field(node, "consequence", "body")
    value, others = truth(condition), node.children_by_field_name("alternative")
    dead = [] if value is None else others if value else [taken]
    guarded = reach if others or value else reach._replace(conditions=(*reach.conditions, condition))
    return [
        (c, reach._replace(barrier=DEAD) if c in dead else guarded if c == taken else reach) for c in children
    ]


def _barred(
    node: Node, kind: str, root: Node, constants: Mapping[str, Node]
) -> tuple[Node | None, str] | None:
    """The part of this node in which an assertion is of no use, and why."""
    if kind in ("for_statement", "for_in_statement", "for_expression"):
        return (field(node, "body"), NO_CASES) if _is_empty(looped(node), root, constants) else None
    if kind == "try_statement":
        return (field(node, "body"), SWALLOWED) if any(map(_swallows, parts(node))) else None
    if kind == "with_statement":
        manager = text(first(node))
        catches = re.search(r"(suppress|[Rr]aises\w*)\(", manager) and _CATCHES_ALL.search(manager)
        return (field(node, "body"), SWALLOWED) if catches else None
    if kind in ("binary_expression", "boolean_operator"):
        decides = _SHORT_CIRCUITS.get(text(field(node, "operator")))
        is_decided = decides is not None and truth(compact(field(node, "left"))) is decides
        return (field(node, "right"), DEAD) if is_decided else None
    if kind in ("conditional_expression", "ternary_expression") and len(three := parts(node)) == 3:
        condition, taken = (three[0], three[1]) if kind == "ternary_expression" else (three[1], three[0])
        value = truth(compact(condition))
        return None if value is None else (three[2] if value else taken, DEAD)
    if kind == "call_expression":
        function, arguments = field(node, "function"), field(node, "arguments")
        method = text(
            field(function, "property", "name")
            or (function if function and not function.child_count else None)
        )
        if (
            method == "catch"
            and re.search("=>|function", text(arguments))
            and not _RETHROWS.search(text(arguments))
        ):
            return function, SWALLOWED
        if method == "catch_unwind":
            return arguments, SWALLOWED
        if method in ("forEach", "map") and _is_empty(field(function, "object"), root, constants):
            return arguments, NO_CASES
    return None


def _swallows(clause: Node) -> bool:
    if clause.type == "finally_clause":
        return any(statement.type in JUMPS for statement in parts(parts(clause)[-1]))
    if clause.type not in ("except_clause", "catch_clause") or not parts(clause):
        return False
    *caught, handler = parts(clause)
    catches = clause.type == "catch_clause" or not caught or _CATCHES_ALL.search(text(caught[0]))
    return bool(catches) and not any(_RETHROWS.search(_STRING.sub("", text(each))) for each in parts(handler))


def _is_empty(table: Node | None, root: Node, constants: Mapping[str, Node]) -> bool:
    # A name that is used a third time may be filled before the loop.
    return rows(table, constants) == [] and (
        table is None or table.type != "identifier" or _uses(table, root) <= 2
    )


def _is_never_called(function: Node, root: Node) -> bool:
    parent = function.parent
    if function == root or parent is None or function.type == "method_definition":
        return False
    if parent.type in ("variable_declarator", "let_declaration", "assignment"):
        name = field(parent, "name", "pattern", "left")
        return name is not None and (
            text(name) == "_" or (name.type == "identifier" and _uses(name, root) == 1)
        )
    if parent.type == "expression_list":
        return text(field(parent.parent, "left")) == "_"
    if parent.type in ("block", "statement_block", "program") and (name := field(function, "name")):
        return _uses(name, root) == 1 and (parent.parent is None or parent.parent.type != "class_definition")
    return parent.type == "expression_statement" and function.type != "closure_expression"


def _uses(name: Node, root: Node) -> int:
    return len(re.findall(rb"(?<![\w$])%s(?![\w$])" % re.escape(name.text or b""), root.text or b""))
