"""The small JSON files that are kept beside git. Each says which format it has."""

import json
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from teamgate.files import write_whole
from teamgate.store.format import FORMAT, MALFORMED, Kind, upgraded, validated

T = TypeVar("T")


@dataclass(frozen=True)
class Record(Generic[T]):
    """One kind of file. Each caller decides what is safe to assume of one that cannot be read."""

    kind: Kind
    shape: type[T]

    def read(self, path: Path) -> T | None:
        """None if it is missing, empty as after a power cut, or not of a format that is known here."""
        try:
            return validated(self.shape, read_json(self.kind, path))
        except MALFORMED:
            return None

    def write(self, path: Path, value: T) -> None:
        any_value: Any = value
        fields = asdict(any_value) if is_dataclass(value) else any_value.model_dump(mode="json")
        write_whole(path, json.dumps({"format": FORMAT, **fields}).encode())


def read_json(kind: Kind, path: Path) -> Any:
    """In today's format, but not validated."""
    try:
        data = json.loads(path.read_bytes())
        version = data.pop("format", 1) if isinstance(data, dict) else 1  # format 1 did not name itself
        return upgraded(kind, data, version)
    except (OSError, *MALFORMED):
        return None
