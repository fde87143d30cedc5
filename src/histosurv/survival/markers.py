"""Each marker's continuous effect, alone and beside the covariates; and the covariates' own models."""

import numpy as np
from scipy.stats import false_discovery_control

from histosurv.survival.cox import fit_finite
from histosurv.survival.cox_tables import TableFit, Variable, add_cox, add_hazard_tests, complete
from histosurv.survival.folds import Folds
from histosurv.survival.imputed_effects import imputed_effects
from histosurv.survival.metrics import Estimate, Scored
from histosurv.survival.outcomes import MIN_EVENTS, MIN_EVENTS_PER_TERM
from histosurv.survival.performance import harrell_c
from histosurv.survival.results import Results, Row
from histosurv.survival.study import Study
from histosurv.survival.wording import listed


def add_q(rows: list[Row], p: str, q: str) -> None:
    """Benjamini–Hochberg over all the rows that have a p."""
    tested = [row for row in rows if np.isfinite(row.get(p, np.nan))]
    for row, value in zip(tested, false_discovery_control([row[p] for row in tested]), strict=True):
        row[q] = value


class HeldOutConcordance:
    """The out-of-sample C of a Cox model on given patients, in the study's own folds."""

    def __init__(self, study: Study, folds: Folds) -> None:
        self.outcomes, ids = study.outcomes, study.table.index
        self.cohort = next(iter(folds.every()[0].test), None)
        self.splits = [
            (fold.repeat, ids.isin(fold.train), ids.isin(fold.test[self.cohort]))
            for fold in folds.every()
            if self.cohort in fold.test
        ]
        self.known: dict[tuple[tuple[Variable, ...], bytes], Estimate | None] = {}

    def __call__(self, variables: list[Variable], rows: np.ndarray) -> Estimate | None:
        x = np.hstack([variable.encode(rows)[0] for variable in variables])
        outcomes, folds = self.outcomes[rows], []
        held_out = np.zeros(len(x), dtype=bool)
        for repeat, all_train, all_test in self.splits:
            train, test = all_train[rows], all_test[rows]
            if outcomes[train].events < MIN_EVENTS_PER_TERM:
                return None
            if test.any():
                risk = x[test] @ fit_finite(x[train], outcomes[train])[0].coef
                folds.append(Scored(repeat, np.flatnonzero(test), risk, {}))
                held_out |= test
        return harrell_c(folds, outcomes) if outcomes[held_out].events >= MIN_EVENTS else None

    def gain(self, marker: Variable, covariates: list[Variable]) -> Row:
        rows = complete([marker, *covariates])
        key = (tuple(covariates), rows.tobytes())
        if key not in self.known:
            self.known = {key: self(covariates, rows)}
        without, with_marker = self.known[key], self([*covariates, marker], rows)
        if without is None or with_marker is None:
            return {}
        gain = (with_marker - without).interval()
        return {
            "c_cohort": self.cohort,
            "c_covariates": without.value,
            "c_with_marker": with_marker.value,
            "c_gain": gain["value"],
            "c_gain_low": gain["low"],
            "c_gain_high": gain["high"],
        }


def _effect(fitted: TableFit, marker: Variable, prefix: str = "") -> Row:
    terms = fitted.rows(marker)
    ratio = {key: terms[0].get(key) for key in ("hr", "hr_low", "hr_high")} if len(terms) == 1 else {}
    row = fitted.outcomes.counts() | ratio | {"p": fitted.p(marker)}
    return {prefix + key: value for key, value in row.items()}


def _warn_of_drift(variables: list[Variable], remedy: str, results: Results) -> None:
    if variables:
        names = listed(list(dict.fromkeys(variable.name for variable in variables)))
        results.warn(f"Hazards may not be proportional for {names} (p < 0.05): {remedy}.")


def analyse_markers(study: Study, folds: Folds, results: Results) -> None:
    covariates, concordance = study.covariate_variables(), HeldOutConcordance(study, folds)
    rows: list[Row] = []
    drifting = []
    for marker in study.marker_variables():
        column, known = study.table[marker.name], complete([marker])
        row = {"marker": marker.name, "per": marker.per, "log2_offset": study.log2_offsets.get(marker.name)}
        row |= study.outcomes[known].counts() | {"missing": int((~known).sum())}
        row["median"] = column.median() if known.any() and not marker.levels else None
        rows.append(row)
        if not (alone := add_cox("univariable", [marker], [], study.outcomes, results)):
            continue
        row |= _effect(alone, marker)
        drifting += add_hazard_tests("univariable", alone, results)
        others = [covariate for covariate in covariates if covariate.name != marker.name]
        if others and (adjusted := add_cox("adjusted", [marker], others, study.outcomes, results)):
            add_hazard_tests("adjusted", adjusted, results)
            row |= _effect(adjusted, marker, "adjusted_") | concordance.gain(marker, others)
            if "c_gain" not in row:
                results.decline(f"gain in C of `{marker.name}`", "too few events to train on or to hold out")
    imputed = imputed_effects(
        study, [row["marker"] for row in rows if np.isfinite(row.get("p", np.nan))], results
    )
    rows = [row | imputed.get(row["marker"], {}) for row in rows]
    add_q(rows, "imputed_p", "imputed_q")
    add_q(rows, "p", "q")
    add_q(rows, "adjusted_p", "adjusted_q")
    results.add("markers", rows)
    _warn_of_drift(drifting, "read such a hazard ratio as an average over follow-up", results)


def analyse_covariates(study: Study, results: Results) -> None:
    covariates = study.covariate_variables()
    for covariate in covariates:
        add_cox("univariable", [covariate], [], study.outcomes, results)
    if covariates and (fitted := add_cox("multivariable", covariates, [], study.outcomes, results)):
        drifting = add_hazard_tests("multivariable", fitted, results)
        _warn_of_drift(drifting, "a categorical covariate can move to survival.strata", results)


def most_telling(study: Study, results: Results) -> list[str]:
    """The markers to draw, in the order given: all, or those of smallest p."""
    most = study.settings.max_drawn_markers
    if len(study.markers) <= most:
        return study.markers
    p = {row["marker"]: row["p"] for row in results.rows["markers"] if np.isfinite(row.get("p", np.nan))}
    drawn = sorted(study.markers, key=lambda name: p.get(name, np.inf))[:most]
    results.warn(
        f"Only {most} of the {len(study.markers)} markers are drawn, those of smallest p, so their curves "
        "look better than they would in new patients. Judge them by q."
        if p
        else f"No marker could be tested, so the first {most} of the {len(study.markers)} are drawn."
    )
    return [name for name in study.markers if name in drawn]
