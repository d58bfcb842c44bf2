"""Tests as `cargo test` finds them."""

import posixpath
import re
from collections.abc import Iterator

from tree_sitter import Node

from teamgate_gates.paths import is_test_path
from teamgate_gates.syntax import field, first, line, parse, parts, text
from teamgate_gates.tests_kept import flow
from teamgate_gates.tests_kept.model import Side, Suite, Test

_TEST = re.compile(r"(\w+::)*(test|rstest|test_case|quickcheck|wasm_bindgen_test)\b")
_CRATE_ROOT = re.compile(
    r"(^|/)(lib|main|build)\.rs$|(^|/)(?<!src/)(tests|benches|examples)/[^/]+\.rs$|/bin/[^/]+$"
)


def read(suite: Suite, side: Side) -> None:
    if b"test" in (suite.root.text or b""):
        _read_module(suite, suite.root, (), _hooks(suite.path, side), is_test_path(suite.path))


def module_files(path: str, source: bytes) -> set[tuple[str, tuple[str, ...]]]:
    """The files that its `mod name;` lines may stand for, each with the conditions on that line."""
    if not re.search(rb"\bmod\s+\w+\s*;", source):
        return set()
    stem = path.removesuffix(".rs")
    folder = posixpath.dirname(path) if _CRATE_ROOT.search(path) or path.endswith("/mod.rs") else stem
    return set(_declared(parse("rust", source), folder, posixpath.dirname(path), ()))


def _declared(
    block: Node, folder: str, home: str, outer: tuple[str, ...]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    outer = (*outer, *_conditions(_inner_attributes(block)))
    for item, attributes in _items(block):
        if item.type == "mod_item" and folder.count("/") < 30:
            stem, conditions = (
                posixpath.join(folder, text(field(item, "name"))),
                (*outer, *_conditions(attributes)),
            )
            paths = [
                posixpath.join(home, each.split('"')[1])
                for each in attributes
                if re.match('path ?= ?"', each)
            ]
            if body := field(item, "body"):
                yield from _declared(body, stem, stem, conditions)
            else:
                yield from (
                    (posixpath.normpath(p), conditions) for p in paths or (f"{stem}.rs", f"{stem}/mod.rs")
                )


def _hooks(path: str, side: Side, depth: int = 0) -> list[str]:
    """What stands between this file and its crate's root."""
    if _CRATE_ROOT.search(path):
        is_run = not re.search(r"(^|/)(benches|examples)/[^/]+$|(^|/)build\.rs$", path)
        return [] if is_run else ["is in a target that cargo test does not run"]
    folder = posixpath.dirname(path.removesuffix("/mod.rs"))
    usual = (f"{folder}.rs", *(posixpath.join(folder, name) for name in ("lib.rs", "main.rs", "mod.rs")))
    named = posixpath.basename(path.removesuffix("/mod.rs")).removesuffix(".rs").encode()
    for parent in (*usual, *(each for each in side.paths if each.endswith(".rs"))) if depth < 20 else ():
        if parent != path and named in (source := side.read(parent)):
            for file, conditions in module_files(parent, source):
                if file == path:
                    return [*conditions, *_hooks(parent, side, depth + 1)]
    return ["is in a file that no `mod` line brings into the crate"]


def _read_module(suite: Suite, block: Node, scope: tuple[str, ...], outer: list[str], in_tests: bool) -> None:
    outer = outer + _conditions(_inner_attributes(block))
    for item, attributes in _items(block):
        name, body = text(field(item, "name")), field(item, "body")
        obstacles = outer + _conditions(attributes)
        for_tests = in_tests or "cfg(test)" in attributes or (item.type == "mod_item" and "test" in name)
        if item.type == "mod_item" and body and len(scope) < 20:
            _read_module(suite, body, (*scope, name), obstacles, for_tests)
        elif item.type == "function_item" and any(map(_TEST.match, attributes)):
            panics = any(each.startswith("should_panic") for each in attributes)
            if panics:
                obstacles.append("is expected to panic")
            suite.tests.append(Test(scope, name, item, body, obstacles, expects_panic=panics))
            suite.spoilers += (("This ends the whole test run", line(each)) for each in _exits(body))
        elif item.type == "function_item" and body and for_tests:
            suite.add_helper(scope, name, item, body)
        elif item.type == "macro_definition" and not re.search("assert|panic", text(item).partition("{")[2]):
            suite.helpers[name] = [item]  # A macro that checks nothing, whatever its name.
        elif item.type == "use_declaration" and re.search(
            r"\b(common|support|helpers?|test_?utils?)::", text(item)
        ):
            suite.borrowed.update(re.findall(r"\w+", text(item)))
        elif item.type == "mod_item" and in_tests:
            suite.borrowed.add(name)
        elif value := field(item, "value"):
            suite.constants[name] = value


def _exits(body: Node | None) -> Iterator[Node]:
    """One that is under a condition may be for a child process."""
    for node, reach in flow.walk(body, {}) if body and "exit" in text(body) else ():
        if reach == flow.Reach() and re.fullmatch(r"(std::)?process::exit\(0\)", text(node)):
            yield node


def _items(block: Node) -> Iterator[tuple[Node, list[str]]]:
    attributes: list[str] = []
    for node in parts(block):
        if node.type == "attribute_item":
            attributes.append(flow.compact(first(node)))
        else:
            yield node, attributes
            attributes = []


def _inner_attributes(block: Node) -> list[str]:
    return [flow.compact(first(node)) for node in parts(block) if node.type == "inner_attribute_item"]


def _conditions(attributes: list[str]) -> list[str]:
    stops = (
        each
        for each in attributes
        if re.match(r"ignore\b|cfg ?\(|cfg_attr.*\b(ignore|should_panic|cfg)\b", each)
    )
    return [f"is marked `#[{'ignore' if each[0] == 'i' else each}]`" for each in stops if each != "cfg(test)"]
