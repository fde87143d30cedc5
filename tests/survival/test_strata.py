"""A marker that only tells the strata apart is no finding anywhere."""

import itertools

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from scipy import stats
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

from histosurv.errors import HistosurvError
from histosurv.report.endpoint import write_endpoint_report
from histosurv.survival.cut_points import log_rank_scores, search_cuts
from histosurv.survival.lasso import lasso_path, search_lasso, z_scores
from histosurv.survival.outcomes import Outcomes
from histosurv.survival.settings import SurvivalSettings


@pytest.fixture(scope="module")
def table(simulate):
    table = simulate(300, seed=1)
    kind = table.index % 3
    return table.assign(
        type=np.array(["a", "b", "c"])[kind], time=np.ceil(table["time"] / 3.0**kind), f_0=table["f_0"] + kind
    )


@pytest.fixture(scope="module")
def stratified(run, table):
    return run(table, markers="f_0", strata="type", horizons_years=[0.5, 3])


def test_nothing_is_found_with_strata_or_sites(run, table, stratified):
    assert run(table, markers="f_0").row("cut_points")["p"] < 0.001
    for analysis in (stratified, run(table, markers="f_0", site="type", horizons_years=0.5)):
        assert analysis.row("cut_points")["p"] > 0.05
        assert (analysis.rows("curves", variable="f_0")["p"] > 0.05).all()
        assert (analysis["cox"]["p"].dropna() > 0.05).all()
        ranks = analysis["performance"].query("model == 'signature' and metric != 'brier'")
        np.testing.assert_allclose(ranks["value"], 0.5, atol=0.09)


def test_the_log_rank_test_sums_those_of_the_strata(table, stratified):
    high, excess, variance = table["f_0"] > table["f_0"].median(), 0, 0
    for _, own in table.groupby("type"):
        y = Surv.from_dataframe("event", "time", own)
        *_, counts, covariance = compare_survival(y, high[own.index], return_stats=True)
        excess, variance = excess + counts["statistic"].iloc[0], variance + covariance[0, 0]
    assert stratified.row("curves", kind="median")["chi2"] == pytest.approx(excess**2 / variance)


@pytest.mark.filterwarnings("ignore")
def test_curves_have_the_same_mix_of_strata(table, stratified):
    high = table["f_0"] > table["f_0"].median()
    weights = 1 - high.groupby(table["type"]).transform("mean")
    expected = KaplanMeierFitter().fit(table["time"][high], table["event"][high], weights=weights[high])
    curve = stratified.row("curves", kind="median")["curve"]
    at = stratified.rows("survival_at", curve=curve, horizon_years=0.5).set_index("group")
    assert at.loc["high", "survival"] == pytest.approx(expected.predict(365.25 / 2))
    assert at.loc["high", "low"] < at.loc["low", "survival"] < at.loc["high", "high"]


def test_cuts_are_permuted_within_strata():
    stratum, marker = np.array([0, 0, 1, 0, 1, 0, 1, 1]), np.arange(8.0)
    outcomes = Outcomes(np.array([1.0, 3, 2, 5, 8, 4, 9, 7]), np.arange(8) != 3, stratum)
    blocks = [itertools.permutations(log_rank_scores(outcomes[rows])) for rows in outcomes.strata()]
    orderings = np.array([[*a, *b] for a, b in itertools.product(*blocks)])
    statistics = np.abs(
        stats.zscore(orderings @ (marker[np.concatenate(outcomes.strata()), None] <= marker[:7]))
    )
    search = search_cuts({"m": marker}, outcomes, 9999, 0)["m"]
    np.testing.assert_allclose(search.statistics, statistics[0])
    assert search.p == pytest.approx(np.mean(statistics.max(1) >= statistics[0].max() - 1e-9), abs=0.015)


def test_c_counts_pairs_within_strata_and_each_has_its_baseline(table, stratified):
    predicted, pairs = stratified["predictions"], np.zeros(2)
    for _, own in table.assign(risk=predicted["risk"]).groupby("type"):
        data = own["event"] == 1, own["time"], own["risk"]
        pairs += concordance_index_censored(*data)[1:3]
        curves = BreslowEstimator().fit(own["risk"].to_numpy(), *(one.to_numpy() for one in data[:2]))
        expected = [curve(365.25 / 2) for curve in curves.get_survival_function(own["risk"].to_numpy())]
        np.testing.assert_allclose(predicted.loc[own.index, "survival_0.5y"], expected)
    assert stratified.c("signature", "apparent")["value"] == pytest.approx(pairs[0] / pairs.sum())
    short = predicted[table["type"] == "c"]
    assert short["survival_3y"].isna().all()
    assert short["note"].str.contains("followed for 3 years").all()


def test_a_frozen_model_brings_its_strata(run, table, stratified):
    new = table.assign(patient_id="new" + table["patient_id"], time=table["time"] + 0.5)
    settings = {"markers": [], "validate": str(stratified.folder / "model.json"), "horizons_years": [0.5, 3]}
    analysis = run(new.assign(type=new["type"].str.upper()), **settings)
    assert analysis.c("signature", "external")["value"] == stratified.c("signature", "apparent")["value"]
    pd.testing.assert_series_equal(*(one["predictions"]["survival_0.5y"] for one in (analysis, stratified)))
    with pytest.raises(HistosurvError, match="no baseline hazard for `d`"):
        run(new.replace({"type": {"c": "d"}}), **settings)


def test_the_stratified_lasso_is_coxnets_for_copies_of_one_stratum(simulate):
    table = simulate(120, 8, [0.8, -0.5])
    z, penalties = z_scores(table.filter(like="f_").to_numpy()), np.array([0.3, 0.1, 0.03, 1e-7])
    one = Outcomes(table["time"].to_numpy(), table["event"].to_numpy(bool))
    two = Outcomes(np.r_[one.time, one.time / 7], np.tile(one.event, 2), np.repeat([0, 1], 120))
    path = lasso_path(np.vstack([z, z + 1]), two, penalties)
    np.testing.assert_allclose(path, lasso_path(z, one, penalties), atol=1e-3)
    np.testing.assert_allclose(path[:, -1], CoxPHSurvivalAnalysis().fit(z, one.structured()).coef_, atol=1e-4)


def test_the_report_says_so(stratified):
    write_endpoint_report(stratified.folder)
    page = (stratified.folder / "report.html").read_text(encoding="utf-8")
    assert "Every test, cut and model is stratified by type." in page
    assert "weighted to the same mix of type" in page


def test_the_stratified_lasso_reaches_its_weakest_penalty(simulate):
    table = simulate(150, 6, [0.9])
    outcomes = Outcomes(table["time"].to_numpy(), table["event"].to_numpy(bool), np.arange(150) % 3)
    for held_out in range(3):
        rows = outcomes.stratum != held_out
        search = search_lasso(
            table.filter(like="f_").to_numpy()[rows], outcomes[rows], SurvivalSettings(), lambda kept: True
        )
        assert len(search.penalties) == 40
