"""The written files against values from R's survival, glmnet, maxstat and riskRegression."""

import json

import numpy as np
import pandas as pd
import pytest

from histosurv.survival.lasso import lasso_path, z_scores
from histosurv.survival.outcomes import Outcomes

pytestmark = pytest.mark.realdata


@pytest.fixture(scope="module", params=["gbsg2", "pbc"])
def case(request, public, run):
    expected = json.loads((public / "reference" / f"{request.param}.json").read_text())
    table = pd.read_csv(public / "reference" / f"{request.param}.csv")
    covariates = list(expected["nomogram"]["axis_points"])
    return table, expected, run(table, covariates=covariates)


def test_kaplan_meier_and_log_rank(case):
    _, expected, analysis = case
    variable = expected["kaplan_meier"][0]["group"].split("=")[0]
    curve = analysis.row("curves", variable=variable)
    assert curve["chi2"] == pytest.approx(expected["logrank"]["chi2"], abs=1e-6)
    assert curve["p"] == pytest.approx(expected["logrank"]["p"], rel=1e-6, abs=0)
    for point in expected["kaplan_meier"]:
        where = {"group": point["group"].split("=")[1], "horizon_years": point["time"] / 365.25}
        found = analysis.row("survival_at", curve=curve["curve"], **where)
        for key in set(point) - {"group", "time"}:
            assert found[key] == pytest.approx(point[key], abs=1e-6)


@pytest.mark.parametrize("model", ["univariable", "multivariable"])
def test_cox(case, model):
    _, expected, analysis = case
    found, wanted = analysis.rows("cox", model=model), pd.DataFrame(expected[f"cox_{model}"])
    assert (found["variable"] + found["level"].fillna("")).tolist() == wanted["term"].tolist()
    for key in ("coef", "se", "hr", "hr_low", "hr_high", "p"):
        np.testing.assert_allclose(found[key], wanted[key], rtol=0, atol=1e-4)


def test_concordance_auc_and_brier(case):
    _, expected, analysis = case
    assert analysis.c("clinical", "apparent")["value"] == pytest.approx(expected["harrell_c"], abs=1e-6)
    auc, brier = (analysis.rows("performance", cohort="apparent", metric=name) for name in ("auc", "brier"))
    np.testing.assert_allclose(auc["value"], [one["AUC"] for one in expected["auc"]], atol=1e-4)
    np.testing.assert_allclose(auc["low"], [one["lower"] for one in expected["auc"]], atol=0.03)
    np.testing.assert_allclose(auc["high"], [one["upper"] for one in expected["auc"]], atol=0.03)
    np.testing.assert_allclose(brier["value"], [one["Brier"] for one in expected["brier"]], atol=1e-4)


def test_nomogram(case):
    _, expected, analysis = case
    wanted = expected["nomogram"]
    axes = {axis["variable"]: axis["max_points"] for axis in analysis.document("nomogram")["axes"]}
    assert axes == pytest.approx(wanted["axis_points"], abs=1e-4)
    first = analysis["predictions"].set_index("patient_id").loc[wanted["patient_id"]]
    np.testing.assert_allclose(first["total_points"], wanted["total_points"], rtol=0, atol=1e-4)
    np.testing.assert_allclose(first.filter(like="survival_"), wanted["survival"], rtol=0, atol=1e-4)


def test_lasso(case):
    table, expected, _ = case
    names = list(expected["lasso"][0]["coef"])
    x = pd.get_dummies(table.drop(columns="patient_id"), prefix_sep="")[names].to_numpy(float)
    outcomes = Outcomes(table["time"].to_numpy(float), table["event"].to_numpy(bool))
    path = lasso_path(z_scores(x), outcomes, np.array([one["lambda"] for one in expected["lasso"]]))
    np.testing.assert_allclose(path.T, [list(one["coef"].values()) for one in expected["lasso"]], atol=2e-3)


def test_cut_point(case, run):
    table, expected, _ = case
    wanted = expected["cut_point"]
    found = run(table, markers=wanted["marker"]).row("cut_points", marker=wanted["marker"])
    assert found["cut"] == wanted["cut"]
    assert found["statistic"] == pytest.approx(wanted["statistic"], abs=1e-8)
    assert found["p"] == pytest.approx(wanted["p_permutation"], abs=0.01)
    assert found["p_uncorrected"] == pytest.approx(wanted["p_uncorrected"], rel=1e-6, abs=0)
