"""Markers cut into low and high, and the curves of categorical columns."""

import numpy as np
import pandas as pd

from histosurv.survival.cox_tables import TableFit, Variable, add_cox
from histosurv.survival.curves import MOST_LINES, Curves, low_and_high
from histosurv.survival.cut_points import CutSearch, median_cut, search_cuts
from histosurv.survival.log_rank import log_rank
from histosurv.survival.markers import add_q
from histosurv.survival.outcomes import MIN_EVENTS
from histosurv.survival.results import Results, Row
from histosurv.survival.study import Study
from histosurv.survival.terms import has_levels

NO_CUT = "no value with 10–90% of patients at or below it separates patients who can be compared"
SEARCHED = "the cut was searched for, so this ratio is too extreme and has no interval"


def _split(name: str, values: np.ndarray, cut: float) -> Variable:
    above = np.where(np.isnan(values), np.nan, values > cut)
    return Variable(name, "marker", above, ["low", "high"])


def _add_planned(study: Study, name: str, drawn: bool, curves: Curves, results: Results) -> None:
    """The median and the user's cuts, which owe nothing to the outcomes."""
    values = study.table[name].to_numpy()
    known = values[~np.isnan(values)]
    fixed = study.settings.cut_points.get(name, [])
    for kind, cut in [("median", median_cut(known)), *(("fixed", cut) for cut in fixed)]:
        if not known.min() <= cut < known.max():
            results.decline(f"{kind} cut of `{name}`", f"all patients are on one side of {cut:g}")
            continue
        reported = drawn or kind == "fixed"
        if study.outcomes.events >= MIN_EVENTS:
            split = _split(name, values, cut)
            add_cox(f"{kind}_split", [split], [], study.outcomes, results, cut, reported)
        if reported:
            curves.add(study.outcomes, low_and_high(values, cut), kind=kind, variable=name, cut=cut)


def _add_best(study: Study, name: str, search: CutSearch, drawn: bool, results: Results) -> Row:
    split = _split(name, study.table[name].to_numpy(), search.cut)
    known = ~np.isnan(split.values)
    row: Row = {"marker": name, "cut": search.cut, "statistic": search.statistic, "p": search.p}
    row |= study.outcomes[known].counts() | {"permutations": study.settings.permutations}
    row |= {"n_low": int((split.values == 0).sum()), "n_high": int((split.values == 1).sum())}
    with results.attempt(f"hazard ratio at the best cut of `{name}`"):
        row["p_uncorrected"] = log_rank(study.outcomes[known], split.values[known])["p"]
        term = TableFit([split], study.outcomes, reported=drawn).rows(split)[0]
        term = {key: value for key, value in term.items() if key not in ("se", "hr_low", "hr_high", "p")}
        results.add("cox", [term], model="best_split", cut=search.cut, note=SEARCHED)
    return row


def _draw_search(study: Study, name: str, search: CutSearch, curves: Curves, results: Results) -> None:
    scan = pd.DataFrame({"cut": search.cuts, "statistic": search.statistics})
    results.add("cut_scan", scan, marker=name, threshold=search.threshold)
    groups = low_and_high(study.table[name].to_numpy(), search.cut)
    test = {"p": search.p, "note": "p is corrected for the search"}
    curves.add(study.outcomes, groups, test, kind="best", variable=name, cut=search.cut)


def analyse_splits(study: Study, drawn: list[str], curves: Curves, results: Results) -> None:
    numeric = {
        name: study.table[name].to_numpy()
        for name in study.markers
        if not has_levels(study.table[name]) and study.table[name].notna().any()
    }
    enough = {n: v for n, v in numeric.items() if study.outcomes[~np.isnan(v)].events >= MIN_EVENTS}
    searches = search_cuts(enough, study.outcomes, study.settings.permutations, study.settings.seed)
    rows = []
    for name, values in numeric.items():
        _add_planned(study, name, name in drawn, curves, results)
        if name in searches:
            rows.append(_add_best(study, name, searches[name], name in drawn, results))
        elif study.outcomes.events >= MIN_EVENTS:
            reason = NO_CUT if name in enough else "too few events"
            results.decline(f"best cut of `{name}`", reason)
        if name in drawn:
            patients = {"patient_id": study.table.index, "value": values, "event": study.outcomes.event * 1}
            results.add("marker_values", pd.DataFrame(patients).dropna(), marker=name)
            if name in searches:
                _draw_search(study, name, searches[name], curves, results)
    for name in sorted(set(study.settings.cut_points) - set(numeric)):
        results.decline(f"fixed cut of `{name}`", "it holds no numbers")
    add_q(rows, "p", "q")
    results.add("cut_points", rows)


def draw_levels(study: Study, drawn: list[str], curves: Curves, results: Results) -> None:
    for name in dict.fromkeys([*drawn, *study.covariates, *study.settings.strata]):
        column = study.table[name] if name in drawn else study.described(name)
        if has_levels(column) and column.nunique() > MOST_LINES:
            results.decline(f"curves of `{name}`", f"it has more than {MOST_LINES} levels")
        elif has_levels(column):
            # The levels of a stratum can only be compared across strata.
            outcomes = study.outcomes.unstratified() if name in study.settings.strata else study.outcomes
            curves.add(outcomes, column.array, kind="levels", variable=name)
