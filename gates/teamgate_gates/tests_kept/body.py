"""What running a test's body would check, with the helpers that it calls."""

import re
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from teamgate_gates import syntax
from teamgate_gates.syntax import first, parts, text
from teamgate_gates.tests_kept import assertions, flow
from teamgate_gates.tests_kept.flow import Reach
from teamgate_gates.tests_kept.model import Suite, Test

MAX_HELPER_DEPTH = 8
SKIP = re.compile(
    r"(pytest\.)?(skip|xfail|importorskip)|(\w+\.)?(skipTest|SkipTest|Skip|Skipf|SkipNow)|\.(skipTest|Skipf?|SkipNow)"
    r"|pytest\.(exit|skip\.Exception|mark\.(skip|xfail))|(this|t|test|ctx|context)\.(skip|todo|fixme)|pending"
)
EXIT = re.compile(r"(sys\.|(std\.)?process\.)?exit|quit|os\._?[eE]xit|runtime\.Goexit|SystemExit")
_BINDINGS = (
    *(
        "assignment",
        "variable_declarator",
        "short_var_declaration",
        "var_spec",
        "const_spec",
        "let_declaration",
    ),
)
_SELF = ("self", "cls", "this")
_NOT_A_HELPER = re.compile(
    r"(self|cls)\.(addCleanup|id|subTest|setUp|tearDown)|(e?print(ln)?|dbg|vec|format|todo)!"
)
_COMMON = {
    "self",
    "const",
    "let",
    "var",
    "await",
    "assert",
    "if",
    "for",
    "in",
    "range",
    "with",
    "as",
    "t",
    "mut",
}
_WORDS = ("identifier", "property_identifier", "field_identifier", "type_identifier")
_LITERALS = re.compile(
    r"\w*(literal|string_content|string_fragment|literal_content)|integer|float|number|true|false"
)


@dataclass
class Body:
    checks: int = 0  # assertions that can run and can fail
    certain: int = 0  # those of them that no condition guards
    trivial: int = 0
    skips: list[str] = field(default_factory=list)  # obstacles that hold for its callers too
    obstacles: list[str] = field(default_factory=list)
    calls: set[str] = field(default_factory=set)  # of anything but assertions and helpers
    delegates: set[str] = field(default_factory=set)  # test code out of sight, which may well assert
    words: set[str] = field(default_factory=set)
    literals: list[str] = field(default_factory=list)
    cases: list[Node] | None = None


class Reader:
    """Reads the bodies on one side of a change, each once."""

    def __init__(self, suites: Sequence[Suite]) -> None:
        self._shared = {name: suite for suite in suites for name in suite.helpers}
        self._read: dict[Node, Body] = {}
        self._depth = 0

    def read(self, suite: Suite, node: Node | None) -> Body:
        if node is None or self._depth > MAX_HELPER_DEPTH:
            return Body()
        if node not in self._read:
            self._read[node] = Body()  # What a helper that calls itself finds.
            self._depth += 1
            self._read[node] = _Scan(self, suite, node).run()
            self._depth -= 1
        return self._read[node]

    def obstacles(self, suite: Suite, test: Test) -> list[str]:
        body, setups = self.read(suite, test.body), (self.read(suite, node) for node in test.setups)
        return [
            *test.obstacles,
            *body.obstacles,
            *sorted({skip for each in (body, *setups) for skip in each.skips}),
        ]

    def helpers(self, suite: Suite, name: str) -> list[Body]:
        owner, _, last = name.removesuffix("!").rpartition(".")
        is_borrowed = (owner or last) in suite.borrowed or (suite.path.endswith(".go") and not owner)
        is_own = last in suite.helpers and (not owner or owner in (*_SELF, "s", "suite", "super"))
        home = suite if is_own else self._shared.get(last) if is_borrowed or owner in _SELF else None
        return [self.read(home, node) for node in home.helpers[last]] if home else []


class _Scan:
    def __init__(self, reader: Reader, suite: Suite, root: Node) -> None:
        self.reader, self.suite, self.root, self.body = reader, suite, root, Body()
        self.constants = ChainMap({}, suite.constants)
        self.subtests = {
            test.body for test in suite.tests if root.start_byte < test.node.start_byte < root.end_byte
        }
        self.subtest_end = self.last_check = -1
        self.jumps: list[tuple[int, str]] = []  # where each ends, and the obstacle if a check follows
        self.names: set[str] = set()  # that it reads
        self.vocabulary: set[str] = set(_COMMON)

    def run(self) -> Body:
        body = self.body
        for node, reach in flow.walk(self.root, self.constants, _is_docstring):
            if node in self.subtests:
                self.subtest_end = max(self.subtest_end, node.end_byte)
            if reach.barrier == flow.TOO_DEEP:
                body.skips.append(reach.barrier)
            if node.named_child_count == 0 and node.type not in flow.JUMPS and node.type != "yield":
                self._leaf(node)
            else:
                self._branch(node, reach)
        body.obstacles += (obstacle for end, obstacle in self.jumps if end <= self.last_check)
        body.words -= self.vocabulary
        if (
            not body.calls
            and not body.delegates
            and self.names <= {*self.constants.maps[0], *self.vocabulary}
        ):
            body.trivial, body.checks = body.trivial + body.checks, 0  # It only looks at its own literals.
        return body

    def _leaf(self, node: Node) -> None:
        if node.type in _WORDS or node.type.startswith("shorthand_property"):
            self.body.words.add(name := text(node))
            self.names.add(name)
        elif _LITERALS.fullmatch(node.type):
            self.body.words.add(text(node))
            self.body.literals.append(text(node))

    def _branch(self, node: Node, reach: Reach) -> None:
        kind = node.type
        is_own = node.start_byte >= self.subtest_end  # A named subtest answers for its own obstacles.
        name = flow.callee(node) if kind in flow.CALLS else ""
        stop = text(first(node)).partition("(")[0] if kind == "raise_statement" else name
        if SKIP.fullmatch(stop) or EXIT.fullmatch(stop):
            if is_own and not reach.barrier and not _declares_test(node) and not _exits_inside(stop, reach):
                condition = "".join(f" if `{each}`" for each in reach.conditions)
                self.body.skips.append(f"is cut short by `{stop.rpartition('.')[2]}`{condition}")
        elif kind in (*_BINDINGS, "assignment_expression") and flow.stubs_assertion(node):
            self.body.skips.append("has its assertion replaced by a stub")
        elif kind in _BINDINGS:
            if value := syntax.field(node, "right", "value"):
                self.constants[text(syntax.field(node, "left", "name", "pattern"))] = value
        elif kind in flow.JUMPS or kind == "yield":
            if is_own and not reach.nested and not reach.barrier:
                self._jump(node, reach)
        elif kind == "for_statement" and self._runs_cases(node):
            if (rows := flow.rows(flow.looped(node), self.constants)) is not None:
                self.body.cases = (self.body.cases or []) + rows
        else:
            self._call(node, name, reach, is_own)

    def _runs_cases(self, loop: Node) -> bool:
        """Go's tables of structs are cases also without subtests."""
        if re.search(r"\.(Run|subTest)\(", text(loop)):
            return True
        rows = flow.rows(flow.looped(loop), self.constants) if self.suite.path.endswith(".go") else None
        return bool(rows and text(rows[0]).startswith("{") and re.search(r"\bt\.(Error|Fatal)", text(loop)))

    def _jump(self, node: Node, reach: Reach) -> None:
        if node.type == "yield":
            self.body.obstacles.append("is a generator, so its body never runs")
        elif node.parent and (not reach.conditions or self.last_check < node.parent.start_byte):
            how = "can leave" if reach.conditions else "leaves"
            self.jumps.append((node.end_byte, f"{how} early, before an assertion"))

    def _call(self, node: Node, name: str, reach: Reach, is_own: bool) -> None:
        body, checks, certain = self.body, 0, 0
        arguments = [
            text(each) for each in parts(syntax.field(node, "arguments")) if each.type == "identifier"
        ]
        called = self.reader.helpers(self.suite, name) if name else []
        for helper in (
            *called,
            *(each for word in arguments for each in self.reader.helpers(self.suite, word)),
        ):
            checks, certain = checks + helper.checks, certain + helper.certain
            body.skips += helper.skips[:20] if is_own and not reach.barrier else ()
            body.calls |= helper.calls
            body.delegates |= helper.delegates
            body.words |= helper.words
        if called:
            pass
        elif assertions.fails(node, name):
            if not reach.nested or name:  # What a stub raises is input to the test, and no check.
                checks, certain, reach = 1, 1, reach._replace(conditions=reach.conditions[1:])
            self.vocabulary.update(name.strip("!").split("."))
        elif assertions.asserts(node, name):
            trivial = assertions.is_trivial(node, name)
            checks, certain, body.trivial = (
                checks + (not trivial),
                certain + (not trivial),
                body.trivial + trivial,
            )
            if trivial or assertions.is_plain(name):
                self.vocabulary.update(name.strip("!").split("."))
        elif name.startswith(".") and text(node).startswith("expect"):
            self.vocabulary.update(("to", "be", "not", name[1:]))
        elif name and not reach.barrier:
            body.calls.add(name.rpartition(".")[2])
            if self._is_delegate(name, arguments):
                body.delegates.add(name)
        if checks and reach.barrier in (flow.DEAD, flow.SWALLOWED) and is_own:
            body.obstacles.append(f"has an assertion that {reach.barrier}")
        if checks and not reach.barrier:
            body.checks += checks
            body.certain += 0 if reach.conditions else certain
            self.last_check = node.start_byte

    def _is_delegate(self, name: str, arguments: list[str]) -> bool:
        owner = name.partition(".")[0].removesuffix("!")
        is_method = owner in _SELF and name.count(".") == 1
        is_given_t = arguments[:1] == ["t"] and not name.endswith(".New")
        is_ours = owner in self.suite.borrowed or name.endswith("!") or is_method or is_given_t
        return is_ours and not _NOT_A_HELPER.fullmatch(name)


def words(node: Node) -> set[str]:
    return set(re.findall(r"\w+", text(node))) - _COMMON


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and node.children[0].type == "string"


def _declares_test(call: Node) -> bool:
    """`t.skip("name", callback)` adds a skipped test. It does not stop this one."""
    return any(argument.type in flow.FUNCTIONS for argument in parts(syntax.field(call, "arguments")))


def _exits_inside(name: str, reach: Reach) -> bool:
    """Tests of command-line programs often define one that exits."""
    return reach.nested and bool(EXIT.fullmatch(name))
