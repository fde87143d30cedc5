"""Each patient's label at the horizon, and who learns from whom within a fold."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from histosurv.clinical.ids import match_ids
from histosurv.survival.folds import Fold, Folds, deal
from histosurv.survival.kaplan_meier import censoring_weights
from histosurv.survival.outcomes import DAYS_PER_YEAR, Declined, Outcomes
from histosurv.survival.wording import years

FEWEST_OF_A_LABEL = 5


@dataclass(frozen=True)
class Labelled:
    """Patients, whether each had the event by the horizon, and their weights: 0 if censored before it."""

    patients: list[str]
    case: np.ndarray
    weight: np.ndarray

    def counts(self) -> dict[str, int]:
        known = self.weight > 0
        return {
            "with_event": int((known & self.case).sum()),
            "event_free": int((known & ~self.case).sum()),
            "unlabelled": int((~known).sum()),
        }

    def balanced(self) -> np.ndarray:
        """Weights that sum to 1 within each label, so that no model learns how common the event is."""
        return self.weight / np.bincount(self.case, self.weight)[self.case.astype(int)]


@dataclass(frozen=True)
class Division:
    """A fold's training patients in parts. Lesson k leaves out part k, and the last leaves out none."""

    parts: list[list[str]]
    lessons: list[Labelled]


class FollowUp:
    """The outcomes of the patients who have patches, under the ids of the slide sheet."""

    def __init__(
        self, clinical_ids: Sequence[str], outcomes: Outcomes, patients: Collection[str], horizon_years: float
    ) -> None:
        self.outcomes, self.horizon_years = outcomes, horizon_years
        matched = match_ids(list(patients), clinical_ids)
        rows = {one: row for row, one in enumerate(clinical_ids)}
        self._rows = {patient: rows[one] for patient, one in matched.items()}
        self._patients = {one: patient for patient, one in matched.items()}

    def among(self, clinical_ids: Sequence[str]) -> list[str]:
        return [self._patients[one] for one in clinical_ids if one in self._patients]

    def label(self, patients: list[str]) -> Labelled:
        """The chance of being censored is estimated from these patients alone."""
        outcomes = self.outcomes[np.array([self._rows[patient] for patient in patients], dtype=int)]
        day = self.horizon_years * DAYS_PER_YEAR
        weight = censoring_weights(outcomes, day) if patients else np.empty(0)
        return Labelled(patients, outcomes.event & (outcomes.time <= day), weight)

    def divide(self, fold: Fold, parts: int, seed: int) -> Division:
        """Labels are dealt evenly, so that a patient's part says nothing about their outcome."""
        whole = self.label(self.among(fold.train))
        kind = np.where(whole.weight > 0, 1 + whole.case, 0)
        dealt, patients = deal(kind, parts, np.random.default_rng(seed)), np.array(whole.patients, object)
        return Division(
            [patients[dealt == part].tolist() for part in np.unique(dealt)],
            [*(self.label(patients[dealt != part].tolist()) for part in np.unique(dealt)), whole],
        )

    def require_enough(self, folds: Folds) -> None:
        if self.outcomes.entry is not None:
            raise Declined(
                "with delayed entry, patients with an early event are missing, so labels at a horizon would "
                "be biased. Set `pathomics.source: model`."
            )
        for fold in [folds.final, *folds.folds]:
            counts = self.label(self.among(fold.train)).counts()
            if min(counts["with_event"], counts["event_free"]) < FEWEST_OF_A_LABEL:
                whose = "the training patients" if fold is folds.final else "one fold's training patients"
                change = "Raise" if counts["with_event"] < FEWEST_OF_A_LABEL else "Lower"
                raise Declined(
                    f"too few labelled patients: of {whose} with patches, "
                    f"{describe(counts, self.horizon_years)}. Each label needs {FEWEST_OF_A_LABEL}. "
                    f"{change} `pathomics.horizon_years`, add patients, or set `pathomics.source: model`."
                )


def describe(counts: dict[str, int], horizon_years: float) -> str:
    return (
        f"{counts['with_event']} had the event within {years(horizon_years)}, {counts['event_free']} were "
        f"free of it then, and {counts['unlabelled']} were censored earlier and have no label"
    )
