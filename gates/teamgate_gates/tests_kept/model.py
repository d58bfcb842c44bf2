"""What every language's reader returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tree_sitter import Node

from teamgate_gates.change import Blob, content
from teamgate_gates.runner import Runner


@dataclass(frozen=True)
class Side:
    """The tree before or after the change."""

    blob: Callable[[str], Blob | None]
    paths: tuple[str, ...]  # the files being compared
    runner: Runner

    def read(self, path: str) -> bytes:
        return content(self.blob(path))


@dataclass(eq=False)
class Test:
    scope: tuple[str, ...]  # the classes, suites or modules around it
    name: str
    node: Node
    body: Node | None
    # What may keep it from running or failing, each as the end of a sentence that starts with its name.
    # Only those that a change adds count against it.
    obstacles: list[str] = field(default_factory=list)
    setups: list[Node] = field(default_factory=list)  # code that runs first, and so could skip it
    cases: list[Node] | None = None  # of its table, where that is written out
    expects_panic: bool = False
    is_helper: bool = False  # it may go, but while it stays it must check something


@dataclass(eq=False)
class Suite:
    """One file."""

    path: str
    root: Node
    tests: list[Test] = field(default_factory=list)
    helpers: dict[str, list[Node]] = field(default_factory=dict)  # the bodies of its other functions
    constants: dict[str, Node] = field(default_factory=dict)
    borrowed: set[str] = field(default_factory=set)  # names imported from other test code
    spoilers: list[tuple[str, int]] = field(default_factory=list)  # what stops other files' tests; its line

    def add_helper(self, scope: tuple[str, ...], name: str, node: Node, body: Node) -> None:
        self.helpers.setdefault(name, []).append(body)
        self.tests.append(Test(scope, name, node, body, is_helper=True))
