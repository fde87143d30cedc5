"""A marker's effect within each level of another column, and the test that it differs between them."""

import numpy as np
from scipy.special import chdtrc

from histosurv.survival.cox_tables import TableFit, Variable, complete
from histosurv.survival.curves import MOST_LINES, Curves, low_and_high
from histosurv.survival.cut_points import median_cut
from histosurv.survival.outcomes import Declined
from histosurv.survival.results import Results, Row
from histosurv.survival.study import Study


def _interaction_p(fits: list[TableFit], marker: Variable) -> float:
    """Wald's test that independent levels share one effect: the interaction in a model stratified by them."""
    usable = [fitted for fitted in fits if np.isfinite(fitted.p(marker))]
    if len(usable) < 2 or any(fitted.labels != usable[0].labels for fitted in usable):
        return np.nan
    effects = [(fitted.fit.coef, np.linalg.inv(fitted.fit.covariance)) for fitted in usable]
    common = np.linalg.solve(sum(w for _, w in effects), sum(w @ coef for coef, w in effects))
    chi2 = sum((coef - common) @ w @ (coef - common) for coef, w in effects)
    return chdtrc(len(common) * (len(usable) - 1), chi2)


def _within_levels(study: Study, marker: Variable, by: Variable, curves: Curves) -> list[Row]:
    rows: list[Row] = []
    fits, values = [], study.table[marker.name]
    for code, level in enumerate(by.levels or []):
        within = (by.values == code) & complete([marker])
        if not within.any():
            continue
        try:
            fits.append(TableFit([marker], study.outcomes, within))
            terms = fits[-1].rows(marker)
        except Declined as reason:
            terms = [study.outcomes[within].counts() | {"per": marker.per, "note": str(reason)}]
        rows += [term | {"subgroup_level": level} for term in terms]
        labels: Row = {"variable": marker.name, "subgroup": by.name, "subgroup_level": level}
        if not marker.levels:
            cut = median_cut(values.dropna().to_numpy())
            groups = low_and_high(values.to_numpy()[within], cut)
            curves.add(study.outcomes[within], groups, kind="median", cut=cut, **labels)
        elif len(marker.levels) <= MOST_LINES:
            curves.add(study.outcomes[within], values.array[within], kind="levels", **labels)
    p = _interaction_p(fits, marker)
    return [row | {"p_interaction": p} for row in rows]


def analyse_subgroups(study: Study, drawn: list[str], curves: Curves, results: Results) -> None:
    for name in study.settings.subgroups:
        by = Variable.of(study.levels(name), "covariate")
        if not drawn:
            results.decline(f"subgroups of `{name}`", "there is no marker to test in them")
        elif study.table[name].nunique() > MOST_LINES:
            results.decline(f"subgroups of `{name}`", f"it has more than {MOST_LINES} levels")
        else:
            for marker in study.marker_variables():
                if marker.name in drawn and marker.name != name:
                    rows = _within_levels(study, marker, by, curves)
                    results.add("subgroups", rows, subgroup=name, marker=marker.name)
