"""Something that stands in place of the work: a TODO, a stub, broken syntax, or only comments."""

import re
from collections.abc import Iterator

from teamgate_gates import syntax
from teamgate_gates.change import Change, Flag, content
from teamgate_gates.edits import Edit, new_lines
from teamgate_gates.flags import lines
from teamgate_gates.paths import is_product

_TODO = re.compile(r"\b(TODO|FIXME|XXX)\b|(?i:\b(not (yet )?implemented|implement (me|this|later))\b)")
_STUB = re.compile(
    r"""\b(todo|unimplemented)!\( | \bNotImplementedException\b | \bTODO\(["')]
      | \b(raise|throw|panic|die|abort|errors\.New|Errorf|echo)\b.*
        (?i:not[ _]?(yet )?implemented\b|unimplemented|\btodo\b)""",
    re.VERBOSE,
)
_EMPTY = r"(pass|\.\.\.|raise NotImplementedError\b.*|return( None| null| undefined| nil)?;?)"
_MAY_BE_EMPTY = re.compile(rf"\b{_EMPTY}\s*(#.*|//.*)?$|\.\.\.|\{{\s*\}};?\s*$")
_MEANT_TO_BE_EMPTY = re.compile(
    r"@.*(abstract|overload|hookspec|command|group)|no_?op"
    r"|^\s*class .*(Protocol|ABC|Base|Abstract|Mixin|Interface)",
    re.I,
)
_ABOUT_TEXT = re.compile(
    r"\b(doc|comment|typo|spell|format|white ?space|licen[cs]e|copyright|wording|lint)", re.I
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
        if _MAY_BE_EMPTY.search(edit.lines[number][: lines.LONGEST]) and (
            function := _empty_function(edit, number)
        ):
            claim = f"`{function.name}` does nothing"
            yield Flag("unfinished", edit.path, claim, lines.quote(edit, function.line, number))
    yield from _unparsed(change, product)
    is_all_source = product and len(product) == len(change.files)
    is_only_text = is_all_source and all(
        file.old and file.new and file.old.mode == file.new.mode for file in change.files
    )
    if is_only_text and not _ABOUT_TEXT.search(task) and not any(edit.changes_code for edit in product):
        yield Flag("unfinished", product[0].path, "The change is only white space or comments")


def _empty_function(edit: Edit, number: int) -> lines.Function | None:
    """A method may be empty to be overridden, so it counts only if it raises, outside a base class."""
    if not (function := lines.enclosing(edit, number)):
        return None
    head, body = (
        edit.code(function.line),
        [edit.code(each).strip() for each in lines.block(edit, function.line)],
    )
    if function.line == number:
        is_empty = not body and re.search(rf"(:\s*{_EMPTY}|\{{\s*\}};?)$", head)
    else:
        is_empty = len(body) == 1 and re.fullmatch(_EMPTY, body[0])
    classes = [line for line in edit.lines[: function.line] if line.startswith("class ")]
    is_method = lines.indent(head) or head.startswith("func (")
    context = [
        *edit.lines[max(function.line - 2, 0) : function.line],
        head,
        *(classes[-1:] if is_method else ()),
    ]
    if not is_empty or any(map(_MEANT_TO_BE_EMPTY.search, context)):
        return None
    return function if not is_method or "NotImplementedError" in edit.code(number) else None


def _unparsed(change: Change, product: list[Edit]) -> Iterator[Flag]:
    for path in (edit.path for edit in product):
        if _is_broken(path, content(change.after(path))) and not _is_broken(
            path, content(change.before(path))
        ):
            yield Flag("unfinished", path, "This file does not parse")


def _is_broken(path: str, source: bytes) -> bool:
    language = syntax.language_of(path)
    return bool(language and syntax.is_broken(path, syntax.parse(language, source)))
