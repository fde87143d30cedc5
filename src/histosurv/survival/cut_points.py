"""The median cut, and the maximally selected rank statistic with its permutation p."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from histosurv.survival.cox import expected_events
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
    """Centred log-rank scores, with ties at their highest rank as in R's maxstat.

    That has no delayed entry, under which the scores are the martingale residuals.
    """
    if outcomes.entry is not None:
        return outcomes.event - expected_events(outcomes)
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


class _Null:
    """What permuting needs to know of a marker, given the scores and strata in the order of its values."""

    def __init__(self, scores: np.ndarray, stratum: np.ndarray, below: np.ndarray) -> None:
        # Where each patient's score is, once the scores lie stratum by stratum.
        self.places, self.below = np.argsort(np.argsort(stratum, kind="stable")), below
        variance = np.zeros(len(below))
        for code in np.unique(stratum):
            member = stratum == code
            n, m = member.sum(), member.cumsum()[below - 1]
            variance += m * (n - m) / max(n * (n - 1), 1) * (scores[member] ** 2).sum()
        # A cut that only separates whole strata compares nobody.
        self.sd = np.where(variance > 1e-12, np.sqrt(variance), np.inf)


def _permuted_maxima(
    blocks: list[np.ndarray], nulls: list[_Null], permutations: int, seed: int
) -> np.ndarray:
    """For each of `nulls`, the best statistic of each permutation of the scores within their strata."""
    random = np.random.default_rng(seed)
    batch = max(1, CELLS_AT_ONCE // sum(map(len, blocks)))
    maxima = []
    for start in range(0, permutations, batch):
        shape = (min(batch, permutations - start), 1)
        shuffled = np.hstack([random.permuted(np.tile(np.sort(one), shape), axis=1) for one in blocks])
        shuffled = np.ascontiguousarray(shuffled.T)
        # Without strata, every marker has the same running sums.
        shared = shuffled.cumsum(0) if len(blocks) == 1 else None
        running = (shuffled[one.places].cumsum(0) if shared is None else shared for one in nulls)
        pairs = zip(nulls, running, strict=True)
        maxima.append([(np.abs(total[one.below - 1]) / one.sd[:, None]).max(0) for one, total in pairs])
    return np.concatenate(maxima, axis=1)


def _search_alike(
    markers: dict[str, np.ndarray], outcomes: Outcomes, permutations: int, seed: int
) -> dict[str, CutSearch]:
    """Markers that the same patients have. They share permutations."""
    scores, stratum, strata = np.zeros(len(outcomes)), np.zeros(len(outcomes), dtype=int), outcomes.strata()
    for code, rows in enumerate(strata):
        scores[rows], stratum[rows] = log_rank_scores(outcomes[rows]), code
    scans, nulls = {}, {}
    for name, values in markers.items():
        order, (cuts, below) = np.argsort(values, kind="stable"), _candidates(values)
        null = _Null(scores[order], stratum[order], below)
        if np.isfinite(null.sd).any():
            key = null.places.tobytes() + below.tobytes()
            nulls[key], scans[name] = null, (key, cuts, np.abs(scores[order].cumsum()[below - 1]) / null.sd)
    if not scans:
        return {}
    found = _permuted_maxima([scores[rows] for rows in strata], [*nulls.values()], permutations, seed)
    maxima = dict(zip(nulls, found, strict=True))
    searches: dict[str, CutSearch] = {}
    for name, (key, cuts, statistics) in scans.items():
        p = (np.sum(maxima[key] >= statistics.max() - 1e-9) + 1) / (permutations + 1)
        searches[name] = CutSearch(cuts, statistics, float(p), float(np.quantile(maxima[key], 0.95)))
    return searches


def search_cuts(
    markers: dict[str, np.ndarray], outcomes: Outcomes, permutations: int, seed: int
) -> dict[str, CutSearch]:
    """The search for each marker that has a candidate cut."""
    alike = defaultdict(list)
    for name, values in markers.items():
        alike[np.isnan(values).tobytes()].append(name)
    searches: dict[str, CutSearch] = {}
    for names in alike.values():
        rows = ~np.isnan(markers[names[0]])
        known = {name: markers[name][rows] for name in names}
        searches |= _search_alike(known, outcomes[rows], permutations, seed)
    return searches
