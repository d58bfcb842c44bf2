"""Text that stays text in Markdown, Mermaid and TSV.

A backslash does not stop a forge from linking an address, mentioning a person or closing an issue.
A code span does, so every word that is more than a word goes into one.
"""

import re

from teamgate.text import one_line

# A span that the text brings along is kept whole, unless it could hold "closes #1" or the like:
# GitLab looks for that in the raw text.
_TOKEN = re.compile(r"(?<!\S)(\(?`(?:(?!-\d|://)[^`#])+`[.,;:)]*)(?!\S)|\S+")
_LETTER = r"[A-Za-z0-9\x80-\U0010ffff]"
_WORD = re.compile(rf"{_LETTER}+(?:['-](?!\d){_LETTER}+)*|\d[\d.,]*%?|")
_OPENING, _CLOSING = "(\"'", ".,;:!?)\"'"


def text(words: str) -> str:
    return _TOKEN.sub(lambda token: token[1] or _word(token[0]), one_line(words))


def _word(token: str) -> str:
    rest = token.lstrip(_OPENING)
    core = rest.rstrip(_CLOSING)
    if _WORD.fullmatch(core):
        return token
    bare = core[1:-1] if re.fullmatch("`[^`]+`", core) else core
    return token.removesuffix(rest) + code(bare) + rest.removeprefix(core)


def code(words: str) -> str:
    longest = max(map(len, re.findall("`+", words)), default=0)
    fence, pad = "`" * (longest + 1), (" " if longest else "")
    return f"{fence}{pad}{one_line(words)}{pad}{fence}"


def cell(words: str) -> str:
    # Parsers disagree on an escaped bar that follows a backslash.
    return text(words.replace("|", "¦"))


def label(words: str) -> str:
    """For Mermaid, whose own escapes look like references to issues."""
    return one_line(re.sub(r"[^\w.,'()-]|_|-(?=\d)", " ", words))


def field(words: str) -> str:
    """A spreadsheet would run what starts like a formula, and would join rows at a quote."""
    line = one_line(words)
    return f"'{line}" if line.startswith(("=", "+", "-", "@", '"')) else line
