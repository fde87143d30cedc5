"""Levels that the events can support: a sound reference, and substages merged into stages."""

import re

import numpy as np
import pandas as pd

from histosurv.clinical.settings import ClinicalSettings
from histosurv.clinical.values import value_key
from histosurv.survival.outcomes import AMPLE_EVENTS_PER_TERM, MIN_EVENTS_PER_TERM
from histosurv.survival.results import Results
from histosurv.survival.terms import has_levels
from histosurv.survival.wording import listed
from histosurv.tables.names import matches

_SUBSTAGE = re.compile(
    r"((?:stage ?)?(?:IV|I{1,3})|stage ?[0-4]|[ycpr]{0,2}[TNM][0-4]|([0-4])) ?(?:[a-d][1-3]?|mi)",
    re.IGNORECASE,
)
_STAGING = re.compile(r"stag|stad|figo|ajcc|uicc", re.IGNORECASE)


def events_by_level(column: pd.Series, event: np.ndarray) -> pd.Series:
    return column[event].value_counts(sort=False)


def sound_reference(column: pd.Series, event: np.ndarray) -> pd.Series:
    """The column with another level in front if its first has no event, against which no ratio is finite.

    That is the first with enough events, or else the one with most. Of two levels, neither would help.
    """
    if not has_levels(column) or len(column.cat.categories) < 3:
        return column
    events = events_by_level(column, event)
    if events.iloc[0]:
        return column
    first = events.clip(upper=MIN_EVENTS_PER_TERM).idxmax()
    return column.cat.reorder_categories(sorted(column.cat.categories, key=lambda level: level != first))


def main_stage(level: str, column: str) -> str:
    """`Stage II` for `Stage IIB`, `pT1` for `pT1c`. A bare `2b` is a substage only in a column of stages."""
    found = _SUBSTAGE.fullmatch(level)
    return found[1] if found and (not found[2] or _STAGING.search(column)) else level


def merge_substages(column: pd.Series) -> pd.Series:
    spellings: dict[str, str] = {}
    stages = {level: main_stage(level, str(column.name)) for level in column.cat.categories}
    stages = {level: spellings.setdefault(value_key(stage), stage) for level, stage in stages.items()}
    return column.astype(object).map(stages).astype(pd.CategoricalDtype(list(spellings.values())))


def with_stages_merged(
    table: pd.DataFrame,
    event: np.ndarray,
    covariates: list[str],
    clinical: ClinicalSettings,
    results: Results,
) -> pd.DataFrame:
    """Merges where a level has too few events, or the adjusted model has. The user's own levels stay."""
    terms = 1 + sum(
        max(table[name].nunique() - 1, 1) if has_levels(table[name]) else 1 for name in covariates
    )
    crowded = event.sum() < AMPLE_EVENTS_PER_TERM * terms
    for name in covariates:
        column = table[name]
        if not has_levels(column) or any(matches(name, key) for key in clinical.merge_levels):
            continue
        named = [level for key, level in clinical.reference_levels.items() if matches(name, key)]
        if any(main_stage(level, name) != level for level in named):
            continue
        merged = merge_substages(column)
        sparse = crowded or events_by_level(column, event).min() < MIN_EVENTS_PER_TERM
        if sparse and 1 < merged.nunique() < column.nunique():
            table = table.assign(**{name: merged})
            results.notes.append(
                f"`{name}` has too few events for its {column.nunique()} levels, so its substages are merged "
                f"into {listed(merged.cat.categories.tolist(), 8)}. `merge_levels` sets other groups."
            )
    return table


def with_sound_references(
    table: pd.DataFrame, event: np.ndarray, names: list[str], clinical: ClinicalSettings, results: Results
) -> pd.DataFrame:
    """`event` marks the events of the complete cases, so that one reference serves every model."""
    for name in names:
        column = sound_reference(table[name], event)
        if any(matches(name, key) for key in clinical.reference_levels):
            continue
        if has_levels(column) and (first := table[name].cat.categories[0]) != column.cat.categories[0]:
            table = table.assign(**{name: column})
            results.notes.append(
                f"The reference of `{name}` is `{column.cat.categories[0]}`, as `{first}` has no event among "
                "the patients with every covariate."
            )
    return table
