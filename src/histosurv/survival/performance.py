"""Judges the models' predictions for one cohort, and fills the performance tables."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from histosurv.survival import calibration, metrics, wording
from histosurv.survival.curves import Curves
from histosurv.survival.folds import APPARENT, CROSS_VALIDATED, EXTERNAL
from histosurv.survival.kaplan_meier import censoring_weights
from histosurv.survival.metrics import Estimate, Scored, Tally
from histosurv.survival.outcomes import DAYS_PER_YEAR, MIN_EVENTS, Outcomes
from histosurv.survival.pipeline import NO_PROBABILITY, ModelName, Pipeline
from histosurv.survival.results import Results
from histosurv.survival.strata import stratum_names

FEWEST_AT_HORIZON = 3
AT_HORIZONS = "Uno's C, AUC, Brier score, calibration at the horizons and decision curves"
UNTESTED = {
    APPARENT: "no test: the model learned from these patients",
    CROSS_VALIDATED: "no test: the groups come from models that learned from each other's patients",
}


@dataclass
class Judged:
    """A cohort and, by model, its predictions fold by fold."""

    name: str
    ids: pd.Index
    outcomes: Outcomes
    horizons: list[float]
    selecting: Collection[ModelName] = ()
    """The models that choose their own terms."""

    def __post_init__(self) -> None:
        self.folds: dict[ModelName, list[Scored]] = {}
        self.high_votes: dict[ModelName, np.ndarray] = {}

    def score(self, pipeline: Pipeline, table: pd.DataFrame, repeat: int = 1) -> dict[ModelName, np.ndarray]:
        rows, risks = self.ids.get_indexer(table.index), pipeline.risks(table)
        strata = stratum_names(table, pipeline.strata)
        for name, risk in risks.items():
            model = pipeline.models[name]
            survival = {years: model.survival_in(strata, risk, years) for years in self.horizons}
            selected = name in self.selecting
            self.folds.setdefault(name, []).append(Scored(repeat, rows, risk, survival, selected))
            if model.terms:
                votes = self.high_votes.setdefault(name, np.zeros(len(self.ids)))
                # The first repeat weighs a little more, which settles ties.
                votes[rows] += np.where(risk > model.cut, 1, -1) * (1.5 if repeat == 1 else 1)
        return risks


def harrell_c(folds: list[Scored], outcomes: Outcomes) -> Estimate | None:
    return metrics.estimate(folds, lambda f: metrics.concordance(f.risk, outcomes[f.rows]), len(outcomes))


def _usable_horizons(cohort: Judged, results: Results) -> list[float]:
    usable: list[float] = []
    if cohort.outcomes.entry is not None:
        results.decline(
            AT_HORIZONS, "they assume that every patient is observed from the origin, and entry is delayed"
        )
        return usable
    if cohort.outcomes.competing is not None:
        results.decline(AT_HORIZONS, NO_PROBABILITY)
        return usable
    for years in cohort.horizons:
        after = cohort.outcomes.time > years * DAYS_PER_YEAR
        cases, followed = int((cohort.outcomes.event & ~after).sum()), int(after.sum())
        events, patients = wording.count(cases, "event"), wording.count(followed, "patient")
        counts = f"{events} by then and {patients} followed beyond it"
        if min(cases, followed) >= FEWEST_AT_HORIZON:
            usable.append(years)
        if cohort.name == APPARENT:
            continue
        where = f"at {wording.years(years)} ({wording.cohort_name(cohort.name)})"
        if years not in usable:
            reason = f"it would rest on {counts}; at least {FEWEST_AT_HORIZON} of each are needed"
            results.decline(f"performance {where}", reason)
        elif min(cases, followed) < MIN_EVENTS:
            results.warn(f"Performance {where} rests on {counts}.")
    return usable


def _metrics(
    outcomes: Outcomes, weights: dict[float, np.ndarray]
) -> dict[tuple[str, float | None], Callable[[Scored], Tally | None]]:
    def at(years: float) -> dict[str, Callable[[Scored], Tally | None]]:
        day, w = years * DAYS_PER_YEAR, weights[years]
        pairs = w**2 * (outcomes.time <= day)
        return {
            "uno_c": lambda f: metrics.concordance(f.risk, outcomes[f.rows], pairs[f.rows]),
            "auc": lambda f: metrics.auc(f.risk, outcomes[f.rows], day, w[f.rows]),
            "brier": lambda f: metrics.brier(f.survival[years], outcomes[f.rows], day, w[f.rows]),
        }

    return {("harrell_c", None): lambda f: metrics.concordance(f.risk, outcomes[f.rows])} | {
        (name, years): at(years)[name]
        for name in ("uno_c", "auc", "brier")
        for years in weights
        if name != "uno_c" or years == max(weights)
    }


def _add_metrics(cohort: Judged, weights: dict[float, np.ndarray], results: Results) -> None:
    outcomes = cohort.outcomes
    for (name, years), metric in _metrics(outcomes, weights).items():
        labels = {"cohort": cohort.name, "metric": name, "horizon_years": years}
        estimates = {model: metrics.estimate(f, metric, len(outcomes)) for model, f in cohort.folds.items()}
        for model, found in estimates.items():
            if found is None:
                subject = f"{wording.METRICS[name]} of the {model} model ({wording.cohort_name(cohort.name)})"
                results.decline(subject, "no fold holds a pair to compare")
                continue
            results.add("performance", [found.bounded_interval() | outcomes.counts()], model=model, **labels)
            if model != "clinical" and (clinical := estimates.get("clinical")):
                results.add("gain", [(found - clinical).interval()], model=model, **labels)


def _add_horizon(cohort: Judged, years: float, weights: np.ndarray, results: Results) -> None:
    outcomes, day = cohort.outcomes, years * DAYS_PER_YEAR
    labels = {"cohort": cohort.name, "horizon_years": years}
    for model, folds in cohort.folds.items():
        rates = [(metrics.roc(f.risk, outcomes[f.rows], day, weights[f.rows]), len(f.rows)) for f in folds]
        if drawn := [(rate, size) for rate, size in rates if rate is not None]:
            mean = np.average([rate for rate, _ in drawn], axis=0, weights=[size for _, size in drawn])
            points = {
                "false_positive_rate": [0, *metrics.FALSE_POSITIVE_RATES],
                "true_positive_rate": [0, *mean],
            }
            results.add("roc", pd.DataFrame(points), model=model, **labels)
        survival = calibration.pooled_survival(folds, years)
        ratio = calibration.observed_over_expected(survival, outcomes, years)
        benefit = calibration.decision_curve(survival, outcomes, years, weights, metrics.unsteadiness(folds))
        results.add(
            "calibration", calibration.calibration_groups(survival, outcomes, years), model=model, **labels
        )
        results.add("calibration_summary", [ratio], model=model, metric="observed_expected", **labels)
        results.add("decision_curves", benefit, model=model, **labels)
    everyone = calibration.decision_curve(np.zeros((1, len(outcomes))), outcomes, years, weights)
    results.add("decision_curves", everyone, model="treat_all", **labels)


def judge(cohort: Judged, results: Results) -> None:
    outcomes = cohort.outcomes
    weights = {y: censoring_weights(outcomes, y * DAYS_PER_YEAR) for y in _usable_horizons(cohort, results)}
    _add_metrics(cohort, weights, results)
    for years in weights:
        _add_horizon(cohort, years, weights[years], results)
    for model, folds in cohort.folds.items():
        if slope := calibration.calibration_slope(folds, outcomes):
            results.add("calibration_summary", [slope], model=model, cohort=cohort.name, metric="slope")


def _beats_chance(cohort: Judged, model: ModelName) -> bool:
    """Where the interval is withheld, by the part of it that is known."""
    found = harrell_c(cohort.folds[model], cohort.outcomes)
    if found is None:
        return False
    limits = replace(found, unsteadiness=np.nan_to_num(found.unsteadiness, nan=2)).bounded_interval()
    return limits.get("low", found.value) > 0.5


def add_risk_groups(
    cohorts: list[Judged], primary: ModelName | None, curves: Curves, results: Results
) -> None:
    """Cross-validation parts the groups of a useless model, the wrong way round. So C must beat chance.

    The apparent groups follow the main cohort, which is the first. A frozen cut is always shown.
    """
    for cohort in cohorts:
        for model, votes in cohort.high_votes.items():
            if model != primary and (model, primary) != ("signature", "combined"):
                continue
            judging = cohorts[0] if cohort.name == APPARENT else cohort
            if cohort.name != EXTERNAL and not _beats_chance(judging, model):
                subject = f"risk groups of the {model} model ({wording.cohort_name(judging.name)})"
                results.decline(
                    subject, "its C is not shown to be above chance, so their curves would mislead"
                )
                continue
            groups = pd.Categorical.from_codes(np.where(votes == 0, -1, votes > 0), ["low", "high"])
            test = {"note": UNTESTED[cohort.name]} if cohort.name in UNTESTED else None
            curves.add(cohort.outcomes, groups, test, kind="risk", variable=model, cohort=cohort.name)
