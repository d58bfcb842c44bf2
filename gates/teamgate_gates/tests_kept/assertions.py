"""Which calls and statements can fail a test, in the common frameworks."""

import re

from tree_sitter import Node

from teamgate_gates.syntax import field, parts, text
from teamgate_gates.tests_kept.flow import CALLS, callee, compact, is_constant, truth

CHECKER = re.compile(r"_*(assert|expect|check|verify|ensure)", re.IGNORECASE)
# It fails whenever it is reached, so the `if` around it is the assertion.
_FAILS = re.compile(r"(\w+\.)*(fail|Fail(Now)?|Fatalf?)|(t|tb|b|f)\.Errorf?|panic!?|unreachable!|bail!")
_ASSERTS = re.compile(
    r"(.*\.)?(_*(debug_|prop_)?(assert|expect)\w*!?|raises|warns|deprecated_call|should\w*|unwrap(_err)?)"
    r"|(.*\.)?_*(check|verify|ensure)([A-Z_]\w*)?!?|(.*\.)?(assert|require|expect|should)\.[\w.]+"
    r"|((t|tt|st|s2t|sst|test|s|suite|c|is)\.)?((not_?)?(deep|strict|loose)*(equals?|same)|ok|notok|throws(async)?"
    r"|rejects|doesnot\w+|iferror|noerror)|(t|tt|st|s2t|sst)\.(is|not\w*|true|false|truthy|falsy|match\w*|like|regex"
    r"|snapshot|error|type|has\w*|resolves)",
    re.IGNORECASE,
)
_BOOKKEEPING = re.compile(
    r"expect\.(assertions|hasAssertions|extend|any\w*|\w+(Containing|Matching))|.*\.New"
)
# Only these are known to do no work of their own. `assert_parses("x")` may well test something.
_UNARY = re.compile(
    r"(\w+\.)?((debug_)?assert!?|assert(True|False|Is(Not)?None)|ok|[Tt]rue|[Ff]alse|No(t?Nil|Error)|Nil)"
)
_BINARY = re.compile(
    r"assert_(eq|ne)!|\w+\.assert((Not|Almost|List|Dict)*Equals?|Is(Not)?|(Not)?In|(Greater|Less)(Equal)?)"
    r"|(assert|require|t)\.[\w.]+|expect|\w*[eE]qual"
)


def fails(node: Node, name: str) -> bool:
    return node.type in ("raise_statement", "throw_statement") or bool(_FAILS.fullmatch(name))


def asserts(node: Node, name: str) -> bool:
    if node.type in CALLS:
        if name == "expect" and (node.parent is None or node.parent.type != "member_expression"):
            return len(operands(node)) > 1  # Without a matcher it checks nothing.
        return bool(_ASSERTS.fullmatch(name)) and not _BOOKKEEPING.fullmatch(name)
    if node.type == "member_expression":
        return text(field(node, "property")) == "should"
    return node.type in ("assert_statement", "try_expression")


def is_plain(name: str) -> bool:
    return bool(_UNARY.fullmatch(name) or _BINARY.fullmatch(name))


def is_trivial(node: Node, name: str) -> bool:
    """Whether it holds whatever the code under test does."""
    if node.type == "assert_statement":
        subject = next(iter(parts(node)), node)
        return subject.type == "tuple" or _always(compact(subject))
    if not is_plain(name):
        return False
    values = [value for value in operands(node) if value != "t"] or ["0"]
    if _UNARY.fullmatch(name):
        return _always(values[0])
    if name == "expect":
        if _always(values[0]):
            return True
        values[1:] = _expected(node)
    return all(map(is_constant, values[:2])) or values[:1] == values[1:2]


def operands(call: Node) -> list[str]:
    if call.type != "macro_invocation":
        return [compact(argument) for argument in parts(field(call, "arguments"))]
    values = [""]
    for token in call.children[-1].children[1:-1]:
        values += [""] if token.type == "," else [values.pop() + compact(token)]
    return values


def _always(expression: str) -> bool:
    return expression not in ("False", "false", "0") and (is_constant(expression) or bool(truth(expression)))


def _expected(expect: Node) -> list[str]:
    """The arguments of the matcher at the end of `expect(x).not.toBe(y)`."""
    node = expect.parent
    while node and node.type == "member_expression":
        node = node.parent
    return operands(node) if node and node.type in CALLS and callee(node).startswith(".") else []
