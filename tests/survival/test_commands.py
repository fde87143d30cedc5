"""`histosurv survival` and `histosurv predict`, as a user runs them."""

import io
import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from histosurv.commands.survival import predict, survival
from histosurv.errors import HistosurvError
from histosurv.survival.frozen import read_frozen

OUTCOME = ["--id", "patient_id", "--time", "time", "--event", "event"]
app = typer.Typer()
app.command()(survival)
app.command()(predict)


def call(*arguments):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def analyse(*options):
    return call("survival", "t.csv", "--out", "out", *OUTCOME, "--set", "repeats=1", *options)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def table(tmp_path, monkeypatch, simulate):
    monkeypatch.chdir(tmp_path)
    table = simulate(70, 1, [1]).assign(grade=lambda t: t.index % 3 + 1)
    table.to_csv("t.csv", index=False)
    return table


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of the time, and has its own tests."""
    monkeypatch.setattr(
        "histosurv.report.endpoint.write_endpoint_report", lambda f: (f / "report.html").touch()
    )


def test_a_table_becomes_a_report(table):
    printed = analyse("--markers", "f_0", "--covariates", "age", "--horizons", "2")
    assert f"overall: 70 patients, {table['event'].sum()} events" in printed
    assert "f_0" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_setting_that_a_message_names_can_be_given(table, undrawn):
    with pytest.raises(HistosurvError, match=r"(?s)column_types: \{grade: categorical\}.*--set"):
        analyse("--covariates", "grade")
    Path("c.yaml").write_text(
        "shards: 2\nclinical: {reference_levels: {grade: 3}}\nsurvival: {covariates: grade}"
    )
    for options, levels in [
        (["--covariates", "grade", "--set", "column_types={grade: categorical}"], [2, 3]),
        (["--covariates", "grade", "--set", "clinical.column_types.grade=categorical"], [2, 3]),
        (["--config", "c.yaml"], [1, 2]),
    ]:
        analyse(*options)
        assert pd.read_csv("out/cox.csv").query("model == 'multivariable'")["level"].tolist() == levels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "repeat=2"], "did you mean `repeats`"),
        (["--set", "repeats"], "KEY=VALUE"),
        (["--set", "markers=*_0"], "in quotes"),
        (["--time-unit", "hours"], "time_unit"),
        (["--horizons", "0"], "horizons_years"),
        (["--config", "absent.yaml"], "no file"),
        (["--config", "typo.yaml"], "did you mean `survival`"),
        (["--markers", "f0"], "f_0"),
        (["--out", "t.csv"], "Cannot use"),
        (["--set", "validate=t.csv"], "not a survival model"),
    ],
)
def test_mistakes_are_named(table, options, message):
    Path("typo.yaml").write_text("clinical: {}\nsurvial: {repeats: 2}")
    with pytest.raises(HistosurvError, match=message):
        analyse(*options)


def test_a_rerun_replaces_all_of_its_own_files_and_none_of_the_users(table, undrawn):
    analyse("--markers", "f_0")
    Path("out/notes.txt").write_text("mine")
    analyse("--set", "endpoints.again={time: time, event: event}")
    visible = sorted(path.name for path in Path("out").glob("[!.]*"))
    assert visible == ["again", "notes.txt", "overall"]
    analyse()
    assert not Path("out/again").exists()
    assert not Path("out/model.json").exists()
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["cox.csv", "model.json"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_file_of_the_users_under_one_of_our_names_stops_the_run(table, undrawn, name, edited):
    Path("out").mkdir()
    if edited:
        analyse("--covariates", "age")
    Path("out", name).write_text("mine")
    before = contents("out")
    with pytest.raises(HistosurvError, match=f"{name}.*Nothing was replaced"):
        analyse("--markers", "f_0")
    assert {path: data for path, data in contents("out").items() if path in before} == before
    assert Path("out/summary.json").exists() == edited


def test_a_failed_run_leaves_the_earlier_results_whole(table, undrawn, monkeypatch):
    analyse("--covariates", "age")
    before = contents("out")
    monkeypatch.setattr("histosurv.report.endpoint.write_endpoint_report", lambda folder: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        analyse("--markers", "f_0")
    assert contents("out") == before


def test_predict_repeats_the_analysis_and_says_what_it_filled_in(table, undrawn):
    analyse("--markers", "f_0", "--covariates", "age,grade", "--set", "column_types.grade=categorical")
    new = table.head(4).drop(columns=["time", "event"]).assign(patient_id=["P000", "b", "c", "=d"])
    new.loc[1, "age"], new.loc[2, "f_0"], new.loc[3, "age"] = None, None, 150
    new.to_csv("new.csv", index=False)
    found = pd.read_csv(io.StringIO(call("predict", "out/model.json", "new.csv")))
    pd.testing.assert_series_equal(found.iloc[0], pd.read_csv("out/predictions.csv").iloc[0])
    assert found.loc[1, "imputed"] == "age"
    assert found.loc[2, ["risk", "risk_group", "survival_3y"]].isna().all()
    assert (found.loc[3, "patient_id"], found.loc[3, "note"][:17]) == ("'=d", "outside the range")
    call("predict", "out/model.json", "new.csv", "--out", "p.csv")
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), found)
    for out in ("new.csv", "out"):
        with pytest.raises(HistosurvError, match="left as it is"):
            call("predict", "out/model.json", "new.csv", "--out", out)


def test_a_model_of_the_old_til_score_is_not_applied_to_the_new(table, undrawn):
    table.rename(columns={"f_0": "til_score"}).to_csv("t.csv", index=False)
    analyse("--markers", "til_score")
    stored = json.loads(Path("out/model.json").read_text())
    del stored["til_scale"]
    Path("old.json").write_text(json.dumps(stored))
    assert call("predict", "old.json", "t.csv") == call("predict", "out/model.json", "t.csv")
    table.assign(til_score=50, til_area_percent=table["f_0"]).to_csv("new.csv", index=False)
    call("predict", "out/model.json", "new.csv")
    for more in ([], [*OUTCOME, "--out", "external"]):
        with pytest.raises(HistosurvError, match="`til_area_percent` is renamed to `til_score`"):
            call("predict", "old.json", "new.csv", *more)
    with pytest.raises(HistosurvError, match="fit it anew"):
        read_frozen(Path("old.json")).check_origin({"models": {}})


def test_predict_with_outcomes_validates_and_spares_the_model(table, undrawn, simulate):
    analyse("--markers", "f_0", "--horizons", "2")
    simulate(90, 1, [1], seed=5).to_csv("new.csv", index=False)
    call("predict", "out/model.json", "new.csv", *OUTCOME, "--out", "external")
    models = json.loads(Path("external/summary.json").read_text())["models"]
    assert (models["cohorts"]["external"]["patients"], models["horizons_years"]) == (90, [2])
    with pytest.raises(HistosurvError, match="this run's input"):
        call("predict", "out/model.json", "new.csv", *OUTCOME, "--out", "out")
    Path("later.json").write_text(Path("out/model.json").read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(HistosurvError, match="format"):
        call("predict", "later.json", "new.csv")


def test_the_option_that_a_refusal_offers_settles_it(table, undrawn):
    name = "Grade (1=low, 3=high)"
    table.rename(columns={"grade": name}).to_csv("t.csv", index=False)
    with pytest.raises(HistosurvError, match="may be codes") as refusal:
        analyse("--covariates", f"age,{name}")
    offered = shlex.split(str(refusal.value).rpartition("On the command line:")[2])
    analyse("--covariates", f"age,{name}", *offered)
    terms = pd.read_csv("out/cox.csv").query("model == 'multivariable'")
    assert terms["variable"].tolist() == ["age", name, name]


def test_two_time_columns_are_listed_like_any_others(table, undrawn):
    table.assign(death=table["time"].where(table["event"] == 1)).to_csv("t.csv", index=False)
    printed = call("survival", "t.csv", "--out", "out", "--time", "death,time", "--event", "event")
    assert f"70 patients, {table['event'].sum()} events" in printed


def test_a_setting_keeps_its_leading_zeros(table, undrawn):
    table.assign(centre=["010"] * 30 + ["8"] * 40).to_csv("t.csv", index=False)
    assert "overall: 30 patients" in analyse("--set", "filter.centre=010")


def test_one_model_needs_only_its_own_columns(table, undrawn):
    analyse("--markers", "f_0", "--covariates", "age")
    expected = pd.read_csv("out/predictions.csv")
    for model, column in {"signature": "f_0", "clinical": "age"}.items():
        table[["patient_id", column]].to_csv("new.csv", index=False)
        found = pd.read_csv(io.StringIO(call("predict", "out/model.json", "new.csv", "--model", model)))
        pd.testing.assert_frame_equal(found, expected[expected["model"] == model].reset_index(drop=True))


def test_a_model_is_not_validated_on_another_outcome_or_its_own_patients(table, undrawn, simulate):
    for name, cohort in {"t.csv": table, "new.csv": simulate(90, 1, [1], seed=5)}.items():
        cohort.assign(PFI=cohort["event"], OS=cohort["event"], relapsed=cohort["event"]).to_csv(
            name, index=False
        )
    analyse("--markers", "f_0", "--event", "PFI")
    validate = ["predict", "out/model.json", "--out", "external", "--time", "time", "--event"]
    with pytest.raises(HistosurvError, match="predicts progression or relapse, but this outcome is death"):
        call(*validate, "OS", "new.csv")
    with pytest.raises(HistosurvError, match="learned from all of these"):
        call(*validate, "PFI", "t.csv")
    assert "overall: 90 patients" in call(*validate, "relapsed", "new.csv")
