"""Kaplan–Meier estimates and the log-rank test."""

from dataclasses import dataclass

import numpy as np
from sksurv.compare import compare_survival
from sksurv.nonparametric import kaplan_meier_estimator

from histosurv.survival.outcomes import DAYS_PER_YEAR, Declined, Outcomes, require_events, step_at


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


def kaplan_meier(outcomes: Outcomes) -> Curve:
    times, survival, limits = kaplan_meier_estimator(outcomes.event, outcomes.time, conf_type="log-log")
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
    return kaplan_meier_estimator(outcomes.event, outcomes.time, reverse=True)


def censoring_weights(outcomes: Outcomes, day: float) -> np.ndarray:
    """Inverse probability of being observed up to the event or to `day`; 0 for those censored by then."""
    times, followed = still_followed(outcomes)
    chance = np.where(
        outcomes.time <= day,
        step_at(times, followed, outcomes.time, 1.0, before=True),
        step_at(times, followed, day, 1.0),
    )
    return np.divide(1, chance, out=np.zeros(len(outcomes)), where=outcomes.event | (outcomes.time > day))


def log_rank(outcomes: Outcomes, groups: np.ndarray) -> dict[str, float]:
    require_events(outcomes.events)
    # A group that left before the first event says nothing, and would make the variance singular.
    rows = outcomes.time >= outcomes.time[outcomes.event].min()
    count = len(np.unique(groups[rows]))
    if count < 2:
        raise Declined("only one group is at risk when the events happen")
    try:
        chi2, p = compare_survival(outcomes[rows].structured(), groups[rows])
    except np.linalg.LinAlgError:
        raise Declined("the times of the events do not tell the groups apart") from None
    return {"chi2": chi2, "df": count - 1, "p": p}
