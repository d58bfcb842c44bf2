"""The version of all that teamgate stores, and the way from each older version to this one.

The format is not the classes. tests/store/schema.txt states it, and a test fails if the classes drift from
that. To change a released format, raise FORMAT and add a step to `upgrades.py`.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

if TYPE_CHECKING:  # `status` reads runs without it, to start fast
    from pydantic import TypeAdapter

FORMAT = 2
Kind = Literal["run", "request", "plans", "accepted", "worktree", "session", "call", "answer", "spending"]
# What reading data of an unexpected shape raises. pydantic's errors are ValueErrors.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
T = TypeVar("T")


class NewerFormatError(ValueError):
    pass


def upgraded(kind: Kind, data: Any, version: int) -> Any:
    """`data`, which is plain JSON of format `version`, as it would be stored today."""
    if version > FORMAT:
        raise NewerFormatError(f"it has format {version}, and this teamgate reads up to {FORMAT}")
    for older in range(version, FORMAT):
        from teamgate.store.upgrades import STEPS

        if step := STEPS[older].get(kind):
            data = step(data)
    return data


def validated(shape: type[T], data: Any) -> T:
    """An unknown key is an error: to drop it would lose what it says."""
    return cast(T, adapter(cast(type, shape)).validate_python(data, extra="forbid"))


@cache
def adapter(shape: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(shape)
