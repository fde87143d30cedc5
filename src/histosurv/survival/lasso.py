"""The correlation filter, and Lasso-Cox with its penalty chosen by cross-validation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sksurv.linear_model import CoxnetSurvivalAnalysis

from histosurv.survival.cox import log_risk_set_sums
from histosurv.survival.folds import deal
from histosurv.survival.lasso_newton import BreslowLikelihood, newton_path
from histosurv.survival.outcomes import Outcomes
from histosurv.survival.settings import SurvivalSettings

PENALTIES = 40
PENALTIES_AT_ONCE = 10
WEAKEST_PENALTY = 0.01


@dataclass(frozen=True)
class LassoSearch:
    penalties: np.ndarray
    path: np.ndarray
    """Columns × penalties, per SD."""
    deviance: np.ndarray
    se: np.ndarray
    chosen: int


def correlated(x: np.ndarray, limit: float) -> dict[int, int]:
    """Each column to drop, and the earlier kept column that it is too like. No column may be constant."""
    z = z_scores(x)
    dropped = {}
    kept: list[int] = []
    for start in range(0, x.shape[1], 256):
        block = np.abs(z[:, start : start + 256].T @ z[:, : start + 256]) / len(z)
        for column, likeness in enumerate(block, start):
            if kept and likeness[kept].max() > min(limit, 1 - 1e-12):
                dropped[column] = kept[likeness[kept].argmax()]
            else:
                kept.append(column)
    return dropped


def z_scores(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(0)) / x.std(0)


def lasso_path(z: np.ndarray, outcomes: Outcomes, penalties: np.ndarray) -> np.ndarray:
    """Coefficients that minimise −log likelihood / n + penalty × |β|, with Breslow ties.

    The path is cut short where the solver gives up, which happens when a column separates.
    """
    path = (_coxnet_path if outcomes.plain else newton_path)(z, outcomes, penalties)
    return np.column_stack(path or [np.zeros(z.shape[1])])


def _coxnet_path(z: np.ndarray, outcomes: Outcomes, penalties: np.ndarray) -> list[np.ndarray]:
    """Coxnet stops once the deviance hardly changes, which tied times feign. So it is asked for the rest."""
    path: list[np.ndarray] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "all coefficients are zero")
        warnings.simplefilter("error", ConvergenceWarning)
        while len(path) < len(penalties):
            try:
                model = CoxnetSurvivalAnalysis(alphas=penalties[len(path) :], l1_ratio=1.0, tol=1e-9)
                path += list(model.fit(z, outcomes.structured()).coef_.T)
            except ArithmeticError, ConvergenceWarning:
                penalties = penalties[: len(penalties) * 3 // 4]
    return path


def _strongest_penalty(z: np.ndarray, outcomes: Outcomes) -> float:
    """The penalty below which a first column enters."""
    hazard = BreslowLikelihood(outcomes).expected(np.zeros(len(z)))
    return float(np.abs((outcomes.event - hazard) @ z).max() / len(z))


def _log_likelihood(risk: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    total = risk[outcomes.event].sum(0)
    for rows in outcomes.strata():
        own = outcomes[rows]
        total -= log_risk_set_sums(risk[rows], own, own.time[own.event]).sum(0)
    return total


def _allowed_path(
    z: np.ndarray, outcomes: Outcomes, allowed: Callable[[np.ndarray], bool]
) -> tuple[np.ndarray, np.ndarray]:
    """Penalties and coefficients until too much is kept. The weak end is slow, so it is reached by stages."""
    strongest = max(_strongest_penalty(z, outcomes), 1e-9) * 1.001
    penalties = np.geomspace(strongest, strongest * WEAKEST_PENALTY, PENALTIES)
    for count in range(PENALTIES_AT_ONCE, PENALTIES + 1, PENALTIES_AT_ONCE):
        path = lasso_path(z, outcomes, penalties[:count])
        usable = max(1, int(np.cumprod([allowed(coef != 0) for coef in path.T]).sum()))
        if usable < count:
            break
    return penalties[:usable], path[:, :usable]


def search_lasso(
    x: np.ndarray, outcomes: Outcomes, settings: SurvivalSettings, allowed: Callable[[np.ndarray], bool]
) -> LassoSearch:
    """Choose the penalty by the cross-validated partial likelihood of Verweij and van Houwelingen."""
    z = z_scores(x)
    penalties, path = _allowed_path(z, outcomes, allowed)
    folds = deal(
        outcomes.event, min(settings.inner_folds, outcomes.events), np.random.default_rng(settings.seed)
    )
    deviances, events = [], []
    for fold in np.unique(folds):
        train = folds != fold
        risk = z @ lasso_path(z[train], outcomes[train], penalties)
        events.append(outcomes[~train].events)
        gained = _log_likelihood(risk, outcomes) - _log_likelihood(risk[train], outcomes[train])
        deviances.append(-2 * gained / events[-1])
    reached = min(map(len, deviances))
    table = np.array([deviance[:reached] for deviance in deviances])
    mean = np.average(table, axis=0, weights=events)
    se = np.sqrt(np.average((table - mean) ** 2, axis=0, weights=events) / (len(events) - 1))
    best = int(mean.argmin())
    chosen = best if settings.penalty == "min" else int(np.argmax(mean <= mean[best] + se[best]))
    return LassoSearch(penalties[:reached], path[:, :reached], mean, se, chosen)
