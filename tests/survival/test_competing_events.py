"""A patient who died of another cause can no longer have the event."""

import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from report.reading import page_text, printed_table
from sksurv.nonparametric import cumulative_incidence_competing_risks

from histosurv.errors import HistosurvError
from histosurv.report.endpoint import write_endpoint_report
from histosurv.survival.cumulative_incidence import cumulative_incidence
from histosurv.survival.outcomes import Outcomes


@pytest.fixture(scope="module")
def table(simulate):
    table = simulate(200, 1, [0.6])
    return table.assign(event=table["event"] * (1 + table.index % 2), time=table["time"] + table.index / 1000)


@pytest.fixture(scope="module")
def analysis(run, table):
    return run(table, clinical={"competing_values": 2}, markers="f_0")


def test_risks_equal_scikit_survivals(analysis, table):
    high = table[table["f_0"] > table["f_0"].median()]
    for group, own in {"all": table, "high": high}.items():
        times, risks = cumulative_incidence_competing_risks(own["event"].to_numpy(), own["time"].to_numpy())
        found = analysis.rows("cumulative_incidence", group=group).head(3)
        at = np.searchsorted(times, found["horizon_years"] * 365.25) - 1
        np.testing.assert_allclose(found["risk"], risks[1, at])
    assert analysis.summary["competing_events"] == (table["event"] == 2).sum()
    followed = KaplanMeierFitter().fit(table["time"], table["event"] == 0).median_survival_time_
    assert analysis.summary["median_follow_up_years"] == pytest.approx(followed / 365.25)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("late", [False, True])
def test_limits_and_delayed_entry_equal_lifelines(table, late):
    time, kind = table["time"].to_numpy(), table["event"].to_numpy()
    entry = np.floor(time * (table.index.to_numpy() % 3) / 4) if late else None
    expected = AalenJohansenFitter().fit(time, kind, 1, entry=entry)
    found = cumulative_incidence(Outcomes(time, kind == 1, None, entry, kind == 2)).at(1000)
    assert found["risk"] == pytest.approx(expected.predict(1000))
    assert [found["low"], found["high"]] == pytest.approx(sorted(expected.confidence_interval_.asof(1000)))


def test_hazards_are_cause_specific_and_no_probability_ignores_the_other_event(run, analysis, table):
    censoring = run(table, clinical={"event_values": 1, "censored_values": [0, 2]}, markers="f_0")
    pd.testing.assert_frame_equal(analysis["cox"], censoring["cox"])
    assert any("`competing_values`" in warning for warning in censoring.summary["warnings"])
    assert analysis["survival_at"].empty
    assert analysis["kaplan_meier"]["survival"].isna().all()
    assert analysis["predictions"].filter(like="survival").isna().all(axis=None)
    assert set(analysis["performance"]["metric"]) == {"harrell_c"}
    assert "competing events" in analysis.declined["nomogram"]


def test_a_third_value_is_asked_about(run, table):
    for clinical in ({}, {"event_values": 1}, {"competing_values": 3}):
        with pytest.raises(HistosurvError, match="`competing_values`"):
            run(table, clinical=clinical)


def test_the_report_prints_the_incidence(analysis):
    write_endpoint_report(analysis.folder)
    risk = analysis.row("cumulative_incidence", group="all", horizon_years=5)["risk"]
    printed = printed_table(analysis.folder / "tables/survival.csv")["At 5 years (%)"].item()
    assert printed.startswith(f"{100 * risk:.0f} (")
    text = page_text(analysis.folder / "report.html")
    assert "Cumulative incidence of all patients" in text
    assert "Kaplan–Meier estimate" not in text
