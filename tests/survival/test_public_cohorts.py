"""Published figures of public cohorts, from their files as they were exported."""

import json

import pandas as pd
import pytest

from histosurv.clinical.settings import ClinicalSettings
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.standalone import analyse_tables

pytestmark = pytest.mark.realdata


def test_hancock_cd3_at_its_median(public, tmp_path):
    files = [public / "data/clinical/hancock" / name for name in ("targets.csv", "tma_cell_density.csv")]
    clinical = ClinicalSettings(path=files, time="days_to_last_information", event="survival_status")
    analyse_tables(clinical, SurvivalSettings(markers="cd3_inv", repeats=1), tmp_path, lambda folder: None)
    split = pd.read_csv(tmp_path / "cox.csv").set_index("model").loc["median_split"]
    assert split[["hr", "hr_low", "hr_high"]].tolist() == pytest.approx([0.67, 0.50, 0.90], abs=0.005)
    summary = json.loads((tmp_path / "summary.json").read_bytes())
    assert (summary["patients"], summary["events"], len(summary["models"]["without_score"])) == (763, 213, 71)


def test_cbioportal_is_counted_before_exclusions(public, tmp_path):
    path = public / "data/clinical/cbioportal-hnsc-patients.txt"
    clinical = ClinicalSettings(path=path, id="PATIENT_ID", time="OS_MONTHS", event="OS_STATUS")
    analyse_tables(clinical, SurvivalSettings(), tmp_path, lambda folder: None)
    summary = json.loads((tmp_path / "summary.json").read_bytes())
    assert (summary["patients_read"], summary["events_read"]) == (528, 224)
    assert summary["patients"] == 528 - sum(map(len, summary["left_out"].values()))
