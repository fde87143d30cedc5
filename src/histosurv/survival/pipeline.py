"""The fitted pipeline: all that was learned from the training patients, and the predictions that follow."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from histosurv.settings import Section
from histosurv.survival.bag_of_words import Idf, twins, with_words
from histosurv.survival.outcomes import DAYS_PER_YEAR, step_at
from histosurv.survival.strata import stratum_key
from histosurv.survival.terms import Term

ModelName = Literal["signature", "clinical", "combined"]
NO_PROBABILITY = "with competing events, the hazard of one cause ranks patients and gives no probability"


def design(terms: list[Term], table: pd.DataFrame, signature: pd.Series | None = None) -> np.ndarray:
    columns = [term.encode(signature if term.role == "signature" else table[term.name]) for term in terms]
    return np.hstack([np.empty((len(table), 0)), *columns])


def linear_predictor(terms: list[Term], x: np.ndarray) -> np.ndarray:
    # Not a matrix product, whose rounding depends on the row: like patients must tie exactly.
    return (x * [coef for term in terms for coef in term.coef]).sum(1)


class Baseline(Section):
    """Breslow's cumulative hazard at a risk of zero."""

    times_days: list[float]
    cumulative_hazard: list[float]
    followed_days: float

    @model_validator(mode="after")
    def _one_hazard_a_time(self) -> Self:
        if len(self.times_days) != len(self.cumulative_hazard):
            raise ValueError("times_days and cumulative_hazard differ in length")
        return self

    def hazard(self, years: float) -> float:
        times, hazard = np.array(self.times_days), np.array(self.cumulative_hazard)
        return float(step_at(times, hazard, years * DAYS_PER_YEAR, 0.0))

    def survival(self, risk: np.ndarray, years: float) -> np.ndarray:
        return np.exp(-self.hazard(years) * np.exp(np.minimum(risk, 300)))

    def reaches(self, years: float) -> bool:
        return years * DAYS_PER_YEAR <= self.followed_days


class RiskModel(Baseline):
    """A Cox model. Risk is the linear predictor less `centre`, its mean in training.

    Its own baseline is that of all patients. With `strata`, that serves only for a stratum that a fold lacks.
    """

    terms: list[Term]
    centre: float
    cut: float
    """The training median of the risk; above it is high risk."""
    strata: dict[str, Baseline] = {}
    cause_specific: bool = False
    """Whether other events competed with this one. Its hazard alone then gives no probability."""

    def baselines(self, strata: np.ndarray) -> Iterator[tuple[Baseline, np.ndarray]]:
        """The baseline of each of the patients' `strata`, and who has it."""
        known = {stratum_key(name): baseline for name, baseline in self.strata.items()}
        for name in set(strata):
            yield known.get(stratum_key(name), self), strata == name

    def named_baselines(self) -> dict[str, Baseline]:
        """By stratum. A model without strata has one, of no name."""
        return self.strata or {"": self}

    def survival_in(self, strata: np.ndarray, risk: np.ndarray, years: float) -> np.ndarray:
        survival = np.empty(len(risk))
        for baseline, rows in self.baselines(strata):
            survival[rows] = baseline.survival(risk[rows], years)
        return survival


class Inputs(NamedTuple):
    """The columns that a model reads: `histograms` are there only to rebuild `bow_` terms."""

    terms: list[Term]
    histograms: list[str]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*(term.name for term in self.terms), *self.histograms]))

    @property
    def scores(self) -> list[str]:
        """Those that are not covariates."""
        return [*(term.name for term in self.terms if term.role != "covariate"), *self.histograms]


class Pipeline(Section):
    idf: Idf = {}
    strata: list[str] = []
    """The columns whose levels each have a baseline of their own."""
    models: dict[ModelName, RiskModel]

    @model_validator(mode="after")
    def _signature_is_there(self) -> Self:
        users = [
            name for name, model in self.models.items() if any(t.role == "signature" for t in model.terms)
        ]
        if users and (users != ["combined"] or "signature" not in self.models):
            raise ValueError("only the combined model may use the signature, which must then be present")
        return self

    def risks(self, table: pd.DataFrame) -> dict[ModelName, np.ndarray]:
        table = with_words(table, self.idf)
        risks: dict[ModelName, np.ndarray] = {}
        for name in sorted(self.models, key=lambda name: name != "signature"):
            model = self.models[name]
            x = design(model.terms, table, pd.Series(risks.get("signature"), dtype=float))
            risks[name] = linear_predictor(model.terms, x) - model.centre
        return risks

    @property
    def cause_specific(self) -> bool:
        return any(model.cause_specific for model in self.models.values())

    def reached(self, horizons: list[float]) -> list[float]:
        """The horizons to which the training patients were followed, if there are probabilities."""
        if self.cause_specific:
            return []
        return [years for years in horizons if all(model.reaches(years) for model in self.models.values())]

    def primary(self) -> ModelName | None:
        """The fullest model that says something: `combined` needs both of its parts.

        Where the markers are covariates too, the clinical model already holds all of the signature.
        """
        roles = {name: {term.role for term in model.terms} for name, model in self.models.items()}
        if "covariate" in roles.get("combined", ()) and len(roles["combined"]) > 1:
            return "combined"
        names = {name: {term.name for term in model.terms} for name, model in self.models.items()}
        if names.get("signature", set()) - names.get("clinical", set()):
            return "signature"
        return "clinical" if names.get("clinical") else None

    def only(self, name: ModelName) -> Pipeline:
        """One model and what it is built on, so that it needs no other model's columns."""
        roles, inputs = {term.role for term in self.models[name].terms}, self.inputs(name)
        return Pipeline(
            idf={block: idf for block, idf in self.idf.items() if set(idf) <= set(inputs.histograms)},
            strata=self.strata,
            models={key: model for key, model in self.models.items() if key == name or key in roles},
        )

    def terms(self, name: ModelName | None = None) -> list[Term]:
        """The terms behind one model, or all, with a signature opened into its own."""
        models = self.models.values() if name is None else [self.models[name]]
        terms = {}
        for term in (term for model in models for term in model.terms):
            for part in self.models["signature"].terms if term.role == "signature" else [term]:
                terms[part.name] = part
        return list(terms.values())

    def inputs(self, name: ModelName | None = None) -> Inputs:
        terms = self.terms(name)
        blocks = [block for block in self.idf.values() if {term.name for term in terms} & set(twins(block))]
        rebuilt = {word for block in blocks for word in twins(block)}
        return Inputs(
            [t for t in terms if t.name not in rebuilt], [name for block in blocks for name in block]
        )
