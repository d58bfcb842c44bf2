"""Names that are safe in a ref and as a folder, and what counts as the same plan."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import PurePosixPath

MAX_NAME_BYTES = 100
_UNSAFE = re.compile(r"[^\w.\x80-\U0010ffff-]+|\.{2,}|\.(?=lock$)")
_PROGRESS_KEYS = {"status", "passes", "notes", "metadata", "updatedAt", "completedAt"}
_BOX = re.compile(r"^([ \t>]*(?:[-*+]|\d+[.)])[ \t]+)\[[ xX~/-]?\]")
_DONE_KEY = re.compile(r"\s*done\s*=\s*(?:true|false)\s*(?:#.*)?", re.IGNORECASE)


def plan_name(path: str) -> str:
    file = PurePosixPath(path)
    stem, folder = file.stem.lower(), file.parent.name
    generic = stem in ("tasks", "prd") or (stem in ("plan", "index") and folder not in ("plans", "docs"))
    name = folder if generic and folder else file.stem
    return safe_name(_slug(name) or name)


def safe_name(text: str) -> str:
    """Ordinary names stay as they are. Others get a hash, so that two of them stay two."""
    slug = _slug(text)
    if slug and slug == text and len(slug.encode()) <= MAX_NAME_BYTES:
        return text
    head = slug.encode()[: MAX_NAME_BYTES - 9].decode(errors="ignore")
    return f"{head or 'x'}-{_digest(text)[:8]}"


def fingerprint(data: bytes) -> str:
    """Equal for two texts that differ only in progress marks, line ends, a BOM or blank lines."""
    text = data.decode("utf-8-sig", errors="surrogateescape")
    with suppress(ValueError, RecursionError):
        return _digest(json.dumps(json.loads(text, object_hook=_without_progress), sort_keys=True))
    lines = (_BOX.sub(r"\1[ ]", line).replace("✅", "").rstrip() for line in text.splitlines())
    return _digest("\n".join(line for line in lines if line and not _DONE_KEY.fullmatch(line)))


def _without_progress(table: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in table.items() if key not in _PROGRESS_KEYS}


def _slug(text: str) -> str:
    visible = text if text.isprintable() else "".join(c if c.isprintable() else "-" for c in text)
    return _UNSAFE.sub("-", _UNSAFE.sub("-", visible).strip(".-"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
