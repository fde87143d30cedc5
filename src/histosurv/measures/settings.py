"""The `til:`, `qc:`, `ratios:`, `dab:` and `cores:` sections of the config."""

import re
from typing import Literal

from pydantic import Field, field_validator

from histosurv.clinical.settings import Texts
from histosurv.settings import Section

Artefact = Literal["ink", "blur", "fold"]

# Abbreviations must be whole words: `PAS` is a histochemical stain, and `caspase` an antibody.
_WITHOUT_DAB = re.compile(
    r"^he$|\b(hes|hps|d?pas|pasd|pasm|abpas|pams|evg|vvg|gms|mgg|afb|afog|zn|lfb|psr|msb|ptah|gram|azan|fite"
    r"|jones|perl|perls|iron|reticulin|reticulum|retic|elastica?|silver|unstained)\b"
    r"|trichrom|masson|mallory|gomori|goldner|movat|gieson|verhoeff|giemsa|schiff|alcian|congo|sirius|orcein"
    r"|toluidin|mucicarmin|prussian|grocott|ziehl|warthin|kossa|luxol|nissl|cresyl|safranin|papanicolaou"
    r"|feulgen|oil red|eosin\b"
)


class TilSettings(Section):
    margin_um: float = Field(default=250, gt=0, le=10_000)
    """The tumour's border closes over gaps of twice this. In a core or biopsy, it lies this far out."""
    min_tumor_mm2: float = Field(default=0.002, ge=0)
    """Pieces of predicted tumour smaller than this count as neither tumour nor stroma."""
    min_focus_mm2: float = Field(default=0.05, ge=0)
    """Nor does a group of nests with less tumour than this, unless it is 5% of the tissue."""
    min_stroma_mm2: float = Field(default=0.01, gt=0)
    """With less scored stroma than this there is no score."""
    lymphocyte_um2: float = Field(default=64, gt=0)
    """The area that each lymphocyte stands for in `til_area_percent`."""
    scale_per_mm2: float = Field(default=4700, gt=0)
    """The constant of the curve from lymphocytes per mm² to `til_score`. Higher gives lower scores. If
    unset, the cell model's own; this default serves a model that has none."""
    score_frozen: bool = False
    """Whether frozen sections get TIL measures. No shipped model learned from one."""


class QcSettings(Section):
    exclude: list[Artefact] = ["blur", "fold", "ink"]
    """The artefacts that are left out of every measure. Ink is left out on H&E only."""
    trust_stain: Texts = []
    """Ids of slides that are H&E although their colours suggest another stain."""
    trust_scale: Texts = []
    """Ids of slides whose µm per pixel is right although the size of their nuclei suggests another."""

    @field_validator("exclude", mode="before")
    @classmethod
    def _as_a_set(cls, kinds: object) -> object:
        kinds = [kinds] if isinstance(kinds, str) else kinds or []
        return (
            sorted({str(kind).lower().removesuffix("s") for kind in kinds})
            if isinstance(kinds, list)
            else kinds
        )

    def excluded_on(self, stain: str) -> list[Artefact]:
        """Ink is found by its hue, which a blue counterstain shares, most of all where nuclei are dense."""
        return [kind for kind in self.exclude if kind != "ink" or stain == "HE"]


class RatioSettings(Section):
    """The tissue ratios."""

    min_tissue_mm2: float = Field(default=0.01, ge=0)
    """With less classed tissue than this there are no ratios."""


class DabSettings(Section):
    """What counts as DAB-positive."""

    threshold: float = Field(default=0.2, ge=0.05, le=2)
    """The optical density of DAB, above that of the glass, from which a pixel is positive."""
    min_cell_um: float = Field(default=3.5, ge=2, le=12)
    """The width of the smallest stained object that counts as a cell."""
    cell_spacing_um: float = Field(default=5, ge=2, le=20)
    """Two positive cells' centres are at least this far apart. Raise it for large cells."""


class CoreSettings(Section):
    """Which of a microarray's cores are measured."""

    min_tissue_share: float = Field(default=0.1, ge=0, le=1)
    """A core is left out if its usable tissue covers less than this share of the array's median core."""


def has_dab(stain: str) -> bool:
    """Any stain but H&E and the known histochemical ones is taken for an immunostain with DAB."""
    return not _WITHOUT_DAB.search(re.sub(r"[\W_]+", " ", stain.casefold()).strip())
