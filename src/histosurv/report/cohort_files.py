"""Reads what the slide stages wrote under results/."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from histosurv.errors import HistosurvError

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
