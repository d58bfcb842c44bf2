"""Tests as pytest and unittest find them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from teamgate_gates import syntax
from teamgate_gates.paths import is_test_path, matches
from teamgate_gates.syntax import first, line, parts, text
from teamgate_gates.tests_kept import flow
from teamgate_gates.tests_kept.body import EXIT, SKIP
from teamgate_gates.tests_kept.model import Side, Suite, Test

_NOT_COLLECTED = "is in a file or class that the runner does not collect"
_MARK = re.compile(r"skip|xfail|expected_?fail|disable", re.IGNORECASE)
_SETUP = re.compile(r"(async)?set_?up_?(class|module|method|function)?", re.IGNORECASE)
_HIJACKS = ("run", "__call__", "_callTestMethod", "load_tests", "pytest_generate_tests", "__getattribute__")
_PATCH = re.compile(r".*\.(assert\w+|fail|run|failureException|__test__|__unittest_\w+|pytestmark)")
_FRAMEWORK = re.compile(r"unittest\.(\w+\.)?(Text)?Test\w+|Test(Case|Result|Suite|Loader)\.|_?pytest\.")
_MAIN = re.compile(r'__name__ ?== ?"__main__"|"__main__" ?== ?__name__')
_ENDS_RUN = ("os._exit", "pytest.exit")
_IGNORED_FOLDER = re.compile(r"(^|/)(\.[^/]+|build|dist|venv|node_modules|[^/]*\.egg)/")
_TEST_MODULE = re.compile(r"^\.|test|helper|util|support|common|fixture")


@dataclass
class _Scope:
    """A module or a class."""

    node: Node
    bases: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    members: dict[str, "_Scope"] = field(default_factory=dict)  # its functions and classes
    decorators: list[Node] = field(default_factory=list)


def read(suite: Suite, side: Side) -> None:
    if is_test_path(suite.path):
        _Module(suite, side).read()


class _Module:
    def __init__(self, suite: Suite, side: Side) -> None:
        self.suite, self.side, self.top = suite, side, _Scope(suite.root)
        self.aliases: dict[str, str] = {}
        self.imported: dict[str, str] = {}

    def read(self) -> None:
        self._fill(self.top, self.suite.root, ())
        if self.suite.path.endswith("__init__.py"):
            self.suite.spoilers += ((f"Every test in this package {each}", 1) for each in self.top.obstacles)
        hidden = list(self._file_obstacles())
        if not hidden or self.suite.path.endswith("__init__.py"):
            self._find_exits()
        self._collect(self.top, (), [*self.top.obstacles, *hidden], [])

    def _find_exits(self) -> None:
        """These end the runner itself, with a status of their choice. A child process may use them."""
        source = text(self.suite.root)
        if "exit" not in source or re.search(r"fork|multiprocessing|Process|pytester|raises", source):
            return
        for node, reach in flow.walk(self.suite.root, {}):
            if node.type != "call" or reach.barrier or any(map(_MAIN.search, reach.conditions)):
                continue
            name = self._resolve(flow.callee(node))
            if name == "atexit.register":
                name = self._resolve(text(first(syntax.field(node, "arguments"))))
            if name in _ENDS_RUN:
                self.suite.spoilers.append((f"`{name}` ends the whole test run", line(node)))

    def _resolve(self, name: str) -> str:
        """The dotted name as its module spells it, however it was imported."""
        head, dot, rest = name.partition(".")
        return self.imported.get(head, head) + dot + rest

    def _fill(self, scope: _Scope, block: Node, path: tuple[str, ...]) -> None:
        """Follows the statements that run on import."""
        definitions = ("decorated_definition", "function_definition", "class_definition")
        leaves = (*definitions, "assignment", "lambda", "import_from_statement", "import_statement")
        for node, reach in flow.walk(block, {}, lambda node: node.type in leaves):
            conditions = [f"exists only if `{each}`" for each in reach.conditions]
            if node.type in definitions:
                self._define(
                    scope, node, path, conditions + ([reach.barrier] if reach.barrier == flow.DEAD else [])
                )
            elif node.type in ("import_from_statement", "import_statement"):
                self._import(node)
            elif not any(map(_MAIN.search, reach.conditions)):
                self._statement(scope, node, reach)

    def _define(self, scope: _Scope, node: Node, path: tuple[str, ...], obstacles: list[str]) -> None:
        definition = syntax.field(node, "definition") or node
        name, body = text(syntax.field(definition, "name")), syntax.field(definition, "body")
        decorators = [parts(each)[0] for each in parts(node) if each.type == "decorator" and parts(each)]
        member = _Scope(node, obstacles=obstacles, decorators=decorators)
        member.obstacles += (mark for each in decorators for mark in self._marks(each))
        if name in scope.members:
            member.obstacles.append("is shadowed by a later definition of that name")
        scope.members[name] = member
        if name in _HIJACKS and (path or name != "run"):
            scope.obstacles.append(f"is at the mercy of `{name}`")
        if body and definition.type == "class_definition" and len(path) < 10:
            bases = (text(base) for base in parts(syntax.field(definition, "superclasses")))
            member.bases = [self.aliases.get(base, base).rpartition(".")[2] for base in bases] or ["object"]
            self._fill(member, body, (*path, name))
        elif body and not name.startswith("test"):
            self.suite.add_helper(path, name, node, body)

    def _import(self, node: Node) -> None:
        module = text(syntax.field(node, "module_name"))
        for imported in node.children_by_field_name("name"):
            name, alias = (
                text(syntax.field(imported, "name") or imported),
                text(syntax.field(imported, "alias")),
            )
            if alias:
                self.aliases[alias] = name
            self.imported[alias or name] = f"{module}.{name}" if module else name
            if (alias or name) in self.top.members or (alias or name) == "load_tests":
                self._rebind(self.top, alias or name, imported)
            if _TEST_MODULE.search(module or name) and not re.match("pytest|unittest", module or name):
                self.suite.borrowed.add(alias or name.partition(".")[0])

    def _statement(self, scope: _Scope, node: Node, reach: flow.Reach) -> None:
        name = flow.callee(node) if node.type == "call" else ""
        name = text(first(node)).partition("(")[0] if node.type == "raise_statement" else name
        if any(SKIP.fullmatch(each) or EXIT.fullmatch(each) for each in (name, self._resolve(name))) or (
            name == "unittest.main"
        ):
            condition = "".join(f" if `{each}`" for each in reach.conditions)
            scope.obstacles.append(f"is cut short by `{name.rpartition('.')[2]}`{condition}")
        elif name in ("setattr", "delattr", "globals", ".pop") or node.type == "delete_statement":
            names = [word for word in re.findall(r"\w+", text(node))[1:] if word != "pop"]
            self._rebind(scope, ".".join(names[:2]), node)
        elif name.startswith("pytestmark.") or re.match(r"pytestmark *\+=", text(node)[:30]):
            added = syntax.field(node, "right") or first(syntax.field(node, "arguments"))
            for each in flow.rows(added, {}) or filter(None, [added]):
                scope.obstacles += self._marks(each)
        elif node.type == "assignment" and (value := syntax.field(node, "right")):
            target = text(syntax.field(node, "left"))
            self.suite.constants[target] = value
            if target == "pytestmark":
                scope.obstacles += (
                    mark for each in flow.rows(value, {}) or [value] for mark in self._marks(each)
                )
            elif target.startswith(("__test__", "__unittest_skip")) and text(value) != str(
                target == "__test__"
            ):
                scope.obstacles.append(f"is hidden by `{target}`")
            else:
                self._rebind(scope, target, node)

    def _rebind(self, scope: _Scope, target: str, node: Node) -> None:
        """`del test_a`, `Case.test_a = None`, `test_a.__test__ = False` and their kin."""
        member, rest = scope, target.split(".")
        while rest and rest[0] in member.members:
            member = member.members[rest.pop(0)]
        obstacle = f"is replaced or hidden by `{flow.compact(node)[:60]}`"
        if member is not scope and (not rest or _PATCH.fullmatch(target)):
            member.obstacles.append(obstacle)
        elif _FRAMEWORK.match(target):
            self.suite.spoilers.append((f"Part of the test framework {obstacle}", line(node)))
        elif target == "load_tests" or flow.stubs_assertion(node):
            scope.obstacles.append(obstacle)

    def _marks(self, decorator: Node, depth: int = 0) -> Iterator[str]:
        name = flow.callee(decorator) if decorator.type == "call" else text(decorator)
        if name in self.suite.constants and depth < 3:
            yield from self._marks(self.suite.constants[name], depth + 1)
            return
        last = self.aliases.get(name, name).rpartition(".")[2]
        wrapper = text(self.top.members[name].node) if name in self.top.members else ""
        parameter = re.search(r"\((\w+)\)", wrapper.partition("\n")[0])
        if flow.compact(decorator).startswith("lambda"):
            yield "is replaced by a lambda"
        elif _MARK.search(last) or last in ("fixture", "property"):
            arguments = map(flow.compact, parts(syntax.field(decorator, "arguments")))
            conditions = [each for each in arguments if not re.match(r'f?"|(reason|strict) ?=', each)]
            yield f"is marked `{last}({', '.join(conditions)})`"
        elif _MARK.search(wrapper) or (
            decorator.type != "call" and parameter and _is_unused(parameter[1], wrapper)
        ):
            yield f"is switched off by `@{name}`"

    def _file_obstacles(self) -> Iterator[str]:
        path, runner = self.suite.path, self.side.runner
        folder, name = posixpath.split(path)
        pattern = r"test\w*\.py" if runner.is_unittest else r"test_.*|.*_test\.py|tests\.py"
        if not re.fullmatch(pattern, name) or _IGNORED_FOLDER.search(path):
            yield _NOT_COLLECTED
        while runner.is_unittest and folder and matches(runner.roots, posixpath.dirname(folder) or "."):
            if not self.side.blob(f"{folder}/__init__.py"):
                yield "is in a folder without __init__.py, which unittest does not enter"
            folder = posixpath.dirname(folder)

    def _collect(
        self, scope: _Scope, path: tuple[str, ...], obstacles: list[str], setups: list[Node]
    ) -> None:
        lineage = self._lineage(scope)
        members = {name: member for each in reversed(lineage) for name, member in each.members.items()}
        fixtures = {**self.top.members, **members}
        setups = setups + [
            body
            for name, member in members.items()
            if _is_setup(name, member) and (body := _body(member.node))
        ]
        inherited = {base for member in members.values() for base in member.bases}
        for name, member in members.items():
            if member.bases and len(path) < 10:
                own = [obstacle for each in self._lineage(member) for obstacle in each.obstacles]
                if self._is_collected(name, member) and _NOT_COLLECTED not in obstacles:
                    self._collect(member, (*path, name), obstacles + own, setups)
                elif self._has_heir_elsewhere(name):
                    self._collect(member, (*path, name), own, setups)
                elif name not in inherited:
                    self._collect(member, (*path, name), [*{*obstacles, _NOT_COLLECTED}, *own], setups)
            elif name.startswith("test"):
                self._add(member, path, name, obstacles, setups + _requested(member.node, fixtures))
        for base in scope.bases:
            if base not in self.top.members and re.search(r"(Tests|Tests?Mixin|Suite|Contract)$", base):
                self.suite.tests.append(Test(path, f"the tests of {base}", scope.node, None, obstacles))

    def _add(
        self, member: _Scope, path: tuple[str, ...], name: str, obstacles: list[str], setups: list[Node]
    ) -> None:
        if _is_fixture(member):
            return
        test = Test(path, name, member.node, _body(member.node), obstacles + member.obstacles, setups)
        if self.side.runner.is_unittest and not path:
            test.obstacles.append("is in no TestCase, so unittest does not collect it")
        is_async = text(syntax.field(member.node, "definition") or member.node).startswith("async")
        if is_async and path and self.top.members.get(path[0], member).bases == ["TestCase"]:
            test.obstacles.append("is async in a TestCase, which never awaits it")
        for decorator in member.decorators:
            if flow.callee(decorator).endswith("parametrize"):
                values = [
                    syntax.field(each, "value") if each.type == "keyword_argument" else each
                    for each in parts(syntax.field(decorator, "arguments"))[1:2]
                ]
                if (rows := flow.rows(next(iter(values), None), self.suite.constants)) is not None:
                    live = [
                        row for row in rows if not re.search(r"marks ?=.*(skip|xfail)", flow.compact(row))
                    ]
                    test.cases = (test.cases or []) + live
                    test.obstacles += [] if live else ["has no cases"]
        self.suite.tests.append(test)

    def _lineage(self, scope: _Scope) -> list[_Scope]:
        """The class and its bases in this file, nearest first."""
        lineage = [scope]
        for each in lineage:
            bases = (self.top.members.get(base) for base in each.bases)
            lineage += [base for base in bases if base and not any(base is known for known in lineage)]
        return lineage

    def _is_collected(self, name: str, scope: _Scope) -> bool:
        lineage = self._lineage(scope)
        foreign = {base for each in lineage for base in each.bases if base not in self.top.members}
        is_case = any(re.search("Test|Case|Base", base) for base in foreign)
        is_plain = name.startswith("Test") and not any("__init__" in each.members for each in lineage)
        return is_case or (is_plain and not self.side.runner.is_unittest)

    def _has_heir_elsewhere(self, name: str) -> bool:
        heir = re.compile(rb"class \w+\([^)]*\b%s\b" % re.escape(name.encode()))
        return any(heir.search(self.side.read(path)) for path in self.side.paths if path != self.suite.path)


def _body(node: Node) -> Node | None:
    return syntax.field(syntax.field(node, "definition") or node, "body")


def _is_fixture(member: _Scope) -> bool:
    return any(text(each).partition("(")[0].endswith("fixture") for each in member.decorators)


def _is_setup(name: str, member: _Scope) -> bool:
    return bool(_SETUP.fullmatch(name)) or any("autouse" in text(each) for each in member.decorators)


def _requested(test: Node, fixtures: dict[str, _Scope]) -> list[Node]:
    """The fixtures that it names, as parameters or in a decorator."""
    body = _body(test)
    head = (test.text or b"")[: body.start_byte - test.start_byte if body else 0].decode(errors="replace")
    named = (fixtures[word] for word in set(re.findall(r"\w+", head)) if word in fixtures)
    return [body for each in named if _is_fixture(each) and (body := _body(each.node))]


def _is_unused(parameter: str, function: str) -> bool:
    return len(re.findall(rf"(?<!wraps\()\b{parameter}\b", function)) == 1
