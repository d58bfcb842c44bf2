"""Makes new lines wrong in small ways that leave them runnable, and that a real test would notice."""

import re

from teamgate_gates.edits import Edit, Token

_OPPOSITE = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<=": ">", ">=": "<", "<": ">=", ">": "<="}
_OPPOSITE |= {"True": "False", "False": "True", "true": "false", "false": "true", "+": "-", "*": "+"}
_OPERATOR = re.compile(r"(?<= )(===?|!==?|[<>]=?)(?= )|\b([Tt]rue|[Ff]alse)\b")
_ARITHMETIC = re.compile(r"(?<=[\w)\]] )[*+](?= [\w(])")
_CONDITION = re.compile(r"(\s*(?:\} else |else |el)?if )([^;]+?)(:| \{)\s*")
# To disturb these would hang the tests, or keep them from loading.
_LEFT_ALONE = re.compile(
    r"\s*(while|for|loop|import|from|use|package|export \{|@|#)|.*\b(require\(|__name__|TYPE_CHECKING|sleep)"
)
_GIVES_TEXT = re.compile(r"\s*(return|yield|print|echo|console\.log|fmt\.F?[Pp]rint\w*)\b|.*=> [`'\"]")


def lines(edit: Edit) -> dict[int, str]:
    """The new text of each line that can be disturbed."""
    found = {}
    for number in edit.added:
        code = edit.code(number)
        if code and not _LEFT_ALONE.match(code) and (wrong := _disturbed(edit, number, code)) != code:
            found[number] = wrong
    return found


def _disturbed(edit: Edit, number: int, code: str) -> str:
    tokens = [each for each in edit.tokens[number] if each.kind != "comment"]
    if len(tokens) != len(edit.tokens[number]) and not edit.lines[number].startswith(code):
        return code  # a comment ends on this line, and must stay
    if re.search(r"/\*(?!.*\*/)|\"\"\"", edit.lines[number]):
        return code
    if negated := _negated(edit.path, code):
        return negated
    runs: list[Token] = []
    for each in tokens:  # lexers cut operators and strings into pieces
        is_same = runs and runs[-1].kind == each.kind
        runs.append(Token(each.kind, runs.pop().text + each.text) if is_same else each)
    wrong, before = [], ""
    for each in runs:
        wrong.append(_token(each, before, is_output=bool(_GIVES_TEXT.match(code))))
        before += each.text
    if (result := "".join(wrong).rstrip()) == code and not edit.part(number, "string"):
        return _ARITHMETIC.sub(lambda found: _OPPOSITE[found[0]], code, count=1)
    return result


def _negated(path: str, code: str) -> str:
    if not (found := _CONDITION.fullmatch(code)) or re.match(r"let |.*:=", found[2]):
        return ""
    start, condition, end = found.groups()
    if path.endswith(".py"):
        return f"{start}not ({condition}){end}"
    return f"{start}!({condition}){end}" if path.endswith((".go", ".rs")) else f"{start}(!{condition}){end}"


def _token(token: Token, before: str, is_output: bool) -> str:
    is_index = before.endswith(("[", ".", "$"))  # a wrong one would only raise
    if token.kind == "number" and not is_index:
        return (
            re.sub(r"^\d+(?=(\.\d+)?$)", lambda found: str(int(found[0]) + 1), token.text[:20])
            + token.text[20:]
        )
    if token.kind == "string" and is_output and not is_index and not re.search(r"(get|attr)\(.*$", before):
        return re.sub(r"""^([a-z]?["'`])(?=[^"'`])""", r"\1x", token.text)
    if token.kind == "code":
        return _OPERATOR.sub(lambda found: _OPPOSITE[found[0]], token.text)
    return token.text
