"""The files of `results/pathomics/<endpoint>/`, from a model's probabilities, from outcomes, or as frozen."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histosurv.pathomics.accuracy import patch_accuracy
from histosurv.pathomics.features import BINS, NOTE, class_sets, count_classes, feature_table
from histosurv.pathomics.labels import Division, FollowUp
from histosurv.pathomics.learner import Learner, add_up
from histosurv.pathomics.pictures import write_pictures
from histosurv.pathomics.settings import PathomicsSettings
from histosurv.pathomics.tissue import Spread, Tissue
from histosurv.pathomics.trained import PATCH_MODEL, Head, PatchModel
from histosurv.survival.folds import EXTERNAL, Folds
from histosurv.survival.outcomes import Declined, Outcomes
from histosurv.survival.roles import OUTCOME
from histosurv.tables.write import write_table

SUMMARY = "signature.json"
FEATURES = "features"
FOLD_FEATURES = "folds"

Counts = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Output:
    folder: Path
    notes: dict[str, str]
    """Every patient, in order, and what to say if they have no patch."""

    def finish(self, counts: Counts, sets: Sequence[str], summary: dict[str, Any]) -> None:
        table = feature_table(counts, sets, list(self.notes))
        notes = ["" if patient in counts else note for patient, note in self.notes.items()]
        write_table(
            pd.concat([table, pd.Series(notes, name=NOTE, dtype=object)], axis=1), self.folder / FEATURES
        )
        patches = {
            patient: int(counts[patient][0, :BINS].sum()) for patient in self.notes if patient in counts
        }
        text = json.dumps(
            {"format": 1, "sets": sets, "patches": patches} | summary, indent=1, allow_nan=False
        )
        (self.folder / SUMMARY).write_text(text, "utf-8")

    def add_fold(self, name: str, counts: Counts, training: Sequence[str]) -> None:
        (self.folder / FOLD_FEATURES).mkdir(exist_ok=True)
        table = feature_table(counts, [OUTCOME], list(self.notes), training)
        table.to_parquet(self.folder / FOLD_FEATURES / f"{name}.parquet", index=False)

    def decline(self, reason: str) -> None:
        Output(self.folder, dict.fromkeys(self.notes, reason)).finish({}, [OUTCOME], {"declined": reason})


@dataclass(frozen=True)
class Crossed:
    """One fold's models. A training patient is scored by the one that left their part out."""

    parts: dict[str, int]
    models: Sequence[Any]

    @classmethod
    def learn(cls, learner: Learner, division: Division) -> Crossed:
        parts = {patient: number for number, part in enumerate(division.parts) for patient in part}
        return cls(parts, learner.learn(division))

    def model_for(self, patient: str) -> Any:
        return self.models[self.parts.get(patient, -1)]


def cross(
    learner: Learner, follow_up: FollowUp, folds: Folds, parts: int, seed: int
) -> tuple[list[Crossed], Counts]:
    """The models of every fold, the final one last; and each patient's counts as each fold may see them."""
    crossed = [Crossed.learn(learner, follow_up.divide(fold, parts, seed)) for fold in folds.every()]
    patients = [patient for slide in learner.slides for patient in slide.patients.values()]
    return crossed, learner.count({name: [one.model_for(name) for one in crossed] for name in patients})


def _class_counts(slide: Tissue) -> dict[str, np.ndarray]:
    return {patient: count_classes(patches.values) for patient, patches in slide.classified().items()}


def from_model(slides: Sequence[Tissue], classes: Sequence[str], spread: Spread, out: Output) -> None:
    out.finish(add_up(spread([partial(_class_counts, slide) for slide in slides])), class_sets(classes), {})


def from_outcomes(
    learner: Learner,
    ids: Sequence[str],
    outcomes: Outcomes,
    folds: Folds,
    settings: PathomicsSettings,
    seed: int,
    out: Output,
) -> None:
    """`ids` are the clinical table's, in the order of `outcomes`."""
    follow_up = FollowUp(ids, outcomes, learner.survey(), settings.horizon_years)
    try:
        follow_up.require_enough(folds)
    except Declined as reason:
        for fold in folds.every():
            out.add_fold(fold.name, {}, [])
        out.decline(str(reason))
        return
    crossed, counts = cross(learner, follow_up, folds, settings.inner_folds, seed)
    held_out: dict[str, list[Counts]] = {}
    for number, (fold, own) in enumerate(zip(folds.every(), crossed, strict=True)):
        out.add_fold(fold.name, {name: sets[[number]] for name, sets in counts.items()}, list(own.parts))
        if isinstance(head := own.models[-1], Head):
            (out.folder / FOLD_FEATURES / f"{fold.name}.json").write_text(head.model_dump_json(), "utf-8")
        for cohort, members in fold.test.items():
            held_out.setdefault(cohort, []).append(
                {one: counts[one][number] for one in follow_up.among(members)}
            )
    final = {patient: sets[-1:] for patient, sets in counts.items()}
    summary = {
        "labels": follow_up.label(list(crossed[-1].parts)).counts(),
        "accuracy": [_accuracy(follow_up, cohort, tested) for cohort, tested in held_out.items()],
    }
    _finish(learner, crossed[-1], final, settings, summary, out)


def from_frozen(
    learner: Learner,
    model: Any,
    ids: Sequence[str],
    outcomes: Outcomes,
    settings: PathomicsSettings,
    out: Output,
) -> None:
    """The outcomes serve only to judge the patches."""
    counts = learner.count({patient: [model] for patient in out.notes})
    follow_up = FollowUp(ids, outcomes, counts, settings.horizon_years)
    tested = {patient: counts[patient][0] for patient in follow_up.among(ids)}
    # The censoring weights do not hold under delayed entry.
    accuracy = [_accuracy(follow_up, EXTERNAL, [tested])] if outcomes.entry is None else []
    summary = {"labels": None, "accuracy": accuracy}
    _finish(learner, Crossed({}, [model]), counts, settings, summary, out)


def _accuracy(follow_up: FollowUp, cohort: str, folds: Sequence[Counts]) -> dict[str, Any]:
    labelled = follow_up.label(list(dict.fromkeys(patient for fold in folds for patient in fold)))
    return {"cohort": cohort} | labelled.counts() | patch_accuracy(labelled, folds)


def _finish(
    learner: Learner,
    final: Crossed,
    counts: Counts,
    settings: PathomicsSettings,
    summary: dict[str, Any],
    out: Output,
) -> None:
    kept = PatchModel(horizon_years=settings.horizon_years, model=learner.keep(final.models[-1], out.folder))
    (out.folder / PATCH_MODEL).write_text(kept.model_dump_json(), "utf-8")
    described = {"model": kept.model.kind, "horizon_years": kept.horizon_years, "side_um": learner.side_um}
    pictures = write_pictures(learner, final.model_for, counts, settings.gradcam_patches, out.folder)
    out.finish(counts, [OUTCOME], described | summary | pictures)
