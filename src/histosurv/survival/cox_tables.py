"""Cox models for the tables: complete cases, stated scales, and a named cause for every empty cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from histosurv.survival.cox import fit_cox
from histosurv.survival.outcomes import AMPLE_EVENTS_PER_TERM, Declined, Outcomes, require_events
from histosurv.survival.reported_cox import ReportedCox
from histosurv.survival.results import Results, Row
from histosurv.survival.terms import doubling, has_levels, on_model_scale
from histosurv.survival.wording import count


@dataclass(frozen=True, eq=False)
class Variable:
    """A column on the scale that the tables report. With `levels`, the values are their codes."""

    name: str
    role: str
    values: np.ndarray
    levels: list[str] | None = None
    per: str | None = None

    @classmethod
    def of(cls, column: pd.Series, role: str, log2_offset: float | None = None) -> Self:
        name = str(column.name)
        if has_levels(column):
            codes = column.cat.codes.to_numpy()
            return cls(name, role, np.where(codes < 0, np.nan, codes), column.cat.categories.tolist())
        values = column.to_numpy(float)
        if role == "covariate":
            return cls(name, role, values, per="unit")
        if log2_offset is not None:
            return cls(name, role, on_model_scale(values, log2_offset), per=doubling(log2_offset))
        sd = column.std() if column.nunique() > 1 else None
        return cls(name, role, values / (sd or 1), per=f"SD ({sd:.4g})" if sd else "SD")

    def encode(self, rows: np.ndarray, event: np.ndarray | None = None) -> tuple[np.ndarray, list[Row]]:
        """Design columns for these patients, and their labels. Their first level is the reference.

        Given their events, it is the first that has any: against one without, no ratio is finite.
        """
        values, label = self.values[rows], {"variable": self.name, "role": self.role}
        present = np.unique(values).astype(int) if self.levels else np.empty(0, dtype=int)
        if not self.levels or len(present) < 2:
            return values[:, None], [label | {"per": self.per}]
        if event is not None and len(present) > 2:
            first = np.isin(present, values[event]).argmax()
            present = np.r_[present[first], np.delete(present, first)]
        label["reference"] = self.levels[present[0]]
        columns = (values[:, None] == present[1:]).astype(float)
        return columns, [label | {"level": self.levels[code]} for code in present[1:]]

    def width(self, rows: np.ndarray) -> int:
        return max(1, len(np.unique(self.values[rows])) - 1) if self.levels else 1


def complete(variables: list[Variable]) -> np.ndarray:
    return np.isnan(np.array([variable.values for variable in variables])).sum(0) == 0


class TableFit:
    """One Cox model on its complete cases. Raises Declined if they have too few events.

    A model that is not `reported` has no test of proportional hazards, and is spared lifelines' time.
    """

    def __init__(
        self,
        variables: list[Variable],
        outcomes: Outcomes,
        within: np.ndarray | bool = True,
        reported: bool = True,
    ) -> None:
        rows = complete(variables) & within
        self.variables, self.outcomes = variables, outcomes[rows]
        widths = [variable.width(rows) for variable in variables]
        try:
            require_events(self.outcomes.events, sum(widths))
        except Declined as reason:
            lost = int((~rows & within).sum())
            raise Declined(
                f"{reason} ({count(lost, 'patient')} without a value)" if lost else reason
            ) from None
        matrices, labels = zip(
            *(variable.encode(rows, self.outcomes.event) for variable in variables), strict=True
        )
        self.x, self.labels = np.hstack(matrices), [label for some in labels for label in some]
        starts = np.cumsum([0, *widths])
        self.columns = {v: [*range(starts[at], starts[at + 1])] for at, v in enumerate(variables)}
        self._model = ReportedCox(self.x, self.outcomes) if reported else None
        self.fit = self._model.fit if self._model else fit_cox(self.x, self.outcomes)

    def rows(self, variable: Variable) -> list[Row]:
        return [self.labels[c] | self.outcomes.counts() | self.fit.effect(c) for c in self.columns[variable]]

    def p(self, variable: Variable) -> float:
        return self.fit.joint_p(self.columns[variable])

    def hazard_tests(self) -> dict[Variable | None, Row]:
        """Proportional hazards for each variable, and under None for the model."""
        if self._model is None:
            return {}
        groups = [*self.columns.values(), [*range(self.x.shape[1])]]
        tests = self._model.proportional_hazards(groups)
        return {key: test for key, test in zip([*self.variables, None], tests, strict=True) if test}


def warn_of_few_events(model: str, events: int, terms: int, results: Results) -> None:
    if events < AMPLE_EVENTS_PER_TERM * terms:
        results.warn(
            f"The {model} model has fewer than {AMPLE_EVENTS_PER_TERM} events a term, so its estimates are "
            "unsteady."
        )


def add_cox(
    model: str,
    shown: list[Variable],
    others: list[Variable],
    outcomes: Outcomes,
    results: Results,
    cut: float | None = None,
    reported: bool = True,
) -> TableFit | None:
    """Fit `shown` beside `others`, and list the terms of `shown`; or record why that cannot be done."""
    subject = f"{model} Cox model" + ("" if model == "multivariable" else f" of `{shown[0].name}`")
    with results.attempt(subject):
        # Listed last, a marker that repeats the covariates is the one that goes without an estimate.
        fitted = TableFit([*others, *shown], outcomes, reported=reported)
        warn_of_few_events(f"{model} Cox", fitted.outcomes.events, fitted.x.shape[1], results)
        rows = [row for variable in shown for row in fitted.rows(variable)]
        results.add("cox", rows, model=model, cut=cut)
        for row in rows:
            if "coef" not in row:
                term = f"`{row['variable']}`" + (f" = {row['level']}" if "level" in row else "")
                results.decline(f"hazard ratio of {term} ({model})", row["note"])
        return fitted
    return None


def add_hazard_tests(model: str, fitted: TableFit, results: Results) -> list[Variable]:
    """Returns the variables whose hazard ratio changes with time."""
    tests: dict[Variable | None, Row] = {}
    with results.attempt("tests of proportional hazards"):
        tests = fitted.hazard_tests()
    marker = fitted.variables[-1].name if model == "adjusted" else None
    for variable, test in tests.items():
        if variable or len(fitted.variables) > 1:
            name = variable.name if variable else None
            results.add("proportional_hazards", [test], model=model, marker=marker, variable=name)
    return [variable for variable, test in tests.items() if variable and test["p"] < 0.05]
