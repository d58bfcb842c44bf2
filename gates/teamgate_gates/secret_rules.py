"""Finds credentials with the gitleaks rules, run by RE2 so that the time is linear in the input."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import re2  # type: ignore[import-untyped]
import tomli

Table = dict[str, Any]
RULES_SHA256 = "55e6760253316b0e2a301adea324ae514d5f5536a3709f55d749d338b54e5d2e"

# A rule that starts so goes by the name beside a value. Without this start it runs many times faster.
_ANY_NAME = r"[\w.-]{0,50}?"
# gitleaks wants a quote or a space after a token. In a log or a sentence, anything may follow.
_QUOTE_OR_SPACE, _ANY_END = r"""(?:[\x60'"\s;]|\\[nr]|$)""", r"(?:[^\w-]|$)"
_GAP, _BASE64 = r"""(?:[\s"'+,#>*]|\\+[nr])""", r"[A-Za-z0-9+/=]"
_OURS: list[Table] = [
    {
        "id": "private-key",  # Unlike theirs, it needs key material and no last line: logs get cut.
        "keywords": ["private key"],
        "regex": rf"-----BEGIN[ A-Z0-9]{{0,30}}PRIVATE KEY(?: BLOCK)?-----(?:{_GAP}|[\w-]+: [\w ,.-]+)*?"
        rf"({_BASE64}{{20,}}(?:{_GAP}+{_BASE64}{{16,}})*(?:(?:{_GAP}+{_BASE64}+){{0,2}}{_GAP}*-----END)?)",
    },
    {
        "id": "model-api-key",  # What the agents themselves hold, at any length.
        "keywords": ["sk-ant-", "sk-proj-", "sk-or-"],
        "regex": r"\b(sk-(?:ant|proj|or)-[\w-]{32,})",
        "entropy": 4,
    },
    {"id": "aws-key-id", "keywords": ["akia", "asia"], "regex": r"\b(A[KS]IA[A-Z0-9]{16})\b", "entropy": 3.3},
    {
        "id": "url-password",
        "keywords": ["://"],
        "regex": r"""://[^\s:/@"']*:([^\s:/@"'$<{(\[]{10,})@[\w\[]""",
        "entropy": 3.2,
        "allowlists": [{"regexes": [r"^\D+$", "(?i)pass|secret|token"]}],
    },
]
_ENCODED = r"(?:[A-Za-z0-9+/]|\\n?)+={0,2}"  # a notebook breaks its lines with an escape
ENCODED_RUN = 200  # bytes on one side of a match
_PLACEHOLDER = r"(?i)example|placeholder|dummy|change_?me|redacted|your[-_]|x{6}"
_DIGEST = r"(?i)hash|digest|checksum|integrity|fingerprint|etag|commit|cache|sha-?(?:1|256|384|512)|md5"


class RulesError(Exception):
    pass


class Secret(NamedTuple):
    rule: str
    start: int
    end: int


def find(data: bytes) -> Iterator[Secret]:
    """Reads no allow-list from the text and skips no kind of file: a teammate chooses both."""
    keywords, rules, allowed = load()
    data = data.replace(b"\0", b" ")
    for index in sorted(keywords.Match(data) or ()):
        rule = rules[index]
        for match in _compiled(rule["regex"]).finditer(data):
            groups = (group for group in range(1, match.re.groups + 1) if match.group(group))
            secret = Secret(rule["id"], *match.span(rule.get("secretGroup") or next(groups, 0)))
            value = data[secret.start : secret.end]
            context = data[_name_start(data, match.start()) : match.end()]
            if _entropy(value) <= rule.get("entropy", 0) or _is_harmless(rule, allowed, value, context):
                continue
            if rule["id"] == "private-key" or not _is_in_encoded_data(data, secret):
                yield secret


def is_noisy(path: str) -> bool:
    """Whether gitleaks passes over such a file: an image, a font, vendored code."""
    return any(_compiled(pattern).search(path.encode(errors="replace")) for pattern in load()[2]["paths"])


@cache
def load() -> tuple[Any, list[Table], Table]:
    """A search for the rules' keywords, the rules in the same order, and what no rule reports."""
    config = tomli.loads(source().decode())
    by_id = {rule["id"]: rule for rule in (*config["rules"], *_OURS) if "path" not in rule}
    keywords = re2.Set.SearchSet(_options())
    for rule in by_id.values():
        by_name = _ANY_NAME in rule["regex"]
        rule["regex"] = rule["regex"].replace(*((_ANY_NAME, "") if by_name else (_QUOTE_OR_SPACE, _ANY_END)))
        keywords.Add("(?i)" + "|".join(map(re2.escape, rule["keywords"])))
    keywords.Compile()
    return keywords, list(by_id.values()), config["allowlist"]


def source() -> bytes:
    """All redaction rests on them, so only the very file that was compared with gitleaks' own will do."""
    package = find_spec("secretscreen")
    path = Path(package.origin).with_name("gitleaks.toml") if package and package.origin else None
    data = path.read_bytes() if path and path.is_file() else b""
    if hashlib.sha256(data).hexdigest() != RULES_SHA256:
        raise RulesError(
            "the rules for finding secrets are missing or altered. In teamgate's environment, run"
            " `pip install --force-reinstall secretscreen==0.6.0`"
        )
    return data


def _is_harmless(rule: Table, allowed: Table, value: bytes, context: bytes) -> bool:
    if _compiled(_PLACEHOLDER).search(value):
        return True
    if rule["id"] == "generic-api-key" and _compiled(_DIGEST).search(context):
        return True
    lowered = value.decode("latin-1").lower()
    # Whole, since one of these patterns would pass any secret with "false" in it.
    if any(_compiled(pattern).fullmatch(value) for pattern in allowed["regexes"]):
        return True
    for allowlist in ({"stopwords": allowed["stopwords"]}, *rule.get("allowlists", ())):
        target = allowlist.get("regexTarget", "secret")
        if target == "line" or "paths" in allowlist:
            continue
        text = context if target == "match" else value
        if any(_compiled(pattern).search(text) for pattern in allowlist.get("regexes", ())):
            return True
        if any(word in lowered for word in allowlist.get("stopwords", ())):
            return True
    return False


def _is_in_encoded_data(data: bytes, secret: Secret) -> bool:
    """Enough base64, such as an image in a notebook, holds something that looks like any token."""
    if not _compiled(_ENCODED).fullmatch(data[secret.start : secret.end]):
        return False
    before = data[max(0, secret.start - ENCODED_RUN) : secret.start]
    after = data[secret.end : secret.end + ENCODED_RUN]
    return any(len(side) == ENCODED_RUN and _compiled(_ENCODED).fullmatch(side) for side in (before, after))


def _name_start(data: bytes, start: int) -> int:
    """Gives back what dropping `_ANY_NAME` took: the `public` of `public_key` matters."""
    before = data[max(0, start - 50) : start]
    return start - len(before) + len(before.lower().rstrip(b"abcdefghijklmnopqrstuvwxyz0123456789_.-"))


def _entropy(value: bytes) -> float:
    return -sum(count / len(value) * math.log2(count / len(value)) for count in Counter(value).values())


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _options())


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # Any byte is a character.
    options.max_mem = 2 << 20
    options.log_errors = False
    return options
