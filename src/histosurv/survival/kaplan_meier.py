"""Kaplan–Meier estimates."""

from dataclasses import dataclass, replace

import numpy as np
from sksurv.nonparametric import kaplan_meier_estimator

from histosurv.survival.outcomes import DAYS_PER_YEAR, Z95, Outcomes, step_at


@dataclass(frozen=True)
class Curve:
    """Survival at each distinct time, with log-log limits."""

    times: np.ndarray
    survival: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def at(self, day: float) -> dict[str, float]:
        """Unknown once nobody is followed, unless all have had the event."""
        known = day <= self.times[-1] or self.survival[-1] == 0
        return {
            name: float(step_at(self.times, getattr(self, name), day, 1.0)) if known else np.nan
            for name in ("survival", "low", "high")
        }


@dataclass(frozen=True)
class RiskTable:
    """At each distinct time, the weight of the patients at risk and of those with the event."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    effective: np.ndarray
    """The number of unweighted patients that those at risk are worth."""


def risk_table(outcomes: Outcomes, weights: np.ndarray | None = None) -> RiskTable:
    weights = np.ones(len(outcomes)) if weights is None else weights
    times, at = np.unique(outcomes.time, return_inverse=True)
    at_risk = outcomes.at_risk(times, weights)
    effective = at_risk**2 / outcomes.at_risk(times, weights**2)
    return RiskTable(times, at_risk, np.bincount(at, weights * outcomes.event), effective)


def log_log_limits(chance: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.exp(Z95 * np.sqrt(variance) / np.abs(chance * np.log(chance)))
    return chance**power, chance ** (1 / power)


def kaplan_meier(outcomes: Outcomes, weights: np.ndarray | None = None) -> Curve:
    """From scikit-survival, or with weights or entry from the risk table, with Xie and Liu's variance."""
    if weights is None and outcomes.entry is None:
        times, survival, limits = kaplan_meier_estimator(outcomes.event, outcomes.time, conf_type="log-log")
    else:
        table = risk_table(outcomes, weights)
        spared = (1 - table.events / table.at_risk).round(12)
        times, survival = table.times, spared.cumprod()
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = survival**2 * np.cumsum((1 - spared) / (table.effective * spared))
        limits = np.array(log_log_limits(survival, variance))
    limits[:, survival == 0] = np.nan
    return Curve(times, survival, *limits)


def median_years(times: np.ndarray, survival: np.ndarray) -> float | None:
    """When a curve falls to one half; where it rests there, the middle of that stretch, as in R."""
    reached, passed = times[survival <= 0.5 + 1e-9], times[survival < 0.5 - 1e-9]
    if not len(reached):
        return None
    return float((reached[0] + (passed[0] if len(passed) else reached[0])) / 2 / DAYS_PER_YEAR)


def still_followed(outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """The reverse Kaplan–Meier curve: times, and the chance of not being censored by each."""
    if outcomes.entry is not None:
        curve = kaplan_meier(replace(outcomes, event=~outcomes.ended))
        return curve.times, curve.survival
    return kaplan_meier_estimator(outcomes.ended, outcomes.time, reverse=True)


def censoring_weights(outcomes: Outcomes, day: float) -> np.ndarray:
    """Inverse probability of being observed up to the event or to `day`; 0 for those censored by then."""
    times, followed = still_followed(outcomes)
    chance = np.where(
        outcomes.time <= day,
        step_at(times, followed, outcomes.time, 1.0, before=True),
        step_at(times, followed, day, 1.0),
    )
    return np.divide(1, chance, out=np.zeros(len(outcomes)), where=outcomes.ended | (outcomes.time > day))
