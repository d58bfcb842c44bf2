"""Single values, as they are written in any dialect. A ValueError names the value and the remedy."""

from typing import Literal

from teamgate.plan.model import Kind, unique

_KINDS: dict[str, Kind] = {"change": "change", "check": "check", "manual": "manual"}
_METHODS: dict[str, Literal["plan", "full"]] = {"plan": "plan", "full": "full"}
_FLAGS = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}


def kind(value: object) -> Kind:
    return _KINDS[_choice(value, *_KINDS)]


def method(value: object) -> Literal["plan", "full"]:
    return _METHODS[_choice(value, *_METHODS)]


def flag(value: object) -> bool:
    return _FLAGS[_choice(value, *_FLAGS)]


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"{value!r:.80} is not text; write it as one string in quotes")
    return str(value).strip()


def texts(value: object) -> tuple[str, ...]:
    return unique(map(text, value if isinstance(value, list) else [value]))


def _choice(value: object, *choices: str) -> str:
    word = str(value).partition(" (")[0].strip(" \t`*_.\"'").lower()
    if word not in choices:
        raise ValueError(f"{value!r:.80} is not known; use one of {', '.join(choices)}")
    return word
