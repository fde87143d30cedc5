"""A confounder that most patients lack."""

import numpy as np
import pytest
from lifelines import CoxPHFitter

from histosurv.report.chapters import summary
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.survival.cox import CoxFit
from histosurv.survival.imputation import pool


@pytest.fixture(scope="module")
def whole(simulate):
    """The marker `m` has no effect of its own."""
    table = simulate(400, 2, [1])
    nodes = np.array(["N0", "N1", "N2"])[np.digitize(table["f_0"], [-0.6, 0.4])]
    return table.assign(m=table["f_0"] + 1.5 * table["f_1"], nodes=nodes)


@pytest.fixture(scope="module")
def gaps(whole):
    lost = np.random.default_rng(1).random(400) < np.where(whole["event"], 0.65, 0.3)
    return whole.assign(nodes=whole["nodes"].mask(lost, "NX"), f_0=whole["f_0"].mask(whole.index % 2 == 0))


@pytest.fixture(scope="module")
def analysis(run, gaps):
    return run(gaps, markers="m", covariates=["f_0", "nodes"], horizons_years=2)


@pytest.mark.usefixtures("quiet_lifelines")
def test_imputation_comes_near_the_whole_table(analysis, whole):
    table = whole[["time", "event", "f_0", "nodes"]].assign(m=whole["m"] / whole["m"].std())
    expected = CoxPHFitter().fit(table, "time", "event", formula="m + f_0 + nodes").summary.loc["m"]
    alone, complete, imputed = (
        analysis.row("cox", model=model, variable="m")
        for model in ("univariable", "adjusted", "adjusted_imputed")
    )
    assert imputed["n"] == 400
    assert abs(imputed["coef"] - expected["coef"]) < imputed["se"] < abs(alone["coef"] - expected["coef"]) / 3
    assert expected["se(coef)"] < imputed["se"] < complete["se"]


def test_each_figure_has_its_own_n(analysis, gaps):
    complete = (gaps["f_0"].notna() & (gaps["nodes"] != "NX")).sum()
    words = str(summary.chapter(None, [EndpointFiles(analysis.folder)]))
    assert "in 400 patients, with gaps multiply imputed" in words
    assert f"Adjusted in the {complete} patients with every value" in words
    assert f"fills in a missing value for {400 - complete} patients" in words


def test_a_missing_level_predicts_as_the_mix_of_levels(analysis, gaps):
    risk = analysis.rows("predictions", model="combined")["risk"].to_numpy()
    risk = risk - analysis.row("cox", model="combined", variable="m")["coef"] * gaps["m"].to_numpy()
    alike, unknown = gaps["f_0"].isna(), gaps["nodes"] == "NX"
    effects = {level: risk[alike & (gaps["nodes"] == level)][0] for level in ("N0", "N1", "N2")}
    np.testing.assert_allclose(risk[alike & unknown], gaps["nodes"][~unknown].map(effects).mean())


def test_rubins_rules():
    pooled = pool([CoxFit(np.array([coef]), np.array([[0.5]]), {}) for coef in (1.0, 2.0, 3.0)], [[0]] * 3)
    assert (pooled.coef[0], pooled.covariance[0, 0]) == pytest.approx((2, 0.5 + 4 / 3))
