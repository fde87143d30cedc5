"""The median cut, and the maximally selected rank statistic with its permutation p."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from histosurv.survival.outcomes import Outcomes

SMALLEST_GROUP = 0.1
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class CutSearch:
    cuts: np.ndarray
    statistics: np.ndarray
    p: float
    threshold: float
    """The statistic that the best cut of 5% of the permutations exceeds."""

    @property
    def cut(self) -> float:
        return float(self.cuts[self.statistics.argmax()])

    @property
    def statistic(self) -> float:
        return float(self.statistics.max())


def median_cut(values: np.ndarray) -> float:
    """The median; or, where nobody is above it, the next value down, so that `> cut` is still a group."""
    median = np.median(values)
    below = values[values < median]
    return float(below.max() if median == values.max() and len(below) else median)


def log_rank_scores(outcomes: Outcomes) -> np.ndarray:
    """Centred log-rank scores, with ties at their highest rank as in R's maxstat."""
    ranks = rankdata(outcomes.time, method="max").astype(int)
    steps = outcomes.event / (len(outcomes) - ranks + 1)
    scores = outcomes.event - np.bincount(ranks, steps).cumsum()[ranks]
    return scores - scores.mean()


def _candidates(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct values with 10–90% of patients at or below, and how many those are."""
    cuts, counts = np.unique(values, return_counts=True)
    below = counts.cumsum()
    allowed = np.minimum(below, len(values) - below) >= SMALLEST_GROUP * len(values) - 1e-9
    return cuts[allowed], below[allowed]


def _standardised_sums(scores: np.ndarray) -> np.ndarray:
    """|Sum of the first m scores| over its permutation SD, for m = 1 to n − 1, along the last axis."""
    n = scores.shape[-1]
    m = np.arange(1, n)
    variance = m * (n - m) / (n * (n - 1)) * (scores.reshape(-1, n)[0] ** 2).sum()
    return np.abs(scores.cumsum(-1)[..., :-1]) / np.sqrt(variance)


def _permuted_maxima(scores: np.ndarray, sizes: list[np.ndarray], permutations: int, seed: int) -> np.ndarray:
    """For each set of group sizes, the best statistic of each permutation."""
    random = np.random.default_rng(seed)
    batch = max(1, CELLS_AT_ONCE // len(scores))
    maxima = []
    for start in range(0, permutations, batch):
        shuffled = random.permuted(np.tile(np.sort(scores), (min(batch, permutations - start), 1)), axis=1)
        sums = np.ascontiguousarray(_standardised_sums(shuffled).T)
        maxima.append([sums[below - 1].max(0) for below in sizes])
    return np.concatenate(maxima, axis=1)


def search_cuts(
    markers: dict[str, np.ndarray], outcomes: Outcomes, permutations: int, seed: int
) -> dict[str, CutSearch]:
    """The search for each marker that has a candidate cut. Those on like patients share permutations."""
    alike = defaultdict(list)
    for name, values in markers.items():
        alike[np.isnan(values).tobytes()].append(name)
    searches = {}
    for names in alike.values():
        rows = ~np.isnan(markers[names[0]])
        scores = log_rank_scores(outcomes[rows])
        candidates = {name: found for name in names if len((found := _candidates(markers[name][rows]))[0])}
        if not candidates or np.ptp(scores) < 1e-12:
            continue
        sizes = {below.tobytes(): below for _, below in candidates.values()}
        null = dict(zip(sizes, _permuted_maxima(scores, [*sizes.values()], permutations, seed), strict=True))
        for name, (cuts, below) in candidates.items():
            statistics = _standardised_sums(scores[np.argsort(markers[name][rows], kind="stable")])[below - 1]
            maxima = null[below.tobytes()]
            p = (np.sum(maxima >= statistics.max() - 1e-9) + 1) / (permutations + 1)
            searches[name] = CutSearch(cuts, statistics, float(p), float(np.quantile(maxima, 0.95)))
    return searches
