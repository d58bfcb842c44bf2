"""The labelled lines of a task: `Files:`, `Depends on:`, `Verify:` and the rest."""

import difflib
import re
from functools import lru_cache
from itertools import takewhile
from textwrap import dedent
from typing import NamedTuple

from teamgate.plan import paths
from teamgate.plan.formats.outline import Outline
from teamgate.plan.formats.references import NOTHING

MAX_LABELS = 200
_KEYS = {
    "files": r"files?(?: to \w+(?:(?:/| or | and )\w+)?| touched| changed|\(s\))?|(?:涉及)?文件|ファイル",
    "depends_on": r"depends(?:[ _-]on)?",
    "dependencies": r"dependenc(?:y|ies)|blocked by|依赖",
    "verification": r"verification|verif(?:y|ied) (?:with|by|using)"
    r"|(?:verif\w+|test|check) commands?",
    **{key: key for key in ("verify", "restricted", "role", "kind", "benchmark")},
    **{
        key: key.replace("_", "[ _-]")
        for key in ("lands_with", "test_first", "removes_tests", "approve_approach")
    },
}
_NAMES = "|".join(f"(?P<{key}>{pattern})" for key, pattern in _KEYS.items())
_LABEL = re.compile(
    rf" {{0,3}}(?:[-*+] +)?[*_]{{0,2}}(?:{_NAMES})[*_]{{0,2}}(?: \([^()]{{1,80}}\))?\*{{0,2}} ?[:：]",
    re.IGNORECASE,
)
_VERIFY_HEADING = re.compile(r"[#* ]+verif(?:y|ication)[*: ]*", re.IGNORECASE)
_OTHER_WORD = re.compile(r"\*{0,2}(?:tests?|checks?|validat\w+|verif\w+(?: \w+)?)\*{0,2}:", re.IGNORECASE)
# What follows a label, if it can only be a command.
TOOL = re.compile(
    r"(?:^|:\*{0,2} *)`?(?:\./\S+|pytest\b|tox\b|make (?!sure)"
    r"|(?:npm|npx|pnpm|yarn|uv|cargo|python3?|mvn|sh|bash) |go (?:test|vet|build) )"
)
_ANY_LABEL = re.compile(r"(?:[-*+] )?\*{0,2}([A-Za-z ]{3,20})\*{0,2}:")
_BULLET = re.compile(r"([ \t]*)(?:[-*+]|\d+[.)])[ \t]+(?!\[.?\] )(.*)")
_VERB = re.compile(r"[*_]{0,2}([^\W\d][\w /()+,-]{0,40}?)[*_]{0,2}[:：](?![\d/\\:])[*_]{0,2}")
_ONLY_READ = re.compile(
    r"(?:ref|read|check|verify|see|inspect|review|context|no |do not|keep|参考|阅读|只读)", re.IGNORECASE
)
_VERIFY_FILE = re.compile(r"[ \t]*[-*+] +\W{0,2}verify\W{1,5}`(?!\./)[^` ]*[./\\][^` ]*`", re.IGNORECASE)
# Each of these two matches code first, in order to leave it as it is.
_ASIDE = re.compile(r"(`[^`]*`)|(?:^| )\([^()]*\)(?!/)|（[^（）]*）| [—–-]{1,2} .*")
_COMMA = re.compile(r"(`[^`]*`|\{[^{}]*\})|[,;、，]| and | → | -> ")
_RANGE = re.compile(r"[\d:,~ L–-]+")
_SPANS = re.compile(r"(?:run )?((?:`[^`]+`(?:[ ,;&]|and\b|then\b){0,8})+)", re.IGNORECASE)
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()]*\)")
_DOUBLE_TICKS = re.compile(r"``(.+)``")
_SHELLS = ("", "sh", "bash", "shell", "zsh")
_COMMAND = re.compile(
    r"(?!(?:the|an?|that|all|it|no|manual\w*|run|check)\b)(?:[a-z./!\[]|[A-Z_]+=).*(?<!\w\.)"
)


class Label(NamedTuple):
    key: str
    line: int
    entries: list[str]  # the rest of its line, or the list below it
    script: str = ""  # or the block of shell commands below it
    last: int = 0  # the last line of that list

    @property
    def value(self) -> str:
        return ", ".join(self.entries)


def find(document: Outline, start: int, end: int) -> list[Label]:
    found: list[Label] = []
    for number in range(start, end):
        line = document.prose[number]
        if found and number <= found[-1].last:
            continue
        if (":" in line or "：" in line) and (label := _LABEL.match(line)):
            opened = "".join(mark for mark in ("**", "__") if label[0].count(mark) == 1)
            value = line[label.end() :].strip()
            value = value.removeprefix(opened) if value.startswith(opened) else value.removesuffix(opened)
            value = _wrapped(document, number, end, value.strip())
            key = label.lastgroup or ""
            found.append(Label(key, number, [value]) if value else below(document, key, number, end))
        elif line.startswith(("#", "**")) and _VERIFY_HEADING.fullmatch(line.strip()):
            found.append(below(document, "verification", number, end))
    document.limit([label.line for label in found], MAX_LABELS, "labelled lines in one task")
    return found


def name_misspelt(document: Outline, start: int, end: int) -> None:
    """`Verfy:` would otherwise be prose, and its check would never run."""
    for number in range(start, end):
        if _OTHER_WORD.match(line := document.prose[number]) and TOOL.search(line) and not _LABEL.match(line):
            document.refuse(
                number, "this check would be read as prose; start the line with `Verify:`, or reword it"
            )
    for number in range(start, min(start + len(_KEYS), end)):
        line = document.prose[number]
        if (
            (found := _ANY_LABEL.match(line))
            and (meant := _nearest(found[1].lower()))
            and not _LABEL.match(line)
        ):
            is_check = meant in ("Verify", "Verification", "Benchmark") and ("`" in line or TOOL.search(line))
            say = document.refuse if is_check else document.warn
            say(number, f"{found[1]!r} is read as prose; did you mean {meant.replace('ication', 'y')!r}?")


@lru_cache(maxsize=1024)
def _nearest(word: str) -> str:
    names = [key.replace("_", " ") for key in _KEYS]
    return "".join(difflib.get_close_matches(word, names, n=1, cutoff=0.8)).capitalize()


def has_verbs(label: Label) -> bool:
    """Whether it is a list of `Create: path` and `Modify: path`, as superpowers writes."""
    return any(":" in entry and _VERB.match(entry) for entry in label.entries)


def files(label: Label) -> tuple[list[str], bool]:
    """The paths to change, and whether that is all of them: an entry may be only prose."""
    found, whole = [], bool(label.entries)
    for entry in label.entries:
        verb = _VERB.match(entry)
        rest = entry[verb.end() :].strip() if verb else entry
        only_read = verb and _ONLY_READ.match(verb[1])
        if not only_read and (rest.strip("`") in ("*", "**", ".", "./", "**/*") or not NOTHING.match(rest)):
            named = _named(rest)
            whole = whole and bool(named)
            found += named
    return found, whole


def commands(label: Label, loosely: bool) -> list[str]:
    """Its commands. `loosely` allows a script, a remark after the code, and a command with no backticks."""
    if label.script:
        return [f"set -e\n{label.script}" if "\n" in label.script else label.script] if loosely else []
    found = []
    for entry in label.entries:
        verb = _VERB.match(entry)
        spans = _SPANS.match(entry[verb.end() :].strip() if verb and loosely else entry)
        if whole := _DOUBLE_TICKS.fullmatch(entry):
            found.append(whole[1].strip())
        elif spans and (loosely or not entry[spans.end() :].strip(" .")):
            found += [command.strip() for command in spans[1].split("`")[1::2]]
        elif loosely and "`" not in entry and _COMMAND.fullmatch(entry) and not NOTHING.match(entry):
            found.append(entry)
    return found


def below(document: Outline, key: str, label: int, end: int) -> Label:
    """The list or the block of code under a line."""
    first = next((number for number in range(label + 1, end) if document.lines[number].strip()), end)
    if first < end and (fence := document.fence_at(first)):
        shell = not fence.doubtful and document.lines[first].strip(" `~").lower() in _SHELLS
        code = document.lines[first + 1 : fence.end - 1] if shell else []
        return Label(key, label, [], "\n".join(line.removeprefix("$ ") for line in code).strip())
    code = list(takewhile(lambda line: line.startswith(("    ", "\t")), document.lines[first:end]))
    if code and first > label + 1 and not _BULLET.match(code[0]) and not _BULLET.match(document.lines[label]):
        return Label(key, label, [], dedent("\n".join(code)).strip(), first + len(code) - 1)
    own, entries, last = _BULLET.match(document.lines[label]), [], label
    for number in range(first, end):
        line = document.prose[number]
        bullet = _BULLET.match(line)
        # Among `Create:` and `Modify:`, `Verify: a/b.py` names a file to look at and is no command.
        labelled = _LABEL.match(line) and not (key == "files" and _VERIFY_FILE.match(line))
        if labelled or (own and bullet and len(bullet[1]) <= len(own[1])):
            break
        if bullet:
            entries.append(bullet[2].strip())
        elif line.startswith("`") and not own:
            entries.append(line.strip())
        elif line[:1].strip():
            break
        elif entries and line.strip() and len(entries[-1]) < paths.MAX_PATH:
            entries[-1] += f" {line.strip()}"
        last = number
    return Label(key, label, entries, last=last)


def _wrapped(document: Outline, label: int, end: int, value: str) -> str:
    """A value goes on in the next line if it breaks off in the middle of a list."""
    parts = [value]
    for number in range(label + 1, end) if value else ():
        line = document.prose[number].strip()
        if not parts[-1].endswith((",", ";", " and")) or _LABEL.match(line):
            break
        parts.append(line)
    return " ".join(parts).strip()


def _named(entry: str) -> list[str]:
    """In a plain list every word is a path. In a sentence, only those that look like one."""
    entry = _ASIDE.sub(lambda found: found[1] or "", _LINK.sub(r"\1", entry) if "](" in entry else entry)
    parts = [part.strip() for part in _COMMA.sub(lambda found: found[1] or "\n", entry).split("\n")]
    parts = [part.removesuffix(".") if len(part) > 2 else part for part in parts if part]
    plain = all("`" not in part and " " not in part.replace(", ", "") for part in parts)
    found: list[str] = []
    for part in parts:
        spans = part.split("`")
        if plain:
            words = [part.strip("\"'")]
        elif len(spans) > 2 and not "".join(spans[::2]).strip(" *"):
            words = [spans[1], *paths.in_prose(" ".join(spans[3::2]))]
        else:
            first = spans[1] if part.startswith("`") else part.split()[0]
            words = [*filter(paths.outside, [first]), *paths.in_prose(part)]
        found += [path for word in words if not _RANGE.fullmatch(word) for path in paths.clean(word)]
    return found
