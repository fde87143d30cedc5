"""Joins the clinical table and the slide measures into a Study, and counts everyone who is left out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.clinical.cohort import column_names, match_ids
from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError
from histosurv.survival.endpoint_kind import event_kind
from histosurv.survival.frozen import FrozenModel, read_frozen
from histosurv.survival.levels import with_sound_references, with_stages_merged
from histosurv.survival.outcomes import FROM_ORIGIN, Outcomes
from histosurv.survival.overlap import holds_all_events, shared_ids
from histosurv.survival.predictions import has_score
from histosurv.survival.results import Results
from histosurv.survival.roles import (
    assign_roles,
    expand,
    from_outcomes,
    grouping_columns,
    log2_offsets_of,
    read_named,
    with_features,
    with_markers,
)
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.strata import stratum_codes
from histosurv.survival.study import Study
from histosurv.survival.terms import has_levels
from histosurv.survival.wording import count, listed

NO_ROW = "not in the clinical table"
LEARNED_FROM = "the model learned from them"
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


def frozen_path(
    clinical: ClinicalSettings, settings: SurvivalSettings, root: Path, endpoint: str
) -> Path | None:
    """The model to validate on this endpoint. One model among several endpoints goes to its namesake."""
    chosen, names = settings.frozen_model, clinical.endpoint_names()
    if not chosen:
        return None
    if isinstance(chosen, dict):
        if unknown := sorted(set(chosen) - set(names)):
            raise HistosurvError(
                f"survival.validate: {listed(unknown)} is not among the endpoints {listed(names)}."
            )
        return root / Path(chosen[endpoint]).expanduser() if endpoint in chosen else None
    model = read_frozen(path := root / Path(chosen).expanduser())
    if len(names) > 1 and model.endpoint not in names:
        raise HistosurvError(
            f"survival.validate: the model predicts `{model.endpoint}`, which is not among the endpoints "
            f"{listed(names)}. Say which one it is for: `validate: {{{names[0]}: {chosen}}}`."
        )
    return path if len(names) == 1 or model.endpoint == endpoint else None


def frozen_for(
    clinical: ClinicalSettings, settings: SurvivalSettings, root: Path, endpoint: str
) -> FrozenModel | None:
    return read_frozen(path) if (path := frozen_path(clinical, settings, root, endpoint)) else None


def _outcomes(read: pd.DataFrame, stratum: np.ndarray | None) -> Outcomes:
    entry = None
    if "entry_days" in read and (late := read["entry_days"] > 0).any():
        entry = np.where(late, read["entry_days"], FROM_ORIGIN)
    competing = read["competing"].to_numpy(bool) if "competing" in read and read["competing"].any() else None
    return Outcomes(
        read["time_days"].to_numpy(float), read["event"].to_numpy(bool), stratum, entry, competing
    )


def _learned_from(
    frozen: FrozenModel, inputs: pd.DataFrame, outcomes: Outcomes, results: Results
) -> np.ndarray:
    """Who must stay out of a validation. Refuses a cohort in which they cannot be told from the rest."""
    shared, same_people = shared_ids(frozen.fingerprints, inputs, outcomes.time)
    known = shared & same_people
    if holds_all_events(next(iter(frozen.pipeline.models.values())).times_days, outcomes[~known]):
        raise HistosurvError(
            "Every event time that the model learned from is in this cohort too, so it holds the model's own "
            "patients and is no external validation. Leave them out with `filter`."
        )
    if same_people:
        results.warn(
            f"The model learned from {count(known.sum(), 'patient')} of this cohort, who are left out."
        )
    elif shared.any():
        results.warn(
            f"The model learned from patients with the same ids as {shared.sum():,} of these, but with other "
            "times. They are taken to be other people."
        )
    elif not frozen.fingerprints:
        results.warn("The model does not record its patients, so it cannot be checked that none is here.")
    return known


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
    empty = [] if measures is None or keep_unscored else measures.columns[measures.isna().all()].tolist()
    if frozen := frozen_for(clinical, settings, root, endpoint):
        strata = list(dict.fromkeys([*settings.strata, *frozen.pipeline.strata]))
        settings = settings.model_copy(update={"strata": strata})
    settings = with_features(settings, measured)
    settings = with_markers(settings, offered if measures is None else measured, empty, results)
    read = read_named(clinical, settings, root, measured, offered, results)
    results.notes += read.notes
    follow_up, table = read.endpoints[endpoint], read.variables
    for warning in follow_up.warnings:
        results.warn(warning)
    ids = follow_up.outcomes.index.sort_values()
    left_out: dict[str, list[str]] = {}

    def keep(kept: np.ndarray, reason: str) -> pd.Index:
        if not kept.all():
            left_out[reason] = ids[~kept].tolist()
        return ids[kept]

    strangers: list[str] = []
    cohort = table.index
    for source in (measures, learned):
        if source is not None:
            values, unmatched = by_clinical_id(source, table.index.tolist())
            table = table.drop(columns=values.columns, errors="ignore").join(values)
            if source is measures:
                cohort, strangers = values.index, unmatched
    # A registry may hold thousands of patients of whom this study knows nothing. They are only counted.
    ids, members = ids[ids.isin(cohort)], set(cohort)
    found = {NO_ROW: strangers} | {
        reason: [one for one in theirs if one in members] for reason, theirs in follow_up.left_out.items()
    }
    left_out |= {reason: theirs for reason, theirs in found.items() if theirs}
    # A slide measure may have been named in another spelling.
    aliases = {
        name: table[expand([name], [*table])[0]] for name in grouping_columns(settings) if name not in table
    }
    table = table.assign(**aliases)
    roles = assign_roles(settings, table.columns.tolist(), measured, learned_names, results)
    candidates = [*roles["markers"], *roles["features"]]
    needed = frozen.pipeline.inputs().names if frozen else []
    if any(from_outcomes(name) and name not in measured for name in needed):
        raise HistosurvError(
            "The model's pathomics features must come from its own frozen patch model, and a table cannot "
            "show which model made them. Validate it on the slides: in a project with `pathomics` among its "
            "`analyses`, name it under `survival.validate`."
        )
    if not keep_unscored:
        scores = [name for name in dict.fromkeys([*candidates, *needed]) if name in measured]
        ids = keep(has_score(table.loc[ids], scores), NO_SCORE)
    for name in filter(None, [*settings.stratified_by(), settings.split_column]):
        ids = keep(table.loc[ids, name].notna().to_numpy(), f"no value for {name}")
    inputs, kind = (
        pd.DataFrame(),
        event_kind(endpoint, clinical.all_endpoints()[endpoint], follow_up.event_values),
    )
    if frozen:
        for warning in frozen.check_endpoint(endpoint, kind):
            results.warn(warning)
        inputs = frozen.read_inputs(clinical, root, [name for name in needed if name not in measured])
        shared = [*(name for name in needed if name in measured), *frozen.pipeline.strata]
        inputs = frozen.conform(inputs.loc[ids].join(table[shared]))
        known = _learned_from(frozen, inputs[needed], _outcomes(follow_up.outcomes.loc[ids], None), results)
        ids = keep(~known, LEARNED_FROM)
        inputs = inputs.loc[ids]
    table = table.loc[ids]
    for name in [name for name in table if has_levels(table[name])]:
        table[name] = table[name].cat.remove_unused_categories()
    outcomes, covariates = follow_up.outcomes.loc[ids], roles["covariates"]
    event = outcomes["event"].to_numpy(bool)
    table = with_stages_merged(table, event, covariates, clinical, results)
    complete = table[covariates].notna().to_numpy().all(1)
    table = with_sound_references(
        table, event & complete, [*roles["markers"], *covariates], clinical, results
    )
    return Study(
        endpoint=endpoint,
        settings=settings,
        table=table,
        outcomes=_outcomes(outcomes, stratum_codes(table, settings.stratified_by())),
        **roles,
        log2_offsets=log2_offsets_of(table[candidates], settings, results),
        measured=measured,
        learned=learned_names,
        flow={
            "patients_read": len(cohort) + len(strangers),
            "events_read": len(members.intersection(follow_up.with_event)),
            "left_out": left_out,
            "slides_without_patient": strangers,
            "patients_without_slide": None if measures is None else follow_up.patients_read - len(cohort),
        },
        event_kind=kind,
        frozen=frozen,
        frozen_inputs=inputs,
    )
