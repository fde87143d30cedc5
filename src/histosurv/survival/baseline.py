"""The baseline table: who the patients are, and whether the groups compared differ."""

import numpy as np
import pandas as pd
from scipy import stats

from histosurv.survival.curves import low_and_high
from histosurv.survival.cut_points import median_cut
from histosurv.survival.folds import Folds
from histosurv.survival.results import Results, Row
from histosurv.survival.study import Study
from histosurv.survival.terms import has_levels


def _describe(column: pd.Series) -> list[Row]:
    known = column.dropna()
    common: Row = {"n": len(known), "missing": len(column) - len(known)}
    if has_levels(column):
        counts = known.value_counts(sort=False)
        return [
            common
            | {"level": level, "count": count, "percent": 100 * count / len(known) if len(known) else None}
            for level, count in counts.items()
        ]
    quartiles = dict(zip(("q1", "median", "q3"), known.quantile([0.25, 0.5, 0.75]), strict=True))
    return [common | {"mean": known.mean(), "sd": known.std()} | quartiles]


def _compare(column: pd.Series, groups: list[pd.Series]) -> Row:
    """Pearson's chi-squared for levels; Welch's t or ANOVA for numbers."""
    groups = [group.dropna() for group in groups if group.notna().any()]
    if len(groups) < 2:
        return {}
    if has_levels(column):
        counts = np.array([group.value_counts(sort=False) for group in groups])
        counts = counts[:, counts.any(0)]
        if counts.shape[1] < 2:
            return {}
        return {"test": "chi_squared", "p": stats.chi2_contingency(counts, correction=False).pvalue}
    if min(len(group) for group in groups) < 2 or not any(group.nunique() > 1 for group in groups):
        return {}
    if len(groups) > 2:
        return {"test": "anova", "p": stats.f_oneway(*groups).pvalue}
    summaries = [number for group in groups for number in (group.mean(), group.std(), len(group))]
    return {"test": "t", "p": stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue}


def _groups(study: Study, folds: Folds) -> tuple[str | None, dict[str, np.ndarray]]:
    if folds.final.test and not study.frozen:
        members = {"train": folds.final.train} | folds.final.test
        return "split", {name: study.table.index.isin(ids) for name, ids in members.items()}
    first = study.table[study.markers[0]] if study.markers else None
    if first is None or has_levels(first) or first.nunique() < 2:
        return None, {}
    halves = low_and_high(first.to_numpy(), median_cut(first.dropna().to_numpy()))
    return study.markers[0], {name: halves == name for name in halves.categories}


def describe_cohort(study: Study, folds: Folds, drawn: list[str], results: Results) -> None:
    grouped_by, groups = _groups(study, folds)
    others = [*study.covariates, *study.settings.strata, *study.settings.subgroups]
    columns = {name: (study.described(name), "covariate") for name in others}
    columns |= {name: (study.table[name], "marker") for name in drawn}
    for term in study.frozen.pipeline.inputs().terms if study.frozen else []:
        if term.role != "feature":
            columns.setdefault(term.name, (study.frozen_inputs[term.name], term.role))
    for name, (column, role) in columns.items():
        labels = {"variable": name, "role": role, "grouped_by": grouped_by}
        test = {} if name == grouped_by else _compare(column, [column[rows] for rows in groups.values()])
        results.add("baseline", _describe(column), group="all", **labels, **test)
        for group, rows in groups.items():
            results.add("baseline", _describe(column[rows]), group=group, **labels)
