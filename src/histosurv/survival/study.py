"""The patients and columns of one endpoint, as every analysis sees them."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from histosurv.survival.cox_tables import Variable
from histosurv.survival.frozen import FrozenModel
from histosurv.survival.outcomes import Outcomes
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.terms import has_levels


@dataclass(frozen=True)
class Study:
    endpoint: str
    settings: SurvivalSettings
    table: pd.DataFrame
    """Indexed by patient id, in sorted order, so that the order of a file's rows changes nothing."""
    outcomes: Outcomes
    markers: list[str]
    features: list[str]
    covariates: list[str]
    log2_offsets: dict[str, float] = field(default_factory=dict)
    measured: list[str] = field(default_factory=list)
    """The columns that came from slides."""
    learned: list[str] = field(default_factory=list)
    """The features that were learned from outcomes, and so differ from fold to fold."""
    flow: dict[str, Any] = field(default_factory=dict)
    event_kind: str | None = None
    frozen: FrozenModel | None = None
    frozen_inputs: pd.DataFrame = field(default_factory=pd.DataFrame)

    def marker_variables(self) -> list[Variable]:
        return [Variable.of(self.table[name], "marker", self.log2_offsets.get(name)) for name in self.markers]

    def covariate_variables(self) -> list[Variable]:
        return [Variable.of(self.table[name], "covariate") for name in self.covariates]

    def levels(self, name: str) -> pd.Series:
        """A column as groups, even if it is a number elsewhere."""
        column = self.table[name]
        return column if has_levels(column) else column.astype("category").cat.rename_categories(_number_text)

    def described(self, name: str) -> pd.Series:
        """A column as a reader thinks of it: two values, such as 0 and 1, are groups."""
        return self.levels(name) if self.table[name].nunique() == 2 else self.table[name]


def _number_text(value: float) -> str:
    return str(value).removesuffix(".0")
