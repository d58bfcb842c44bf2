"""Tests as `go test` finds them."""

import posixpath
import re

from tree_sitter import Node

from teamgate_gates.syntax import field, line, parts, text
from teamgate_gates.tests_kept import flow
from teamgate_gates.tests_kept.model import Side, Suite, Test

_TEST = re.compile(r"(Test|Fuzz|Example)(?![a-z])\w*")
_PLATFORM = re.compile(
    r"_(aix|android|darwin|dragonfly|\w+bsd|illumos|ios|js|linux|plan9|solaris|wasip1|windows|zos"
    r"|386|amd64|arm(64)?|loong64|mips\w*|ppc64(le)?|riscv64|s390x|wasm)_test\.go$"
)


def read(suite: Suite, side: Side) -> None:
    if not suite.path.endswith("_test.go"):
        return
    obstacles, top = _file_obstacles(suite, side), parts(suite.root)
    specs = (spec for each in top if each.type == "var_declaration" for spec in parts(each))
    suite.constants |= {text(field(spec, "name")): value for spec in specs if (value := field(spec, "value"))}
    setups = [
        body
        for each in top
        if text(field(each, "name")).startswith("Setup") and (body := field(each, "body"))
    ]
    for node in top:
        name, body = text(field(node, "name")), field(node, "body")
        if body is None:
            continue
        if name in ("TestMain", "init"):
            _check_entry(suite, name, body)
        elif _TEST.fullmatch(name):
            receiver = tuple(re.findall(r"\w+", text(field(node, "receiver")))[-1:])
            own = obstacles + _own_obstacles(suite, node, name, receiver)
            suite.tests.append(Test(receiver, name, node, body, own, setups if receiver else []))
            _add_subtests(suite, body, (*receiver, name), own)
        else:
            suite.add_helper((), name, node, body)


def _file_obstacles(suite: Suite, side: Side) -> list[str]:
    comments = (text(node) for node in suite.root.named_children if node.type == "comment")
    tags = [
        f"is built only with `{each.strip()}`" for each in comments if re.match(r"//(go:| ?\+)build ", each)
    ]
    if platform := _PLATFORM.search(suite.path):
        tags.append(f"is built only for {platform[1]}")
    if re.search(r"(^|/)([._]|(testdata|vendor)/)", suite.path):
        tags.append("is in a file that go test ignores")
    folder = posixpath.dirname(suite.path)
    if folder and side.blob("go.mod") and side.blob(f"{folder}/go.mod") and not side.blob("go.work"):
        tags.append("is in a module of its own, which go test does not enter")
    return tags


def _own_obstacles(suite: Suite, node: Node, name: str, receiver: tuple[str, ...]) -> list[str]:
    if name.startswith("Example"):
        has_output = re.search(r"(?i)//\s*(unordered )?output:", text(node))
        return [] if has_output else ["has no `Output:` comment, so it does not run"]
    if receiver and parts(field(node, "parameters")):
        return ["is a method, so go test does not find it"]
    return []


def _check_entry(suite: Suite, name: str, body: Node) -> None:
    steps = [
        (node, reach) for node, reach in flow.walk(body, {}) if node.type in flow.CALLS and not reach.barrier
    ]
    runs = any(flow.callee(node).endswith((".Run", "TestMain", ".Main", ".RunMain")) for node, _ in steps)
    if name == "TestMain" and not runs:
        suite.spoilers.append(("This TestMain never runs the tests", line(body)))
    for node, _ in steps:
        if flow.compact(node) == "os.Exit(0)":
            suite.spoilers.append(("This reports success whatever the tests do", line(node)))


def _add_subtests(suite: Suite, body: Node, scope: tuple[str, ...], obstacles: list[str]) -> None:
    if ".Run(" not in text(body):
        return
    for node, _ in flow.walk(body, {}):
        arguments = parts(field(node, "arguments"))
        is_named = len(arguments) == 2 and arguments[0].type.endswith("string_literal")
        if is_named and flow.callee(node).endswith(".Run") and (inner := field(arguments[1], "body")):
            suite.tests.append(Test(scope, text(arguments[0]).strip('"`'), node, inner, obstacles))
