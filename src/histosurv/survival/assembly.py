"""Joins the clinical table and the slide measures into a Study, and counts everyone who is left out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.clinical.cohort import Clinical, column_names, match_ids, read_clinical
from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError
from histosurv.survival.frozen import FrozenModel, has_score, read_frozen
from histosurv.survival.outcomes import Outcomes
from histosurv.survival.results import Results, listed
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.study import Study
from histosurv.survival.terms import has_levels
from histosurv.tables.names import is_pattern, matches, name_key, suggest
from histosurv.tables.problems import Problems

TIL_MARKERS = ("til_score", "til_density")
LOG2_OFFSETS = {"*density*": 1.0, "*_per_mm2": 1.0, "ratio_*": 0.01, "*_ratio": 0.01}
NO_SLIDE = "no slide"
NO_SCORE = "no score from their slides"


def by_clinical_id(table: pd.DataFrame, clinical_ids: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """A table of measures under the clinical ids, typed like clinical columns; and the ids that have none."""
    table = table.set_index(table["patient_id"].astype(str)).drop(columns="patient_id")
    matched = match_ids(table.index.tolist(), clinical_ids)
    typed = {
        name: column.astype(float).replace([np.inf, -np.inf], np.nan)
        if pd.api.types.is_numeric_dtype(column) or column.isna().all()
        else column.astype("category")
        for name, column in table.items()
    }
    strangers = [one for one in table.index if one not in matched]
    return pd.DataFrame(typed, table.index).drop(index=strangers).rename(index=matched), strangers


def frozen_for(
    clinical: ClinicalSettings, settings: SurvivalSettings, root: Path, endpoint: str
) -> FrozenModel | None:
    """The model to validate on this endpoint. One model among several endpoints goes to its namesake."""
    chosen, names = settings.frozen_model, clinical.endpoint_names()
    if not chosen:
        return None
    if isinstance(chosen, dict):
        if unknown := sorted(set(chosen) - set(names)):
            raise HistosurvError(
                f"survival.validate: {listed(unknown)} is not among the endpoints {listed(names)}."
            )
        return read_frozen(root / chosen[endpoint]) if endpoint in chosen else None
    model = read_frozen(root / chosen)
    if len(names) > 1 and model.endpoint not in names:
        raise HistosurvError(
            f"survival.validate: the model predicts `{model.endpoint}`, which is not among the endpoints "
            f"{listed(names)}. Say which one it is for: `validate: {{{names[0]}: {chosen}}}`."
        )
    return model if len(names) == 1 or model.endpoint == endpoint else None


def _expand(names: Sequence[str], columns: Sequence[str], never: Sequence[str] = ()) -> list[str]:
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


def _grouping(settings: SurvivalSettings) -> list[str]:
    return [*settings.strata, *settings.subgroups, *filter(None, [settings.site, settings.split_column])]


def _with_markers(settings: SurvivalSettings, available: Sequence[str], results: Results) -> SurvivalSettings:
    if settings.markers is not None:
        return settings
    taken = [*settings.covariates, *_grouping(settings)]
    markers = [name for name in TIL_MARKERS if _expand([name], available) and name not in taken]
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


def _read(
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
    for name in dict.fromkeys([*terms, *_grouping(settings)]):
        from_slides, from_table = _expand([name], measured), _expand([name], offered)
        if name_key(name) in outcomes | {name_key(clinical.id)}:
            problems.add(f"`{name}` is the id or part of an outcome, so it cannot also explain survival.")
        elif name in _grouping(settings) and is_pattern(name) and name not in [*measured, *offered]:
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
    as_levels = {name: "categorical" for name in _grouping(settings) if name in wanted and name not in terms}
    with problems.gather():
        read = read_clinical(
            clinical.model_copy(update={"column_types": as_levels | clinical.column_types}), root, wanted
        )
    problems.raise_any()
    return read


def _log2_offsets(table: pd.DataFrame, settings: SurvivalSettings, results: Results) -> dict[str, float]:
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


def _roles(
    settings: SurvivalSettings, columns: list[str], learned: list[str], results: Results
) -> dict[str, list[str]]:
    grouping = _grouping(settings)
    named = [*(settings.markers or []), *settings.features]
    covariates = _expand(settings.covariates, columns, [*grouping, *named])
    markers = _expand(settings.markers or [], columns, [*grouping, *covariates])
    features = [*_expand(settings.features, columns, [*grouping, *covariates]), *learned]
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
    if unknown := [name for name in settings.log2 if not is_pattern(name) and not _expand([name], modelled)]:
        raise HistosurvError(f"survival.log2: {listed(unknown)} is not among the markers and features.")
    if both := [name for name in markers if name in covariates]:
        results.warn(
            f"{listed(both)}: both a marker and a covariate, so adjusted for the other covariates only."
        )
    features = [name for name in dict.fromkeys(features) if name not in markers]
    return {"markers": markers, "features": features, "covariates": covariates}


def assemble(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    endpoint: str,
    measures: pd.DataFrame | None,
    results: Results,
    learned: pd.DataFrame | None = None,
    keep_unscored: bool = False,
) -> Study:
    """`learned` is the final model's table of outcome-trained features, if there are any."""
    learned_names = [] if learned is None else [name for name in learned if name != "patient_id"]
    measured = [] if measures is None else [name for name in measures if name != "patient_id"]
    measured = list(dict.fromkeys([*measured, *learned_names]))
    offered = column_names(clinical, root)
    settings = _with_markers(settings, offered if measures is None else measured, results)
    frozen = frozen_for(clinical, settings, root, endpoint)
    read = _read(clinical, settings, root, measured, offered, results)
    results.notes += read.notes
    follow_up, table = read.endpoints[endpoint], read.variables
    ids, left_out = follow_up.outcomes.index.sort_values(), dict(follow_up.left_out)

    def keep(kept: np.ndarray, reason: str) -> pd.Index:
        if not kept.all():
            left_out[reason] = ids[~kept].tolist()
        return ids[kept]

    strangers: list[str] = []
    for source in (measures, learned):
        if source is not None:
            values, unmatched = by_clinical_id(source, table.index.tolist())
            table = table.drop(columns=values.columns, errors="ignore").join(values)
            if source is measures:
                ids, strangers = keep(ids.isin(values.index), NO_SLIDE), unmatched
    # A slide measure may have been named in another spelling.
    aliases = {name: table[_expand([name], [*table])[0]] for name in _grouping(settings) if name not in table}
    table = table.assign(**aliases)
    roles = _roles(settings, table.columns.tolist(), learned_names, results)
    candidates = [*roles["markers"], *roles["features"]]
    needed = frozen.pipeline.inputs().names if frozen else []
    if not keep_unscored:
        scores = [name for name in dict.fromkeys([*candidates, *needed]) if name in measured]
        ids = keep(has_score(table.loc[ids], scores), NO_SCORE)
    for name in filter(None, [settings.site, settings.split_column]):
        ids = keep(table.loc[ids, name].notna().to_numpy(), f"no value for {name}")
    table = table.loc[ids]
    for name in [name for name in table if has_levels(table[name])]:
        table[name] = table[name].cat.remove_unused_categories()
    inputs = pd.DataFrame()
    if frozen:
        inputs = frozen.read_inputs(clinical, root, [name for name in needed if name not in measured]).loc[
            ids
        ]
        inputs = frozen.conform(inputs.join(table[[name for name in needed if name in measured]]))
    outcomes = follow_up.outcomes.loc[ids]
    return Study(
        endpoint=endpoint,
        settings=settings,
        table=table,
        outcomes=Outcomes(outcomes["time_days"].to_numpy(float), outcomes["event"].to_numpy(bool)),
        **roles,
        log2_offsets=_log2_offsets(table[candidates], settings, results),
        measured=measured,
        learned=learned_names,
        flow={
            "patients_read": int(follow_up.patients_read),
            "events_read": int(follow_up.events_read),
            "left_out": left_out,
            "slides_without_patient": strangers,
        },
        frozen=frozen,
        frozen_inputs=inputs,
    )
