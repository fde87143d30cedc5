"""A quick Cox solver with Efron ties, strata and delayed entry, and Breslow's baseline.

It serves resampling, whose thousands of fits lifelines is too slow for (benchmarks/survival_speed.py).
The tests hold it to lifelines and to R. The report's models are in `reported_cox`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr

from histosurv.survival.outcomes import Z95, Outcomes, step_at

CONSTANT = "it does not vary among these patients"
DUPLICATE = "it repeats what the terms before it say"
SEPARATION = "no finite estimate: it separates patients with events from the rest (a level without events?)"
UNSETTLED = "no estimate: another term separates patients with events from the rest"


class _RiskSets:
    """One stratum, latest time first, so that a sum over a risk set is a cumulative sum."""

    def __init__(self, x: np.ndarray, outcomes: Outcomes, rows: np.ndarray) -> None:
        rows = rows[np.argsort(-outcomes.time[rows], kind="stable")]
        self.x, earlier = x[rows], -outcomes.time[rows]
        self.failed = np.flatnonzero(outcomes.event[rows])
        self.last_at_risk = np.searchsorted(earlier, earlier[self.failed], side="right") - 1
        _, self.tie_starts, self.tie, sizes = np.unique(
            earlier[self.failed], return_index=True, return_inverse=True, return_counts=True
        )
        self.gone = (np.arange(len(self.failed)) - self.tie_starts[self.tie]) / sizes[self.tie]
        self.by_entry = None
        if outcomes.entry is not None:
            self.by_entry = np.argsort(-outcomes.entry[rows], kind="stable")
            # For each event, how many are yet to enter: the first so many of `by_entry`.
            self.waiting = np.searchsorted(
                -outcomes.entry[rows][self.by_entry], earlier[self.failed], "right"
            )

    def _over_ties(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.tie_starts)[self.tie]

    def derivatives(self, beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Log likelihood, score and information."""
        eta = self.x @ beta
        eta -= eta.max()
        hazard = np.exp(eta)
        parts = np.column_stack([hazard, self.x * hazard[:, None]])
        sums = parts.cumsum(0)[self.last_at_risk] - self.gone[:, None] * self._over_ties(parts[self.failed])
        if self.by_entry is not None:
            sums -= np.vstack([np.zeros(parts.shape[1]), parts[self.by_entry].cumsum(0)])[self.waiting]
        total, means = sums[:, 0], sums[:, 1:] / sums[:, :1]
        exposure = np.bincount(self.last_at_risk, 1 / total, len(eta))[::-1].cumsum()[::-1]
        exposure[self.failed] -= self._over_ties(self.gone / total)
        if self.by_entry is not None:
            exposure[self.by_entry] -= np.bincount(self.waiting, 1 / total, len(eta) + 1)[::-1].cumsum()[
                ::-1
            ][1:]
        information = (parts[:, 1:].T * exposure) @ self.x - means.T @ means
        loglik = eta[self.failed].sum() - np.log(total).sum()
        return loglik, (self.x[self.failed] - means).sum(0), information


class _Likelihood:
    def __init__(self, x: np.ndarray, outcomes: Outcomes) -> None:
        self.strata = [
            _RiskSets(x, outcomes, rows) for rows in outcomes.strata() if outcomes.event[rows].any()
        ]

    def __call__(self, beta: np.ndarray, ridge: float = 0.0) -> tuple[float, np.ndarray, np.ndarray]:
        loglik, score, information = -ridge * beta @ beta / 2, -ridge * beta, ridge * np.eye(len(beta))
        # A step toward an infinite coefficient underflows; the caller sees that it is not finite.
        with np.errstate(all="ignore"):
            for stratum in self.strata:
                part = stratum.derivatives(beta)
                loglik, score, information = loglik + part[0], score + part[1], information + part[2]
        return loglik, score, information


@dataclass(frozen=True)
class CoxFit:
    """One coefficient for each column. A column in `problems` has no estimate, whatever `coef` holds."""

    coef: np.ndarray
    covariance: np.ndarray
    problems: dict[int, str]

    def effect(self, column: int) -> dict[str, float | str]:
        if column in self.problems:
            return {"note": self.problems[column]}
        coef, se = self.coef[column], np.sqrt(self.covariance[column, column])
        with np.errstate(over="ignore"):
            ratios = np.exp([coef, coef - Z95 * se, coef + Z95 * se])
        numbers = {"coef": coef, "se": se, "p": 2 * ndtr(-abs(coef) / se)}
        if not (np.isfinite(ratios) & (ratios > 0)).all():
            return numbers | {"note": "the hazard ratio per unit is too extreme to write; rescale the column"}
        return numbers | dict(zip(("hr", "hr_low", "hr_high"), ratios, strict=True))

    def joint_p(self, columns: list[int]) -> float:
        """Wald's test that all these coefficients are zero."""
        if not columns or any(column in self.problems for column in columns):
            return np.nan
        coef = self.coef[columns]
        return chdtrc(len(columns), coef @ np.linalg.solve(self.covariance[np.ix_(columns, columns)], coef))


def _standardise(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # An indicator is scaled as if balanced, so that a ridge holds a rare level as firmly as a common one.
    # Its gaps, where it has any, hold one share between 0 and 1.
    between = np.where((x == 0) | (x == 1), np.nan, x)
    low, high = np.fmin.reduce(between), np.fmax.reduce(between)
    scale = np.where(np.isnan(low) | ((low == high) & (low > 0) & (low < 1)), 0.5, x.std(0))
    scale[np.ptp(x, axis=0) == 0] = 1.0
    return (x - x.mean(0)) / scale, scale


def _redundant(information: np.ndarray) -> dict[int, str]:
    """Columns that add nothing to those before them, by Gaussian elimination in the given order."""
    left, problems = information.copy(), {}
    for column, own in enumerate(np.diag(information)):
        if own < 1e-9:
            problems[column] = CONSTANT
        elif left[column, column] < 1e-8 * own:
            problems[column] = DUPLICATE
        else:
            left -= np.outer(left[column], left[column]) / left[column, column]
    return problems


def _maximise(likelihood: _Likelihood, size: int, ridge: float) -> tuple[np.ndarray, np.ndarray | None]:
    """Newton's method with step halving: the coefficients and, if it converged, their covariance."""
    beta = np.zeros(size)
    loglik, score, information = likelihood(beta, ridge=ridge)
    for _ in range(60):
        try:
            root = np.linalg.inv(np.linalg.cholesky(information))
        except np.linalg.LinAlgError:
            break
        step = root.T @ (root @ score)
        if score @ step < 1e-10:
            return beta + step, root.T @ root
        for _ in range(25):
            trial = likelihood(beta + step, ridge=ridge)
            if np.isfinite(trial[2]).all() and np.inf > trial[0] >= loglik - 1e-12 * abs(loglik):
                break
            step /= 2
        else:
            break
        beta, (loglik, score, information) = beta + step, trial
    return beta, None


def fit_cox(x: np.ndarray, outcomes: Outcomes, ridge: float = 0) -> CoxFit:
    """Fit, naming instead of failing on constant, duplicate and separating columns."""
    z, scale = _standardise(x)
    size = x.shape[1]
    likelihood = _Likelihood(z, outcomes)
    at_zero = likelihood(np.zeros(size))[2]
    problems = _redundant(at_zero)
    kept = np.array([column for column in range(size) if column not in problems], dtype=int)
    if problems:
        likelihood = _Likelihood(z[:, kept], outcomes)
    beta, spread = _maximise(likelihood, len(kept), ridge)
    coef, covariance = np.zeros(size), np.full((size, size), np.nan)
    coef[kept] = beta
    if spread is None:
        large = np.abs(beta) >= np.abs(beta).max() / 2
        problems |= {int(c): SEPARATION if big else UNSETTLED for c, big in zip(kept, large, strict=True)}
    else:
        covariance[np.ix_(kept, kept)] = spread
        # On the way to an infinite coefficient the likelihood goes flat.
        flat = np.diag(spread) > 1e5 * np.diag(np.linalg.inv(at_zero[np.ix_(kept, kept)]))
        problems |= dict.fromkeys(kept[flat].tolist(), SEPARATION)
    return CoxFit(coef / scale, covariance / np.outer(scale, scale), problems)


def fit_finite(x: np.ndarray, outcomes: Outcomes) -> tuple[CoxFit, list[int]]:
    """A fit that can predict, and the columns whose separation made a weak ridge necessary."""
    fit = fit_cox(x, outcomes)
    separating = [column for column, problem in fit.problems.items() if problem == SEPARATION]
    return (fit_cox(x, outcomes, ridge=1.0) if separating else fit), separating


def _log_sums_from(risk: np.ndarray, days: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The log of the sum of exp(risk) over those whose day is at or after each time."""
    order = np.argsort(-days, kind="stable")
    nobody = np.full((1, *risk.shape[1:]), -np.inf)
    sums = np.concatenate([nobody, np.logaddexp.accumulate(risk[order], axis=0)])
    return sums[np.searchsorted(-days[order], -times, side="right")]


def log_risk_set_sums(risk: np.ndarray, outcomes: Outcomes, times: np.ndarray) -> np.ndarray:
    """The log of the sum of exp(risk) over those at risk at each time, for each column of `risk`."""
    sums = _log_sums_from(risk, outcomes.time, times)
    if outcomes.entry is None:
        return sums
    waiting = np.exp(_log_sums_from(risk, outcomes.entry, times) - sums)
    return sums + np.log1p(-np.minimum(waiting, 1 - 1e-15))


def breslow(risk: np.ndarray, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """The event times, and the cumulative hazard at each for a risk of zero, over all strata together."""
    times, events = np.unique(outcomes.time[outcomes.event], return_counts=True)
    return times, np.cumsum(events * np.exp(-log_risk_set_sums(risk, outcomes, times)))


def expected_events(outcomes: Outcomes, learned_from: np.ndarray | None = None) -> np.ndarray:
    """Each patient's Nelson–Aalen hazard over their follow-up, from their stratum within any mask."""
    expected = np.zeros(len(outcomes))
    for rows in outcomes.strata():
        known = outcomes[rows if learned_from is None else rows[learned_from[rows]]]
        hazard = breslow(np.zeros(len(known)), known)
        expected[rows] = step_at(*hazard, outcomes.time[rows], 0.0)
        if outcomes.entry is not None:
            expected[rows] -= step_at(*hazard, outcomes.entry[rows], 0.0)
    return expected
