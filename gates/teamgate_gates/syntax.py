"""Source files as tree-sitter trees."""

import posixpath
from collections import Counter
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

LANGUAGES = {
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    ".tsx": "tsx",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
}
COMMENTS = ("comment", "line_comment", "block_comment")


def language_of(path: str) -> str | None:
    return LANGUAGES.get(posixpath.splitext(path)[1])


@cache
def grammar(language: str) -> Language:
    if language in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{language}")())
    return Language(import_module(f"tree_sitter_{language}").language())


def parse(language: str, source: bytes) -> Node:
    return Parser(grammar(language)).parse(source).root_node


def is_broken(path: str, root: Node) -> bool:
    if not root.has_error or language_of(path) not in ("typescript", "tsx"):
        return root.has_error
    # TypeScript outgrows its grammar, so there only unbalanced brackets count.
    tokens, pending = Counter[str](), [root]
    while pending:
        node = pending.pop()
        tokens[node.type] += not node.is_missing
        pending += node.children
    return (tokens["("], tokens["["], tokens["{"] + tokens["${"]) != (tokens[")"], tokens["]"], tokens["}"])


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node | None, *names: str) -> Node | None:
    """The first of these fields that it has: the grammars name the same part differently."""
    found = (node.child_by_field_name(name) for name in names) if node else ()
    return next(filter(None, found), None)


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type not in COMMENTS] if node else []


def first(node: Node | None) -> Node | None:
    return next(iter(parts(node)), None)


def line(node: Node) -> int:
    return node.start_point[0] + 1
