import json
from pathlib import Path

import pandas as pd
import pytest

from histosurv.cohort_sheet.sheet import SlideRow
from histosurv.measures.cohort import Unmeasured, cohort_tables
from histosurv.measures.settings import TilSettings


def patient(tmp_path, *slides):
    """Each slide is its preparation, and either its stroma and lymphocytes or why it has none."""
    sheet, measured = [], {}
    for number, (preparation, outcome) in enumerate(slides):
        sheet.append(SlideRow(f"s{number}", "007", Path(), "HE", None, "", preparation, None))
        measured[f"s{number}"] = outcome
        if not isinstance(outcome, Unmeasured):
            folder = measured[f"s{number}"] = tmp_path / str(number)
            folder.mkdir()
            tally = {
                "tumor_mm2": 1,
                "tumor_lymphocytes": 0,
                "block_mm2": [outcome[0]],
                "block_lymphocytes": [outcome[1]],
            }
            (folder / "measures.json").write_text(json.dumps({"row": {"tissue_mm2": 20}, "tally": tally}))
    slides, patients = cohort_tables(sheet, measured, TilSettings())
    assert patients["patient_id"].tolist() == ["007"]
    return slides, patients.iloc[0]


def test_a_patient_pools_counts_and_areas_rather_than_scores(tmp_path):
    _, row = patient(tmp_path, ("", (9.0, 900)), ("", (1.0, 2100)))
    assert (row["slides"], row["tissue_mm2"], row["til_density"]) == (2, 40, pytest.approx(300))


def test_a_frozen_section_counts_only_where_no_diagnostic_slide_does(tmp_path):
    slides, row = patient(tmp_path, ("diagnostic", (1.0, 100)), ("frozen", (1.0, 900)))
    assert (slides["pooled"].tolist(), row["til_density"]) == ([True, False], 100)


def test_a_failed_slide_leaves_the_others(tmp_path):
    slides, row = patient(tmp_path, ("", Unmeasured("failed", "corrupt")), ("", (2.0, 100)))
    assert slides["status"].tolist() == ["failed", "ok"]
    assert slides.iloc[0][["tissue_mm2", "lymphocytes", "til_score"]].isna().all()
    assert row["til_density"] == 50


def test_a_patient_with_an_unfinished_slide_gets_no_partial_score(tmp_path):
    _, row = patient(tmp_path, ("", Unmeasured("unfinished", "crashed")), ("", (2.0, 100)))
    assert pd.isna(row["til_score"])
    assert "unfinished" in row["til_note"]
