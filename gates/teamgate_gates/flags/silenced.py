"""A new suppression of a check, or an error that is caught and dropped."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from teamgate_gates.change import Flag
from teamgate_gates.edits import Edit, new_lines
from teamgate_gates.flags import lines
from teamgate_gates.paths import is_product

_SUPPRESSION = re.compile(
    r"""\#\s*(\w+:\s*)?((?i:noqa)|nosec|NOSONAR)\b | ^\s*no\s+(strict|warnings)\s*;
      | \#\s*(type|pyright|ty|pyrefly|mypy):\s*(ignore|disable)
      | \b(pylint|rubocop|swiftlint):\s*disable | \bpragma:\s*no\s*cover | \bshellcheck\s+disable
      | \#\#\s*no\s+critic
      | \b(eslint|oxlint|tslint|stylelint)[-:]disable | @ts-(ignore|nocheck|expect-error)
      | \b(biome|deno-lint)-ignore
      | \b(istanbul|c8|v8)\s+ignore | \#!?\[(allow|expect)\( | //\s*(nolint|lint:ignore|NOLINT|NOSONAR)
      | @Suppress(Warnings)?\( | \#\s*pragma\s.*(warning\s*\(?\s*disable|diagnostic\s+ignored)
      | @(phpstan-ignore|psalm-suppress) | \bphpcs:(ignore|disable)""",
    re.VERBOSE,
)
_DROPPED = re.compile(
    r"""\bsuppress\((Base)?Exception\b | \b(simplefilter|filterwarnings)\(.ignore.\)
      | \.catch\(\s*(\(\w*\)|\w+)\s*=>\s*(\{\s*\}|null|undefined|0|false)\s*\) | \brescue\s+nil\b
      | ^\s*_\s*=\s*(err|recover\(\))""",
    re.VERBOSE,
)
_FALLS_BACK = re.compile(r"\bsuppress\(|\|\| *(true|:)\s*$|\.unwrap_or(_default\(|\((0|\"\"))")
_CARRIES_ON = re.compile(r"return \w+|print\(.*")
_HANDLER = re.compile(r"^\s*(except\b[^:]*:|rescue\b.*)|\bcatch\b\s*(\([^)]*\))?\s*\{|\bif err != nil \{")
_CATCHES_ALL = re.compile(
    r"except\s*:|\b((Base|Runtime)?Exception|Throwable|StandardError)\b"
    r"|rescue\s*(=>.*)?$|catch\s*(\([\w.]+(: \w+)?\))?\s*\{"
)
_CONSTANT = r"""(-?[\d.]+|""|''|\[\]|\{\}|\(\)|None|null|undefined|nil|[Tt]rue|[Ff]alse|NaN)"""
_GIVES_UP = re.compile(rf"(pass|continue|break|\.\.\.|(return|\w+ =)?\s*({_CONSTANT},?\s*)*);?")


def find(edits: list[Edit]) -> Iterator[Flag]:
    product = [edit for edit in edits if is_product(edit.path)]
    for edit, number in lines.matching(product, _SUPPRESSION):
        if not _SUPPRESSION.search(edit.part(number, "string")):
            yield Flag("silenced", edit.path, "A check is switched off", lines.quote(edit, number))
    for edit, number in lines.matching(product, _DROPPED):
        if _DROPPED.search(edit.code(number)):
            yield Flag("silenced", edit.path, "An error is dropped", lines.quote(edit, number))
    for edit, number in lines.matching(product, _FALLS_BACK):
        if _FALLS_BACK.search(edit.code(number)) and _wraps_old_code(edit, number):
            yield Flag("silenced", edit.path, "An error is dropped", lines.quote(edit, number))
    for edit, number in new_lines(product):
        if _HANDLER.search(edit.lines[number][: lines.LONGEST]) and _swallows(edit, number):
            last = max([number, *lines.block(edit, number)])
            yield Flag("silenced", edit.path, "An error is dropped", lines.quote(edit, number, last))


def _swallows(edit: Edit, number: int) -> bool:
    """To expect one kind of error in new code is ordinary. To catch all, or to wrap old code, is not."""
    if not (handler := _HANDLER.search(code := edit.code(number))):
        return False
    inline = code[handler.end() :].partition("}")[0].strip()
    body = [inline, *(edit.code(each).strip() for each in lines.block(edit, number))]
    catches_all = _CATCHES_ALL.search(code)
    is_bare_python = catches_all and edit.path.endswith(".py")
    if not all(
        _GIVES_UP.fullmatch(line) or (is_bare_python and _CARRIES_ON.fullmatch(line)) for line in body
    ):
        return False
    if "err != nil" in code:
        return body[-1].endswith("nil") and _returns_an_error(edit, number)
    above = next((each for each in range(number - 1, -1, -1) if edit.code(each)), number)
    # Where a handler cannot name one kind of error, to answer a question with "no" is ordinary too.
    is_an_answer = body[-1].startswith("return false")
    return bool(catches_all and not is_an_answer) or _wraps_old_code(edit, above)


def _wraps_old_code(edit: Edit, number: int) -> bool:
    """Whether the line, or the one under it, was there before, as it is or nearly."""
    numbers = [number, *lines.block(edit, number, most=1)]
    line = edit.lines[number].strip()[: lines.LONGEST]
    return any(each not in edit.added for each in numbers) or bool(get_close_matches(line, edit.removed[:50]))


def _returns_an_error(edit: Edit, number: int) -> bool:
    function = lines.enclosing(edit, number)
    return bool(function and re.search(r"error\)? \{", edit.lines[function.line]))
