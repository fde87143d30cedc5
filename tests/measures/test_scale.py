"""The pathologists' scale, and its refit to a cohort's own readings."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import configure, make_project, run_to_tables, slide_table

from histosurv.jobs import survival
from histosurv.measures import refit
from histosurv.measures.agreement import write_agreement
from histosurv.measures.field_settings import AgreementSettings
from histosurv.measures.refit import read_refit, refit_scale, rescored
from histosurv.measures.settings import TilSettings
from histosurv.measures.til_scale import fit_constant, til_score
from histosurv.models.card import find_model, read_card, write_card
from histosurv.report.chapters import agreement as report
from histosurv.report.cohort_files import CohortFiles
from histosurv.runs.scheduling import Schedule
from histosurv.survival.origin import origin_of

DENSITY = np.geomspace(100, 9000, 24)


@given(st.floats(1000, 30_000))
def test_the_curve_rises_from_0_to_100_and_its_constant_is_found_again(constant):
    scores = til_score([0, *DENSITY, 1e9], constant)
    assert (scores[0], scores[-1]) == pytest.approx((0, 100)) and (np.diff(scores) > 0).all()
    assert fit_constant(DENSITY, scores[1:-1]) == pytest.approx(constant, rel=0.006)


def test_the_fit_has_the_least_absolute_error_and_withstands_a_misread_slide():
    readings = til_score(DENSITY, 3000) * np.random.default_rng(0).uniform(0.6, 1.05, 24)
    best = min(range(2000, 6000), key=lambda constant: np.abs(til_score(DENSITY, constant) - readings).sum())
    assert fit_constant(DENSITY, readings) == pytest.approx(best, rel=0.006)
    assert fit_constant([*DENSITY, 5000], [*til_score(DENSITY, 3000), 1]) == 3000
    assert fit_constant(DENSITY, np.zeros(24)) is None


@pytest.mark.parametrize(
    ("on_card", "in_config", "expected"),
    [(1234, {}, 1234), (1234, {"scale_per_mm2": 900}, 900), (None, {}, TilSettings().scale_per_mm2)],
)
def test_the_constant_is_the_configs_or_else_the_cell_models(tmp_path, on_card, in_config, expected):
    mine = shutil.copytree(find_model("cells"), tmp_path / "mine")
    write_card(mine, read_card(mine).model_copy(update={"til_scale_per_mm2": on_card}))
    configure(make_project(tmp_path, "a"), models={"cells": "mine"}, til={"margin_um": 200} | in_config)
    assert Schedule(tmp_path, {}, True).plan.inputs.config.til.scale_per_mm2 == expected


def test_no_reading_of_a_patient_reaches_their_own_held_out_scores():
    patients = [f"p{number % 12}" for number in range(24)]
    cases = pd.DataFrame(
        {
            "patient_id": patients,
            "til_density": DENSITY,
            "reading": til_score(DENSITY, np.geomspace(2000, 5000, 24)),
        }
    )
    own = cases["patient_id"] == "p9"
    before, after = (refit_scale(cases.assign(reading=cases["reading"].mask(own, one))) for one in (100, 1))
    assert before[0].scale_per_mm2 < after[0].scale_per_mm2
    assert after[1][own].equals(before[1][own])
    assert (after[1] < before[1]).sum() >= 12


def test_every_stains_score_and_interval_follow_the_new_constant():
    table = pd.DataFrame({"til_density": [1000, None], "til_density_low_hes": 500.0})
    table = rescored(table.assign(til_score=1.0, til_score_low_hes=1.0), 2000)
    assert table.loc[0, ["til_score", "til_score_low_hes"]].tolist() == list(til_score([1000, 500], 2000))
    assert np.isnan(table.loc[1, "til_score"])


@pytest.mark.parametrize(
    ("n", "constant", "said"),
    [(24, 2000, "gave 2,000 per mm². Agreement is cross-"), (9, None, "not refitted")],
)
def test_the_report_says_whether_the_scale_was_refitted(tmp_path, n, constant, said):
    ids = [f"p{number}" for number in range(24)]
    patients = pd.DataFrame(
        {"patient_id": ids, "til_density": DENSITY, "til_score": til_score(DENSITY, 5000)}
    )
    readings = patients[["patient_id"]].assign(A=til_score(DENSITY, 2000))[-n:]
    readings.to_csv(tmp_path / "scores.csv", index=False)
    slides, folder = patients.assign(slide_id=ids), tmp_path / "cohort"
    folder.mkdir()
    settings = AgreementSettings(path="scores.csv", scores=["A"], refit_scale=True)
    assert write_agreement(slides, patients, settings, tmp_path, folder) == constant
    compared = pd.read_parquet(folder / "agreement_cases.parquet")["til_score"]
    assert compared.tolist() == pytest.approx(til_score(DENSITY, constant or 5000))
    assert said in " ".join(report.methods(CohortFiles(tmp_path, slides, patients, {})))


def test_a_refit_reaches_the_cohorts_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(refit, "FOLDS", 3)
    run_to_tables(make_project(tmp_path))
    readings = til_score(slide_table(tmp_path)["til_density"], 1500)
    pd.DataFrame({"slide_id": list("abc"), "A": readings}).to_csv(tmp_path / "scores.csv", index=False)
    configure(tmp_path, agreement={"path": "scores.csv", "scores": ["A"], "refit_scale": True})
    run_to_tables(tmp_path)
    assert read_refit(tmp_path / "results/cohort").scale_per_mm2 == 1500
    for name in ("slides", "patients", "patient_stains"):
        table = pd.read_parquet(tmp_path / f"results/cohort/{name}.parquet")
        assert table["til_score"].tolist() == pytest.approx(readings)
    made_by = survival._origin(Schedule(tmp_path, {}, True).plan.inputs)
    assert origin_of(["til_score"], made_by)["til"]["scale_per_mm2"] == 1500
