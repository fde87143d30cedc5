"""A column as a prediction model reads it, with everything learned from the training patients."""

from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from histosurv.settings import Section

Role = Literal["marker", "feature", "covariate", "signature"]


def has_levels(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def on_model_scale(values: np.ndarray, log2_offset: float | None) -> np.ndarray:
    # A held-out patient may be below 0 where no training patient was. A frozen model refuses that earlier.
    return values if log2_offset is None else np.log2(np.maximum(values, 0) + log2_offset)


def doubling(log2_offset: float) -> str:
    return f"doubling of (value + {log2_offset:g})"


class NumberTerm(Section):
    """A numeric column. All but `coef` is in the column's own unit."""

    kind: Literal["number"] = "number"
    name: str
    role: Role
    log2_offset: PositiveFloat | None
    fill: float
    low: float
    high: float
    mean: float
    sd: float
    coef: list[float] = Field(default=[0.0], min_length=1, max_length=1)

    def filled(self, column: pd.Series) -> np.ndarray:
        values = column.to_numpy(float)
        return np.where(np.isnan(values), self.fill, values)

    def encode(self, column: pd.Series) -> np.ndarray:
        return on_model_scale(self.filled(column), self.log2_offset)[:, None]

    def labels(self) -> list[dict[str, str]]:
        per = "unit" if self.log2_offset is None else doubling(self.log2_offset)
        return [{"variable": self.name, "role": self.role, "per": per}]


class LevelsTerm(Section):
    """A categorical column: one coefficient for each level after the first."""

    kind: Literal["levels"] = "levels"
    name: str
    role: Role
    levels: list[str]
    shares: list[float]
    fill: str
    """The commonest level."""
    averaged: bool = False
    """Whether a missing level counts as the training mix of levels. In histosurv 0.2 it counted as `fill`."""
    coef: list[float]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not len(self.levels) == len(self.shares) == len(self.coef) + 1 or self.fill not in self.levels:
            raise ValueError("levels, shares, fill and coef do not belong together")
        return self

    def encode(self, column: pd.Series) -> np.ndarray:
        """A level that the training patients lacked counts as missing; a frozen model refuses it earlier."""
        codes = pd.Index(self.levels).get_indexer(column.astype(object))
        indicators = np.eye(len(self.levels))
        missing = self.shares if self.averaged else indicators[self.levels.index(self.fill)]
        return np.vstack([indicators, missing])[codes, 1:]

    def labels(self) -> list[dict[str, str]]:
        common = {"variable": self.name, "role": self.role, "reference": self.levels[0]}
        return [common | {"level": level} for level in self.levels[1:]]


Term = Annotated[NumberTerm | LevelsTerm, Field(discriminator="kind")]


def learn_term(column: pd.Series, role: Role, log2_offset: float | None = None) -> Term | None:
    """The term of a training column; None if the column does not vary."""
    name = str(column.name)
    if has_levels(column):
        counts = column.value_counts(sort=False)
        counts = counts[counts > 0]
        if len(counts) < 2:
            return None
        return LevelsTerm(
            name=name,
            role=role,
            levels=counts.index.tolist(),
            shares=(counts / counts.sum()).tolist(),
            fill=counts.idxmax(),
            averaged=True,
            coef=[0.0] * (len(counts) - 1),
        )
    values = np.sort(column.to_numpy(float))
    values = values[~np.isnan(values)]
    if not len(values) or values[-1] - values[0] <= 1e-12 * abs(values[0]):
        return None
    return NumberTerm(
        name=name,
        role=role,
        log2_offset=log2_offset,
        fill=np.median(values),
        low=values[0],
        high=values[-1],
        mean=values.mean(),
        sd=values.std(),
    )
