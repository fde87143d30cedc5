"""The rows behind a plot of survival or cumulative incidence: steps, bands, risk table and log-rank test."""

from typing import Any

import numpy as np
import pandas as pd

from histosurv.survival.cumulative_incidence import Incidence, cumulative_incidence
from histosurv.survival.kaplan_meier import Curve, kaplan_meier, median_years, risk_table
from histosurv.survival.log_rank import log_rank
from histosurv.survival.nomogram import round_ticks
from histosurv.survival.outcomes import DAYS_PER_YEAR, Declined, Outcomes
from histosurv.survival.results import Results, Row
from histosurv.survival.strata import overlap_weights

MOST_LINES = 12


def low_and_high(values: np.ndarray, cut: float) -> pd.Categorical:
    return pd.Categorical.from_codes(np.where(np.isnan(values), -1, values > cut), ["low", "high"])


def _steps(outcomes: Outcomes, weights: np.ndarray | None) -> pd.DataFrame:
    counted, weighted = risk_table(outcomes), risk_table(outcomes, weights)
    at = np.searchsorted(counted.times, outcomes.time)
    return pd.DataFrame(
        {
            "time_years": np.r_[0, counted.times / DAYS_PER_YEAR],
            "at_risk": np.r_[outcomes.at_risk(np.zeros(1)), counted.at_risk].astype(int),
            "events": np.r_[0, counted.events].astype(int),
            "censored": np.r_[0, np.bincount(at, ~outcomes.ended)].astype(int),
            "cumulative_hazard": np.r_[0, np.cumsum(weighted.events / weighted.at_risk)],
        }
    )


class Curves:
    """Adds plots to the results, all on the time axis of one cohort."""

    def __init__(self, results: Results, cohort: Outcomes, horizons: list[float]) -> None:
        self.results, self.horizons = results, horizons
        self.ticks = round_ticks(0, cohort.time.max() / DAYS_PER_YEAR, 8).round(10)

    def add(self, outcomes: Outcomes, groups: pd.Categorical, test: Row | None = None, **labels: Any) -> None:
        """One plot of those who have a group. `test` stands in for a log-rank test that would mislead."""
        outcomes, groups = outcomes[groups.codes >= 0], groups[groups.codes >= 0].remove_unused_categories()
        if not len(outcomes):
            return
        if test is None:
            try:
                test = log_rank(outcomes, groups.codes)
            except Declined as reason:
                test = {"note": f"no test: {reason}"}
        weights = None
        if outcomes.stratum is not None and len(groups.categories) > 1:
            weights = overlap_weights(groups.codes, outcomes.stratum)
            if not weights.any():
                self.results.decline(
                    f"curves of `{labels['variable']}`", "no stratum holds all of the groups"
                )
                return
        curve, drawn = f"c{len(self.results.rows['curves']) + 1}", np.ones(len(outcomes), dtype=bool)
        if weights is not None:
            drawn, labels = weights > 0, labels | {"stratified": 1}
        self.results.add("curves", [outcomes.counts() | test], curve=curve, **labels)
        for code, group in enumerate(groups.categories):
            rows = drawn & (groups.codes == code)
            self._line(outcomes[rows], None if weights is None else weights[rows], curve=curve, group=group)

    def _line(self, outcomes: Outcomes, weights: np.ndarray | None, **labels: str) -> None:
        def at_risk(years: float) -> Row:
            return {"at_risk": int(outcomes.at_risk(np.array(years * DAYS_PER_YEAR - 1e-9)))}

        steps, medians = _steps(outcomes, weights), {}
        curve: Curve | Incidence
        if outcomes.competing is None:
            curve, table = kaplan_meier(outcomes, weights), "survival_at"
            lines = {"median_years": curve.survival, "median_low": curve.low, "median_high": curve.high}
            medians = {name: median_years(curve.times, line) for name, line in lines.items()}
            steps[["survival", "low", "high"]] = np.vstack([np.ones(3), np.transpose([*lines.values()])])
        else:
            curve, table = cumulative_incidence(outcomes, weights), "cumulative_incidence"
            steps[["risk", "low", "high"]] = np.vstack(
                [np.zeros(3), np.c_[curve.risk, curve.low, curve.high]]
            )
        horizons = [{"horizon_years": y} | at_risk(y) | curve.at(y * DAYS_PER_YEAR) for y in self.horizons]
        self.results.add("curve_groups", [outcomes.counts() | medians], **labels)
        self.results.add("kaplan_meier", steps, **labels)
        self.results.add("at_risk", [{"time_years": y} | at_risk(y) for y in self.ticks], **labels)
        self.results.add(table, horizons, **labels)
