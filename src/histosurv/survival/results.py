"""What an analysis gathers, and the files that it becomes (docs/survival-files.md)."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from histosurv.survival.outcomes import Declined
from histosurv.tables.write import write_csv

FORMAT = 1
COLUMNS = {
    "flow": "step left_out remaining",
    "baseline": "variable role level group grouped_by n missing count percent mean sd median q1 q3 test p",
    "curves": "curve kind variable cohort subgroup subgroup_level cut n events chi2 df p note stratified",
    "curve_groups": "curve group n events median_years median_low median_high",
    "kaplan_meier": "curve group time_years at_risk events censored survival low high cumulative_hazard risk",
    "at_risk": "curve group time_years at_risk",
    "survival_at": "curve group horizon_years at_risk survival low high",
    "cumulative_incidence": "curve group horizon_years risk low high at_risk",
    "cox": "model variable level per n events coef se hr hr_low hr_high p role reference cut note",
    "markers": "marker per log2_offset n events missing median hr hr_low hr_high p q "
    "adjusted_n adjusted_events adjusted_hr adjusted_hr_low adjusted_hr_high adjusted_p adjusted_q "
    "c_cohort c_covariates c_with_marker c_gain c_gain_low c_gain_high "
    "imputed_n imputed_events imputed_hr imputed_hr_low imputed_hr_high imputed_p imputed_q",
    "marker_values": "marker patient_id value event",
    "cut_points": "marker cut statistic p q p_uncorrected n events n_low n_high permutations",
    "cut_scan": "marker cut statistic threshold",
    "proportional_hazards": "model marker variable chi2 df p",
    "subgroups": "subgroup subgroup_level marker level per n events hr hr_low hr_high p "
    "p_interaction note reference",
    "performance": "model cohort metric horizon_years value low high n events",
    "gain": "model cohort metric horizon_years value low high",
    "roc": "model cohort horizon_years false_positive_rate true_positive_rate",
    "calibration": "model cohort horizon_years group n predicted observed low high",
    "calibration_summary": "model cohort metric horizon_years value low high",
    "decision_curves": "model cohort horizon_years threshold net_benefit low high",
    "lasso_path": "penalty feature coef",
    "lasso_cv": "penalty features deviance se chosen",
    "selection": "feature frequency selected dropped",
    "fold_predictions": "fold cohort patient_id model risk",
    "shift": "variable level development external shift outside_range missing",
    "model_constants": "model stratum centre horizon_years cumulative_hazard",
    "nomogram": "axis horizon_years label points stratum",
}
Row = dict[str, Any]


class Results:
    """Rows by table, JSON documents by name, and what the reader must be told."""

    def __init__(self) -> None:
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.documents: dict[str, Any] = {}
        self.predictions = pd.DataFrame(columns=["patient_id", "model", "risk", "risk_group"])
        self.declined: list[dict[str, str]] = []
        self.warnings: list[str] = []
        self.notes: list[str] = []

    def add(self, table: str, rows: list[Row] | pd.DataFrame, **labels: Any) -> None:
        records = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
        self.rows[table] += [labels | row for row in records]

    def table(self, name: str) -> pd.DataFrame:
        # As objects, a count stays a whole number beside empty cells.
        return pd.DataFrame(self.rows[name], columns=COLUMNS[name].split(), dtype=object)

    def decline(self, analysis: str, reason: object) -> None:
        if (entry := {"analysis": analysis, "reason": str(reason)}) not in self.declined:
            self.declined.append(entry)

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    @contextmanager
    def attempt(self, analysis: str) -> Iterator[None]:
        """Leave the block, and record why, if the data cannot support it."""
        try:
            yield
        except Declined as reason:
            self.decline(analysis, reason)

    def write(self, out: Path) -> None:
        out.mkdir(parents=True, exist_ok=True)
        for name in COLUMNS:
            write_csv(self.table(name), out / f"{name}.csv")
        write_csv(self.predictions, out / "predictions.csv")
        for name in ("model", "nomogram"):
            (out / f"{name}.json").unlink(missing_ok=True)
        for name, document in self.documents.items():
            text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
            (out / f"{name}.json").write_text(text + "\n", encoding="utf-8")
