"""The Cox models of the tables and their test of proportional hazards, from lifelines."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from histosurv.survival.cox import CONSTANT, DUPLICATE, CoxFit, fit_cox
from histosurv.survival.kaplan_meier import kaplan_meier
from histosurv.survival.outcomes import Declined, Outcomes, step_at

NOT_CONVERGED = "no estimate: the fit does not converge (an extreme value, or a level without events?)"


@contextmanager
def _quietly() -> Iterator[None]:
    """lifelines warns of its own deprecated calls, and of data problems that the tables name instead."""
    with warnings.catch_warnings(action="ignore"):
        yield


class ReportedCox:
    """One model, fitted by lifelines. `fit.problems` names the columns that have no estimate.

    lifelines takes Newton steps without checking that the likelihood rises. From zero it fails on many a
    rare level or skewed marker, sometimes without saying so, and it cannot tell which column separates.
    So it starts where the solver of the resampling ends, and takes the names of the problems from there.
    """

    def __init__(self, x: np.ndarray, outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        self.fit = start = fit_cox(x, outcomes)
        size = x.shape[1]
        self._kept = [c for c in range(size) if start.problems.get(c) not in (CONSTANT, DUPLICATE)]
        if len(start.problems) == size:
            return
        # lifelines' residuals take exp() of the columns as given, which overflows for a calendar year.
        scale = x[:, self._kept].std(0, ddof=1)
        z = (x[:, self._kept] - x[:, self._kept].mean(0)) / scale
        columns = {f"x{column}": values for column, values in zip(self._kept, z.T, strict=True)}
        columns |= {"time": outcomes.time, "event": outcomes.event}
        if outcomes.entry is not None:
            columns["entry"] = outcomes.entry
        self._table = pd.DataFrame(
            columns if outcomes.stratum is None else columns | {"stratum": outcomes.stratum}
        )
        coef, covariance = np.zeros(size), np.full((size, size), np.nan)
        if self._converges(start.coef[self._kept] * scale):
            coef[self._kept] = self._model.params_.to_numpy() / scale
            spread = self._model.variance_matrix_.to_numpy()
            covariance[np.ix_(self._kept, self._kept)] = spread / np.outer(scale, scale)
        failed = np.flatnonzero(~(np.diag(covariance) > 0)).tolist()
        self.fit = CoxFit(coef, covariance, dict.fromkeys(failed, NOT_CONVERGED) | start.problems)

    def _converges(self, start: np.ndarray) -> bool:
        # Imported here, because checking a project or applying a model reaches this module and fits nothing.
        from lifelines import CoxPHFitter
        from lifelines.exceptions import ConvergenceError, ConvergenceWarning

        with _quietly():
            warnings.filterwarnings("error", "Newton-Raphson failed", ConvergenceWarning)
            try:
                self._model = CoxPHFitter(strata="stratum" if "stratum" in self._table else None).fit(
                    self._table,
                    "time",
                    "event",
                    entry_col="entry" if "entry" in self._table else None,
                    initial_point=start,
                    fit_options={"precision": 1e-9},
                )
            except ConvergenceError, ConvergenceWarning:
                return False
        return True

    def proportional_hazards(self, groups: list[list[int]]) -> list[dict[str, float]]:
        """For each group of columns, Grambsch and Therneau's test on the Kaplan–Meier time scale.

        It is empty for a group without an estimate, and where all events share one time.
        """
        outcomes = self._outcomes
        if len(self.fit.problems) == len(self.fit.coef) or np.ptp(outcomes.time[outcomes.event]) == 0:
            return [{} for _ in groups]
        if outcomes.entry is not None:
            raise Declined("lifelines has no Schoenfeld residuals for delayed entry")
        from lifelines.statistics import proportional_hazard_test

        curve = kaplan_meier(outcomes)
        clock = pd.Series(1 - step_at(curve.times, curve.survival, outcomes.time, 1.0, before=True))
        with _quietly():
            residuals = self._model.compute_residuals(self._table, "scaled_schoenfeld")
            # Its durations are in the order of the residuals, and indexed by row like them.
            alone = proportional_hazard_test(
                self._model, self._table, lambda times, *_: clock[times.index], residuals
            ).test_statistic
        # lifelines tests one coefficient at a time. Several are tested together from the same residuals.
        centred = (clock[residuals.index] - clock[outcomes.event].mean()).to_numpy()
        drift = centred @ residuals.to_numpy()
        variance = self._model.variance_matrix_.to_numpy() * outcomes.events * (centred @ centred)
        tests: list[dict[str, float]] = []
        for group in groups:
            at = [self._kept.index(column) for column in group if column not in self.fit.problems]
            together = drift[at] @ np.linalg.solve(variance[np.ix_(at, at)], drift[at])
            chi2 = alone.iloc[at[0]] if len(at) == 1 else together
            tests.append({"chi2": chi2, "df": len(at), "p": chdtrc(len(at), chi2)} if at else {})
        return tests
