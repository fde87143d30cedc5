"""Lasso-Cox for risk sets that Coxnet cannot form, by proximal Newton steps. Ties are Breslow's."""

import warnings

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from histosurv.survival.outcomes import Outcomes

TOLERANCE = 1e-6
# Past this range of log hazards a column separates, and the running sums lose their precision.
WIDEST_RISK = 25


class BreslowLikelihood:
    """The event times of all strata lie in one row, and each patient is at risk for one stretch of it."""

    def __init__(self, outcomes: Outcomes) -> None:
        n = len(outcomes)
        counts: list[int] = []
        self.event, self.first, self.last = outcomes.event, np.zeros(n, dtype=int), np.zeros(n, dtype=int)
        for rows in outcomes.strata():
            own = outcomes[rows]
            times, events = np.unique(own.time[own.event], return_counts=True)
            self.first[rows] = len(counts) + (
                0 if own.entry is None else np.searchsorted(times, own.entry, "right")
            )
            self.last[rows] = len(counts) + np.searchsorted(times, own.time, side="right")
            counts += events.tolist()
        self.counts = np.array(counts)
        cells = (np.r_[self.first, self.last], np.tile(np.arange(n), 2))
        self._changes = csr_array((np.repeat([1.0, -1.0], n), cells), shape=(len(counts) + 1, n))

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        return (self._changes @ values).cumsum(0)[:-1]

    def __call__(self, risk: np.ndarray) -> float:
        return float(risk[self.event].sum() - self.counts @ np.log(self._at_risk(np.exp(risk))))

    def expected(self, risk: np.ndarray) -> np.ndarray:
        """Each patient's cumulative hazard over their follow-up."""
        hazard = np.r_[0, np.cumsum(self.counts / self._at_risk(np.exp(risk)))]
        return np.exp(risk) * (hazard[self.last] - hazard[self.first])

    def information(self, z: np.ndarray, risk: np.ndarray) -> np.ndarray:
        means = self._at_risk(z * np.exp(risk)[:, None]) / self._at_risk(np.exp(risk))[:, None]
        return (z.T * self.expected(risk)) @ z - (means.T * self.counts) @ means


def _quadratic_lasso(
    curvature: np.ndarray, slope: np.ndarray, beta: np.ndarray, penalty: float
) -> np.ndarray:
    """The Lasso of the likelihood's quadratic approximation at `beta`, written as least squares."""
    root = np.linalg.cholesky(curvature + 1e-6 * np.eye(len(beta)))
    target = root.T @ beta + solve_triangular(root, slope, lower=True)
    # An unfinished step is still a step, and the caller tests the result.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        found = lasso_path(
            root.T, target, alphas=[penalty / len(beta)], coef_init=beta.copy(), precompute=False, tol=1e-10
        )
    return found[1][:, 0]


def _solve(
    z: np.ndarray, likelihood: BreslowLikelihood, penalty: float, beta: np.ndarray
) -> np.ndarray | None:
    def loss(coef: np.ndarray) -> float:
        risk = z @ coef
        if np.ptp(risk) > WIDEST_RISK:
            return np.inf
        return penalty * np.abs(coef).sum() - likelihood(risk) / len(z)

    for _ in range(30):
        risk = z @ beta
        slope = (likelihood.event - likelihood.expected(risk)) @ z / len(z)
        off = np.where(beta == 0, np.abs(slope) - penalty, np.abs(slope - penalty * np.sign(beta)))
        if off.max() < TOLERANCE:
            return beta
        free, step = (beta != 0) | (off > 0), np.zeros(len(beta))
        curvature = likelihood.information(z[:, free], risk) / len(z)
        step[free] = _quadratic_lasso(curvature, slope[free], beta[free], penalty) - beta[free]
        if np.abs(step).max() < 1e-9:  # the duality gap is closed
            return beta
        before, trials = loss(beta) + 1e-12, (beta + step / 2**halvings for halvings in range(10))
        if (better := next((trial for trial in trials if loss(trial) <= before), None)) is None:
            break
        beta = better
    return None


def newton_path(z: np.ndarray, outcomes: Outcomes, penalties: np.ndarray) -> list[np.ndarray]:
    """The coefficients at each penalty, up to the first at which they do not settle."""
    likelihood, path = BreslowLikelihood(outcomes), [np.zeros(z.shape[1])]
    for penalty in penalties:
        try:
            beta = _solve(z, likelihood, penalty, path[-1])
        except np.linalg.LinAlgError:
            break
        if beta is None:
            break
        path.append(beta)
    return path[1:]
