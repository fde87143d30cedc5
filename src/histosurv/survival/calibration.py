"""Whether predicted probabilities are right, and whether acting on them would help.

Each repeat of a cross-validation is judged alone and the results are averaged: averaging a patient's
predictions first would judge an ensemble that nobody gets.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from histosurv.survival.cox import fit_cox
from histosurv.survival.kaplan_meier import kaplan_meier
from histosurv.survival.metrics import Scored, by_repeat, repeated_variance, unsteadiness
from histosurv.survival.outcomes import DAYS_PER_YEAR, Z95, Outcomes

THRESHOLDS = np.arange(1, 100) / 100


def pooled_survival(folds: Sequence[Scored], years: float) -> np.ndarray:
    """Predicted survival, repeats × patients."""
    repeats = []
    for repeat in by_repeat(folds):
        rows = np.concatenate([fold.rows for fold in repeat])
        repeats.append(np.concatenate([fold.survival[years] for fold in repeat])[np.argsort(rows)])
    return np.array(repeats)


def calibration_groups(survival: np.ndarray, outcomes: Outcomes, years: float) -> pd.DataFrame:
    """Mean prediction against Kaplan–Meier, in two to five groups of equal size."""
    count = int(np.clip(min(len(outcomes) // 20, outcomes.events // 5), 2, 5))
    rows = []
    for predicted in survival:
        for group, members in enumerate(np.array_split(np.argsort(predicted, kind="stable"), count), 1):
            observed = kaplan_meier(outcomes[members]).at(years * DAYS_PER_YEAR)
            rows.append(
                {"group": group, "n": len(members), "predicted": predicted[members].mean()} | observed
            )
    means = pd.DataFrame(rows).groupby(["group", "n"], as_index=False).mean()
    return means.rename(columns={"survival": "observed"})


def observed_over_expected(survival: np.ndarray, outcomes: Outcomes, years: float) -> dict[str, float]:
    """The Kaplan–Meier risk over the mean predicted risk: above 1, the model is too hopeful."""
    observed, expected = kaplan_meier(outcomes).at(years * DAYS_PER_YEAR), 1 - survival.mean()
    if expected <= 0:
        return {}
    names = {"value": "survival", "low": "high", "high": "low"}
    return {name: (1 - observed[source]) / expected for name, source in names.items()}


def calibration_slope(folds: Sequence[Scored], outcomes: Outcomes) -> dict[str, float]:
    """The Cox coefficient of the risk, within folds: below 1, the predictions are too extreme."""
    slopes, variances = [], []
    for repeat in by_repeat(folds):
        rows = np.concatenate([fold.rows for fold in repeat])
        risk = np.concatenate([fold.risk for fold in repeat])
        strata = np.repeat(np.arange(len(repeat)), [len(fold.rows) for fold in repeat])
        fit = fit_cox(risk[:, None], outcomes[rows].within(strata))
        if not fit.problems:
            slopes.append(fit.coef[0])
            variances.append(fit.covariance[0, 0])
    if not slopes:
        return {}
    variance = repeated_variance(np.array(slopes), np.array(variances), unsteadiness(folds))
    value, half = np.mean(slopes), Z95 * np.sqrt(variance)
    return {"value": float(value), "low": float(value - half), "high": float(value + half)}


def decision_curve(
    survival: np.ndarray, outcomes: Outcomes, years: float, weights: np.ndarray, unsteady: float = 1
) -> pd.DataFrame:
    """The net benefit of treating those whose predicted risk reaches each threshold."""
    case = outcomes.time <= years * DAYS_PER_YEAR
    rows = []
    for threshold in THRESHOLDS:
        benefit = (1 - survival >= threshold) * weights * np.where(case, 1, -threshold / (1 - threshold))
        values = benefit.mean(1)
        half = Z95 * np.sqrt(repeated_variance(values, benefit.var(1) / len(outcomes), unsteady))
        value = values.mean()
        rows.append({"threshold": threshold, "net_benefit": value, "low": value - half, "high": value + half})
    return pd.DataFrame(rows)
