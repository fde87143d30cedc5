"""C, AUC and the Brier score, with intervals from each patient's influence on them.

scikit-survival has these estimates, and the tests hold them to it; it has no intervals.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import roc_curve

from histosurv.survival.outcomes import Z95, Outcomes

FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)
FEWEST_REPEATS = 3  # with 1, 2 and 3, benchmarks/survival_simulation.py finds 77, 83 and 93% coverage


class Tally(NamedTuple):
    """A metric of one set of patients: what each earned (`credit`) of what they could have (`share`)."""

    credit: np.ndarray
    share: np.ndarray

    @property
    def value(self) -> float:
        return float(self.credit.sum() / self.share.sum())


@dataclass(frozen=True)
class Scored:
    """One model's predictions for the patients `rows`, held out together."""

    repeat: int
    rows: np.ndarray
    risk: np.ndarray
    survival: dict[float, np.ndarray]
    """By horizon, in years."""
    selected: bool = False
    """Whether the model chose its own terms."""


@dataclass(frozen=True)
class Estimate:
    """A metric in each repeat, and each patient's influence on it (repeats × patients)."""

    values: np.ndarray
    influence: np.ndarray
    unsteadiness: float = 1

    def __sub__(self, other: Self) -> Self:
        larger = np.maximum(self.unsteadiness, other.unsteadiness)  # which keeps a NaN
        return type(self)(self.values - other.values, self.influence - other.influence, larger)

    @property
    def value(self) -> float:
        return float(self.values.mean())

    @property
    def se(self) -> float:
        """A small fold pairs each patient with few others. That noise is no part of the mean over repeats.

        The mean over folds hides much of how a model that chooses its terms varies. So such a model keeps the
        variance of one repeat, and disagreement beyond that noise counts once for each fold. The least
        weight, 2, comes from benchmarks/survival_simulation.py.
        """
        repeats, single = len(self.values), (self.influence**2).sum(1).mean()
        averaged = (self.influence.mean(0) ** 2).sum()
        between = self.values.var(ddof=1) if repeats > 1 else 0
        if self.unsteadiness == 1:
            return float(np.sqrt(averaged + between))
        # A pair's noise is in the influence of both its patients.
        noise = (single - averaged) * repeats / max(repeats - 1, 1) / 2
        return float(np.sqrt(single + 2 * between + (self.unsteadiness - 2) * max(between - noise, 0)))

    def interval(self) -> dict[str, float]:
        return {"value": self.value, "low": self.value - Z95 * self.se, "high": self.value + Z95 * self.se}

    def bounded_interval(self) -> dict[str, float]:
        """On the logit scale, for a metric between 0 and 1. At either end there is none."""
        value = self.value
        if not 1e-12 < value < 1 - 1e-12:
            return {"value": value}
        half = Z95 * self.se / (value * (1 - value))
        return {"value": value, "low": expit(logit(value) - half), "high": expit(logit(value) + half)}


def repeated_variance(values: np.ndarray, variances: np.ndarray, unsteadiness: float) -> np.ndarray:
    """Repeats reuse the same patients, so they never narrow an interval; their disagreement widens it."""
    return variances.mean(0) + unsteadiness * (values.var(0, ddof=1) if len(values) > 1 else 0)


def by_repeat(folds: Sequence[Scored]) -> list[list[Scored]]:
    return [[fold for fold in folds if fold.repeat == r] for r in sorted({fold.repeat for fold in folds})]


def unsteadiness(folds: Sequence[Scored]) -> float:
    """The weight of the variance between repeats; NaN, and so no interval, where it cannot be measured.

    A repeat averages over K selections, and the user gets a single one, which varies K times as much.
    """
    repeats = by_repeat(folds)
    if not folds[0].selected or len(folds) == 1:
        return 1
    return len(repeats[0]) if len(repeats) >= FEWEST_REPEATS else np.nan


def estimate(folds: Sequence[Scored], metric: Callable[[Scored], Tally | None], n: int) -> Estimate | None:
    """The mean over folds, by their size. Patients of different folds are never ranked against each other."""
    values, influences = [], []
    for repeat in by_repeat(folds):
        tallies = [(fold.rows, tally) for fold in repeat if (tally := metric(fold)) is not None]
        if not tallies:
            continue
        total = sum(len(rows) for rows, _ in tallies)
        value = sum(tally.value * len(rows) for rows, tally in tallies) / total
        influence = np.zeros(n)
        for rows, tally in tallies:
            influence[rows] = (tally.credit - value * tally.share) * len(rows) / total
        values.append(value)
        influences.append(influence)
    if not values:
        return None
    return Estimate(np.array(values), np.array(influences), unsteadiness(folds))


def _ranks(risk: np.ndarray) -> np.ndarray:
    # Rounded, so that patients with the same inputs tie whatever order the sums were taken in.
    return np.unique(risk.round(10), return_inverse=True)[1]


def _weight_below(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each of the whole numbers `values`, the weight of those below it."""
    at = np.bincount(values, weights)
    return (at.cumsum() - at)[values]


def _later_and_lower(when: np.ndarray, rank: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each patient, the weight of those both later and of lower rank, in n log² n: one pass a bit."""
    latest_first = np.lexsort((-rank, -when))
    found = np.zeros(len(rank))
    for bit in range(int(rank.max()).bit_length()):
        order = latest_first[np.argsort(rank[latest_first] >> (bit + 1), kind="stable")]
        prefix, upper = rank[order] >> (bit + 1), (rank[order] >> bit) & 1
        lower = weights[order] * (1 - upper)
        before = lower.cumsum() - lower
        found[order] += upper * (before - before[np.searchsorted(prefix, prefix)])
    return found


def _pairs(when: np.ndarray, rank: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each patient: the weight of later ones that rank lower (ties half), and of all later ones."""
    later = _weight_below(when.max() - when, weights)
    lower, higher = (_later_and_lower(when, order, weights) for order in (rank, rank.max() - rank))
    return np.array([(later + lower - higher) / 2, later])


def concordance(risk: np.ndarray, outcomes: Outcomes, weights: np.ndarray | None = None) -> Tally | None:
    """Harrell's C; or Uno's, given the weight of the pairs that each patient's event starts."""
    weights = outcomes.event * (1.0 if weights is None else weights)
    pairs = np.zeros((2, len(outcomes)))
    for rows in outcomes.strata():
        pairs[:, rows] = _comparable_pairs(_ranks(risk[rows]), outcomes[rows], weights[rows])
    return _tally(pairs)


def _comparable_pairs(rank: np.ndarray, outcomes: Outcomes, weights: np.ndarray) -> np.ndarray:
    """For each patient: the weight of their concordant pairs, and of all their pairs."""
    # Censored on the day of another's event counts as having outlived it.
    when, everyone = (
        2 * np.unique(outcomes.time, return_inverse=True)[1] + ~outcomes.event,
        np.ones(len(rank)),
    )
    pairs = _both_ways(when, rank, weights, everyone)
    if outcomes.entry is not None:
        # An event is not compared with those who enter on its day or later.
        days = np.unique(np.r_[outcomes.time, outcomes.entry], return_inverse=True)[1]
        entering = np.repeat([0, 1], len(rank))
        absent = _both_ways(2 * days + entering, np.tile(rank, 2), np.r_[weights, 0 * weights], entering)
        pairs -= absent[:, : len(rank)] + absent[:, len(rank) :]
    return pairs


def _both_ways(when: np.ndarray, rank: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The pairs of each row, given its weight as the `earlier` and as the `later` of two."""
    return earlier * _pairs(when, rank, later) + later * _pairs(when.max() - when, rank.max() - rank, earlier)


def _tally(pairs: np.ndarray) -> Tally | None:
    total = pairs[1].sum() / 2  # each pair is counted for both of its patients
    return Tally(*(pairs / total)) if total > 0 else None


def _cases_and_controls(outcomes: Outcomes, day: float, weights: np.ndarray) -> np.ndarray:
    return np.array([weights * (outcomes.time <= day), weights * (outcomes.time > day)])


def auc(risk: np.ndarray, outcomes: Outcomes, day: float, weights: np.ndarray) -> Tally | None:
    """Cumulative cases against those still free of the event, under `censoring_weights`."""
    sides, pairs = _cases_and_controls(outcomes, day, weights), np.zeros((2, len(outcomes)))
    for rows in outcomes.strata():
        (cases, controls), rank = sides[:, rows], _ranks(risk[rows])
        outranked = _weight_below(rank, controls) + np.bincount(rank, controls)[rank] / 2
        outranking = cases.sum() - _weight_below(rank, cases) - np.bincount(rank, cases)[rank] / 2
        pairs[0, rows] = cases * outranked + controls * outranking
        pairs[1, rows] = cases * controls.sum() + controls * cases.sum()
    return _tally(pairs)


def roc(risk: np.ndarray, outcomes: Outcomes, day: float, weights: np.ndarray) -> np.ndarray | None:
    """The true positive rate at each of FALSE_POSITIVE_RATES: the mean over strata, by their pairs."""
    sides, rates, pairs = _cases_and_controls(outcomes, day, weights), [], []
    for rows in outcomes.strata():
        if weight := sides[:, rows].sum(1).prod():
            false, true, _ = roc_curve(sides[0, rows] > 0, _ranks(risk[rows]), sample_weight=weights[rows])
            rates.append(np.interp(FALSE_POSITIVE_RATES, false, true))
            pairs.append(weight)
    return np.average(rates, axis=0, weights=pairs) if rates else None


def brier(survival: np.ndarray, outcomes: Outcomes, day: float, weights: np.ndarray) -> Tally:
    loss = weights * ((outcomes.time > day) - survival) ** 2
    return Tally(loss / len(loss), np.full(len(loss), 1 / len(loss)))
