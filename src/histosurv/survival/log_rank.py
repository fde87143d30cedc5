"""The log-rank test."""

import numpy as np
from scipy.special import chdtrc
from sksurv.compare import compare_survival

from histosurv.survival.outcomes import Declined, Outcomes, require_events

INDISTINCT = "the times of the events do not tell the groups apart"


def log_rank(outcomes: Outcomes, groups: np.ndarray) -> dict[str, float]:
    require_events(outcomes.events)
    # A group that left before the first event says nothing, and would make the variance singular.
    rows = outcomes.time >= outcomes.time[outcomes.event].min()
    count = len(np.unique(groups[rows]))
    if count < 2:
        raise Declined("only one group is at risk when the events happen")
    if not outcomes.plain:
        return _over_risk_sets(outcomes, groups)
    try:
        chi2, p = compare_survival(outcomes[rows].structured(), groups[rows])
    except np.linalg.LinAlgError:
        raise Declined(INDISTINCT) from None
    return {"chi2": chi2, "df": count - 1, "p": p}


def _over_risk_sets(outcomes: Outcomes, groups: np.ndarray) -> dict[str, float]:
    """The test with strata and delayed entry, which neither scikit-survival nor lifelines has."""
    member = (groups[:, None] == np.unique(groups)).astype(float)
    excess, variance = member[outcomes.event].sum(0), np.zeros((member.shape[1],) * 2)
    for rows in outcomes.strata():
        own = outcomes[rows]
        times, events = np.unique(own.time[own.event], return_counts=True)
        total = own.at_risk(times)
        shares = np.array([own.at_risk(times, column) for column in member[rows].T]) / total
        spread = events * (total - events) / np.maximum(total - 1, 1)
        excess -= shares @ events
        variance += np.diag(shares @ spread) - (shares * spread) @ shares.T
    values, vectors = np.linalg.eigh(variance)
    informative = values > 1e-8
    if not (df := int(informative.sum())):
        raise Declined(INDISTINCT)
    chi2 = float(((excess @ vectors[:, informative]) ** 2 / values[informative]).sum())
    return {"chi2": chi2, "df": df, "p": chdtrc(df, chi2)}
