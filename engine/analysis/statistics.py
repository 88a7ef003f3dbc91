"""Paired statistics. The unit is the item: replicates of one item are not independent."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 4000
_CHUNK = 200
_TAIL = 0.025


def paired_p_value(differences: Sequence[Fraction]) -> float:
    """The exact two-sided test that flips the sign of each item's difference.

    With one answer on each side every difference is 0 or ±1, and this is McNemar's exact test.
    """
    scale = math.lcm(*(difference.denominator for difference in differences))
    whole = [int(difference * scale) for difference in differences if difference]
    smaller_side = min(sum(n for n in whole if n > 0), -sum(n for n in whole if n < 0))
    # chance[s] is the chance that the differences so far that came up positive sum to s.
    chance = np.zeros(smaller_side + 1)
    chance[0] = 1
    for size in map(abs, whole):
        chance[size:] += chance[:-size].copy()
        chance /= 2
    return min(1.0, 2 * float(chance.sum()))


def difference_interval(ours_SI: NDArray[np.float64], theirs_SI: NDArray[np.float64]) -> tuple[float, float]:
    """A 95% bootstrap interval for the mean difference. It resamples items, and each side's seeds."""
    rng, count = np.random.default_rng(0), ours_SI.shape[1]
    means = []
    for _ in range(_RESAMPLES // _CHUNK):
        picks_BI = rng.integers(count, size=(_CHUNK, count)) + count * np.arange(_CHUNK)[:, None]
        items_BI = np.bincount(picks_BI.ravel(), minlength=_CHUNK * count).reshape(_CHUNK, count) / count
        ours_B, theirs_B = (
            (items_BI @ side.T * rng.multinomial(len(side), [1 / len(side)] * len(side), _CHUNK)).mean(1)
            for side in (ours_SI, theirs_SI)
        )
        means.append(ours_B - theirs_B)
    low, high = np.quantile(means, [_TAIL, 1 - _TAIL])
    # Where few items differ the bootstrap is sure of itself, yet this share of all items could differ unseen.
    difference, unseen = ours_SI.mean() - theirs_SI.mean(), 1 - _TAIL ** (1 / count)
    return max(-1.0, float(min(low, difference - unseen))), min(1.0, float(max(high, difference + unseen)))


def verdict(interval: tuple[float, float], p_value: float, margin: float) -> str:
    low, high = interval
    if -margin <= low and high <= margin:
        return "equivalent"
    return "different" if (low > 0 or high < 0) and p_value < 2 * _TAIL else "undecided"
