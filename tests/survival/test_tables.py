"""Patient flow, markers, curves and subgroups, as the stage writes them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter, NelsonAalenFitter
from lifelines.statistics import logrank_test
from scipy import stats
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError
from histosurv.survival.results import COLUMNS
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.stage import check_inputs


def lifelines_cox(table, **options):
    precise = {"precision": 1e-12, "r_precision": 1e-14}
    return CoxPHFitter().fit(table, "time", "event", fit_options=precise, **options).summary


@pytest.fixture(scope="module")
def breast(gbsg2):
    table = gbsg2.rename(columns={"progrec": "pr_density"})
    table.loc[:29, "age"] = np.nan
    table.loc[20:39, "estrec"] = np.nan
    return table


@pytest.fixture(scope="module")
def analysis(run, breast):
    markers, cuts = ["pr_density", "estrec", "tgrade"], {"pr_density": [20, 1e6]}
    return run(
        breast,
        markers=markers,
        covariates=["age", "pnodes"],
        cut_points=cuts,
        subgroups="horTh",
        log2={"estrec": None},
    )


@pytest.mark.usefixtures("quiet_lifelines")
def test_a_density_enters_per_doubling_and_other_markers_per_sd(analysis, breast):
    scaled = breast.assign(
        pr_density=np.log2(breast["pr_density"] + 1), estrec=breast["estrec"] / breast["estrec"].std()
    )
    for marker, per in [("pr_density", "doubling of (value + 1)"), ("estrec", "SD (")]:
        for model, others in [("univariable", []), ("adjusted", ["age", "pnodes"])]:
            cases = scaled[["time", "event", marker, *others]].dropna()
            found = analysis.row("cox", model=model, variable=marker)
            assert found["coef"] == pytest.approx(lifelines_cox(cases).loc[marker, "coef"], abs=1e-5)
            assert (found["n"], found["events"]) == (len(cases), cases["event"].sum())
            assert found["per"].startswith(per)
    assert analysis.rows("cox", model="multivariable")["variable"].tolist() == ["age", "pnodes"]


def test_q_is_benjamini_hochberg_and_the_gain_is_on_the_same_patients(analysis, run, breast):
    markers = analysis["markers"].sort_values("p").set_index("marker")
    np.testing.assert_allclose(
        markers["q"], np.minimum.accumulate((markers["p"] * 3 / [1, 2, 3])[::-1])[::-1]
    )
    same = run(
        breast.dropna(),
        folds=analysis.folds,
        markers="estrec",
        covariates=["age", "pnodes"],
        log2={"estrec": None},
    )
    assert markers.loc["estrec", "c_covariates"] == pytest.approx(same.c("clinical")["value"])
    gain = same.row("gain", model="combined", cohort="cross_validated", metric="harrell_c")
    assert markers.loc["estrec", "c_gain"] == pytest.approx(
        same.c("combined")["value"] - same.c("clinical")["value"]
    )
    assert markers.loc["estrec", "c_gain_low"] == pytest.approx(gain["low"])


@pytest.mark.usefixtures("quiet_lifelines")
def test_curves_equal_lifelines(analysis, breast):
    curve = analysis.row("curves", kind="fixed")
    high, low = breast[breast["pr_density"] > 20], breast[breast["pr_density"] <= 20]
    assert curve["chi2"] == pytest.approx(
        logrank_test(high["time"], low["time"], high["event"], low["event"]).test_statistic
    )
    steps = analysis.rows("kaplan_meier", curve=curve["curve"], group="high")
    expected = KaplanMeierFitter().fit(high["time"], high["event"])
    hazard = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(high["time"], high["event"])
    np.testing.assert_allclose(steps["survival"], expected.survival_function_.iloc[:, 0])
    np.testing.assert_allclose(steps[["low", "high"]], expected.confidence_interval_)
    np.testing.assert_allclose(steps["cumulative_hazard"], hazard.cumulative_hazard_.iloc[:, 0])
    assert (
        steps[["at_risk", "events", "censored"]].to_numpy()
        == expected.event_table[["at_risk", "observed", "censored"]]
    ).all(axis=None)
    at_risk = analysis.rows("at_risk", curve=curve["curve"], group="high")
    assert at_risk["at_risk"].tolist() == [(high["time"] >= 365.25 * y).sum() for y in at_risk["time_years"]]
    follow_up = KaplanMeierFitter().fit(breast["time"], 1 - breast["event"]).median_survival_time_
    assert analysis.summary["median_follow_up_years"] == pytest.approx(follow_up / 365.25, abs=0.01)
    assert "one side" in analysis.declined["fixed cut of `pr_density`"]


def test_a_searched_cut_shows_only_the_corrected_p(analysis):
    best = analysis.row("cut_points", marker="estrec")
    assert analysis.row("curves", kind="best", variable="estrec")["p"] == best["p"] > best["p_uncorrected"]
    assert np.isnan(analysis.row("cox", model="best_split", variable="estrec")["p"])


def test_baseline_compares_the_first_markers_halves(analysis, breast):
    high = breast["pr_density"] > breast["pr_density"].median()
    age = analysis.row("baseline", variable="age", group="all")
    welch = stats.ttest_ind(breast["age"][high].dropna(), breast["age"][~high].dropna(), equal_var=False)
    assert (age["missing"], age["p"]) == (30, pytest.approx(welch.pvalue))
    counts = pd.crosstab(breast["tgrade"], high)
    assert (
        analysis.rows("baseline", variable="tgrade", group="high")["count"].tolist() == counts[True].tolist()
    )
    p = analysis.row("baseline", variable="tgrade", group="all", level="I")["p"]
    assert p == pytest.approx(stats.chi2_contingency(counts).pvalue, abs=0)


@pytest.mark.usefixtures("quiet_lifelines")
def test_the_interaction_is_that_of_a_model_stratified_by_the_subgroup(analysis, breast):
    dose = np.log2(breast["pr_density"] + 1)
    table = breast[["time", "event", "horTh"]].assign(dose=dose, both=dose * (breast["horTh"] == "yes"))
    expected = lifelines_cox(table, strata="horTh")
    found = analysis.row("subgroups", marker="pr_density", subgroup_level="no")
    assert found["hr"] == pytest.approx(expected.loc["dose", "exp(coef)"], abs=1e-5)
    assert found["p_interaction"] == pytest.approx(expected.loc["both", "p"], abs=1e-5)


@pytest.mark.usefixtures("quiet_lifelines")
def test_strata_get_their_own_baseline_and_their_missing_values_count(run, gbsg2):
    table = gbsg2.assign(menostat=gbsg2["menostat"].mask(gbsg2.index < 25))
    found = run(table, covariates="pnodes", strata=["menostat", "horTh"]).row("cox", model="multivariable")
    cases = table[["time", "event", "pnodes", "menostat", "horTh"]].dropna()
    expected = lifelines_cox(cases, strata=["menostat", "horTh"]).loc["pnodes", "coef"]
    assert (found["n"], found["coef"]) == (661, pytest.approx(expected, abs=1e-5))


def test_every_file_and_column_is_documented(analysis):
    page = (Path(__file__).parents[2] / "docs" / "survival-files.md").read_text(encoding="utf-8")
    for name, columns in COLUMNS.items():
        (line,) = re.findall(rf"^\|? ?`{name}\.csv`.*", page, re.MULTILINE)
        assert [column for column in columns.split() if f"`{column}`" not in line] == []
    assert [key for key in [*analysis.summary, *analysis.summary["models"]] if f"`{key}`" not in page] == []


@pytest.fixture(scope="module")
def project(simulate):
    table = simulate(46, 1, [-0.9], seed=1)
    density = 2 ** (10 + table.pop("f_0"))
    measures = table[["patient_id"]].assign(til_density=density, til_score=density * 0.0064, til_note="")
    table.loc[0:2, "time"] = [0, -4, np.nan]
    measures.loc[3, "patient_id"] = "stranger"
    measures.loc[4, ["til_density", "til_score"]] = np.nan
    measures.loc[5, "patient_id"] = "p005"
    return table, measures


def test_a_small_til_cohort_gets_every_analysis_and_everyone_is_counted(run, project):
    analysis = run(*project, covariates="age")
    summary, left_out = analysis.summary, analysis.summary["left_out"]
    assert (summary["patients_without_slide"], left_out["no score from their slides"]) == (1, ["P004"])
    assert summary["slides_without_patient"] == left_out["not in the clinical table"] == ["stranger"]
    assert {"P001", "P002"} <= {one for ids in left_out.values() for one in ids}
    assert (
        summary["patients"] == 46 - sum(map(len, left_out.values())) == analysis["flow"]["remaining"].iloc[-1]
    )
    assert analysis.row("markers", marker="til_density")["hr_high"] < 1
    assert [axis["variable"] for axis in analysis.document("nomogram")["axes"]] == ["til_score", "age"]
    assert analysis.c("combined")["value"] > 0.6


def test_no_scored_patient_is_a_result(run, project):
    table, measures = project
    for unscored in (measures.assign(til_score=None, til_density=np.nan), measures.head(0)):
        analysis = run(table, unscored, covariates="age")
        assert (analysis.summary["patients"], analysis.declined) == (
            0,
            {"all analyses": "no patient is left"},
        )


def test_check_counts_and_refuses_before_any_measure(tmp_path, project):
    table, measures = project
    table.to_csv(tmp_path / "t.csv", index=False)
    clinical = ClinicalSettings(path="t.csv", time="time", event="event")

    def check(ids=measures["patient_id"], **settings):
        return check_inputs(
            clinical, SurvivalSettings(**settings), tmp_path, ids, ["til_score", "til_density"]
        )

    assert "The clinical table also has 1 patient with no slide" in check()
    with pytest.raises(
        HistosurvError, match=r"(?s)til_scor`.*Did you mean 'til_score'.*`time` is the id or part"
    ):
        check(markers="til_scor", covariates="time")
    with pytest.raises(HistosurvError, match="No patient id of the slides"):
        check(["a", "b"])
    with pytest.raises(HistosurvError, match="not among the markers"):
        check(cut_points={"age": 60})


def test_without_markers_a_table_gets_its_til_columns_or_is_told_so(run, simulate):
    table = simulate(40)
    assert run(table.rename(columns={"f_0": "TIL score"})).summary["markers"] == ["til_score"]
    plain = run(table)
    assert plain["curves"]["kind"].tolist() == ["all"]
    assert any("--markers" in note for note in plain.summary["notes"])


@pytest.mark.parametrize(
    ("events", "declined", "warned"), [(14, True, False), (15, False, True), (30, False, False)]
)
def test_events_per_term(run, simulate, events, declined, warned):
    table = simulate(60, 2).assign(event=lambda t: (t.index < events) * 1)
    analysis = run(table, covariates=["age", "f_0", "f_1"])
    assert (
        ("multivariable Cox model" in analysis.declined)
        == ("clinical model" in analysis.declined)
        == declined
    )
    assert any("events a term" in warning for warning in analysis.summary["warnings"]) == warned
    assert len(analysis.rows("cox", model="univariable")) == 3


@pytest.mark.parametrize("events", [0, 8, 12, 30])
@pytest.mark.parametrize("role", ["features", "markers"])
def test_wide_tables_with_degenerate_columns_give_finite_numbers_or_a_cause(run, simulate, events, role):
    table = simulate(60, 206 if role == "features" else 8).assign(event=lambda t: (t.index < events) * 1)
    table = table.assign(f_0=0.1, f_1=table["f_2"], f_3=table["event"], f_4=np.nan)
    analysis = run(table, covariates="age", **{role: "f_*"})
    for name in COLUMNS:
        assert not np.isinf(analysis[name].select_dtypes("number")).any(axis=None)
    cox = analysis["cox"]
    assert (cox["hr"].notna() | cox["note"].notna()).all()
    if events < 10:
        assert f"too few events: {events}" in analysis.declined["prediction models"]
        assert cox.empty
        assert analysis["curves"]["p"].isna().all()
        assert not any("smallest p" in warning for warning in analysis.summary["warnings"])
    else:
        dropped = analysis["selection"].set_index("feature")["dropped"]
        assert dropped[["f_0", "f_2"]].tolist() == ["it does not vary", "it is correlated with `f_1`"]
        assert any("`f_3` separates" in warning for warning in analysis.summary["warnings"])
        assert analysis["predictions"]["survival_1y"].between(0, 1).all()


def test_the_order_of_rows_changes_nothing(run, simulate):
    table = simulate(60, 5, [1])
    first, second = (run(one, markers="f_*", covariates="age") for one in (table, table[::-1]))
    for name in COLUMNS:
        pd.testing.assert_frame_equal(first[name], second[name])


def test_deaths_at_time_zero_count(run, simulate):
    table = simulate(100, 5, [0.8]).assign(time=lambda t: t["time"].clip(lower=400))
    table.loc[:8, ["time", "event"]] = 0, 1
    analysis = run(table, markers="f_*", covariates="age")
    assert (analysis.summary["patients"], analysis.summary["events"]) == (100, table["event"].sum())
    assert analysis.row("survival_at", curve="c1", horizon_years=1)["survival"] == pytest.approx(0.91)
    expected = CoxPHSurvivalAnalysis(ties="efron").fit(
        table[["age"]], Surv.from_dataframe("event", "time", table)
    )
    assert analysis.row("cox", model="multivariable")["coef"] == pytest.approx(expected.coef_[0], abs=1e-6)
    assert analysis["predictions"]["survival_1y"].between(0, 1).all()


def test_a_marker_has_the_same_splits_whether_it_is_drawn_or_not(run, simulate):
    table = simulate(80, 2, [0.8])
    one, both = (run(table, markers="f_*", max_drawn_markers=most) for most in (1, 2))
    assert one.summary["drawn_markers"] == ["f_0"]
    pd.testing.assert_frame_equal(one["cox"], both["cox"])


@pytest.mark.usefixtures("quiet_lifelines")
def test_the_form_follows_the_values_and_not_the_name(run, simulate):
    table = simulate(150, 2, [0.5])
    skewed = np.exp(table["f_0"])
    columns = {
        "cd3": 500 * skewed,
        "share": skewed / 20,
        "density": 100 + table["f_1"],
        "til_score": 9 * skewed,
    }
    analysis = run(table.assign(**columns), markers=list(columns), signature="cox")
    offsets = analysis["markers"].set_index("marker")["log2_offset"].dropna()
    assert offsets.to_dict() == {"cd3": 1, "share": 0.001}
    expected = lifelines_cox(table[["time", "event"]].assign(x=np.log2(500 * skewed + 1)))
    for model in ("univariable", "signature"):
        assert analysis.row("cox", model=model, variable="cd3")["per"] == "doubling of (value + 1)"
    assert analysis.row("markers", marker="cd3")["p"] == pytest.approx(expected.loc["x", "p"], rel=1e-3)


def test_the_flow_starts_from_the_patients_with_slides(run, simulate):
    registry = simulate(300)
    registry.loc[[0, 100, 101], "time"] = np.nan
    analysis = run(registry, registry[["patient_id"]].head(40).assign(til_score=registry["f_0"] + 5))
    assert analysis["flow"].to_numpy().tolist() == [["with slides", 0, 40], ["no follow-up time", 1, 39]]
    assert analysis.summary["events_read"] == registry["event"].head(40).sum()
    assert analysis.summary["patients_without_slide"] == 260
    written = "".join(path.read_text(encoding="utf-8") for path in analysis.folder.iterdir())
    assert not [one for one in registry["patient_id"][40:] if one in written]
