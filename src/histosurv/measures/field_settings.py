"""The `grades:` and `agreement:` sections of the config."""

from typing import Literal, Self

from pydantic import Field, model_validator

from histosurv.clinical.settings import Text, Texts
from histosurv.settings import Section


class GradeSettings(Section):
    """The fields and their rule-derived grades."""

    field_um: float = Field(default=1000, ge=100, le=4000)
    """The side of a field. Needle biopsies need about 400. A model in `models.grades` keeps its own size."""
    slight_from: float = Field(default=10, gt=0, le=100)
    """The stromal TIL score (%) from which a field is `slight`. Below it, it is `none`."""
    marked_from: float = Field(default=40, gt=0, le=100)
    """The stromal TIL score (%) from which a field is `marked`."""

    @model_validator(mode="after")
    def _thresholds_rise(self) -> Self:
        if self.slight_from >= self.marked_from:
            raise ValueError("`slight_from` must be below `marked_from`")
        return self


class AgreementSettings(Section):
    """Pathologists' scores, to compare ours with."""

    path: Text | None = None
    """A table of pathologists' stromal TIL scores, with a row for each slide or patient."""
    sheet: Text | None = None
    """The workbook's sheet, where several could be meant."""
    id: Text | None = None
    """The column of ids. If unset, `slide_id` or else `patient_id`."""
    level: Literal["slide", "patient"] | None = None
    """What the ids name. If unset, whichever they match."""
    scores: Texts = Field(default=[], max_length=24)
    """The columns of scores, one for each pathologist."""
    unit: Literal["percent", "fraction"] | None = None
    """Whether a tenth is written 10 or 0.1. Needed only where the numbers leave it open."""
    ranges: Literal["refuse", "midpoint", "omit"] = "refuse"
    """What becomes of scores such as `<5` and `10-20`."""
    refit_scale: bool = False
    """Whether `til.scale_per_mm2` is fitted anew to these scores. Agreement is then cross-validated."""

    @model_validator(mode="after")
    def _table_and_columns(self) -> Self:
        if bool(self.path) != bool(self.scores):
            raise ValueError("set both `path` and `scores`, the table and its columns of scores")
        if self.refit_scale and not self.path:
            raise ValueError("`refit_scale` needs the pathologists' scores: set `path` and `scores`")
        return self

    def input_files(self) -> list[str]:
        return [self.path] if self.path else []
