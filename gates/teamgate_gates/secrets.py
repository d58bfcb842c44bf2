"""No credential lands, and none is repeated in a note or a log."""

import re
from collections.abc import Iterator

from teamgate_gates import secret_rules
from teamgate_gates.change import Change, Finding, content
from teamgate_gates.manifests import is_manifest
from teamgate_gates.paths import is_test_path, matches

MAX_PER_FILE = 10
# These rules go by looks alone. The others hold in every kind of file, as a teammate chooses the kind.
_GUESSES = ("generic-api-key", "jwt")
_DOTENV = re.compile(
    r"(^|/)(\.env(rc|\.(?!.*(example|sample|template|tmpl|dist|default|schema))[\w.-]+)?|(?!example|sample)\w+\.env)$"
)
_SETTING = re.compile(
    rb"(?im)^(?:\xef\xbb\xbf)?[ \t]*(?:export +)?"
    rb"((?:\w*_)?(?:\w*PASSW(?:OR)?D|PASS(?:PHRASE)?|PWD?|SECRET|TOKEN|KEY)"
    rb"""(?:_\w+)?)[ \t]*=[ \t]*["']?((?<=["'])[^"'\r\n]{4,}|[^\s"']{4,})"""
)
_NO_SECRET = re.compile(rb"(?i)PUBLI|_(FILE|PATH|DIR|UR[IL]|ID|NAME|HEADER|PREFIX|TYPE|TTL|LENGTH|EXPIR\w*)$")
_PLACEHOLDER = re.compile(
    rb"(?i)^(\$[{(]|\$(?-i:[A-Z_]+)$|[<{%/~]|\.+/|\d{1,5}$)|xxx|\*\*\*"
    rb"|(?<![a-z])(your|change\W?(me|this)?|example|dummy|fake|test|sample|replace\w*|placeholder|todo|insecure"
    rb"|local|dev)(?![a-z])|^(pass(word)?|secret|postgres|mysql|redis|root|admin|guest|user|true|false|null|none)$"
)


def check(change: Change) -> Iterator[Finding]:
    known: set[bytes] | None = None
    for file in change.files:
        if matches(change.permissions.allow_secrets, file.path):
            continue
        data = content(file.new)
        added = []
        for rule, start, end in _secrets_in(file.path, data):
            if rule in _GUESSES and _is_full_of_lookalikes(file.path):
                continue
            known = _known(change) if known is None else known
            if data[start:end] not in known:
                added.append((start, rule))
        lines = {data.count(b"\n", 0, start) + 1: rule for start, rule in added[:MAX_PER_FILE]}
        for line, rule in sorted(lines.items()):
            remedy = "Read it from the environment; in a test, build a made-up one at run time."
            yield Finding(file.path, f"This adds what looks like a secret ({rule}). {remedy}", line)


def _secrets_in(path: str, data: bytes) -> Iterator[tuple[str, int, int]]:
    """A password has no pattern, so in a `.env` file its name must tell."""
    yield from secret_rules.find(data)
    for found in _SETTING.finditer(data) if _DOTENV.search(path) and not is_test_path(path) else ():
        is_a_name = b"KEY" in found[1].upper() and len(found[2]) < 12  # as in SORT_KEY=date
        if not (is_a_name or _PLACEHOLDER.search(found[2]) or _NO_SECRET.search(found[1])):
            yield "dotenv", found.start(2), found.end(2)


def _is_full_of_lookalikes(path: str) -> bool:
    return is_test_path(path) or is_manifest(path) or secret_rules.is_noisy(path)


def redact(text: str) -> str:
    data = text.encode(errors="replace")
    kept, position = [], 0
    for start, end in sorted((secret.start, secret.end) for secret in secret_rules.find(data)):
        if start >= position:
            kept.append(data[position:start])
        position = max(position, end)
    return b"[redacted]".join([*kept, data[position:]]).decode(errors="replace") if kept else text


def _known(change: Change) -> set[bytes]:
    """What the changed files held already. Moving a secret does not add it."""
    contents = ((file.path, content(file.old)) for file in change.files)
    return {data[start:end] for path, data in contents for _, start, end in _secrets_in(path, data)}
