"""Checkouts for gates and judges, reused and made ready ahead of need."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from teamgate.aio import Background, off_loop
from teamgate.checkouts.checkout import Checkout
from teamgate.git.repo import Repo


class VanishedError(Exception):
    """Whatever was found in the checkout, good or bad, means nothing."""


@dataclass
class Slot:
    checkout: Checkout
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    wanted: str = ""  # the tree that it has, or is getting
    ready: tuple[str, tuple[str, ...]] | None = None  # the tree that it is known to be, and what it kept
    users: int = 0
    git: tuple[str, str] = (
        "",
        "",
    )  # if judges keep a git directory in it: what it was made for, and its head
    shared: str = ""  # what its users have in common besides the tree, if they only read it


class Pool:
    def __init__(self, repo: Repo, folder: Path) -> None:
        self.repo, self.folder = repo, folder
        self.slots: list[Slot] = []
        self._chores = Background()

    @asynccontextmanager
    async def use(self, tree: str, keep: tuple[str, ...] = (), *, read_only: str = "") -> AsyncIterator[Slot]:
        """A clean checkout of `tree`. Users who cannot write to it share one, if they give the same name."""
        sharable = (
            slot
            for slot in self.slots
            if read_only and slot.shared == read_only and slot.users and slot.wanted == tree
        )
        slot = next(sharable, None) or self._idle(tree)
        slot.users, slot.shared, slot.wanted = slot.users + 1, read_only, tree
        try:
            await self._prepare(slot, keep)
            slot.ready = slot.ready if read_only else None
            identity = slot.checkout.identity
            yield slot
            if not slot.checkout.exists or slot.checkout.identity != identity:
                slot.ready = None
                raise VanishedError(f"{slot.checkout.tree} was deleted while it was in use")
        finally:
            slot.users -= 1
            if not slot.ready and not slot.users:
                self._start(slot, keep)

    def warm(self, tree: str, keep: tuple[str, ...] = ()) -> None:
        """Have a checkout of `tree` ready, if one is idle or there is none yet."""
        if not any(slot.wanted == tree for slot in self.slots) and not (
            self.slots and all(s.users for s in self.slots)
        ):
            slot = self._idle(tree)
            slot.wanted = tree
            self._start(slot, keep)

    def _idle(self, tree: str) -> Slot:
        if idle := [slot for slot in self.slots if not slot.users]:
            return max(idle, key=lambda slot: (slot.wanted == tree, not slot.lock.locked()))
        self.slots.append(Slot(Checkout(self.repo, self.folder / str(len(self.slots)))))
        return self.slots[-1]

    async def _prepare(self, slot: Slot, keep: tuple[str, ...]) -> None:
        async with slot.lock:
            tree, before = slot.wanted, slot.ready
            if before != (tree, keep) or not slot.checkout.exists:
                slot.ready = None
                await off_loop(slot.checkout.reset, tree, clean=not before or before[1] != keep, keep=keep)
                slot.ready = tree, keep

    def _start(self, slot: Slot, keep: tuple[str, ...]) -> None:
        async def chore() -> None:
            with suppress(Exception):  # whoever needs the checkout tries again, and reports the trouble
                if not slot.users:
                    await self._prepare(slot, keep)

        self._chores.start(chore())

    async def close(self) -> None:
        self._chores.cancel()
        await self._chores.wait()
