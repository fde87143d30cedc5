"""The page in headless Chromium. `open_page` fails any test whose page errs or asks for another file."""

import io
from urllib.parse import unquote, urljoin, urlparse

import pandas as pd
import pytest
import typer
from report import made_up
from typer.testing import CliRunner

from histosurv.commands.survival import predict


def column(page, index):
    return page.locator(f'[data-name="slides"] tbody tr:visible td:nth-child({index})').all_inner_texts()


@pytest.mark.parametrize("name", ["report/index.html", "survival/overall/report.html"])
def test_every_picture_shows_when_the_page_is_mailed_alone(project, open_page, name):
    page = open_page(project / name)
    widths = page.locator("img").evaluate_all(
        "images => Promise.all(images.map(i => (i.loading = 'eager', i.decode().then(() => i.naturalWidth))))"
    )
    assert len(widths) > 10
    assert min(widths) > 100
    assert page.locator(".banner").is_visible()


def test_sorting_is_by_value_and_leaves_unmeasured_slides_last(project, open_page):
    scores = pd.read_parquet(project / "cohort/slides.parquet").set_index("slide_id")["til_score"]
    rising = list(scores.dropna().sort_values().index)
    page = open_page(project / "report/index.html")
    for expected in (rising, rising[::-1]):
        page.get_by_role("button", name="TIL score").click()
        assert column(page, 1) == [*expected, "S1", "S2", "S3"]
        assert page.locator(".cards figcaption b").all_text_contents() == [*expected, "S3"]
    page.locator('[data-name="slides"] th button').first.click()
    assert column(page, 1) == [f"S{i}" for i in range(12)]


def test_the_filter_and_the_enlarged_picture(project, open_page):
    page = open_page(project / "report/index.html")
    page.get_by_role("searchbox").fill("Stands Apart")
    assert column(page, 1) == ["S4"]
    page.locator(".cards figure:visible button").click()
    assert page.locator("dialog img").get_attribute("alt") == "Overlay of S4"
    assert "Scored stroma" in page.locator("dialog").inner_text()


def test_the_calculator_agrees_with_the_predict_command(project, open_page, tmp_path):
    patients = pd.DataFrame(
        {
            "patient_id": ["a", "b", "c", "d"],
            "til_density": [150, 700.5, 2500, 0],
            "age": [40, 61, 85, 99],
            "stage": ["III", "I", "II", "I"],
        }
    )
    patients.to_csv(tmp_path / "new.csv", index=False)
    app = typer.Typer()
    app.command()(predict)
    result = CliRunner().invoke(
        app, [str(project / "survival/overall/model.json"), str(tmp_path / "new.csv")]
    )
    expected = pd.read_csv(io.StringIO(result.stdout))
    page = open_page(project / "report/index.html")
    form = page.locator(".calculator")
    for patient, answer in zip(patients.itertuples(), expected.itertuples(), strict=True):
        form.get_by_label("til_density").fill(str(patient.til_density))
        form.get_by_role("spinbutton", name="age").fill(str(patient.age))
        form.get_by_role("combobox").select_option(label=patient.stage)
        total, *outputs = form.locator("output").all()
        survival = [answer.survival_1y, answer.survival_3y]
        assert [float(output.get_attribute("title")) for output in outputs] == pytest.approx(
            survival, abs=1e-9
        )
        assert [output.inner_text() for output in outputs] == [f"{value:.1%}" for value in survival]
        assert total.inner_text() == f"{answer.total_points:.1f}"
        assert form.get_by_text("outside the range").is_visible() == (patient.patient_id == "d")


@pytest.mark.parametrize("typed", ["", "-5"])
def test_the_calculator_gives_no_number_for_an_impossible_value(project, open_page, typed):
    form = open_page(project / "report/index.html").locator(".calculator")
    form.get_by_label("til_density").fill(typed)
    assert set(form.locator("output").all_inner_texts()) == {"–"}
    assert form.get_by_text("til_density needs a valid number").is_visible()


def test_users_text_stays_text(hostile, open_page):
    slides = pd.read_parquet(hostile / "cohort/slides.parquet")
    page = open_page(hostile / "report/index.html")
    assert page.locator("script").count() == 1
    assert column(page, 1) == list(slides["slide_id"])
    assert column(page, 2) == list(slides["patient_id"])
    assert sorted(page.locator(".calculator option").all_text_contents()) == sorted(made_up.LEVELS)
    assert page.locator(".calculator output").last.inner_text().endswith("%")
    links = page.locator(".cards a").evaluate_all("links => links.map(a => a.getAttribute('href'))")
    targets = [unquote(urlparse(urljoin((hostile / "report/index.html").as_uri(), a)).path) for a in links]
    assert targets == [str(hostile / "slides" / name / "overlay.jpg") for name in slides["slide_id"]]
