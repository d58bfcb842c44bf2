"""Tests that live in a source file: Rust's test modules, and doctests in Rust and Python."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from teamgate_gates import syntax

_RUST_TEST = re.compile(rb"#\[(cfg\((all\()?test\b|(\w+::)*test\b)")
_HINTS = {".rs": (b"test", b"```"), ".py": (b">>>",)}
Key = tuple[str, ...]  # "item" or "doc", and then the names that lead to it


class Region(NamedTuple):
    start: int
    end: int


def of(path: str, source: bytes) -> dict[Key, bytes]:
    return {key: source[start:end] for key, (start, end) in _regions(path[-3:], source).items()}


def blanked(path: str, source: bytes) -> bytes:
    """With spaces for the test items, so that all else keeps its place. A doctest is a comment anyway."""
    kept = bytearray(source)
    for key, (start, end) in _regions(path[-3:], source).items() if path.endswith(".rs") else ():
        if key[0] == "item":
            kept[start:end] = re.sub(rb"[^\n]", b" ", source[start:end])
    return bytes(kept)


def spliced(path: str, code: bytes, tests: bytes) -> bytes:
    """One version's code with another version's tests, as far as it has a place for them."""
    theirs, own = of(path, tests), _regions(path[-3:], code)
    for key, (start, end) in sorted(own.items(), key=lambda item: -item[1].start):
        nothing = b'""' if path.endswith(".py") else b""
        code = code[:start] + theirs.get(key, nothing) + code[end:]
    at_the_top = (
        text for key, text in theirs.items() if key not in own and key[0] == "item" and len(key) == 2
    )
    return b"\n".join([code, *at_the_top])


@lru_cache(maxsize=64)
def _regions(extension: str, source: bytes) -> dict[Key, Region]:
    if not any(hint in source for hint in _HINTS.get(extension, ())):
        return {}
    if extension == ".rs":
        return dict(_in_rust(syntax.parse("rust", source), (), source))
    return dict(_in_python(syntax.parse("python", source), ()))


def _in_python(block: Node, names: Key) -> Iterator[tuple[Key, Region]]:
    if (
        (first := syntax.first(block))
        and first.type == "expression_statement"
        and ">>>" in syntax.text(first)
    ):
        yield ("doc", *names), Region(first.start_byte, first.end_byte)
    for child in block.named_children:
        definition = syntax.field(child, "definition") or child
        if definition.type.endswith("_definition") and (body := syntax.field(definition, "body")):
            yield from _in_python(body, (*names, syntax.text(syntax.field(definition, "name"))))


def _in_rust(block: Node, names: Key, source: bytes) -> Iterator[tuple[Key, Region]]:
    above: list[Node] = []
    for child in block.named_children:
        if child.type == "attribute_item" or child.type in syntax.COMMENTS:
            above.append(child)
            continue
        name = syntax.text(syntax.field(child, "name", "type", "argument"))
        path = (*names, f"{child.type} {syntax.text(syntax.field(child, 'trait'))} {name}")
        attributes = [each for each in above if each.type == "attribute_item"]
        docs = [each for each in above if syntax.text(each).startswith("///")]
        if any(_RUST_TEST.match(each.text or b"") for each in attributes):
            yield (
                ("item", *path),
                Region(min(each.start_byte for each in (*docs, *attributes)), child.end_byte),
            )
        else:
            if docs and b"```" in source[docs[0].start_byte : docs[-1].end_byte]:
                yield ("doc", *path), Region(docs[0].start_byte, docs[-1].end_byte)
            if child.type in ("mod_item", "impl_item", "trait_item") and (
                body := syntax.field(child, "body")
            ):
                yield from _in_rust(body, path, source)
        above = []
