"""The labelled lines of a task: `Files:`, `Depends on:`, `Verify:` and the rest."""

import re
from typing import NamedTuple

from teamgate.plan import paths
from teamgate.plan.outline import Outline
from teamgate.plan.references import NOTHING

_KEYS = {
    "files": r"files?(?: to \w+(?:(?:/| or | and )\w+)?| touched| changed| owned)?|file\(s\)|(?:涉及)?文件|ファイル",
    "depends_on": r"depends(?:[ _-]on)?",
    "dependencies": r"dependenc(?:y|ies)|blocked by|依赖",
    **{key: key for key in ("verify", "restricted", "role", "kind", "benchmark")},
    **{
        key: key.replace("_", "[ _-]")
        for key in ("lands_with", "test_first", "removes_tests", "approve_approach")
    },
}
_NAMES = "|".join(f"(?P<{key}>{pattern})" for key, pattern in _KEYS.items())
_LABEL = re.compile(rf" {{0,3}}(?:[-*+] +)?[*_]{{0,2}}(?:{_NAMES})[*_]{{0,2}} ?[:：]", re.IGNORECASE)
_BULLET = re.compile(r"([ \t]*)(?:[-*+]|\d+[.)])[ \t]+(?!\[.?\] )(.*)")
_VERB = re.compile(r"[*_]{0,2}([^\W\d][\w /()+,-]{0,40}?)[*_]{0,2}[:：](?![\d/\\:])[*_]{0,2}")
_ONLY_READ = re.compile(
    r"(?:ref|read|check|see|inspect|review|context|no |do not|keep|参考|阅读|只读)", re.IGNORECASE
)
_ASIDE = re.compile(r"(?:^| )\([^()]*\)(?!/)|（[^（）]*）| [—–-]{1,2} .*")
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()]*\)")
_COMMA = re.compile(r"[,;、，](?![^{}]{0,200}\})| and | → | -> ")
_COMMAND = re.compile(
    r"(?!(?:the|an?|that|all|it|no|manual\w*|run|check)\b)(?:[a-z./!\[]|[A-Z_]+=).*(?<!\w\.)"
)


class Label(NamedTuple):
    key: str
    line: int
    entries: list[str]  # the rest of its line, or the list below it

    @property
    def value(self) -> str:
        return ", ".join(self.entries)


def find(document: Outline, start: int, end: int) -> list[Label]:
    found = []
    for number in range(start, end):
        line = document.prose[number]
        if (":" in line or "：" in line) and (label := _LABEL.match(line)):
            opened = "".join(mark for mark in ("**", "__") if label[0].count(mark) == 1)
            value = line[label.end() :].strip()
            value = value.removeprefix(opened) if value.startswith(opened) else value.removesuffix(opened)
            value = _wrapped(document, number, end, value.strip())
            entries = [value] if value else below(document, number, end)
            found.append(Label(label.lastgroup or "", number, entries))
    return found


def has_verbs(label: Label) -> bool:
    """Whether it is a list of `Create: path` and `Modify: path`, as superpowers writes."""
    return any(":" in entry and _VERB.match(entry) for entry in label.entries)


def files(label: Label) -> tuple[list[str], bool]:
    """The paths to change, and whether that is all of them: an entry may be only prose."""
    found, whole = [], bool(label.entries)
    for entry in label.entries:
        verb = _VERB.match(entry)
        rest = entry[verb.end() :].strip() if verb else entry
        if not NOTHING.match(rest) or rest.strip("`") in ("**", "*", "."):
            named = [] if verb and _ONLY_READ.match(verb[1]) else _named(rest)
            whole = whole and bool(named or (verb and _ONLY_READ.match(verb[1])))
            found += named
    return list(dict.fromkeys(found)), whole


def commands(label: Label, bare: bool) -> list[str]:
    """Its commands. Code in the middle of a sentence is none; `bare` allows one with no backticks."""
    found = []
    for entry in label.entries:
        spans = [span[2].strip() for span in paths.CODE.finditer(entry)]
        around = re.sub(r"\band\b|\bthen\b|[\s,;.&]", "", paths.CODE.sub("", entry))
        if spans and not around:
            found += spans
        elif bare and spans and entry.lower().removeprefix("run ").startswith("`"):
            found.append(spans[0])
        elif bare and not spans and _COMMAND.fullmatch(entry) and not NOTHING.match(entry):
            found.append(entry)
    return found


def below(document: Outline, label: int, end: int) -> list[str]:
    """The entries of the list under a line, or the code block there as one entry."""
    first = next((number for number in range(label + 1, end) if document.lines[number].strip()), end)
    if fence := document.fence_at(first):
        code = document.text(fence.start + 1, fence.end - 1)
        return [f"```{line.strip().removeprefix('$ ')}```" for line in _script(code)]
    own, entries = _BULLET.match(document.lines[label]), []
    for number in range(first, end):
        line = document.prose[number]
        bullet = _BULLET.match(line)
        if _LABEL.match(line) or (own and bullet and len(bullet[1]) <= len(own[1])):
            break
        if bullet:
            entries.append(bullet[2].strip())
        elif number == first and line.startswith("`"):
            entries.append(line.strip())
        elif line[:1].strip():
            break
    return entries


def _script(code: str) -> list[str]:
    lines = code.replace("\\\n", " ").split("\n")
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


def _wrapped(document: Outline, label: int, end: int, value: str) -> str:
    """A value that ends in a comma goes on in the next line."""
    parts = [value]
    for number in range(label + 1, end):
        if not parts[-1].endswith(",") or _LABEL.match(document.prose[number]):
            break
        parts.append(document.prose[number].strip())
    return " ".join(parts).strip()


def _named(entry: str) -> list[str]:
    """What stands alone between commas is a path, whatever it looks like. In a sentence it must look like one."""
    entry = _LINK.sub(r"\1", entry)
    found: list[str] = []
    for part in _COMMA.split(_ASIDE.sub("", entry)):
        word = part.strip().removesuffix(".") if len(part.strip()) > 2 else part.strip()
        spans = word.split("`")
        if len(spans) % 2 and len(spans) > 1 and not "".join(spans[::2]).strip(" *"):
            words = spans[1::2]
        elif "`" not in word and len(word.split()) == 1:
            words = [word.strip("\"'")]
        else:
            words = [*filter(paths.outside, spans[1:2]), *paths.in_prose(word)]
        found += [
            path for each in words if not re.fullmatch(r"[\d:,~ L–-]+", each) for path in paths.clean(each)
        ]
    return found
