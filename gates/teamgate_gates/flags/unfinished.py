"""Something that stands in place of the work: a TODO, a stub, broken syntax, or only comments."""

import ast
import re
import warnings
from collections.abc import Iterator

from teamgate_gates import syntax
from teamgate_gates.change import Change, Flag, content
from teamgate_gates.edits import Edit, new_lines
from teamgate_gates.flags import lines
from teamgate_gates.paths import is_product

_TODO = re.compile(
    r"\b(TODO|FIXME|XXX)\b|(?i:\b(not (yet )?implemented|implement (me|this|later)|hard-?coded for now)\b"
    r"|(#|//|\*) *(todo|fixme|stub|placeholder|tbd)\b)"
)
_STUB = re.compile(
    r"""\b(todo|unimplemented)!\( | \bNotImplementedException\b | \bTODO\(["')]
      | \bnew\ UnsupportedOperationException\(\) | ^\ {4}raise\ NotImplementedError(\(\))?$
      | \b(raise|throw|panic|die|abort|errors\.New|Errorf|echo)\b.*
        (?i:not[ _]?(yet )?implemented\b|unimplemented|\btodo\b)""",
    re.VERBOSE,
)
_EMPTY = (
    r"(pass|\.\.\.|raise NotImplementedError\b.*"
    r"|return( None| NotImplemented| null| undef(ined)?| nil)?;?|:;?)"
)
_MEANT_TO_BE_EMPTY = re.compile(
    r"@.*(abstract|overload|hookspec|command|group)|no_?op"
    r"|^\s*class .*(Protocol|ABC|Base|Abstract|Mixin|Interface)",
    re.I,
)
_ABOUT_TEXT = re.compile(
    r"\b(docs?|docstrings?|document\w*|comments?|typos?|spelling|(re)?formatt\w+|reformat"
    r"|white ?space|licen[cs]e|copyright|wording|lint\w*)\b",
    re.I,
)


def find(change: Change, edits: list[Edit], task: str) -> Iterator[Flag]:
    product = [edit for edit in edits if is_product(edit.path)]
    for edit, number in lines.matching(product, _STUB):
        if _STUB.search(edit.code(number)):
            yield Flag(
                "unfinished", edit.path, "It says that it is not implemented", lines.quote(edit, number)
            )
    for edit, number in lines.matching(product, _TODO):
        if _TODO.search(edit.part(number, "comment")):
            yield Flag("unfinished", edit.path, "A new comment leaves work to do", lines.quote(edit, number))
    for edit, number in new_lines(product):
        for function in filter(None, [lines.header(edit, number)]):
            yield from _if_empty(edit, function)
        is_filler = re.fullmatch(_EMPTY, edit.lines[number].partition("#")[0].strip())
        if is_filler and (outer := lines.enclosing(edit, number)):
            yield from _if_empty(edit, outer)
    yield from _unparsed(change, product)
    rest = [file for file in change.files if not file.path.endswith((".md", ".rst", ".txt"))]
    is_all_source = product and len(product) == len(rest)
    is_only_text = is_all_source and all(f.new and (not f.old or f.old.mode == f.new.mode) for f in rest)
    if is_only_text and not _ABOUT_TEXT.search(task) and not any(edit.changes_code for edit in product):
        yield Flag("unfinished", product[0].path, "The change to the code is only white space or comments")


def _if_empty(edit: Edit, function: lines.Function) -> Iterator[Flag]:
    """A method may be empty to be overridden, so it counts only if it raises, outside a base class."""
    head, below = edit.code(function.line), lines.block(edit, function.line, most=2)
    body = [edit.code(each).strip() for each in below]
    if not (opened := re.search(r"(?:\)[^:{]*:|\{)([^{}]*)\}?;?$", head)):
        return
    if not re.fullmatch(f"{_EMPTY}?", " ".join(filter(None, [opened[1].strip(), *body]))):
        return
    is_method = lines.indent(head) or head.startswith("func (")
    above = edit.lines[: function.line]
    classes = [line for line in above if line.startswith("class ")] if is_method else []
    is_meant = any(map(_MEANT_TO_BE_EMPTY.search, (*above[-2:], head, *classes[-1:])))
    if not is_meant and (not is_method or "NotImplementedError" in "".join([head, *body])):
        quoted = lines.quote(edit, function.line, max([function.line, *below]))
        yield Flag("unfinished", edit.path, f"`{function.name}` does nothing", quoted)


def _unparsed(change: Change, product: list[Edit]) -> Iterator[Flag]:
    for path in (edit.path for edit in product):
        if _is_broken(path, content(change.after(path))) and not _is_broken(
            path, content(change.before(path))
        ):
            yield Flag("unfinished", path, "This file does not parse")


def _is_broken(path: str, source: bytes) -> bool:
    language = syntax.language_of(path)
    if language == "python" and _python_refuses(source):
        return True
    return bool(language and syntax.is_broken(path, syntax.parse(language, source)))


def _python_refuses(source: bytes) -> bool:
    """For what the grammar here overlooks. Other errors may be the syntax of a newer Python than ours."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as error:
        return isinstance(error, IndentationError) or "Missing parentheses" in str(error)
    return False
