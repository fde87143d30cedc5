"""The markers' adjusted effects on all their patients, where complete cases would lose too many."""

from dataclasses import replace

import numpy as np

from histosurv.survival.cox_tables import TableFit, Variable, complete
from histosurv.survival.imputation import FEWEST_KNOWN, impute, pool
from histosurv.survival.outcomes import Declined
from histosurv.survival.results import Results, Row
from histosurv.survival.study import Study
from histosurv.survival.wording import listed

MOST_LOST = 0.1
MOST_MARKERS = 20


def _pooled(study: Study, marker: Variable, copies: list[list[Variable]], results: Results) -> Row:
    """The marker itself is never filled in."""
    fits = [TableFit([*covariates, marker], study.outcomes, reported=False) for covariates in copies]
    pooled, first = pool([one.fit for one in fits], [one.columns[marker] for one in fits]), fits[0]
    counts, columns = first.outcomes.counts(), first.columns[marker]
    terms = [first.labels[column] | counts | pooled.effect(at) for at, column in enumerate(columns)]
    results.add("cox", terms, model="adjusted_imputed")
    ratio = {key: terms[0].get(key) for key in ("hr", "hr_low", "hr_high")} if len(terms) == 1 else {}
    row = counts | ratio | {"p": pooled.joint_p([*range(len(terms))])}
    return {f"imputed_{key}": value for key, value in row.items()}


def imputed_effects(study: Study, tested: list[str], results: Results) -> dict[str, Row]:
    """The `imputed_` columns of markers.csv. If one marker needs them, all get them, for a shared q."""
    covariates = study.covariate_variables()
    markers = [one for one in study.marker_variables() if one.name in tested]
    kept = [complete([one, *covariates]).sum() / complete([one]).sum() for one in markers]
    if min(kept, default=1) >= 1 - MOST_LOST:
        return {}
    results.warn(
        f"Gaps in {listed([one.name for one in covariates if np.isnan(one.values).any()])} keep up to "
        f"{1 - min(kept):.0%} of patients out of the adjusted models on complete cases, and out of the "
        "gain in C."
    )
    rows = {}
    with results.attempt("multiple imputation"):
        if len(markers) > MOST_MARKERS:
            raise Declined(f"its model must hold every marker, and takes at most {MOST_MARKERS}")
        markers = [one for one in markers if complete([one]).sum() >= FEWEST_KNOWN]
        others = [one for one in markers if one.name not in study.covariates]
        drawn = impute([*covariates, *others], study.outcomes, study.settings.seed)
        copies = [[replace(one, values=copy[at]) for at, one in enumerate(covariates)] for copy in drawn]
        for marker in markers:
            with results.attempt(f"multiple imputation for `{marker.name}`"):
                beside = [[one for one in copy if one.name != marker.name] for copy in copies]
                rows[marker.name] = _pooled(study, marker, beside, results)
    return rows
