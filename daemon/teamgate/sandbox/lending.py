"""Where a back end cannot mount the shared folders in the tree, they are moved there for each command."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from teamgate.files import remove
from teamgate.sandbox.base import ProcessSpec


@contextmanager
def lent(spec: ProcessSpec) -> Iterator[None]:
    """After a crash they stay in the tree, which ignores them, and new copies are made."""
    inside = (each for each in spec.shared if each.place.is_relative_to(spec.project))
    moves = {each.copy: spec.tree / each.place.relative_to(spec.project) for each in inside}
    moved = {}
    try:
        for copy, place in () if spec.backend.remaps else moves.items():
            if not _is_plain(spec.tree, place):
                raise OSError(
                    f"{place.parent} is a symbolic link, where something is to be lent; remove the link"
                )
            place.parent.mkdir(parents=True, exist_ok=True)
            remove(place)
            moved[copy] = copy.rename(place)
        yield
    finally:
        for copy, place in moved.items():
            if _is_plain(spec.tree, place) and not place.is_symlink():
                with suppress(OSError):  # the process has deleted it
                    place.rename(copy)


def _is_plain(tree: Path, place: Path) -> bool:
    """A process may have put a link in a folder's place, and we are outside the sandbox."""
    return place.parent.resolve() == tree.resolve() / place.parent.relative_to(tree)
