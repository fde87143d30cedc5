"""Which columns the settings name, where each comes from, and its role and scale."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from histosurv.clinical.cohort import Clinical, read_clinical
from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError
from histosurv.survival.results import Results
from histosurv.survival.scales import log2_offset, stated_offsets
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.wording import listed
from histosurv.tables.names import is_pattern, matches, name_key, suggest
from histosurv.tables.problems import Problems

DEFAULT_MARKERS = ("til_score", "til_density", "ratio_*", "dab_*")
PATHOMICS = ("plh_", "bow_")
OUTCOME = "outcome"
"""The word by which features that were learned from outcomes are known in any table."""


def expand(names: Sequence[str], columns: Sequence[str], never: Sequence[str] = ()) -> list[str]:
    """The columns that names and patterns stand for. A pattern passes over those in `never`."""
    found = []
    for name in names:
        if name in columns:
            found.append(name)
        else:
            found += [
                one for one in columns if matches(one, name) and not (is_pattern(name) and one in never)
            ]
    return list(dict.fromkeys(found))


def grouping_columns(settings: SurvivalSettings) -> list[str]:
    return [*settings.strata, *settings.subgroups, *filter(None, [settings.site, settings.split_column])]


def from_outcomes(column: str) -> bool:
    return column.startswith(tuple(f"{kind}{OUTCOME}_" for kind in PATHOMICS))


def with_features(settings: SurvivalSettings, measured: Sequence[str]) -> SurvivalSettings:
    if settings.features is not None:
        return settings
    taken = expand([*(settings.markers or []), *settings.covariates], measured)
    features = [name for name in measured if name.startswith(PATHOMICS) and name not in taken]
    return settings.model_copy(update={"features": [] if settings.frozen_model else features})


def with_markers(
    settings: SurvivalSettings, available: Sequence[str], empty: Collection[str], results: Results
) -> SurvivalSettings:
    """Nobody asked for a default marker, so one that is `empty` for everyone gets a note and no analysis."""
    if settings.markers is not None:
        return settings
    named = [*settings.covariates, *(settings.features or []), *grouping_columns(settings)]
    taken = [*expand(named, available), *expand(["*_note", "*_note_*"], available)]
    found = [
        column if is_pattern(name) else name
        for name in DEFAULT_MARKERS
        for column in expand([name], available)
        if column not in taken
    ]
    markers = [name for name in found if name not in empty] or found[:1]
    if unused := [name for name in found if name not in markers]:
        results.notes.append(f"Not tested, as no patient has a value: {listed(unused)}.")
    if markers:
        results.notes.append(f"No markers were named, so they are {listed(markers)}.")
    elif not settings.features and not settings.frozen_model:
        rest = (
            "the covariates are analysed"
            if settings.covariates
            else "the whole cohort's survival is described"
        )
        results.notes.append(
            f"No markers were named and there is no TIL score, ratio or DAB measure, so only {rest}. "
            "To test columns, name them with --markers or survival.markers."
        )
    return settings.model_copy(update={"markers": markers})


def read_named(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    measured: list[str],
    offered: list[str],
    results: Results,
) -> Clinical:
    """Read those of the named columns that the slides do not supply."""
    problems, wanted = Problems(), []
    outcomes = {name_key(name) for one in clinical.all_endpoints().values() for name in one.columns()}
    terms = [*(settings.markers or []), *(settings.features or []), *settings.covariates]
    for name in dict.fromkeys([*terms, *grouping_columns(settings)]):
        from_slides, from_table = expand([name], measured), expand([name], offered)
        if name_key(name) in outcomes | {name_key(clinical.id)}:
            problems.add(f"`{name}` is the id or part of an outcome, so it cannot also explain survival.")
        elif name in grouping_columns(settings) and is_pattern(name) and name not in [*measured, *offered]:
            problems.add(f"`{name}`: strata, subgroups, site and split_column take names, not patterns.")
        elif measured and not from_slides and not from_table:
            problems.add(
                f"`{name}` is no slide measure and no clinical column. {suggest(name, measured + offered)}"
            )
        elif not from_slides or (is_pattern(name) and set(from_table) - set(from_slides)):
            wanted.append(name)
        if both := sorted(set(from_slides) & set(from_table)):
            results.warn(
                f"The clinical table also has {listed(both)}; the values measured on the slides are used."
            )
    as_levels = {
        name: "categorical" for name in grouping_columns(settings) if name in wanted and name not in terms
    }
    with problems.gather():
        read = read_clinical(
            clinical.model_copy(update={"column_types": as_levels | clinical.column_types}), root, wanted
        )
    problems.raise_any()
    return read


def log2_offsets_of(table: pd.DataFrame, settings: SurvivalSettings, results: Results) -> dict[str, float]:
    offsets = {}
    for name in table.select_dtypes("number"):
        if offset := log2_offset(table[name], settings):
            offsets[name] = offset
        elif any(stated_offsets(name, settings)[:1]):
            results.warn(
                f"`{name}` has negative values, so it enters per standard deviation and not as log2."
            )
    return offsets


def _refuse_learned_once(names: list[str], measured: list[str]) -> None:
    if once := [name for name in names if from_outcomes(name) and name not in measured]:
        raise HistosurvError(
            f"{listed(once, 2)} were learned from outcomes. In a plain table they cannot be learned again in "
            "each fold, so any test of them would look too good. Analyse them in their project. If they come "
            f"from a model that never saw these patients, take `{OUTCOME}_` out of their names."
        )


def _refuse_tests_of_learned(tested: list[str], learned: list[str]) -> None:
    if tested := [name for name in tested if name in learned or from_outcomes(name)]:
        raise HistosurvError(
            f"{listed(tested)} were learned from these patients' outcomes, so a p-value would mean nothing. "
            "List them under survival.features only."
        )


def assign_roles(
    settings: SurvivalSettings, columns: list[str], measured: list[str], learned: list[str], results: Results
) -> dict[str, list[str]]:
    grouping = grouping_columns(settings)
    named = [*(settings.markers or []), *(settings.features or [])]
    covariates = expand(settings.covariates, columns, [*grouping, *named])
    markers = expand(settings.markers or [], columns, [*grouping, *covariates])
    features = expand(settings.features or [], columns, [*grouping, *covariates])
    for name in settings.stratified_by():
        if name in covariates:
            covariates.remove(name)
            results.notes.append(f"`{name}` stratifies every model, so it has no hazard ratio of its own.")
    _refuse_learned_once([*markers, *covariates, *grouping, *features], measured)
    if not settings.frozen_model:
        _refuse_tests_of_learned([*markers, *covariates, *grouping], learned)
    if unknown := sorted(set(settings.cut_points) - set(markers)):
        raise HistosurvError(
            f"survival.cut_points: {listed(unknown)} is not among the markers ({listed(markers)})."
        )
    modelled = [*markers, *features]
    if unknown := [name for name in settings.log2 if not is_pattern(name) and not expand([name], modelled)]:
        raise HistosurvError(f"survival.log2: {listed(unknown)} is not among the markers and features.")
    if both := [name for name in markers if name in covariates]:
        results.warn(
            f"{listed(both)}: both a marker and a covariate, so adjusted for the other covariates only."
        )
    features = [name for name in dict.fromkeys(features) if name not in markers]
    return {"markers": markers, "features": features, "covariates": covariates}
