"""References and stages that the events can support."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from histosurv.survival.levels import main_stage

pytestmark = pytest.mark.usefixtures("quiet_lifelines")


def ratios(table, column, reference):
    dummies = pd.get_dummies(table[column]).drop(columns=reference)
    return CoxPHFitter().fit(table[["time", "event"]].join(dummies), "time", "event").hazard_ratios_.to_dict()


@pytest.mark.parametrize("clinical", [{}, {"reference_levels": {"stage": "0"}}])
def test_a_first_level_without_events_is_no_reference(run, simulate, clinical):
    table = simulate(120).assign(stage=["I", "II", "III"] * 40)
    table.loc[:2, ["stage", "event"]] = "0", 0
    found = run(table, clinical=clinical, covariates="stage").rows("cox", model="multivariable")
    assert set(found["reference"]) == {"I"}
    assert found.loc[found["hr"].isna(), "level"].tolist() == ["0"]
    assert found.set_index("level")["hr"].dropna().to_dict() == pytest.approx(
        ratios(table[3:], "stage", "I"), rel=1e-3
    )


def test_substages_are_merged_where_events_are_few_and_a_frozen_model_follows(run, simulate):
    levels = [
        "Stage IA",
        "Stage IB",
        "Stage II",
        "Stage IIA",
        "Stage IIB",
        "Stage IIIA",
        "Stage IIIC",
        "Stage IV",
    ]
    table = simulate(64).assign(stage=levels * 8, main=[level.rstrip("ABC") for level in levels] * 8)
    analysis = run(table, covariates="stage")
    found = analysis.rows("cox", model="multivariable").set_index("level")["hr"].to_dict()
    assert found == pytest.approx(ratios(table, "main", "Stage I"), rel=1e-3)
    new = simulate(64, seed=1).assign(stage=table["stage"].replace("Stage IIIA", "Stage IIIB"))
    frozen = run(new.assign(patient_id="n" + new["patient_id"]), validate=str(analysis.folder / "model.json"))
    np.testing.assert_allclose(frozen["predictions"]["risk"], analysis["predictions"]["risk"])
    many = run(simulate(240).assign(stage=levels * 30), covariates="stage")
    assert len(many.rows("cox", model="multivariable")) == 7


def test_only_stages_have_substages():
    found = [
        main_stage(level, "x") for level in ("IIIC1", "pT1c", "N1mi", "stage 4a", "Tis", "2b", "IV", "Ice")
    ]
    assert found == ["III", "pT1", "N1", "stage 4", "Tis", "2b", "IV", "Ice"]
    assert main_stage("2b", "FIGO") == "2"
