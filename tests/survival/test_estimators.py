"""The estimators against lifelines, scikit-survival and their definitions."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.datasets import load_rossi
from lifelines.exceptions import ConvergenceError
from lifelines.statistics import proportional_hazard_test
from scipy import stats
from sksurv import metrics as theirs
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.linear_model.coxph import BreslowEstimator

from histosurv.survival import calibration, cox, metrics
from histosurv.survival.cut_points import median_cut, search_cuts
from histosurv.survival.kaplan_meier import censoring_weights, kaplan_meier, median_years
from histosurv.survival.lasso import correlated, search_lasso, z_scores
from histosurv.survival.log_rank import log_rank
from histosurv.survival.outcomes import Declined, Outcomes
from histosurv.survival.performance import harrell_c
from histosurv.survival.reported_cox import NOT_CONVERGED, ReportedCox
from histosurv.survival.settings import SurvivalSettings

PRECISE = {"precision": 1e-12, "r_precision": 1e-14}


def outcomes_of(table, strata=None):
    return Outcomes(
        table["time"].to_numpy(float),
        table["event"].to_numpy(bool),
        table[strata].to_numpy() if strata else None,
    )


def exponential(n, seed, effect=0.7):
    random = np.random.default_rng(seed)
    risk = effect * random.normal(size=n)
    time, censored = random.exponential(1000 * np.exp(-risk)), random.uniform(0, 3000, n)
    return risk, Outcomes(np.minimum(time, censored), time <= censored)


def whole(tally):
    rows = np.arange(len(tally.share))
    return metrics.estimate([metrics.Scored(1, rows, rows, {})], lambda _: tally, len(rows))


@pytest.fixture
def rossi(quiet_lifelines):
    return load_rossi().rename(columns={"week": "time", "arrest": "event"})


@pytest.mark.parametrize("strata", [None, "wexp"])
def test_cox_equals_lifelines_with_many_ties(rossi, strata):
    expected = CoxPHFitter().fit(rossi, "time", "event", strata=strata, fit_options=PRECISE).summary
    fit = cox.fit_cox(rossi[expected.index].to_numpy(float), outcomes_of(rossi, strata))
    found = pd.DataFrame([fit.effect(column) for column in range(len(expected))])
    np.testing.assert_allclose(found[["coef", "se", "p"]], expected[["coef", "se(coef)", "p"]], atol=1e-5)


def test_breslow_equals_scikit_survival(gbsg2):
    risk, outcomes = gbsg2["pnodes"].to_numpy() / 20, outcomes_of(gbsg2)
    times, hazard = cox.breslow(risk, outcomes)
    expected = BreslowEstimator().fit(risk, outcomes.event, outcomes.time).cum_baseline_hazard_
    np.testing.assert_allclose(hazard, expected(times))


@pytest.mark.parametrize("strata", [None, "wexp"])
def test_reported_models_are_those_of_plain_lifelines_whatever_a_columns_origin(rossi, strata):
    plain = CoxPHFitter().fit(rossi, "time", "event", strata=strata, fit_options=PRECISE)
    x = rossi[plain.params_.index].to_numpy(float) + 20_000
    model = ReportedCox(x, outcomes_of(rossi, strata))
    np.testing.assert_allclose(model.fit.coef, plain.params_, atol=1e-5)
    np.testing.assert_allclose(model.fit.covariance, plain.variance_matrix_, atol=1e-6)
    curve = KaplanMeierFitter().fit(rossi["time"], rossi["event"])
    expected = proportional_hazard_test(plain, rossi, lambda times, *_: 1 - curve.predict(times - 0.5))
    found = model.proportional_hazards([[column] for column in range(x.shape[1])])
    np.testing.assert_allclose([test["p"] for test in found], expected.p_value, atol=1e-5)


def test_the_joint_test_of_proportional_hazards_is_that_of_grambsch_and_therneau():
    risk, outcomes = exponential(80, 1)
    x = np.column_stack([risk, risk + np.random.default_rng(0).normal(size=80)])
    model, curve = ReportedCox(x, outcomes), kaplan_meier(outcomes)
    times = outcomes.time[outcomes.event]
    weights = np.exp(x @ model.fit.coef) * (outcomes.time >= times[:, None])
    schoenfeld = x[outcomes.event] - weights @ x / weights.sum(1, keepdims=True)
    score = stats.zscore([curve.at(time - 1e-6)["survival"] for time in times]) @ schoenfeld
    (found,) = model.proportional_hazards([[0, 1]])
    assert (found["chi2"], found["df"]) == (pytest.approx(score @ model.fit.covariance @ score), 2)


def test_a_rare_level_with_a_strong_effect_has_its_estimate():
    risk, outcomes = exponential(400, 0, effect=2.5)
    x = (risk[:, None] > 4) * 1.0  # from zero, lifelines fails on this
    expected = CoxPHSurvivalAnalysis().fit(x, outcomes.structured()).coef_
    np.testing.assert_allclose(ReportedCox(x, outcomes).fit.coef, expected, atol=1e-5)


def test_a_model_that_lifelines_cannot_fit_has_a_cause_and_no_numbers(monkeypatch):
    def fail(*_, **__):
        raise ConvergenceError("singular")

    monkeypatch.setattr(CoxPHFitter, "fit", fail)
    risk, outcomes = exponential(50, 0)
    model = ReportedCox(risk[:, None], outcomes)
    assert model.fit.effect(0) == {"note": NOT_CONVERGED}
    assert model.proportional_hazards([[0]]) == [{}]


def test_constant_duplicate_and_separating_columns_are_named_and_spare_the_rest():
    risk, outcomes = exponential(100, 2)
    no_events = np.zeros(100)
    no_events[np.flatnonzero(~outcomes.event)[:10]] = 1
    fit = ReportedCox(np.column_stack([risk, np.full(100, 0.1), 3 * risk + 1, no_events]), outcomes).fit
    assert fit.problems == {1: cox.CONSTANT, 2: cox.DUPLICATE, 3: cox.SEPARATION}
    rest = no_events == 0
    assert fit.coef[0] == pytest.approx(cox.fit_cox(risk[rest, None], outcomes[rest]).coef[0])


@pytest.mark.parametrize("n", [20, 1000])
def test_a_column_that_orders_every_death_has_no_estimate_but_can_predict(n):
    _, outcomes = exponential(n, 3)
    x = -outcomes.time[:, None]
    assert ReportedCox(x, outcomes).fit.effect(0) == {"note": cox.SEPARATION}
    fit, separating = cox.fit_finite(x, outcomes)
    assert separating == [0]
    assert not fit.problems
    assert 0 < fit.coef[0] < np.inf


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans(), st.integers(0, 9)), min_size=2, max_size=25))
def test_concordance_counts_every_pair_as_defined(patients):
    time, event, risk = map(np.array, zip(*patients, strict=True))
    credit, share = np.zeros(len(time)), np.zeros(len(time))
    for i, j in itertools.permutations(range(len(time)), 2):
        if event[i] and (time[j] > time[i] or (time[j] == time[i] and not event[j])):
            credit[[i, j]] += (risk[i] > risk[j]) + (risk[i] == risk[j]) / 2
            share[[i, j]] += 1
    found = metrics.concordance(risk.astype(float), Outcomes(time, event))
    if share.any():
        np.testing.assert_allclose(found, np.array([credit, share]) * 2 / share.sum(), atol=1e-12)
    else:
        assert found is None


def test_uno_auc_and_brier_equal_scikit_survival():
    risk, outcomes = exponential(300, 4)
    risk, day, y = risk.round(1), 900, outcomes.structured()
    weights, survival = censoring_weights(outcomes, day), np.exp(-0.9 * np.exp(risk))
    uno = metrics.concordance(risk, outcomes, weights**2 * (outcomes.time <= day))
    auc = metrics.auc(risk, outcomes, day, weights).value
    assert uno.value == pytest.approx(theirs.concordance_index_ipcw(y, y, risk, tau=day)[0])
    assert auc == pytest.approx(theirs.cumulative_dynamic_auc(y, y, risk, [day])[0][0])
    assert metrics.brier(survival, outcomes, day, weights).value == pytest.approx(
        theirs.brier_score(y, y, survival, day)[1][0]
    )
    area = np.trapezoid(metrics.roc(risk, outcomes, day, weights), metrics.FALSE_POSITIVE_RATES)
    assert area == pytest.approx(auc, abs=0.002)


def test_standard_errors_are_the_spread_over_new_cohorts():
    found = []
    for seed in range(150):
        risk, outcomes = exponential(120, seed)
        weights = censoring_weights(outcomes, 700)
        tallies = [metrics.concordance(risk, outcomes), metrics.auc(risk, outcomes, 700, weights)]
        found.append([(estimate.value, estimate.se) for estimate in map(whole, tallies)])
    values, errors = np.array(found).T
    np.testing.assert_allclose(errors.mean(1), values.std(1), rtol=0.15)


def test_repeats_do_not_narrow_an_interval_and_a_constant_fold_scores_half():
    risk, outcomes = exponential(100, 5)
    halves = np.arange(100).reshape(2, 50)

    def c(repeats):
        parts = [(halves[0], risk[:50]), (halves[1], np.zeros(50))]
        folds = [metrics.Scored(repeat, *part, {}) for repeat in range(repeats) for part in parts]
        return metrics.estimate(folds, lambda f: metrics.concordance(f.risk, outcomes[f.rows]), 100)

    first = theirs.concordance_index_censored(outcomes.event[:50], outcomes.time[:50], risk[:50])[0]
    assert c(1).value == pytest.approx((first + 0.5) / 2)
    assert c(10).se == pytest.approx(c(1).se)


def test_the_cross_validated_interval_covers_in_small_cohorts():
    truth, covered = metrics.concordance(*exponential(20_000, 1000)).value, []
    for seed in range(200):
        (risk, outcomes), random = exponential(40, seed), np.random.default_rng(seed)
        splits = [(r, rows) for r in range(5) for rows in random.permutation(40).reshape(5, 8)]
        c = harrell_c([metrics.Scored(r, rows, risk[rows], {}) for r, rows in splits], outcomes)
        limits = c.bounded_interval()
        covered.append(limits["low"] < truth < limits["high"])
    assert 0.92 <= np.mean(covered) <= 0.985


def test_disagreeing_repeats_widen_an_interval_and_more_so_after_selection():
    risk, outcomes = exponential(100, 5)

    def error(signs, selected):
        parts = [(r, sign, rows) for r, sign in enumerate(signs) for rows in np.arange(100).reshape(5, 20)]
        return harrell_c(
            [metrics.Scored(r, rows, s * risk[rows], {}, selected) for r, s, rows in parts], outcomes
        ).se

    assert np.isnan(error([1], True))
    assert error([1, 1, 1], True) == pytest.approx(error([1], False))
    assert error([1], False) < error([1, -1, 1], False) < error([1, -1, 1], True) / 2


def test_true_predictions_are_calibrated_and_exaggerated_ones_are_not():
    risk, outcomes = exponential(4000, 6)
    truth = np.exp(-0.7305 * np.exp(risk))[None]
    groups = calibration.calibration_groups(truth, outcomes, 2)
    np.testing.assert_allclose(groups["observed"], groups["predicted"], atol=0.04)
    assert calibration.observed_over_expected(truth, outcomes, 2)["value"] == pytest.approx(1, abs=0.04)
    assert calibration.observed_over_expected(truth**0.3, outcomes, 2)["low"] > 1.5
    doubled = calibration.calibration_slope([metrics.Scored(1, np.arange(4000), 2 * risk, {})], outcomes)
    assert doubled["value"] == pytest.approx(0.5, abs=0.05)


def test_net_benefit_without_censoring_is_true_less_weighted_false_positives():
    outcomes = Outcomes(np.array([100.0, 200, 900, 900, 900]), np.ones(5, dtype=bool))
    survival = np.array([[0.3, 0.9, 0.5, 0.6, 0.95]])
    curve = calibration.decision_curve(survival, outcomes, 1, censoring_weights(outcomes, 365.25))
    assert curve.set_index("threshold").loc[0.2, "net_benefit"] == pytest.approx(1 / 5 - 2 / 5 * 0.2 / 0.8)


def test_the_corrected_p_is_the_share_of_all_orderings_that_do_as_well():
    outcomes = Outcomes(np.array([3.0, 1, 2, 2, 7, 5, 9]), np.array([1, 1, 1, 0, 1, 0, 1], dtype=bool))
    marker = np.array([1.0, 2, 2, 3, 4, 5, 6])
    at_most = (outcomes.time[:, None] >= outcomes.time).astype(float)
    scores = outcomes.event - at_most @ (outcomes.event / (7 - at_most.sum(1) + 1))
    orderings = np.array(list(itertools.permutations(scores)))
    sums = orderings @ (marker[:, None] <= np.arange(1, 6))
    statistics = np.abs(stats.zscore(sums))
    search = search_cuts({"m": marker}, outcomes, 9999, 0)["m"]
    np.testing.assert_allclose(search.statistics, statistics[0])
    assert search.p == pytest.approx(np.mean(statistics.max(1) >= statistics[0].max() - 1e-9), abs=0.015)


def test_age_in_gbsg2_is_cut_where_maxstat_cuts_it(gbsg2):
    search = search_cuts({"age": gbsg2["age"].to_numpy()}, outcomes_of(gbsg2), 9999, 0)["age"]
    assert (search.cut, search.statistic) == (42, pytest.approx(2.8086, abs=1e-4))
    assert search.p == pytest.approx(0.046, abs=0.01)


def test_a_median_at_the_top_still_leaves_two_groups():
    assert median_cut(np.array([0.0, 5, 100, 100, 100])) == 5
    assert median_cut(np.array([0.0, 0, 0, 5, 100])) == 0


def test_survival_is_unknown_beyond_follow_up_and_the_median_follows_r():
    curve = kaplan_meier(Outcomes(365.25 * np.array([1, 2, 4, 5]), np.array([1, 1, 1, 0], dtype=bool)))
    assert curve.at(365.25 * 3)["survival"] == pytest.approx(0.5)
    assert np.isnan(curve.at(365.25 * 6)["survival"])
    assert median_years(curve.times, curve.survival) == 3


def test_log_rank_passes_over_a_group_that_left_before_any_event():
    outcomes = Outcomes(np.arange(1.0, 23), np.arange(22) > 1)
    groups = np.r_[2, 2, np.arange(20) % 2]
    assert log_rank(outcomes, groups) == log_rank(outcomes[groups < 2], groups[groups < 2])
    with pytest.raises(Declined, match="one group"):
        log_rank(outcomes, groups // 2)


def test_the_filter_keeps_the_first_of_a_pair_and_ignores_dropped_columns():
    a, b = np.random.default_rng(0).normal(size=(2, 2000))
    assert correlated(np.column_stack([a, -a - 0.35 * b, a + 0.7 * b, b]), 0.9) == {1: 0}


def test_the_lasso_is_read_at_the_chosen_penalty_on_scaled_columns(simulate):
    table = simulate(150, 20, [0.9, -0.7])
    x, outcomes = table.filter(like="f_").to_numpy() * np.geomspace(1e-3, 1e4, 20), outcomes_of(table)
    search = search_lasso(x, outcomes, SurvivalSettings(), lambda kept: True)
    alone = CoxnetSurvivalAnalysis(alphas=[search.penalties[search.chosen]], l1_ratio=1.0, tol=1e-12)
    expected = alone.fit(z_scores(x), outcomes.structured()).coef_[:, 0]
    np.testing.assert_allclose(search.path[:, search.chosen], expected, atol=1e-3)
    assert not search.path[:, 0].any()
    assert search.path[:, 1].any()
    assert 0 < search.chosen < len(search.penalties) - 1
    assert (
        search_lasso(x, outcomes, SurvivalSettings(penalty="1se"), lambda kept: True).chosen < search.chosen
    )


def test_follow_up_in_whole_years_gets_the_whole_lasso_path(simulate):
    table = simulate(300, 10, [0.4, -0.4, 0.4]).assign(time=lambda t: np.ceil(t["time"] / 365.25))
    x, outcomes = table.filter(like="f_").to_numpy(), outcomes_of(table)
    search = search_lasso(x, outcomes, SurvivalSettings(), lambda kept: True)
    assert len(search.penalties) == 40
    unpenalised = CoxPHSurvivalAnalysis().fit(z_scores(x), outcomes.structured()).coef_
    np.testing.assert_allclose(search.path[:, -1], unpenalised, atol=0.01)
