"""Makes a copy of a venv or of node_modules name the checkout that it is for, and not the user's."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

LARGEST = 1_000_000  # bytes of a script
# Where installers write absolute paths: launchers, editable installs, and their own records.
_HOLDS_PATHS = re.compile(
    r"/\.?bin/[^/]+$|\.(pth|egg-link)$|editable[^/]*\.py$"
    r"|/(direct_url\.json|pyvenv\.cfg|\.modules\.yaml|\.pnpm-workspace-state[^/]*)$"
)


class Relocation:
    def __init__(self, project: Path, shared: Sequence[str], tree: Path) -> None:
        # A linked venv names itself by its real path.
        moves = {(project / path).resolve(): tree / path for path in shared} | {project: tree}
        self._new = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
        longest_first = sorted(self._new, key=len, reverse=True)
        self._old = re.compile(rb"(?<![\w.-])(%s)(?![\w.-])" % b"|".join(map(re.escape, longest_first)))

    def apply(self, copy: str) -> None:
        if os.path.islink(copy):  # noqa: PTH114  (pathlib would take most of the time)
            path = Path(copy)
            if (moved := self._moved(old := os.fsencode(path.readlink()))) != old and Path(
                os.fsdecode(old)
            ).is_absolute():
                path.unlink()
                path.symlink_to(os.fsdecode(moved))
        elif _HOLDS_PATHS.search(copy) and (path := Path(copy)).is_file() and path.stat().st_size <= LARGEST:
            data, mode = path.read_bytes(), path.stat().st_mode
            if b"\0" not in data and (moved := self._moved(data)) != data:
                path.unlink()  # it may be read-only
                path.write_bytes(moved)
                path.chmod(mode)

    def _moved(self, data: bytes) -> bytes:
        return self._old.sub(lambda found: self._new[found[1]], data)
