"""What agent calls cost. Unknown is never shown as zero."""

from collections.abc import Iterable
from dataclasses import dataclass

from teamgate.engine.usage import Usage


@dataclass(frozen=True, slots=True)
class Spend:
    """`tokens` and `usd` add up the calls that reported them, and are None if none did."""

    calls: int = 0
    seconds: float = 0
    tokens: int | None = None
    usd: float | None = None
    calls_without_tokens: int = 0
    calls_without_usd: int = 0

    @classmethod
    def of(cls, calls: Iterable[tuple[float, Usage]]) -> "Spend":
        made = list(calls)
        tokens = [usage.tokens for _, usage in made if usage.tokens is not None]
        usd = [usage.usd for _, usage in made if usage.usd is not None]
        return cls(
            calls=len(made),
            seconds=round(sum(seconds for seconds, _ in made), 3),
            tokens=sum(tokens) if tokens else None,
            usd=round(sum(usd), 6) if usd else None,
            calls_without_tokens=len(made) - len(tokens),
            calls_without_usd=len(made) - len(usd),
        )

    @property
    def cost(self) -> str:
        if self.usd is None:
            return "unknown" if self.calls else ""
        digits = 4 if 0 < self.usd < 0.01 else 2
        return ("at least " if self.calls_without_usd else "") + f"${self.usd:,.{digits}f}"

    @property
    def size(self) -> str:
        if self.tokens is None:
            return "unknown" if self.calls else ""
        return ("at least " if self.calls_without_tokens else "") + f"{self.tokens:,}"
