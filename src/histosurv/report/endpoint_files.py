"""Reads what the survival stage wrote for one endpoint (docs/survival-files.md)."""

from pathlib import Path
from typing import Any

import pandas as pd

from histosurv.report.cohort_files import read_json
from histosurv.tables.write import unescape

# A level named 1 or a patient named 007 must not become a number.
TEXT_COLUMNS = {
    *("step", "variable", "role", "level", "group", "grouped_by", "test", "curve", "kind", "cohort"),
    *("subgroup", "subgroup_level", "note", "model", "per", "reference", "marker", "c_cohort"),
    *("patient_id", "metric", "feature", "dropped", "stratum"),
}


class EndpointFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary = read_json(folder / "summary.json")
        self.name: str = self.summary["endpoint"]
        self.models: dict[str, Any] | None = self.summary["models"]
        self.settings: dict[str, Any] = self.summary["settings"]["survival"]
        chart = folder / "nomogram.json"
        self.nomogram = read_json(chart) if chart.exists() else None
        self._tables: dict[str, pd.DataFrame] = {}

    def rows(self, name: str, /, **equal: Any) -> pd.DataFrame:
        """The rows of `name`.csv with these values. Missing text is "", and a missing number is NaN."""
        if name not in self._tables:
            self._tables[name] = _read(self.folder / f"{name}.csv")
        table = self._tables[name]
        for column, value in equal.items():
            table = table[table[column] == value]
        return table

    def row(self, name: str, /, **equal: Any) -> Any:
        """The first such row, as a named tuple, or None."""
        return next(self.rows(name, **equal).itertuples(), None)

    @property
    def held_out(self) -> list[str]:
        """The cohorts that judge the models, the main one first."""
        return [cohort for cohort in self.models["cohorts"] if cohort != "apparent"] if self.models else []

    @property
    def intervals_withheld(self) -> bool:
        return any(
            one["analysis"].startswith("cross-validated intervals") for one in self.summary["declined"]
        )

    @property
    def competing(self) -> bool:
        return self.summary["competing_events"] > 0

    @property
    def measure(self) -> str:
        """What the curves show."""
        return "Cumulative incidence" if self.competing else "Survival"

    @property
    def external(self) -> bool:
        return self.models is not None and self.models["scheme"] == "external"


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    for column, cells in table.items():
        table[column] = (
            cells.map(unescape) if column in TEXT_COLUMNS else cells.mask(cells == "").astype(float)
        )
    return table
