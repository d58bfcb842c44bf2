"""What a source file defines, for a map of the code in a prompt."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from teamgate.redaction import redact
from teamgate_gates.syntax import field, language_of, line, parse, parts, text

MAX_SIGNATURE = 160
_WRAPPERS = {
    *("decorated_definition", "expression_statement", "export_statement", "ambient_declaration"),
    *("lexical_declaration", "variable_declaration", "type_declaration", "const_declaration"),
    *("var_declaration", "var_spec_list"),
}
_WITH_METHODS = {
    *("class_definition", "class_declaration", "abstract_class_declaration", "impl_item", "trait_item"),
}
_FUNCTIONS = {
    *("function_definition", "function_declaration", "generator_function_declaration", "function_item"),
    *("method_definition", "method_declaration", "function_signature_item", "abstract_method_signature"),
}
_OTHERS = {
    *("assignment", "variable_declarator", "interface_declaration", "type_alias_declaration"),
    *("enum_declaration", "type_spec", "type_alias", "const_spec", "var_spec", "struct_item", "enum_item"),
    *("union_item", "type_item", "const_item", "static_item", "macro_definition", "type_alias_statement"),
}
_VARIABLES = {"assignment", "const_spec", "var_spec", "const_item", "static_item"}


class Symbol(NamedTuple):
    name: str  # a method's own name, without its class
    line: int
    end_line: int
    signature: str
    is_outline: bool  # a class or a function, and neither a method nor a variable


def definitions(path: str, source: bytes) -> list[Symbol]:
    language = language_of(path)
    return list(_definitions(parse(language, source), top=True)) if language else []


def _definitions(scope: Node | None, *, top: bool) -> Iterator[Symbol]:
    pending = parts(scope)[::-1]
    while pending:
        node = pending.pop()
        if node.type in _WRAPPERS:
            pending += parts(node)[::-1]
        elif node.type in _FUNCTIONS or (top and node.type in _WITH_METHODS | _OTHERS):
            if (name := text(field(node, "name", "left"))).replace("$", "_").lstrip("#").isidentifier():
                yield Symbol(
                    name,
                    line(node),
                    node.end_point[0] + 1,
                    _signature(node),
                    top and node.type not in _VARIABLES,
                )
            if node.type in _WITH_METHODS:
                yield from _definitions(field(node, "body"), top=False)


def _signature(node: Node) -> str:
    body = field(node, "body") or field(field(node, "value"), "body")
    head = (
        (node.text or b"")[: body.start_byte - node.start_byte]
        if body
        else (node.text or b"").split(b"\n")[0]
    )
    return " ".join(redact(head.decode(errors="replace")).split()).rstrip(" :{")[:MAX_SIGNATURE]
