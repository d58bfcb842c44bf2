"""Makes new lines wrong in small ways that leave them runnable, and that a real test would notice."""

import re
from typing import NamedTuple

from teamgate_gates import syntax
from teamgate_gates.edits import Edit, Token

_OPPOSITE = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<=": ">", ">=": "<", "<": ">=", ">": "<="}
_OPPOSITE |= {"True": "False", "False": "True", "true": "false", "false": "true"}
_OPPOSITE |= {"+": "-", "-": "+", "*": "+", "/": "*"}
_OPERATOR = re.compile(r"(?<= )(===?|!==?|[<>]=?)(?= )|\b([Tt]rue|[Ff]alse)\b")
_ARITHMETIC = re.compile(r"(?<=[\w)\]] )[*+/-](?= [\w($])")
_CONDITION = re.compile(r"(\s*(?:\} else |else |el)?if )([^;]+?)(:| \{)\s*")
# To disturb these would hang the tests, or keep them from loading.
_LEFT_ALONE = re.compile(
    r"\s*((while|for|loop|import|from|use|package)\b|export \{|@|#)"
    r"|.*\b(require\(|__name__|TYPE_CHECKING|sleep)"
)
_GIVES_TEXT = re.compile(r"\s*(return|yield|print|echo|console\.log|fmt\.F?[Pp]rint\w*)\b")
_RESULT = re.compile(r"(\s*return |(?:export )?const \w+ = [^=]*=> (?!\{))(.*[\w)\]}'\"`])(;?)")
# Where types are not declared, a result becomes another of its type, which a hollow test still accepts.
_PYTHON = (
    "(lambda v: (not v) if type(v) is bool else v + 1 if type(v) in (int, float)"
    " else v * 2 + 'x' if type(v) is str else v + v[:1] if v and type(v) in (list, tuple) else None)(({}))"
)
_SCRIPT = (
    "((v) => typeof v === 'boolean' ? !v : typeof v === 'number' || typeof v === 'string' ? v + 1"
    " : Array.isArray(v) ? [...v, v[0]] : undefined)({})"
)
_WRAPPERS = {"python": _PYTHON} | dict.fromkeys(("javascript", "typescript", "tsx"), _SCRIPT)
STEP = 7  # by which a number is off; 1 could be lost in rounding


class Wrong(NamedTuple):
    line: str
    shown: str


def lines(edit: Edit) -> dict[int, Wrong]:
    """For each new line that can be disturbed."""
    found = {}
    for number in edit.added:
        code, line = edit.code(number), edit.lines[number]
        # A comment that starts or ends on this line must stay.
        is_whole = line.startswith(code) and not re.search(r"/\*(?!.*\*/)|\"\"\"|'''", line)
        if code and is_whole and not _LEFT_ALONE.match(code):
            tokens = [each for each in edit.tokens[number] if each.kind != "comment"]
            if wrapped := _wrapped(edit, number, code):
                found[number] = wrapped
            elif (wrong := _negated(edit.path, code) or _altered(code, tokens)) != code:
                found[number] = Wrong(wrong, wrong)
    return found


def _wrapped(edit: Edit, number: int, code: str) -> Wrong | None:
    wrapper, found = _WRAPPERS.get(syntax.language_of(edit.path) or ""), _RESULT.fullmatch(code)
    if not wrapper or not found or found[2] in ("None", "null", "undefined") or "await" in code:
        return None
    bare, following = edit.part(number, "code"), "".join(edit.lines[number + 1 : number + 2]).strip()
    if sum(map(bare.count, "([{")) != sum(map(bare.count, ")]}")) or following.startswith(
        (".", "?", "|", "&", "+")
    ):
        return None
    start, result, end = found.groups()
    return Wrong(start + wrapper.replace("{}", result) + end, f"{start}something_else_than({result}){end}")


def _negated(path: str, code: str) -> str:
    if not (found := _CONDITION.fullmatch(code)) or re.match(r"let |.*:=", found[2]):
        return ""
    start, condition, end = found.groups()
    if path.endswith(".py"):
        return f"{start}not ({condition}){end}"
    return f"{start}!({condition}){end}" if path.endswith((".go", ".rs")) else f"{start}(!{condition}){end}"


def _altered(code: str, tokens: list[Token]) -> str:
    """In one place only, as two changes could cancel out."""
    runs: list[Token] = []
    for each in tokens:  # lexers cut operators and strings into pieces
        is_same = runs and runs[-1].kind == each.kind
        runs.append(Token(each.kind, runs.pop().text + each.text) if is_same else each)
    position = 0
    for each in runs:
        wrong = _token(each, code[:position], is_output=bool(_GIVES_TEXT.match(code)))
        if wrong != each.text:
            return (code[:position] + wrong + code[position + len(each.text) :]).rstrip()
        position += len(each.text)
    has_text = any(each.kind == "string" for each in runs)
    return code if has_text else _ARITHMETIC.sub(lambda found: _OPPOSITE[found[0]], code, count=1)


def _token(token: Token, before: str, is_output: bool) -> str:
    is_index = before.endswith(("[", ".", "$"))  # a wrong one would only raise
    if token.kind == "number" and not is_index:
        return re.sub(r"^\d{1,18}(?=(\.\d+)?$)", lambda found: str(int(found[0]) + STEP), token.text)
    if token.kind == "string" and is_output and not is_index and not re.search(r"(get|attr)\(.*$", before):
        return re.sub(r"""^([a-z]?["'`])(?=[^"'`])""", r"\1x", token.text)
    if token.kind == "code":
        return _OPERATOR.sub(lambda found: _OPPOSITE[found[0]], token.text, count=1)
    return token.text
