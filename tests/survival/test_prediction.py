"""Folds, leakage, the signature, the nomogram and frozen models."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sksurv.metrics import concordance_index_censored

from histosurv.errors import HistosurvError
from histosurv.survival.folds import make_folds, read_folds
from histosurv.survival.frozen import read_frozen
from histosurv.survival.settings import SurvivalSettings


def folds_of(table, **settings):
    return make_folds(
        table.set_index("patient_id"), table["event"].to_numpy(bool), SurvivalSettings(**settings)
    )


def test_each_repeat_holds_everyone_out_once_with_even_events(simulate):
    table = simulate(53)
    events, folds = table.set_index("patient_id")["event"], folds_of(table, repeats=2).folds
    for repeat in (folds[:5], folds[5:]):
        tests = [fold.test["cross_validated"] for fold in repeat]
        assert sorted(one for test in tests for one in test) == table["patient_id"].tolist()
        assert np.ptp([events[test].sum() for test in tests]) <= 1
    assert all(sorted(f.train + f.test["cross_validated"]) == events.index.tolist() for f in folds)
    assert folds[0].train != folds[5].train


@pytest.mark.parametrize(
    ("sites", "resampling"), [(3, "cross_validation"), (9, "cross_validation"), (9, "split")]
)
def test_no_site_is_on_both_sides(simulate, sites, resampling):
    table = simulate(90).assign(site=np.arange(90) % sites)
    site, folds = table.set_index("patient_id")["site"], folds_of(table, site="site", resampling=resampling)
    pairs = [(fold.train, test) for fold in folds.every() for test in fold.test.values()]
    assert len(pairs) == {3: 3, 9: 25 if resampling != "split" else 1}[sites]
    assert all(test and not set(site[train]) & set(site[test]) for train, test in pairs)


def test_a_site_effect_shows_in_the_baseline_and_not_in_the_model(run, simulate):
    table = simulate(240).assign(site=np.arange(240) % 4)
    table["time"] /= 3.0 ** table["site"]
    analysis = run(table.assign(f_0=table["f_0"] + 3 * table["site"]), markers="f_0", site="site")
    assert analysis.c("signature", "apparent")["value"] == pytest.approx(0.5, abs=0.07)
    assert analysis.c("site_only")["value"] > 0.65
    assert analysis.c("signature")["value"] == pytest.approx(0.5, abs=0.07)


def test_a_planted_signature_is_found_among_noise(run, simulate):
    analysis = run(simulate(200, 60, [0.8, -0.7]), features="f_*", covariates="age", repeats=3)
    assert analysis["selection"].head(2)[["feature", "frequency"]].to_numpy().tolist() == [
        ["f_0", 1],
        ["f_1", 1],
    ]
    assert 0.65 < analysis.c("signature")["value"] < analysis.c("signature", "apparent")["value"]
    assert analysis.row("gain", model="combined", cohort="cross_validated", metric="harrell_c")["low"] > 0
    assert analysis["cox"].query("model in ['signature', 'combined']")["p"].isna().all()
    assert analysis.rows("curves", kind="risk")["p"].isna().all()
    assert analysis["markers"].empty


def test_a_selection_that_was_not_repeated_gets_no_interval_and_says_why(run, simulate):
    table = simulate(150, 6, [0.9]).assign(site=np.arange(150) % 3)
    analysis = run(table, features="f_*", covariates="age", site="site", repeats=5, horizons_years=2)
    for name in ("performance", "gain", "decision_curves", "calibration_summary"):
        rows = analysis.rows(name, cohort="cross_validated")
        rows = rows[rows.get("metric", rows["model"]) != "observed_expected"]
        chose = rows["model"].isin(["signature", "combined"])
        assert chose.any()
        assert (rows["low"].isna() == chose).all()
    assert analysis.c("signature")["value"] > 0.6
    reason = analysis.declined["cross-validated intervals of the signature and combined models"]
    assert "hold out one fixed set" in reason
    assert "raise" not in reason
    assert any("between sites" in warning for warning in analysis.summary["warnings"])
    split = run(table, features="f_*", resampling="split").c("signature", "test")
    assert split["low"] < split["value"] < split["high"]


def test_a_marker_that_is_a_covariate_too_leaves_the_clinical_model_primary(run, simulate):
    analysis = run(simulate(80, 1, [1]), markers="age", covariates=["age", "f_0"])
    assert [axis["variable"] for axis in analysis.document("nomogram")["axes"]] == ["age", "f_0"]
    assert analysis.summary["models"]["primary"] == "clinical"


def test_a_covariate_of_zeros_and_ones_is_shown_as_two_groups(run, simulate):
    analysis = run(simulate(80).assign(sex=[0, 0, 0, 1] * 20), covariates="sex")
    assert analysis["baseline"]["count"].tolist() == [60, 20]
    assert analysis.row("curves", kind="levels")["variable"] == "sex"
    assert [tick["label"] for tick in analysis.document("nomogram")["axes"][0]["ticks"]] == ["0", "1"]


def test_messages_spell_horizons_cohorts_and_counts_as_prose(run, simulate):
    table = simulate(80).assign(time=lambda t: t["time"] + 400)
    table.loc[0, ["time", "event"]] = 100, 1
    reason = run(table, covariates="age").declined["performance at 1 year (cross-validated)"]
    assert "1 event by then and 79 patients" in reason


def test_noise_gives_no_signature(run, simulate):
    analysis = run(simulate(100, 40, seed=3), features="f_*", penalty="1se")
    assert analysis.summary["models"]["signature"]["selected"] == []
    assert analysis.c("signature")["value"] == pytest.approx(0.5, abs=0.03)
    assert not (analysis.folder / "nomogram.json").exists()
    with pytest.raises(HistosurvError, match="no signature"):
        read_frozen(analysis.folder / "model.json")


@pytest.fixture(scope="module")
def words(simulate):
    """Histograms, their TF-IDF over the whole cohort, and covariates with gaps."""
    table, random = simulate(150, 1, [1.2]), np.random.default_rng(0)
    counts = random.poisson(np.exp(np.outer(table.pop("f_0"), np.linspace(-1, 1, 8)) + np.linspace(-1, 2, 8)))
    shares = pd.DataFrame(counts / counts.sum(1, keepdims=True)).add_prefix("plh_prob_")
    weighted = pd.DataFrame(TfidfTransformer().fit_transform(counts).toarray()).add_prefix("bow_prob_")
    table = table.assign(
        stage=random.choice(["I", "II", "III"], 150), age=table["age"].mask(table.index % 9 == 0)
    )
    return table, pd.concat([table[["patient_id"]], shares, weighted], axis=1), counts


def test_nothing_fitted_depends_on_held_out_patients(run, words):
    table, measures, counts = words
    settings = {
        "features": "bow_*",
        "covariates": ["age", "stage"],
        "screening_p": 0.9,
        "resampling": "split",
    }
    first = run(table, measures, **settings)
    held = table["patient_id"].isin(read_folds(first.folds).final.test["test"])
    assert held.mean() == pytest.approx(0.3, abs=0.01)
    table, measures = table.copy(), measures.copy()
    table.loc[held, ["time", "event", "age", "stage"]] = [5, 1, 99, "I"]
    measures.loc[held, measures.columns[1:]] = measures.iloc[0, 1:].tolist()
    second = run(table, measures, folds=first.folds, **settings)
    assert second.document("model") == first.document("model")
    model = read_frozen(first.folder / "model.json").pipeline
    idf = TfidfTransformer().fit(counts[~held])
    assert list(model.idf["plh_prob"].values()) == pytest.approx(idf.idf_)
    rebuilt = pd.DataFrame(idf.transform(counts).toarray()).add_prefix("bow_prob_")
    predictor = sum(term.coef[0] * rebuilt[term.name] for term in model.models["signature"].terms)
    risks = first.rows("predictions", model="signature")["risk"]
    np.testing.assert_allclose(risks, predictor - predictor[~held].mean(), atol=1e-9)
    histograms = words[1].filter(regex="patient_id|plh_")
    frozen = run(words[0], histograms, validate=str(first.folder / "model.json"))
    expected = first["predictions"][first["predictions"]["patient_id"].isin(table["patient_id"][held])]
    pd.testing.assert_frame_equal(frozen["predictions"], expected.reset_index(drop=True))


def test_a_folds_predictions_do_not_depend_on_its_patients_outcomes(run, simulate):
    table, settings = simulate(100, 12, [1]), {"features": "f_*", "covariates": "age"}
    first = run(table, **settings)
    fold = read_folds(first.folds).folds[0]
    table.loc[table["patient_id"].isin(fold.test["cross_validated"]), ["time", "event"]] = [3, 1]
    before, after = first["fold_predictions"], run(table, folds=first.folds, **settings)["fold_predictions"]
    same = (before["risk"] == after["risk"]).groupby(before["fold"]).all()
    assert same.index[same].tolist() == [fold.name]


def test_each_fold_uses_its_own_feature_table(run, simulate, tmp_path):
    table, random = simulate(120), np.random.default_rng(1)
    folds = run(table).folds
    # A learner that memorises: it knows the outcome of its training patients and nothing of the others.
    for fold in read_folds(folds).every():
        memory = np.where(table["patient_id"].isin(fold.train), -np.log(table["time"]), -6)
        own = table[["patient_id"]].assign(plh_memory=memory + random.normal(0, 0.3, 120))
        own.to_parquet(tmp_path / f"{fold.name}.parquet")
    analysis = run(table, folds=folds, fold_features=tmp_path, features="plh_*")
    assert analysis.c("signature", "apparent")["value"] > 0.85
    assert analysis.c("signature")["value"] == pytest.approx(0.5, abs=0.08)
    assert analysis["cox"]["p"].isna().all()
    with pytest.raises(HistosurvError, match="learned from these patients' outcomes"):
        run(table, folds=folds, fold_features=tmp_path, markers="plh_memory")
    (tmp_path / "repeat1_fold2.parquet").unlink()
    with pytest.raises(HistosurvError, match="one table for each fold"):
        run(table, folds=folds, fold_features=tmp_path)


def test_the_users_own_split(run, simulate):
    table = simulate(200, 1, [1]).assign(
        part=["Train"] * 110 + ["validation"] * 5 + ["test"] * 83 + [None] * 2
    )
    analysis = run(table, markers="f_0", split_column="part")
    test = table[table["part"] == "test"]
    expected = concordance_index_censored(test["event"] == 1, test["time"], test["f_0"])[0]
    assert analysis.c("signature", "test")["value"] == pytest.approx(expected)
    assert analysis.document("model")["patients"] == 110
    assert "too few events" in analysis.declined["performance (“validation” split)"]
    assert analysis.summary["left_out"] == {"no value for part": ["P198", "P199"]}
    assert analysis.row("curves", kind="risk", cohort="test")["p"] < 0.01
    with pytest.raises(HistosurvError, match="must hold `train`"):
        run(table.assign(part=table.index % 2), split_column="part")


def test_a_horizon_beyond_follow_up_is_empty_with_a_reason(run, simulate):
    analysis = run(simulate(80), covariates="age", horizons_years=[2, 30])
    assert analysis["predictions"]["survival_30y"].isna().all()
    assert set(analysis["performance"]["horizon_years"].dropna()) == {2}
    assert "followed that long" in analysis.declined["prediction at 30 years"]


ORIGIN = {"models": {"cells": "abc"}, "til": {"margin_um": 250, "min_focus_mm2": 0.05}}


@pytest.fixture(scope="module")
def cohorts(gbsg2):
    measures = gbsg2[["patient_id"]].assign(til_density=gbsg2["progrec"])
    return gbsg2[::2], gbsg2[1::2], measures


@pytest.fixture(scope="module")
def developed(run, cohorts):
    clinical = {"merge_levels": {"tgrade": {"low": ["I", "II"]}}}
    return run(cohorts[0], cohorts[2], clinical, ORIGIN, covariates=["pnodes", "tgrade"])


def test_the_nomogram_read_with_a_ruler_gives_the_models_probabilities(developed, cohorts):
    drawing, table = developed.document("nomogram"), cohorts[0].merge(cohorts[2])
    density, nodes, grade = drawing["axes"]
    total = density["intercept"] + density["slope"] * np.log2(table["til_density"] + density["log2_offset"])
    total += nodes["intercept"] + nodes["slope"] * table["pnodes"]
    total += (
        table["tgrade"].replace(["I", "II"], "low").map({t["label"]: t["points"] for t in grade["ticks"]})
    )
    expected, scale = developed.rows("predictions", model="combined"), drawing["scales"][1]
    np.testing.assert_allclose(total, expected["total_points"], atol=1e-9)
    survival = np.exp(-scale["cumulative_hazard"] * np.exp(drawing["risk_per_point"] * total))
    np.testing.assert_allclose(survival, expected["survival_3y"])
    labels, points = np.array([(float(tick["label"]), tick["points"]) for tick in scale["ticks"]]).T
    on_scale = total.between(points[0], points[-1])
    np.testing.assert_allclose(np.interp(total, points, labels)[on_scale], survival[on_scale], atol=0.01)
    for tick in density["ticks"]:
        assert tick["points"] == pytest.approx(
            density["intercept"] + density["slope"] * np.log2(float(tick["label"]) + 1)
        )


def test_validation_refits_nothing(run, developed, cohorts):
    _, new, measures = cohorts
    frozen = {"validate": str(developed.folder / "model.json"), "origin": ORIGIN}
    analysis = run(new.assign(pnodes=new["pnodes"] + 5, tgrade=new["tgrade"].str.lower()), measures, **frozen)
    assert analysis.document("model") == developed.document("model")
    coef = developed.rows("cox", model="combined")["coef"].to_numpy()
    risk = np.column_stack([np.log2(new["progrec"] + 1), new["pnodes"], new["tgrade"] != "III"]) @ coef
    expected = concordance_index_censored(new["event"] == 1, new["time"], risk)[0]
    assert analysis.c("combined", "external")["value"] == pytest.approx(expected)
    assert set(analysis["performance"]["cohort"]) == {"external"}
    old = cohorts[0]["pnodes"]
    shift = analysis.row("shift", variable="pnodes")["shift"]
    assert shift == pytest.approx((new["pnodes"].mean() + 5 - old.mean()) / old.std(ddof=0))
    assert analysis.row("calibration_summary", model="combined", horizon_years=3)["value"] < 1


def test_validation_leaves_out_the_models_own_patients(run, developed, cohorts):
    old, new, measures = cohorts
    frozen = {"validate": str(developed.folder / "model.json"), "origin": ORIGIN}
    followed_up = old.head(30).assign(time=old["time"] + 200)
    summary = run(pd.concat([new, followed_up]), measures, **frozen).summary
    assert summary["left_out"]["the model learned from them"] == followed_up["patient_id"].tolist()
    assert summary["models"]["cohorts"]["external"]["patients"] == len(new)
    numbered_alike = [one.assign(patient_id=old["patient_id"].to_numpy()) for one in (new, measures[1::2])]
    assert run(*numbered_alike, **frozen).summary["patients"] == len(new)
    with pytest.raises(HistosurvError, match="no external validation"):
        run(*(one.assign(patient_id="x" + one["patient_id"]) for one in (old, measures)), **frozen)


def test_validation_refuses_other_settings_and_unseen_levels(run, developed, cohorts):
    _, new, measures = cohorts
    model = str(developed.folder / "model.json")
    with pytest.raises(HistosurvError, match=r'models\.cells was "abc" and is "new"'):
        run(new, measures, origin=ORIGIN | {"models": {"cells": "new"}}, validate=model)
    with pytest.raises(HistosurvError, match="never saw: `IV`"):
        run(new.replace({"tgrade": {"III": "IV"}}), measures, origin=ORIGIN, validate=model)
    with pytest.raises(HistosurvError, match="negative"):
        run(new, measures.assign(til_density=-1.0), origin=ORIGIN, validate=model)


@pytest.mark.parametrize("effect", [0, 1.5])
def test_risk_groups_are_drawn_only_if_c_is_above_chance(run, simulate, effect):
    analysis = run(simulate(37, 1, [effect]), markers="f_0", horizons_years=2)
    assert (analysis.c("signature")["low"] > 0.5) == bool(effect)
    assert len(analysis.rows("curves", kind="risk")) == (2 if effect else 0)
    assert ("risk groups of the signature model (cross-validated)" in analysis.declined) != bool(effect)
