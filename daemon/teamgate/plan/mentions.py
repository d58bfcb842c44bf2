"""The files that a task's text tells it to change, as opposed to those that it only names."""

import re
from functools import lru_cache

from teamgate.plan import paths

_SENTENCE = re.compile(r"\n\s*(?=\n|[-*+#>|]|\d+[.)]|```)|(?<=[.;!?])\s+|[。；]")
_CUE = re.compile(
    r"""(?P<leave>\b(not|never|no|without|leave|leaving|keep|keeping|avoid)\b|n['’]t\b|不要|不得|禁止)
      | (?P<read>\b(see|read|like|follow(ing|s)?|similar|mirror(ing|s)?|based|refer(ence)?|per|as\ in|using
                  |use|from|for|which|that|wraps?|reported|defined|described|patterns?|examples?|runs?|check|against|calls?|imports?|match(es|ing)?)\b|参考|参照)
      | (?P<change>\b(add|adjust|amend|append|bump|change|convert|create|declare|define|delete|document|drop
                    |edit|export|expose|extend|fix|implement|insert|mention|migrate|modify|move|put|record
                    |refactor|regenerate|register|remove|rename|replace|rewrite|set|split|touch|update|wire
                    |write)\b|修改|更新|添加|新增|创建|删除)""",
    re.IGNORECASE | re.VERBOSE,
)
_STAYS = re.compile(
    r"\b(unchanged|untouched|as it is|as-is|read-only|for reference|(must|should) not)\b", re.I
)
_TAKES_FROM = ("remove", "delete", "drop", "move", "export")  # these change the file after "from"


@lru_cache(maxsize=64)
def to_change(text: str) -> tuple[str, ...]:
    """In doubt a file is left out, which costs little: its reviewer can allow it."""
    found, kept = dict[str, None](), set[str]()
    for sentence in _SENTENCE.split(text):
        for path in paths.in_prose(sentence):
            if (place := sentence.find(path.rpartition("/")[2])) < 0 or path.endswith("/") or "*" in path:
                continue
            cue = (
                "leave"
                if _STAYS.search(sentence)
                else _cue(sentence[:place], sentence[place:].partition(" ")[2])
            )
            if cue == "change":
                found[path] = None
            elif cue == "leave":
                kept.add(path)
    return tuple(path for path in found if path not in kept)


def _cue(before: str, after: str) -> str | None:
    """What the last telling word before the path says. "In a.py, add" has it after the path."""
    cues = _cues(before)
    if any(cue.lastgroup == "leave" for cue in cues):
        return "leave"
    if len(cues) > 1 and cues[-1][0].lower() == "from" and cues[-2][0].lower() in _TAKES_FROM:
        return "change"
    if not cues and re.match(r"\W*in\b", before, re.IGNORECASE):
        cues = _cues(after)[:1]
    return cues[-1].lastgroup if cues else None


def _cues(text: str) -> list[re.Match[str]]:
    prose = re.sub(r"`[^`]*(`|$)|\S*[/_]\S*|\w+\.\w+", " ", text)  # `add` in code or in a path tells nothing
    return list(_CUE.finditer(prose))
