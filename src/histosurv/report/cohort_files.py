"""Reads what the slide stages wrote under results/."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from histosurv.errors import HistosurvError
from histosurv.measures.columns import in_order, kinds_of
from histosurv.measures.refit import Refit, read_refit

FORMAT = 1


@dataclass(frozen=True)
class CohortFiles:
    folder: Path
    slides: pd.DataFrame
    patients: pd.DataFrame
    provenance: dict[str, Any]

    @property
    def measured(self) -> pd.DataFrame:
        return self.slides[self.slides["status"] == "ok"]

    @property
    def flagged(self) -> pd.Series:
        """Whether each measured slide has a quality flag."""
        return self.measured["qc_flags"].fillna("") != ""

    @cached_property
    def cores(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "cohort" / "cores.parquet")

    @cached_property
    def patient_stains(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "cohort" / "patient_stains.parquet")

    @cached_property
    def refit(self) -> Refit | None:
        return read_refit(self.folder / "cohort")

    @property
    def arrays(self) -> pd.DataFrame:
        return self.slides[is_array(self.slides)]

    @property
    def has_arrays(self) -> bool:
        return bool(is_array(self.slides).any())

    @property
    def analyses(self) -> list[str]:
        return self.provenance["config"]["analyses"]

    def stains_with(self, kind: str) -> list[str]:
        """Those on which `til`, `ratios` or `dab` is measured, H&E first."""
        roles = self.provenance["roles"]
        return [stain for stain in in_order(roles) if kind in kinds_of(stain, self.analyses, roles)]

    def patients_with(self, kind: str) -> pd.DataFrame:
        """The rows of `patient_stains` that can have this kind of measure, stain by stain."""
        rows, stains = self.patient_stains, self.stains_with(kind)
        return rows[rows["stain"].isin(stains)].sort_values(
            "stain", key=lambda column: column.map(stains.index), kind="stable"
        )

    def main_til_rows(self) -> tuple[str, pd.DataFrame]:
        """The name and patients of the stain whose TIL scores are summed up: H&E, if there is any."""
        rows, stain = self.patient_stains, next(iter(self.stains_with("til")), "")
        return stain_name(stain), rows[rows["stain"] == stain]

    def slide_folder(self, slide_id: str) -> Path:
        return self.folder / "slides" / slide_id


def is_array(slides: pd.DataFrame) -> pd.Series:
    return slides["tma_map"].fillna("") != ""


def stain_name(stain: Any) -> str:
    return "H&E" if stain == "HE" else str(stain)


def read_json(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_text(encoding="utf-8"))
    if content.get("format") != FORMAT:
        raise HistosurvError(
            f"{path} has format {content.get('format')}, and this histosurv reads format {FORMAT}. "
            "Run the analysis again with this version."
        )
    return content


def read_cohort(results: Path) -> CohortFiles:
    return CohortFiles(
        results,
        pd.read_parquet(results / "cohort" / "slides.parquet").reset_index(drop=True),
        pd.read_parquet(results / "cohort" / "patients.parquet"),
        read_json(results / "provenance" / "provenance.json"),
    )
