"""What a scripted model can do in one response."""

from dataclasses import dataclass, field
from typing import Any

# What every response says it used. The input includes the cached tokens.
INPUT, CACHED, OUTPUT = 1000, 400, 50


@dataclass
class Say:
    text: str


@dataclass
class Reply:
    """The structured reply, delivered in the way that the asking CLI expects."""

    value: dict[str, Any]


@dataclass
class Shell:
    command: str


@dataclass
class Write:
    path: str
    content: str


@dataclass
class Tool:
    name: str
    arguments: dict[str, Any]


@dataclass
class Refuse:
    """An HTTP error, as often as the CLI asks. `details` go into the body's `error`."""

    status: int
    message: str = "scripted error"
    details: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Hang:
    """No answer. Sets the server's `hanging`."""


Step = Say | Reply | Shell | Write | Tool | Refuse | Hang
