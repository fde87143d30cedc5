"""The risk of an event that others compete with, by Aalen and Johansen's estimator.

scikit-survival has it without weights and delayed entry, and the tests hold this one to it.
"""

from dataclasses import dataclass, replace

import numpy as np

from histosurv.survival.kaplan_meier import log_log_limits, risk_table
from histosurv.survival.outcomes import Outcomes, step_at


@dataclass(frozen=True)
class Incidence:
    """The risk by each distinct time, with log-log limits."""

    times: np.ndarray
    risk: np.ndarray
    low: np.ndarray
    high: np.ndarray
    final: bool
    """Whether everyone has had one event or another by the last time."""

    def at(self, day: float) -> dict[str, float]:
        known = day <= self.times[-1] or self.final
        return {
            name: float(step_at(self.times, getattr(self, name), day, 0.0)) if known else np.nan
            for name in ("risk", "low", "high")
        }


def cumulative_incidence(outcomes: Outcomes, weights: np.ndarray | None = None) -> Incidence:
    table = risk_table(outcomes, weights)
    own = table.events / table.at_risk
    any_kind = (risk_table(replace(outcomes, event=outcomes.ended), weights).events / table.at_risk).round(12)
    free = np.r_[1, np.cumprod(1 - any_kind)]
    risk = np.cumsum(free[:-1] * own).clip(max=1)
    # The delta method: the sum over j <= t of a_j (F_t - F_j)² - 2 b_j (F_t - F_j) + c_j.
    a = np.divide(any_kind, table.effective * (1 - any_kind), out=np.zeros(len(risk)), where=any_kind < 1)
    b = free[:-1] * own / table.effective
    c = free[:-1] * b * (1 - own)
    variance = (
        risk**2 * a.cumsum() - 2 * risk * np.cumsum(a * risk + b) + np.cumsum(a * risk**2 + 2 * b * risk + c)
    )
    return Incidence(table.times, risk, *log_log_limits(risk, variance.clip(0)), final=free[-1] == 0)
