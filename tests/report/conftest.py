import shutil

import pytest
from report import made_up

from histosurv.report.cohort import write_report
from histosurv.report.endpoint import write_endpoint_report


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """The results of a simulated project with one endpoint, and both of its reports."""
    slides = made_up.slide_table(12)
    slides.loc[[1, 2, 3], "til_score":"til_score_high"] = None
    slides.loc[1, ["status", "reason"]] = "failed", "no scale: fill the `mpp` column"
    slides.loc[2, ["status", "reason"]] = "unfinished", "the decoder crashed"
    slides.loc[3, "til_note"] = "no tumour found"
    slides.loc[4, "qc_flags"] = "colour stands apart"
    slides.loc[[5, 6], "annotations"] = "drawn.geojson"
    results = made_up.write_results(tmp_path_factory.mktemp("project"), slides, simulated=True)
    folder = made_up.analyse(
        made_up.patient_table(),
        results / "survival" / "overall",
        markers=["til_density"],
        covariates=["age", "stage"],
        subgroups=["stage"],
    )
    write_endpoint_report(folder, simulated=True)
    write_report(results, ["overall"], results / "report")
    return results


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """A project in which every name that a user can choose is markup, a formula or a path."""
    slides = made_up.slide_table(5)
    slides["slide_id"] = ["<script>alert(1)", "=1+1", "a#b?c%20 d", "Präparat {{1}}", "病理"]
    slides["patient_id"] = ["<img src=x onerror=alert(1)>", "@SUM(1)", "007", "NA", "<b>"]
    slides["qc_flags"] = "</td><script>alert(2)</script>"
    results = made_up.write_results(tmp_path_factory.mktemp("hostile"), slides)
    table = made_up.patient_table().rename(columns={"til_density": made_up.MARKER, "stage": "=1+1"})
    table["=1+1"] = table["=1+1"].map(dict(zip(["I", "II", "III"], made_up.LEVELS, strict=True)))
    made_up.analyse(table, results / "survival" / "overall", markers=[made_up.MARKER], covariates=["=1+1"])
    write_report(results, ["overall"], results / "report")
    return results


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a copy of a page, away from its folder. Any error, dialog or request fails the test."""
    page, problems = browser.new_page(), []
    alone = tmp_path / "mailed.html"
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == alone.as_uri() or problems.append(request.url))

    def load(path):
        shutil.copyfile(path, alone)
        page.goto(alone.as_uri())
        return page

    yield load
    page.close()
    assert problems == []
