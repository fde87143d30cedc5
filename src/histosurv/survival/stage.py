"""The survival stage as the workflow and the command line call it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from histosurv.clinical.cohort import read_variables
from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError
from histosurv.survival.assembly import LEARNED_FROM, NO_ROW, assemble, by_clinical_id, frozen_for
from histosurv.survival.baseline import describe_cohort
from histosurv.survival.curves import Curves
from histosurv.survival.development import develop
from histosurv.survival.folds import Fold, Folds, make_folds, read_folds
from histosurv.survival.frozen import Reading
from histosurv.survival.markers import analyse_covariates, analyse_markers, most_telling
from histosurv.survival.outcomes import MIN_EVENTS, require_events
from histosurv.survival.results import Results
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.splits import analyse_splits, draw_levels
from histosurv.survival.study import Study
from histosurv.survival.subgroups import analyse_subgroups
from histosurv.survival.summary import add_flow, summarise
from histosurv.survival.validation import validate
from histosurv.survival.wording import count, listed


def check_inputs(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    patient_ids: Sequence[str] | None,
    measure_columns: Sequence[str],
    origin: dict[str, Any] | None = None,
) -> list[str]:
    """Raise on any problem that can be seen before the slides are measured; return lines of counts."""
    measures = None
    if patient_ids is not None:
        ids = list(dict.fromkeys(patient_ids))
        measures = pd.DataFrame(np.nan, range(len(ids)), list(measure_columns)).assign(patient_id=ids)
    lines, results = [], Results()
    # With no outcome named, reading says so.
    for endpoint in clinical.endpoint_names() or [""]:
        if frozen := frozen_for(clinical, settings, root, endpoint):
            frozen.check_origin(origin)
        study = assemble(clinical, settings, root, endpoint, measures, results, keep_unscored=True)
        strangers, left_out = study.flow["slides_without_patient"], study.flow["left_out"]
        if measures is not None and len(strangers) == len(measures) > 0:
            examples = read_variables(clinical, root, []).index.tolist()
            raise HistosurvError(
                f"No patient id of the slides ({listed(strangers, 3)}) is in the clinical table "
                f"({listed(examples, 3)}). Check `clinical.id` and the slide sheet's "
                "patient_id."
            )
        if LEARNED_FROM in left_out and not len(study.outcomes):
            raise HistosurvError(
                "The model learned from all of these patients, so they cannot validate it. Its own report "
                "has "
                "its out-of-sample performance."
            )
        make_folds(study.table, study.outcomes.event, settings)
        few = f"; the models need {MIN_EVENTS}" if study.outcomes.events < MIN_EVENTS else ""
        lines.append(f"{endpoint}: {len(study.outcomes)} patients, {study.outcomes.events} events{few}")
        lines += [
            f"{endpoint}: {len(ids)} left out: {reason}"
            for reason, ids in left_out.items()
            if reason != NO_ROW
        ]
    if others := study.flow["patients_without_slide"]:
        lines.append(f"The clinical table also has {count(others, 'patient')} with no slide")
    if strangers:
        lines.append(f"{len(strangers)} patients have slides but no clinical row: {listed(strangers)}")
    return [*lines, *results.warnings]


def fix_folds(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    endpoint: str,
    patients: pd.DataFrame | None,
) -> tuple[Study, Folds]:
    """The outcomes and folds of the `patient_id`s, which depend on no measure."""
    keys = {"resampling", "folds", "repeats", "test_share", "split_column", "site", "seed"}
    settings = SurvivalSettings(markers=[], **settings.model_dump(include=keys))
    patients = None if patients is None else patients[["patient_id"]]
    study = assemble(clinical, settings, root, endpoint, patients, Results())
    return study, make_folds(study.table, study.outcomes.event, settings)


def write_folds(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    endpoint: str,
    measures: pd.DataFrame | None,
    out: Path,
) -> None:
    """Write `folds.json` into the folder `out`. Of `measures`, only the patient ids matter."""
    _, folds = fix_folds(clinical, settings, root, endpoint, measures)
    out.mkdir(parents=True, exist_ok=True)
    (out / "folds.json").write_text(folds.model_dump_json(), encoding="utf-8")


def analyse(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    endpoint: str,
    measures: pd.DataFrame | None,
    origin: dict[str, Any] | None,
    folds: Path,
    out: Path,
    fold_features: Path | None = None,
    patch_model: dict[str, Any] | None = None,
) -> None:
    """Write the files of docs/survival-files.md into the folder `out`.

    `folds` is the folder of `write_folds`. `fold_features` is a folder with `<name>.parquet` for each of
    its folds: features that were learned from that fold's training patients. `patch_model` made those
    of `final`, and goes into model.json.
    """
    results, plan = Results(), read_folds(folds)
    learned = _fold_table(fold_features, plan.final) if fold_features else None
    study = assemble(clinical, settings, root, endpoint, measures, results, learned)
    _check_folds(study, plan, results)
    if study.frozen:
        study.frozen.check_origin(origin)
    drawn, models = [], None
    if not len(study.outcomes):
        results.decline("all analyses", "no patient is left")
    else:
        # The matrices are small, and threads would only get in each other's way.
        with threadpool_limits(1):
            curves = Curves(results, study.outcomes, settings.horizons_years)
            drawn = _tables(study, plan, curves, results)
            with results.attempt("prediction models"):
                if study.frozen:
                    models = validate(study, study.frozen, origin, curves, results)
                elif settings.frozen_model:
                    results.decline("validation", "survival.validate names no model for this endpoint")
                elif study.markers or study.features or study.covariates:
                    reading = Reading(**clinical.model_dump(include=set(Reading.model_fields)))
                    table_of = partial(_table_of, study, fold_features)
                    models = develop(study, plan, table_of, reading, origin, patch_model, curves, results)
    add_flow(study, results)
    results.documents["summary"] = summarise(study, clinical, results) | {
        "drawn_markers": drawn,
        "models": models,
    }
    results.write(out)


def _tables(study: Study, folds: Folds, curves: Curves, results: Results) -> list[str]:
    """Everything but prediction. Returns the markers that were drawn."""
    curves.add(study.outcomes, pd.Categorical(["all"] * len(study.outcomes)), {}, kind="all")
    with results.attempt("Cox models, log-rank tests and cut points"):
        require_events(study.outcomes.events)
        analyse_markers(study, folds, results)
        analyse_covariates(study, results)
    drawn = most_telling(study, results)
    analyse_splits(study, drawn, curves, results)
    draw_levels(study, drawn, curves, results)
    analyse_subgroups(study, drawn, curves, results)
    describe_cohort(study, folds, drawn, results)
    return drawn


def _fold_table(folder: Path, fold: Fold) -> pd.DataFrame:
    path = folder / f"{fold.name}.parquet"
    if not path.is_file():
        raise HistosurvError(
            f"{path} is missing. Features learned from outcomes need one table for each fold."
        )
    return pd.read_parquet(path)


def _table_of(study: Study, folder: Path | None, fold: Fold) -> pd.DataFrame:
    if folder is None:
        return study.table
    own, _ = by_clinical_id(_fold_table(folder, fold), study.table.index.tolist())
    if set(own) != set(study.learned):
        raise HistosurvError(f"{folder}: the tables of `{fold.name}` and `final` differ in their columns.")
    return study.table.drop(columns=study.learned).join(own)


def _check_folds(study: Study, folds: Folds, results: Results) -> None:
    final = folds.final
    held_out = [one for ids in final.test.values() for one in ids]
    if unplaced := sorted(set(study.table.index) - {*final.train, *held_out}):
        raise HistosurvError(
            f"The folds were made for other patients: they lack {listed(unplaced)}. Make them again."
        )
    if site := study.settings.site:
        sites = study.levels(site)
        if shared := sorted(
            set(sites[sites.index.isin(final.train)]) & set(sites[sites.index.isin(held_out)])
        ):
            results.warn(f"The split has patients of the sites {listed(shared)} on both sides.")
