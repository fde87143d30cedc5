"""Patients count only from the day on which they came under observation."""

import numpy as np
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter

from histosurv.commands.survival import survival
from histosurv.errors import HistosurvError
from histosurv.survival.cox import fit_cox
from histosurv.survival.cut_points import search_cuts
from histosurv.survival.lasso import lasso_path
from histosurv.survival.outcomes import Outcomes

pytestmark = pytest.mark.usefixtures("quiet_lifelines")


@pytest.fixture(scope="module")
def table(simulate):
    """Times are tied with each other and with entries. A fifth enter at the origin."""
    table = simulate(300, 2, [0.7]).assign(time=lambda t: np.ceil(t["time"] / 20) * 20)
    table["entry"] = np.random.default_rng(0).integers(-10, 40, 300).clip(0) * 20.0
    return table[table["time"] > table["entry"]].reset_index(drop=True)


@pytest.fixture(scope="module")
def analysis(run, table):
    return run(table, clinical={"entry": "entry"}, markers="f_0", covariates="age")


def outcomes_of(table):
    return Outcomes(table["time"].to_numpy(), table["event"].to_numpy(bool), entry=table["entry"].to_numpy())


@pytest.mark.parametrize("order", ["entry,time", "time,entry"])
@pytest.mark.parametrize("late", [1, 0.05])
def test_entry_given_as_a_time_is_refused(table, tmp_path, order, late):
    table.assign(entry=(table["entry"] + 1) * (table.index < late * len(table))).to_csv(
        tmp_path / "t.csv", index=False
    )
    with pytest.raises(HistosurvError, match="--entry COL"):
        survival([tmp_path / "t.csv"], tmp_path / "out", time=[order], event="event")


def test_time_counted_from_entry_is_refused_and_slips_are_counted(run, table):
    with pytest.raises(HistosurvError, match="leave before they enter"):
        run(table.assign(time=table["time"] - table["entry"]), clinical={"entry": "entry"})
    table = table.copy()
    table.loc[:2, ["entry", "time"]] = [[np.nan, 50], [50, 50], [0, 0]]
    ids = table["patient_id"]
    left_out = run(table, clinical={"entry": "entry"}).summary["left_out"]
    assert left_out == {"no entry time": [ids[0]], "follow-up ends by entry": [ids[1]]}


def test_curves_and_cox_equal_lifelines(analysis, table):
    curve = KaplanMeierFitter().fit(table["time"], table["event"], entry=table["entry"])
    found = analysis.rows("survival_at", curve="c1")
    days = found["horizon_years"] * 365.25
    np.testing.assert_allclose(found["survival"], curve.predict(days))
    np.testing.assert_allclose(found[["low", "high"]], curve.confidence_interval_.asof(days.tolist()))
    assert found["at_risk"].tolist() == [((table["entry"] < d) & (table["time"] >= d)).sum() for d in days]
    expected = CoxPHFitter().fit(
        table[["time", "event", "entry", "age", "f_0"]], "time", "event", entry_col="entry"
    )
    assert analysis.row("markers")["adjusted_p"] == pytest.approx(expected.summary.loc["f_0", "p"], rel=1e-3)
    fit = fit_cox(table[["age", "f_0"]].to_numpy(), outcomes_of(table))
    np.testing.assert_allclose(fit.coef, expected.params_, atol=1e-4)
    np.testing.assert_allclose(fit.covariance, expected.variance_matrix_, rtol=1e-3)


def test_log_rank_c_and_predictions_use_the_risk_sets(analysis, table):
    time, entry, event = (table[name].to_numpy() for name in ("time", "entry", "event"))
    predicted = analysis.rows("predictions", model="signature")
    risk, high = predicted["risk"].to_numpy(), (table["f_0"] > table["f_0"].median()).to_numpy()
    excess = variance = hazard = 0
    for day in np.unique(time[event == 1]):
        present, died = (entry < day) & (time >= day), (time == day) & (event == 1)
        n, d, share = present.sum(), died.sum(), high[present].mean()
        excess += high[died].sum() - d * share
        variance += d * share * (1 - share) * (n - d) / max(n - 1, 1)
        hazard += d / np.exp(risk[present]).sum() * (day <= 365.25)
    assert analysis.row("curves", kind="median")["chi2"] == pytest.approx(excess**2 / variance)
    np.testing.assert_allclose(predicted["survival_1y"], np.exp(-hazard * np.exp(risk)))
    outlived = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = (event[:, None] == 1) & outlived & (entry < time[:, None])
    assert analysis.c("signature", "apparent")["value"] == pytest.approx((risk[:, None] > risk)[pairs].mean())


def test_what_cannot_allow_for_entry_is_withheld(analysis):
    assert set(analysis["performance"]["metric"]) == {"harrell_c"}
    assert analysis["calibration"].empty
    assert analysis["proportional_hazards"].empty
    assert sum("entry" in reason for reason in analysis.declined.values()) == 2


def test_the_lasso_ends_at_the_cox_fit_and_late_entry_is_no_cut(table):
    table = table.assign(time=table["time"] - table.index / 1000)  # without ties, Breslow's is Efron's
    x, outcomes = table[["f_0", "f_1"]].to_numpy(), outcomes_of(table)
    path = lasso_path(x, outcomes, np.array([0.1, 1e-7]))
    np.testing.assert_allclose(path[:, -1], fit_cox(x, outcomes).coef, atol=1e-4)
    marker = {"m": table["entry"].to_numpy()}
    ignoring = Outcomes(outcomes.time, outcomes.event)
    assert (
        search_cuts(marker, ignoring, 9999, 0)["m"].p < 0.05 < search_cuts(marker, outcomes, 9999, 0)["m"].p
    )
