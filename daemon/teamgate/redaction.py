"""Output goes into notes, prompts, reports and terminals, so it holds no secret and no control character."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from teamgate.errors import UserError
from teamgate.text import plain
from teamgate_gates import secret_rules, secrets
from teamgate_gates.secret_rules import RulesError

_SENSITIVE = re.compile("KEY|TOKEN|SECRET|PASS|CRED|AUTH|URL|URI|DSN", re.IGNORECASE)
SHORTEST, LONG = 6, 16  # a shorter value is too common a word; a long one is hidden whatever its name
_hidden: dict[str, str] = {}  # each value, with its variable's name


def hide(variables: Iterable[str]) -> None:
    """From now on, redact their values too. No rule knows every secret, but those passed in are known."""
    global _hidden  # replaced whole, as other threads read it
    values = {os.environ.get(name, ""): name for name in variables}
    _hidden = _hidden | {
        value: name
        for value, name in values.items()
        if len(value) >= (SHORTEST if _SENSITIVE.search(name) else LONG)
    }


def redact(text: str) -> str:
    """Escape sequences go first, as one could split a secret in two."""
    text = plain(text)
    for value, name in _hidden.items():
        text = text.replace(plain(value), f"[${name}]")
    return _by_rules(text)


def by_rules(text: str) -> str:
    """Gives the same text on every machine, so only this may touch what `verify` compares."""
    return _by_rules(plain(text))


def require_rules() -> None:
    """Better now than when the first agent has been paid for."""
    with _as_user_error():
        secret_rules.source()


def _by_rules(text: str) -> str:
    with _as_user_error():
        return secrets.redact(text)


@contextmanager
def _as_user_error() -> Iterator[None]:
    try:
        yield
    except RulesError as error:
        raise UserError(str(error)) from error
