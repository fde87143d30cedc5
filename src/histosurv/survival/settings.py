"""The `survival:` section."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from histosurv.clinical.settings import Texts, as_list
from histosurv.settings import Section

Numbers = Annotated[list[float], BeforeValidator(as_list)]
Years = Annotated[list[PositiveFloat], BeforeValidator(as_list)]


class SurvivalSettings(Section):
    """What is tested against survival, and how the prediction models are fitted and judged."""

    markers: Texts | None = None
    """Columns or patterns (`ratio_*`) that are each tested alone and also enter the signature.
    Unset, they are `til_score`, `til_density`, `ratio_*` and `dab_*`, where the data have them."""
    covariates: Texts = []
    """Standard clinical columns. Markers are adjusted for all of them, and they make the clinical model."""
    features: Texts | None = None
    """Columns or patterns (`plh_*`) that are candidates for the signature and get no test of their own.
    Unset, they are a project's pathomics features."""
    strata: Texts = []
    """Columns within whose levels patients are compared, in every test, curve, cut and model."""
    subgroups: Texts = []
    """Columns within whose levels the markers are tested again, with a test of interaction."""
    horizons_years: Years = Field(default=[1.0, 3.0, 5.0], min_length=1, max_length=12)
    """The times at which survival is predicted and predictions are judged."""
    log2: dict[str, PositiveFloat | None] = {}
    """Markers and features that enter as log2(value + offset): column or pattern, and its offset; null for
    no logarithm. Without an entry, a column does if its values are skewed and not negative."""
    cut_points: dict[str, Numbers] = {}
    """Cuts fixed in advance, by marker, in the marker's own unit."""
    permutations: int = Field(default=9999, ge=9999, le=999_999)
    """Permutations behind the corrected p of a searched cut point."""
    max_drawn_markers: int = Field(default=6, ge=1)
    """With more markers than this, those of smallest p get curves and subgroups. All are in the tables."""
    signature: Literal["auto", "lasso", "cox"] = "auto"
    """How the signature is fitted. `auto`: plain Cox for up to three markers and no features, else Lasso."""
    max_correlation: float = Field(default=0.9, gt=0, le=1)
    """Of two candidates with a larger absolute Pearson correlation, the later one is dropped."""
    penalty: Literal["min", "1se"] = "min"
    """The Lasso penalty: that of least cross-validated deviance, or the strongest within one SE of it."""
    screening_p: float | None = Field(default=None, gt=0, lt=1)
    """If set, only covariates with a univariable p below this enter the prediction models."""
    resampling: Literal["cross_validation", "split"] = "cross_validation"
    """Repeated nested cross-validation, or one random split."""
    folds: int = Field(default=5, ge=2, le=20)
    """Outer folds of the cross-validation."""
    repeats: int = Field(default=5, ge=1, le=100)
    """Repeats of the cross-validation. Below 3, a model that chooses its terms gets no interval."""
    inner_folds: int = Field(default=5, ge=3, le=20)
    """Folds that choose the Lasso penalty within the training patients."""
    test_share: float = Field(default=0.3, ge=0.1, le=0.9)
    """The share of patients that `resampling: split` holds out."""
    split_column: str | None = None
    """A column with your own split, which replaces `resampling`: `train`, and any other names to hold out."""
    site: str | None = None
    """A column of hospitals or sites. It stratifies like `strata`, whole sites are held out, and a site-only
    baseline is reported."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the folds and the permutations."""
    frozen_model: str | dict[str, str] | None = Field(default=None, alias="validate")
    """An earlier `model.json`, or one for each endpoint, to validate on this cohort instead of fitting."""

    @field_validator("horizons_years")
    @classmethod
    def _in_order(cls, years: list[float]) -> list[float]:
        return sorted(set(years))

    @model_validator(mode="after")
    def _strata_are_not_terms(self) -> Self:
        for name in self.strata:
            if name in [*self.covariates, *(self.markers or [])]:
                raise ValueError(f"`{name}` is in `strata`, so it has no hazard ratio; list it only there")
        return self

    def stratified_by(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.strata, self.site])))

    def input_files(self) -> list[str]:
        """Files besides the clinical tables whose content decides the results."""
        if isinstance(self.frozen_model, dict):
            return list(self.frozen_model.values())
        return [self.frozen_model] if self.frozen_model else []
