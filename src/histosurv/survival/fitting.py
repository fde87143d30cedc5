"""Fits the whole pipeline on training patients. It is handed nobody else, so nothing can leak into it."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from histosurv.survival.bag_of_words import learn_idf, twins, with_words
from histosurv.survival.cox import CoxFit, breslow, fit_cox, fit_finite
from histosurv.survival.cut_points import median_cut
from histosurv.survival.lasso import LassoSearch, correlated, search_lasso
from histosurv.survival.outcomes import MIN_EVENTS_PER_TERM, Declined, Outcomes, require_events
from histosurv.survival.pipeline import Baseline, ModelName, Pipeline, RiskModel, design, linear_predictor
from histosurv.survival.scales import log2_offset
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.strata import stratum_names
from histosurv.survival.terms import NumberTerm, Role, Term, learn_term

MOST_PLAIN_MARKERS = 3
NO_VARIATION = "it does not vary"


@dataclass(frozen=True)
class Recipe:
    """What to fit. Nothing here depends on outcomes."""

    settings: SurvivalSettings
    candidates: dict[str, Role]
    covariates: list[str]
    word_blocks: dict[str, list[str]] = field(default_factory=dict)

    @property
    def lasso(self) -> bool:
        if self.settings.signature != "auto":
            return self.settings.signature == "lasso"
        return len(self.candidates) > MOST_PLAIN_MARKERS or "feature" in self.candidates.values()

    @property
    def selecting(self) -> set[ModelName]:
        """The models whose terms are chosen by the outcomes."""
        models: set[ModelName] = {"signature", "combined"} if self.lasso else set()
        return models | {"clinical", "combined"} if self.settings.screening_p else models


@dataclass
class Fitted:
    """A pipeline, and how it came about."""

    pipeline: Pipeline = field(default_factory=lambda: Pipeline(models={}))
    cox: dict[ModelName, CoxFit] = field(default_factory=dict)
    separating: dict[ModelName, list[str]] = field(default_factory=dict)
    declined: dict[ModelName, str] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    """Candidates that were not offered to the signature, and why."""
    unused: dict[str, str] = field(default_factory=dict)
    """Covariates that are in no model, and why."""
    lasso: LassoSearch | None = None
    lasso_columns: list[str] = field(default_factory=list)


def _owners(terms: list[Term]) -> np.ndarray:
    """For each column of the design, the position of its term."""
    return np.repeat(np.arange(len(terms)), [len(term.coef) for term in terms])


def _candidates(table: pd.DataFrame, recipe: Recipe, fitted: Fitted) -> list[Term]:
    terms = []
    for name, role in recipe.candidates.items():
        if term := learn_term(table[name], role, log2_offset(table[name], recipe.settings)):
            terms.append(term)
        else:
            fitted.dropped[name] = NO_VARIATION
    numbers = [term for term in terms if isinstance(term, NumberTerm)]
    if numbers:
        # As measured: a logarithm would hide that a density and a score are the same thing.
        values = np.column_stack([term.filled(table[term.name]) for term in numbers])
        for later, earlier in correlated(values, recipe.settings.max_correlation).items():
            fitted.dropped[numbers[later].name] = f"it is correlated with `{numbers[earlier].name}`"
    return [term for term in terms if term.name not in fitted.dropped]


def _select(
    terms: list[Term], table: pd.DataFrame, outcomes: Outcomes, recipe: Recipe, fitted: Fitted
) -> list[Term]:
    owners = _owners(terms)

    def refittable(kept: np.ndarray) -> bool:
        return int(np.isin(owners, owners[kept]).sum()) * MIN_EVENTS_PER_TERM <= outcomes.events

    fitted.lasso = search_lasso(design(terms, table), outcomes, recipe.settings, refittable)
    fitted.lasso_columns = [
        label["variable"] + (f" = {label['level']}" if "level" in label else "")
        for term in terms
        for label in term.labels()
    ]
    return [terms[owner] for owner in np.unique(owners[fitted.lasso.path[:, fitted.lasso.chosen] != 0])]


def _covariates(table: pd.DataFrame, outcomes: Outcomes, recipe: Recipe, fitted: Fitted) -> list[Term]:
    terms = []
    for name in recipe.covariates:
        term, limit = learn_term(table[name], "covariate"), recipe.settings.screening_p
        if term is None:
            fitted.unused[name] = NO_VARIATION
        # A p that separation left empty is no evidence against a covariate.
        elif limit and fit_cox(term.encode(table[name]), outcomes).joint_p([*range(len(term.coef))]) >= limit:
            fitted.unused[name] = f"its univariable p is not below {limit:g}"
        else:
            terms.append(term)
    return terms


def _baseline(risk: np.ndarray, outcomes: Outcomes) -> Baseline:
    times, hazard = breslow(risk, outcomes)
    return Baseline(
        times_days=times.tolist(), cumulative_hazard=hazard.tolist(), followed_days=outcomes.time.max()
    )


def _risk_model(
    terms: list[Term], x: np.ndarray, coef: np.ndarray, outcomes: Outcomes, strata: np.ndarray
) -> RiskModel:
    """Sites share a baseline, since the model is meant for other sites. Named `strata` do not."""
    owners = _owners(terms)
    terms = [term.model_copy(update={"coef": coef[owners == at].tolist()}) for at, term in enumerate(terms)]
    predictor = linear_predictor(terms, x)
    risk = predictor - predictor.mean()
    return RiskModel(
        terms=terms,
        centre=predictor.mean(),
        cut=median_cut(risk),
        cause_specific=outcomes.competing is not None,
        strata={
            one: _baseline(risk[strata == one], outcomes[strata == one]) for one in sorted({*strata} - {""})
        },
        **dict(_baseline(risk, outcomes)),
    )


def fit_pipeline(
    table: pd.DataFrame, outcomes: Outcomes, recipe: Recipe, only: Collection[ModelName] | None = None
) -> Fitted:
    """Fit each model that has enough events; or, in a fold, `only` those that the final fit has."""
    fitted = Fitted()
    models: dict[ModelName, RiskModel] = {}
    idf = learn_idf(table, recipe.word_blocks)
    table, strata = with_words(table, idf), stratum_names(table, recipe.settings.strata)

    def fit(name: ModelName, terms: list[Term], signature: pd.Series | None = None) -> None:
        try:
            if only is None:
                require_events(outcomes.events, len(_owners(terms)))
        except Declined as reason:
            fitted.declined[name] = str(reason)
            return
        if only is None or name in only:
            x = design(terms, table, signature)
            fitted.cox[name], separating = fit_finite(x, outcomes)
            fitted.separating[name] = [terms[owner].name for owner in np.unique(_owners(terms)[separating])]
            models[name] = _risk_model(terms, x, fitted.cox[name].coef, outcomes, strata)

    scores = _candidates(table, recipe, fitted)
    if recipe.lasso and scores:
        scores = _select(scores, table, outcomes, recipe, fitted)
    covariates = _covariates(table, outcomes, recipe, fitted)
    if recipe.candidates:
        fit("signature", scores)
    if recipe.covariates:
        fit("clinical", covariates)
    if recipe.covariates and recipe.candidates and recipe.lasso and "signature" in models:
        signature = pd.Series(Pipeline(models={"signature": models["signature"]}).risks(table)["signature"])
        term = learn_term(signature.rename("signature"), "signature")
        fit("combined", [term, *covariates] if term else covariates, signature)
    elif recipe.covariates and recipe.candidates and not recipe.lasso:
        fit("combined", [*(term for term in scores if term.name not in recipe.covariates), *covariates])
    used = {term.name for term in scores}
    idf = {block: weights for block, weights in idf.items() if used & set(twins(weights))}
    fitted.pipeline = Pipeline(idf=idf, strata=recipe.settings.strata, models=models)
    return fitted
