"""Multiple imputation by chained equations, and Rubin's rules.

scikit-learn's own imputer draws no levels, so its regressions are chained here as R's mice chains them.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from histosurv.survival.cox import CoxFit, expected_events
from histosurv.survival.cox_tables import Variable
from histosurv.survival.outcomes import IMPUTATIONS, Declined, Outcomes

BURN_IN, SWEEPS_APART = 8, 2
DONORS = 5
FEWEST_KNOWN = 20


def _design(values: np.ndarray, categorical: bool) -> np.ndarray:
    """Standardised numbers, or centred indicators."""
    if categorical:
        indicators = (values[:, None] == np.unique(values)[1:]).astype(float)
        return indicators - indicators.mean(0)
    return (values[:, None] - values.mean()) / (values.std() or 1)


def _draw_numbers(x: np.ndarray, y: np.ndarray, known: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Predictive mean matching: the value of one of the patients who are predicted most alike."""
    x = np.c_[np.ones(len(x)), x]
    seen, values = x[known], y[known]
    spread = np.linalg.inv(seen.T @ seen + 1e-3 * np.eye(x.shape[1]))
    beta = spread @ seen.T @ values
    variance = ((values - seen @ beta) ** 2).sum() / random.chisquare(max(len(values) - x.shape[1], 1))
    drawn = beta + np.sqrt(variance) * np.linalg.cholesky(spread) @ random.normal(size=len(beta))
    predicted = seen @ beta
    order = np.lexsort((random.random(len(values)), predicted))
    nearest = np.searchsorted(predicted[order], x[~known] @ drawn) - DONORS // 2
    return values[order][nearest.clip(0, len(values) - DONORS) + random.integers(DONORS, size=len(nearest))]


def _draw_levels(x: np.ndarray, y: np.ndarray, known: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """From a multinomial model. Bayesian bootstrap weights carry its uncertainty, and lose no rare level."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=10, tol=1e-3).fit(
            x[known], y[known], random.exponential(size=known.sum())
        )
    bounds = model.predict_proba(x[~known]).cumsum(1)[:, :-1]
    return model.classes_[(random.random((len(bounds), 1)) > bounds).sum(1)]


def impute(variables: list[Variable], outcomes: Outcomes, seed: int) -> list[list[np.ndarray]]:
    """Completed copies of the variables' values.

    The outcome predicts too, as the event and the Nelson–Aalen hazard (White and Royston). Without it, the
    filled-in values would weaken every effect.
    """
    random, hazard = np.random.default_rng(seed), expected_events(outcomes)
    groups = [outcomes.event, outcomes.competing, outcomes.stratum]
    fixed = [_design(hazard, False), *(_design(one, True) for one in groups if one is not None)]
    columns, gaps = [variable.values.copy() for variable in variables], []
    for at, (variable, values) in enumerate(zip(variables, columns, strict=True)):
        known = ~np.isnan(values)
        if known.sum() < FEWEST_KNOWN:
            raise Declined(f"fewer than {FEWEST_KNOWN} patients have a value for `{variable.name}`")
        values[~known] = random.choice(values[known], (~known).sum())
        if not known.all() and np.ptp(values):
            gaps.append((at, known))
    blocks = [_design(values, bool(one.levels)) for one, values in zip(variables, columns, strict=True)]

    def sweep(times: int) -> list[np.ndarray]:
        # A single incomplete column depends on nothing that was drawn.
        for at, known in gaps * (times if len(gaps) > 1 else 1):
            draw = _draw_levels if variables[at].levels else _draw_numbers
            others = np.hstack([*fixed, *blocks[:at], *blocks[at + 1 :]])
            columns[at][~known] = draw(others, columns[at], known, random)
            blocks[at] = _design(columns[at], bool(variables[at].levels))
        return [values.copy() for values in columns]

    sweep(BURN_IN)
    return [sweep(SWEEPS_APART) for _ in range(IMPUTATIONS)]


def pool(fits: list[CoxFit], columns: list[list[int]]) -> CoxFit:
    """Rubin's rules for these columns of each fit. With so many imputations, the normal stands in for t."""
    pairs = list(zip(fits, columns, strict=True))
    if problems := [fit.problems[one] for fit, own in pairs for one in own if one in fit.problems]:
        raise Declined(problems[0])
    coef = np.array([fit.coef[own] for fit, own in pairs])
    within = np.mean([fit.covariance[np.ix_(own, own)] for fit, own in pairs], axis=0)
    return CoxFit(coef.mean(0), within + (1 + 1 / len(fits)) * np.atleast_2d(np.cov(coef.T)), {})
