import json
import re

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from report import made_up
from report.reading import page_text, printed_table, svg_labels

from histosurv.report.chapters import covariates, markers, methods, models, summary
from histosurv.report.endpoint import write_endpoint_report
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.plots.nomogram import nomogram


@pytest.fixture(scope="module")
def overall(project):
    return project / "survival/overall"


def summary_of(folder):
    bullets = summary.chapter(None, [EndpointFiles(folder)]).blocks[1]
    return " ".join(" ".join(f"{lead} {rest}" for lead, rest in bullets.items).split())


@pytest.mark.usefixtures("quiet_lifelines")
def test_the_summary_gives_the_hazard_ratio_that_lifelines_finds(overall):
    table = made_up.patient_table()
    fit = CoxPHFitter().fit(
        table[["days", "died"]].assign(x=np.log2(table["til_density"] + 1)), "days", "died"
    )
    hr, low, high = np.exp([fit.params_["x"], *fit.confidence_intervals_.loc["x"]])
    expected = f"lower risk of the event: hazard ratio {hr:.2f} ({low:.2f}–{high:.2f}) per doubling"
    assert expected in page_text(overall / "report.html")


def test_the_summary_leads_with_the_out_of_sample_c(overall):
    rows = pd.read_csv(overall / "performance.csv").query("model == 'combined' and metric == 'harrell_c'")
    c = rows.set_index("cohort")["value"]
    pattern = (
        rf"cross-validated.*C-index of {c['cross_validated']:.2f} .*apparent C.* is {c['apparent']:.2f}\."
    )
    assert re.search(pattern, summary_of(overall))


def test_groups_carry_their_own_survival_and_numbers_at_risk(overall):
    table = made_up.patient_table()
    printed = printed_table(overall / "tables/marker-1-til-density-survival.csv")
    labels = svg_labels(overall / "figures/marker-1-til-density-curves-1.svg")
    for name, group in table.groupby(
        np.where(table["til_density"] > table["til_density"].median(), "high", "low")
    ):
        survival = KaplanMeierFitter().fit(group["days"], group["died"]).predict(3 * 365.25)
        row = printed[printed["Group"].str.startswith(name)].iloc[0]
        assert row["At 3 years (%)"].startswith(f"{100 * survival:.0f} (")
        line = next(y for text, _, y in labels if text == name)
        at_risk = [int(text) for text, _, y in labels if y == line and text.isdigit()]
        assert at_risk[:4] == [(group["days"] >= years * 365.25).sum() for years in range(4)]


def test_a_ruler_on_the_nomogram_gives_the_models_prediction(overall):
    labels = svg_labels(overall / "figures/nomogram.svg")
    titles = {text: y for text, x, y in labels if x < 10}

    def ruler(title):
        return [
            (t, x) for t, x, y in labels if x > 10 and min(titles, key=lambda k: abs(titles[k] - y)) == title
        ]

    def read(value, title, scale=float, backwards=False):
        pairs = np.array([(scale(float(text)), x) for text, x in ruler(title)])
        given, wanted = pairs.T[::-1] if backwards else pairs.T
        return np.polyval(np.polyfit(given, wanted, 1), value)

    predictions = pd.read_csv(overall / "predictions.csv").query("model == 'combined'")
    for patient in made_up.patient_table().merge(predictions).head(10).itertuples():
        places = [
            read(np.log2(patient.til_density + 1), "til_density", lambda v: np.log2(v + 1)),
            read(patient.age, "age"),
            dict(ruler("stage"))[patient.stage],
        ]
        total = sum(read(x, "Points", backwards=True) for x in places)
        log_hazard = read(
            read(total, "Total points"), "Survival at 3 years", lambda s: np.log(-np.log(s)), True
        )
        assert np.exp(-np.exp(log_hazard)) == pytest.approx(patient.survival_3y, abs=1e-4)


def test_levels_with_the_same_points_all_keep_a_label_of_their_own(overall, tmp_path):
    chart = json.loads((overall / "nomogram.json").read_bytes())
    ticks = [{"label": f"level {i}", "points": 5.0} for i in range(6)]
    chart["axes"] = [{"variable": "site", "kind": "levels", "max_points": 5.0, "ticks": ticks}]
    figure = FigureFolder(tmp_path).add("nomogram", "", nomogram, chart)
    heights = sorted(y for text, _, y in svg_labels(figure.svg) if text.startswith("level"))
    assert len(heights) == 6
    assert np.diff(heights).min() > 6.5


def test_too_few_events_give_a_report_with_the_reason(tmp_path):
    folder = made_up.analyse(made_up.patient_table(12), tmp_path / "few", markers=["til_density"])
    write_endpoint_report(folder)
    text = page_text(folder / "report.html")
    assert "too few events" in summary_of(folder)
    assert "TRIPOD+AI does not apply" in text
    assert not re.search("simulated|come from Cox models|compared by the log-rank", text)
    remark = printed_table(folder / "tables/remark.csv").set_index("Item")
    assert list(remark.loc["17"])[1:] == ["", "All of it."]


def test_noise_is_not_called_a_finding_and_few_of_many_markers_are_drawn(tmp_path):
    table = made_up.patient_table(effect=0, features=30)
    settings = {"markers": ["f_*"], "max_drawn_markers": 1, "penalty": "1se", "inner_folds": 4}
    folder = made_up.analyse(table, tmp_path / "noise", **settings)
    write_endpoint_report(folder)
    words, text = summary_of(folder), page_text(folder / "report.html")
    assert "0 of 30 have q < 0.05" in words
    assert "went with" not in words
    assert "there is no signature" in words
    assert "It has no interval" in words
    assert "no cross-validated interval" in text
    assert "refitted on those selected" not in text
    assert "drawn for the 1 of 30 markers" in text
    assert "4-fold cross-validation (the strongest within one standard error" in text
    assert len(printed_table(folder / "tables/markers.csv")) == 30
    assert len(list((folder / "figures").glob("marker-*.svg"))) == 2


def test_a_lasso_signature_on_a_split(tmp_path):
    table = made_up.patient_table(features=8)
    settings = {"markers": [], "features": ["til_density", "f_*"], "resampling": "split", "test_share": 0.4}
    folder = made_up.analyse(table, tmp_path / "lasso", **settings)
    write_endpoint_report(folder)
    assert "til_density" in [text for text, _, _ in svg_labels(folder / "figures/lasso.svg")]
    assert "judged on a random 40% of patients" in page_text(folder / "report.html")
    cohorts = printed_table(folder / "tables/performance.csv")["Patients"]
    assert list(cohorts.unique()) == ["“test” split", "apparent"]


def test_an_external_validation_claims_no_fitting(overall, tmp_path):
    table = made_up.patient_table(120).assign(age=lambda t: t["age"] + 20)
    folder = made_up.analyse(table, tmp_path / "new", markers=[], validate=str(overall / "model.json"))
    write_endpoint_report(folder)
    assert "External validation. Out of sample (external), in 120 patients" in summary_of(folder)
    assert "apparent" not in page_text(folder / "report.html").lower()
    assert "cross-validation" not in str(methods.chapter(None, [EndpointFiles(folder)]))
    shift = printed_table(folder / "tables/shift.csv").set_index("Input")
    assert shift.loc["age", "This cohort"] == f"{table['age'].mean():.1f}"


def test_a_marker_that_is_a_covariate_too_is_reported_as_a_marker(tmp_path):
    settings = {"markers": ["age"], "covariates": ["age", "stage"]}
    folder = made_up.analyse(made_up.patient_table(), tmp_path / "both", **settings)
    words = summary_of(folder)
    assert "Adjusted for stage," in words
    assert "the clinical model has a C-index" in words
    assert "Adding the signature" not in words
    assert markers.effect_scale(EndpointFiles(folder), "age").startswith("per SD")


def test_the_methods_claim_no_judging_that_was_declined(tmp_path):
    settings = {"markers": [], "covariates": ["age"], "resampling": "split"}
    folder = made_up.analyse(made_up.patient_table(30), tmp_path / "small", **settings)
    words = str(methods.chapter(None, [EndpointFiles(folder)]))
    assert "The clinical model is a Cox model on age." in words
    assert "Too few events could be held out" in words
    assert "were judged" not in words


def test_each_printed_ratio_has_the_reference_of_its_own_model(tmp_path):
    table = made_up.patient_table()
    table["age"] = table["age"].mask(table["stage"] == "I")
    settings = {"markers": [], "covariates": ["age", "stage"]}
    folder = made_up.analyse(table, tmp_path / "gap", **settings)
    printed = covariates.chapter(EndpointFiles(folder), FigureFolder(tmp_path))[0].blocks[0]
    cells = {column.title: column.cells for column in printed.columns}
    for model, title in {"univariable": "Univariable", "multivariable": "Multivariable"}.items():
        ratios = dict(zip(cells["Term"], cells[f"{title} hazard ratio (95% CI)"], strict=True))
        terms = pd.read_csv(folder / "cox.csv").query(f"model == '{model}' and variable == 'stage'")
        expected = {f"{t.level} vs {t.reference}": f"{t.hr:.2f}" for t in terms.itertuples()}
        assert {name: cell[:4] for name, cell in ratios.items() if " vs " in name and "(" in cell} == expected


def test_the_printed_formula_gives_the_prediction(tmp_path):
    table = made_up.patient_table(features=4)
    settings = {"features": ["til_density", "f_*"], "covariates": ["age", "stage"], "resampling": "split"}
    folder = made_up.analyse(table, tmp_path / "formula", markers=[], **settings)
    sections = models.chapter(EndpointFiles(folder), FigureFolder(tmp_path))[0].blocks
    blocks = next(one for one in sections if getattr(one, "title", "") == "Coefficients").blocks
    terms, constants = (pd.DataFrame({c.title: c.cells for c in one.columns}) for one in blocks[::2])
    terms["Model"] = terms["Model"].replace("", None).ffill()
    for model in ("Signature", "Combined"):
        own = constants.set_index("Model").loc[model]
        risk = -float(own["Centre"])
        for term in terms[terms["Model"] == model].itertuples():
            value = table[term.Variable]
            if " vs " in term.Term:
                value = value == term.Term.split(" vs ")[0]
            elif offset := re.search(r"value \+ ([\d.]+)", term.Term):
                value = np.log2(value + float(offset[1]))
            risk += float(term.Coefficient) * value
        table["signature"] = risk
    expected = table.merge(pd.read_csv(folder / "predictions.csv").query("model == 'combined'"))[
        "survival_3y"
    ]
    np.testing.assert_allclose(np.exp(-float(own["H at 3 years"]) * np.exp(risk)), expected, atol=1e-4)
