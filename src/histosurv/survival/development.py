"""Fits the prediction models, and judges the whole procedure on patients that it never saw."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from histosurv.survival.bag_of_words import find_blocks, twins
from histosurv.survival.cox import expected_events
from histosurv.survival.curves import Curves
from histosurv.survival.final_fit import add_coefficients, add_lasso, explain_fit, selected_terms
from histosurv.survival.fitting import Fitted, Recipe, fit_pipeline
from histosurv.survival.folds import APPARENT, CROSS_VALIDATED, Fold, Folds, cross_validation
from histosurv.survival.frozen import FrozenModel, Reading
from histosurv.survival.metrics import FEWEST_REPEATS, Scored, unsteadiness
from histosurv.survival.model_files import add_model_files
from histosurv.survival.origin import Origin, origin_of
from histosurv.survival.outcomes import MIN_EVENTS_PER_TERM, Declined, require_events
from histosurv.survival.overlap import fingerprints
from histosurv.survival.performance import Judged, add_risk_groups, harrell_c, judge
from histosurv.survival.predictions import has_score
from histosurv.survival.results import Results
from histosurv.survival.strata import stratum_codes
from histosurv.survival.study import Study
from histosurv.survival.terms import LevelsTerm, Role
from histosurv.survival.wording import cohort_name, listed


def _recipe(study: Study, results: Results) -> Recipe:
    candidates: dict[str, Role] = dict.fromkeys(study.markers, "marker")
    candidates.update(dict.fromkeys(study.features, "feature"))
    blocks = find_blocks(study.table, list(candidates), study.learned)
    rebuilt = {word for names in blocks.values() for word in twins(names)}
    if given := [name for name in candidates if name.startswith("bow_") and name not in rebuilt]:
        results.warn(
            f"{listed(given, 2)} are not TF-IDF of `plh_` columns that were read, so they are used as given, "
            "and any idf in them was not learned within the folds."
        )
    return Recipe(study.settings, candidates, study.covariates, blocks)


def _site_baseline(study: Study, rows: np.ndarray, results: Results) -> None:
    """How well a site's observed over expected events predict, with patients and not sites held out."""
    ids = study.table.index[rows]
    outcomes = replace(study.outcomes[rows], stratum=stratum_codes(study.table[rows], study.settings.strata))
    sites = pd.factorize(study.table.loc[ids, study.settings.site])[0]
    scored = []
    for fold in cross_validation(ids, outcomes.event, None, study.settings).folds:
        train = ids.isin(fold.train)
        expected = expected_events(outcomes, train)
        ratio = (np.bincount(sites, outcomes.event & train) + 1) / (np.bincount(sites, expected * train) + 1)
        scored.append(Scored(fold.repeat, np.flatnonzero(~train), np.log(ratio[sites[~train]]), {}))
    if found := harrell_c(scored, outcomes):
        labels = {"model": "site_only", "cohort": CROSS_VALIDATED, "metric": "harrell_c"}
        results.add("performance", [found.bounded_interval() | outcomes.counts()], **labels)


class Development:
    """The final fit, and its refits fold by fold. `table_of` gives the columns as one fold may see them."""

    def __init__(
        self, study: Study, folds: Folds, table_of: Callable[[Fold], pd.DataFrame], results: Results
    ) -> None:
        self.study, self.folds, self.table_of, self.results = study, folds, table_of, results
        self.recipe = _recipe(study, results)
        self.scored = has_score(study.table, list(self.recipe.candidates))
        self.train = self._rows(folds.final.train)
        require_events(study.outcomes[self.train].events)
        self.final = fit_pipeline(study.table[self.train], study.outcomes[self.train], self.recipe)
        self.chosen_in_folds: list[list[str]] = []

    def _rows(self, ids: list[str]) -> np.ndarray:
        return self.study.table.index.isin(ids) & self.scored

    def _cohort(self, name: str, rows: np.ndarray) -> Judged:
        horizons = self.final.pipeline.reached(self.study.settings.horizons_years)
        return Judged(
            name, self.study.table.index[rows], self.study.outcomes[rows], horizons, self.recipe.selecting
        )

    def _score(self, cohort: Judged, fitted: Fitted, table: pd.DataFrame, fold: Fold) -> None:
        for model, risk in cohort.score(fitted.pipeline, table, fold.repeat).items():
            rows = pd.DataFrame({"patient_id": table.index, "risk": risk})
            self.results.add("fold_predictions", rows, fold=fold.name, cohort=cohort.name, model=model)

    def _cross_validated(self) -> Judged:
        outcomes, cohort = self.study.outcomes, self._cohort(CROSS_VALIDATED, self.scored)
        members = [(f, self._rows(f.train), self._rows(f.test[CROSS_VALIDATED])) for f in self.folds.folds]
        if min(outcomes[train].events for _, train, _ in members) < MIN_EVENTS_PER_TERM:
            raise Declined(
                f"holding out one fold leaves fewer than {MIN_EVENTS_PER_TERM} events to learn from"
            )
        for fold, train, test in members:
            if test.any():
                table = self.table_of(fold)
                fitted = fit_pipeline(table[train], outcomes[train], self.recipe, self.final.pipeline.models)
                self._score(cohort, fitted, table[test], fold)
                self.chosen_in_folds.append(selected_terms(fitted))
        self._explain_intervals(cohort)
        return cohort

    def _explain_intervals(self, cohort: Judged) -> None:
        if withheld := [name for name, folds in cohort.folds.items() if np.isnan(unsteadiness(folds))]:
            # With no more sites than folds there is one repeat, whatever the setting.
            remedy = "" if self.folds.repeats < self.study.settings.repeats else "raise `repeats`, or "
            self.results.decline(
                f"cross-validated intervals of the {' and '.join(withheld)} model{'s' * (len(withheld) > 1)}",
                f"a model that chooses its own terms needs {FEWEST_REPEATS} repeats to show how much that "
                f"choice varies, and this one had {self.folds.repeats}, so an interval would be too narrow; "
                f"to get one, {remedy}hold out one fixed set with `resampling: split`",
            )

    def _held_out(self, name: str) -> Judged:
        rows = self._rows(self.folds.final.test[name])
        require_events(self.study.outcomes[rows].events)
        cohort, table = self._cohort(name, rows), self.study.table[rows]
        self._score(cohort, self.final, table, self.folds.final)
        for term in self.final.pipeline.inputs().terms:
            if isinstance(term, LevelsTerm) and (
                unseen := sorted({*table[term.name].dropna()} - {*term.levels})
            ):
                self.results.warn(
                    f"No training patient has {listed(unseen)} in `{term.name}`; it counts as missing."
                )
        return cohort

    def cohorts(self) -> list[Judged]:
        """The out-of-sample cohorts; and the apparent one, which is shown only beside them."""
        cohorts = []
        for name in self.folds.final.test or [CROSS_VALIDATED]:
            with self.results.attempt(f"performance ({cohort_name(name)})"):
                cohorts.append(self._cross_validated() if name == CROSS_VALIDATED else self._held_out(name))
        if not cohorts:
            self.results.warn(
                "The models could not be judged on held-out patients: their accuracy is unknown."
            )
            return []
        apparent = self._cohort(APPARENT, self.train)
        apparent.score(self.final.pipeline, self.study.table[self.train])
        return [*cohorts, apparent]

    def freeze(
        self, reading: Reading, origin: Origin | None, patch_model: dict[str, Any] | None
    ) -> FrozenModel:
        pipeline, outcomes = self.final.pipeline, self.study.outcomes[self.train]
        measures = [name for name in pipeline.inputs().names if name in self.study.measured]
        return FrozenModel(
            format=1,
            histosurv=version("histosurv"),
            endpoint=self.study.endpoint,
            patients=len(outcomes),
            events=outcomes.events,
            horizons_years=self.study.settings.horizons_years,
            reading=reading,
            origin=origin_of(measures, origin) if origin and measures else None,
            til_scale="pathologists",
            event_kind=self.study.event_kind,
            fingerprints=sorted(
                fingerprints(self.study.table.loc[self.train, pipeline.inputs().names], outcomes.time)
            ),
            pipeline=pipeline,
            patch_model=patch_model if set(measures) & set(self.study.learned) else None,
        )

    def signature_summary(self) -> dict[str, Any] | None:
        if "signature" not in self.final.pipeline.models:
            return None
        search = self.final.lasso
        return {
            "method": "lasso" if self.recipe.lasso else "cox",
            "candidates": len(self.recipe.candidates),
            "after_filter": len(self.recipe.candidates) - len(self.final.dropped),
            "selected": selected_terms(self.final),
            "penalty": float(search.penalties[search.chosen]) if search else None,
        }


def develop(
    study: Study,
    folds: Folds,
    table_of: Callable[[Fold], pd.DataFrame],
    reading: Reading,
    origin: Origin | None,
    patch_model: dict[str, Any] | None,
    curves: Curves,
    results: Results,
) -> dict[str, Any] | None:
    """Fill the prediction files, and return `models` of summary.json."""
    run = Development(study, folds, table_of, results)
    final, pipeline = run.final, run.final.pipeline
    explain_fit(final, run.recipe, study.table[run.train], results)
    if not pipeline.models:
        return None
    add_coefficients(final, run.recipe, study.outcomes[run.train].counts(), results)
    cohorts = run.cohorts()
    for cohort in cohorts:
        judge(cohort, results)
    add_risk_groups(cohorts, pipeline.primary(), curves, results)
    if run.recipe.lasso and run.recipe.candidates:
        add_lasso(final, run.recipe, run.chosen_in_folds, results)
    if study.settings.site:
        results.warn(
            "The intervals treat patients as independent: they do not cover how performance varies between "
            "sites."
        )
        _site_baseline(study, run.scored, results)
    summary = add_model_files(
        run.freeze(reading, origin, patch_model), study.table, study.settings, cohorts, results
    )
    return summary | {
        "scheme": folds.scheme,
        "folds": max(1, len(folds.folds) // folds.repeats),
        "repeats": folds.repeats,
        "without_score": study.table.index[~run.scored].tolist(),
        "signature": run.signature_summary(),
        "developed_on": None,
    }
