"""Symbolic links inside a tree."""

from collections.abc import Callable

from teamgate_gates.change import SYMLINK, Blob

MAX_LINKS = 40  # Linux follows no longer chain.


def resolve(tree: Callable[[str], Blob | None], path: str) -> str | None:
    """Where `path` leads, or None if it leaves the repository, loops or enters `.git`.

    Part by part, as the kernel does it: `a/..` is not `.` when `a` is a link.
    """
    ahead, resolved, links = path.split("/")[::-1], list[str](), 0
    while ahead:
        part = ahead.pop()
        if part.lower() == ".git" or (part == ".." and not resolved):
            return None
        if part == "..":
            resolved.pop()
        elif part not in ("", "."):
            blob = tree("/".join([*resolved, part]))
            if blob is None or blob.mode != SYMLINK:
                resolved.append(part)
                continue
            target, links = blob.read().decode(errors="replace"), links + 1
            if target.startswith("/") or "\0" in target or len(target) > 4096 or links > MAX_LINKS:
                return None
            ahead += target.split("/")[::-1]
    return "/".join(resolved)
