"""Writing a file so that a crash leaves the old text or the new, and never a part."""

import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """It is never written through a link: the draft is a new file, and takes the place of what was there."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("xb") as file:
        file.write(data)
    draft.replace(path)
