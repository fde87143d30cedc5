"""Which columns the settings name, where each comes from, and its role and scale."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from histosurv.clinical.cohort import Clinical, read_clinical
from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError
from histosurv.survival.results import Results
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.wording import listed
from histosurv.tables.names import is_pattern, matches, name_key, suggest
from histosurv.tables.problems import Problems

TIL_MARKERS = ("til_score", "til_density")
LOG2_OFFSETS = {"*density*": 1.0, "*_per_mm2": 1.0, "ratio_*": 0.01, "*_ratio": 0.01}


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


def with_markers(settings: SurvivalSettings, available: Sequence[str], results: Results) -> SurvivalSettings:
    if settings.markers is not None:
        return settings
    taken = [*settings.covariates, *grouping_columns(settings)]
    markers = [name for name in TIL_MARKERS if expand([name], available) and name not in taken]
    if markers:
        results.notes.append(f"No markers were named, so they are {listed(markers)}.")
    elif not settings.features and not settings.frozen_model:
        rest = (
            "the covariates are analysed"
            if settings.covariates
            else "the whole cohort's survival is described"
        )
        results.notes.append(
            f"No markers were named and there is no TIL score, so only {rest}. To test columns, name them "
            "with --markers or survival.markers."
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
    terms = [*(settings.markers or []), *settings.features, *settings.covariates]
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
    rules = [*sorted(settings.log2.items(), key=lambda rule: is_pattern(rule[0])), *LOG2_OFFSETS.items()]
    for name in table.select_dtypes("number"):
        offset = next((offset for rule, offset in rules if matches(name, rule)), None)
        if offset and (table[name] < 0).any():
            results.warn(
                f"`{name}` has negative values, so it enters per standard deviation and not as log2."
            )
        elif offset:
            offsets[name] = offset
    return offsets


def assign_roles(
    settings: SurvivalSettings, columns: list[str], learned: list[str], results: Results
) -> dict[str, list[str]]:
    grouping = grouping_columns(settings)
    named = [*(settings.markers or []), *settings.features]
    covariates = expand(settings.covariates, columns, [*grouping, *named])
    markers = expand(settings.markers or [], columns, [*grouping, *covariates])
    features = [*expand(settings.features, columns, [*grouping, *covariates]), *learned]
    if tested := [name for name in [*markers, *covariates] if name in learned]:
        raise HistosurvError(
            f"{listed(tested)} were learned from these patients' outcomes, so a p-value would mean nothing. "
            "List them under survival.features only."
        )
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
