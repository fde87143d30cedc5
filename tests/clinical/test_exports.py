"""Public exports, read as they were downloaded."""

import pandas as pd
import pytest

from histosurv.clinical.cohort import read_clinical
from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError

pytestmark = pytest.mark.realdata

HANCOCK = [f"hancock/{name}.csv" for name in ("targets", "clinical", "pathological", "tma_cell_density")]


def read(public, path, patient, time, event, columns=(), **settings):
    settings = ClinicalSettings(path=path, id=patient, time=time, event=event, **settings)
    return read_clinical(settings, public / "data/clinical", columns)


def counts(clinical):
    return clinical.endpoints["overall"].patients_read, len(clinical.endpoints["overall"].with_event)


def test_cbioportal_study_file(public):
    clinical = read(public, "cbioportal-hnsc-patients.txt", "PATIENT_ID", "OS_MONTHS", "OS_STATUS", ["GRADE"])
    assert counts(clinical) == (528, 224)
    assert list(clinical.variables["GRADE"].cat.categories) == ["G1", "G2", "G3", "G4"]


def test_the_cdr_in_days_agrees_with_cbioportal_in_months(public):
    cdr = read(public, "tcga-cdr.xlsx", "bcr_patient_barcode", "OS.time", "OS", filter={"type": "HNSC"})
    export = read(
        public,
        "cbioportal-hnsc-export.tsv",
        "Patient ID",
        "Overall Survival (Months)",
        "Overall Survival Status",
    )
    assert counts(cdr) == (528, 223)
    months, days = export.endpoints["overall"].outcomes, cdr.endpoints["overall"].outcomes
    pd.testing.assert_frame_equal(months, days.loc[months.index], rtol=1e-3)


@pytest.mark.parametrize(
    "time", [["death_days_to", "last_contact_days_to"], ["days_to_death", "days_to_last_followup"]]
)
def test_biotab_by_either_of_its_headers(public, time):
    assert counts(read(public, "gdc-biotab-hnsc.txt", "bcr_patient_barcode", time, "vital_status")) == (
        528,
        170,
    )


@pytest.mark.parametrize("time", ["days_to_death", ["days_to_death", "days_to_last_follow_up"]])
def test_the_gdc_table_lacks_follow_up(public, time):
    with pytest.raises(HistosurvError, match="follow-up table"):
        read(public, "gdc-hnsc-clinical.tsv", "case_submitter_id", time, "vital_status")


def test_hancock(public):
    clinical = read(public, HANCOCK, "patient_id", "days_to_last_information", "survival_status", ["cd?_*"])
    assert counts(clinical) == (763, 213)
    expected = pd.read_csv(public / "data/clinical" / HANCOCK[-1], dtype={"patient_id": str}, index_col=0)
    pd.testing.assert_frame_equal(clinical.variables.loc[expected.index], expected, check_index_type=False)
