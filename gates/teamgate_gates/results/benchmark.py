"""Whether paired timings show a gain that is both real and worth having."""

from collections.abc import Sequence
from math import comb, inf
from statistics import median

PAIRS = 20
MIN_GAIN = 0.05
MAX_CHANCE = 0.01  # that a change which does nothing wins so many pairs


def judge(base: Sequence[float], candidate: Sequence[float]) -> tuple[bool, str]:
    """A sign test: it assumes nothing about the noise, and one stalled run costs only its own pair."""
    if not base or len(base) != len(candidate) or not all(0 < time < inf for time in (*base, *candidate)):
        return False, "the timings are missing or unusable"
    gains = [1 - after / before for before, after in zip(base, candidate, strict=True)]
    wins, pairs, gain = sum(each > 0 for each in gains), len(gains), median(gains)
    chance = sum(comb(pairs, count) for count in range(wins, pairs + 1)) / 2**pairs
    summary = (
        f"{median(base):.3g} s to {median(candidate):.3g} s, median gain {gain:.1%}, "
        f"faster in {wins} of {pairs} pairs"
    )
    if chance > MAX_CHANCE:
        return False, f"{summary}: no gain above the noise"
    if gain < MIN_GAIN:
        return False, f"{summary}: below the {MIN_GAIN:.0%} that is worth a change"
    return True, summary
