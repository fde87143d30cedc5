import base64
import io
import re
import shutil

import numpy as np
import pandas as pd
import pypdf
import pytest
from PIL import Image
from report import made_up
from report.reading import page_text, pdf_text, printed_table, svg_labels

from histosurv.errors import HistosurvError
from histosurv.jobs.measure import why_not
from histosurv.measures.columns import BY_CORE, RATIOS
from histosurv.report import pictures
from histosurv.report.chapters import markers, methods
from histosurv.report.cohort import write_report
from histosurv.report.cohort_files import read_cohort
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots.canvas import FigureFolder


def report_of(tmp_path, slides, **provenance):
    write_report(made_up.write_results(tmp_path, slides, **provenance), [], tmp_path / "report")
    return tmp_path / "report"


def test_page_and_pdf_both_explain_the_slides_and_the_settings(project):
    for text in (page_text(project / "report/index.html"), pdf_text(project / "report/report.pdf")):
        assert "This cohort is simulated" in text
        assert "10 of 12 slides measured; 1 failed, 1 unfinished and 1 flagged." in text
        assert "S1 P1 failed no scale: fill the “mpp” column" in text
        assert "S2 P2 unfinished the decoder crashed" in text
        assert "S3 P3 no tumour found" in text
        assert "S4 P4 colour stands apart" in text
        assert "closed over gaps of up to 250 µm" in text
        assert "tumour smaller than 0.02 mm² counted as neither tumour nor stroma" in text
        assert "were supplied for 2 of the 10 slides measured" in text
        assert "Artefacts (ink and blur) were" in text
        assert "The weights of “tissue” (CC BY-NC 4.0) are for non-commercial use only." in text
        assert "“cells” (Apache-2.0)" not in text


def test_the_methods_do_not_speak_of_annotations_that_no_slide_had(hostile):
    assert "annotation" not in str(methods.chapter(read_cohort(hostile), [])).lower()


def test_every_pdf_page_says_simulated_and_every_figure_is_on_one(project):
    pages = pypdf.PdfReader(project / "report/report.pdf").pages
    assert all("SIMULATED DATA" in page.extract_text() for page in pages)
    placed = [name for page in pages for name in page["/Resources"].get("/XObject", []) if "Figure" in name]
    assert len(placed) == len(list((project / "report/figures").rglob("*.svg")))


def test_every_table_of_the_page_is_a_csv_file_and_unmeasured_is_empty(project):
    page = (project / "report/index.html").read_text(encoding="utf-8")
    names = re.findall(r'<table data-name="([^"]+)"', page)
    assert sorted(names) == sorted(path.stem for path in (project / "report/tables").rglob("*.csv"))
    slides = printed_table(project / "report/tables/slides.csv").set_index("Slide")
    assert slides.loc["S3", "TIL score, % (interval)"] == ""


def test_the_checklist_points_to_the_tables_that_exist(project):
    remark = printed_table(project / "report/tables/remark.csv").set_index("Item")
    assert list(remark.index) == [str(item) for item in range(1, 21)]
    assert len(printed_table(project / "report/tables/tripod-ai.csv")) == 27
    label = re.search(r"The flow \((Table \d+)\)", remark.loc["12", "This report gives"])[1]
    assert f"{label}. Patient flow." in page_text(project / "report/index.html")
    assert list(remark.loc["3"])[1:] == ["", "All of it."]


def test_without_a_clinical_table_the_report_ends_at_the_measures_and_repeats_exactly(tmp_path):
    first, second = (report_of(tmp_path / name, made_up.slide_table(6)) for name in ("a", "b"))
    text = page_text(first / "index.html")
    assert "Stromal TIL score (%)" in text
    assert not re.search("Kaplan|REMARK|is simulated", text)
    files = [path.relative_to(first) for path in first.rglob("*.*")]
    assert {path.suffix for path in files} == {".html", ".pdf", ".svg", ".csv"}
    assert [path for path in files if (first / path).read_bytes() != (second / path).read_bytes()] == []


def test_a_cohort_in_which_every_slide_failed(tmp_path):
    slides = made_up.slide_table(3)
    slides[slides.columns[3:]] = None
    text = page_text(report_of(tmp_path, slides.assign(status="failed", reason="x " * 9000)) / "index.html")
    assert "0 of 3 slides measured; 3 failed." in text
    assert "No patient has a measure." in text


def test_a_failed_slides_note_is_its_reason_alone(tmp_path):
    slides = made_up.slide_table(3)
    slides.loc[1, ["status", "reason", "til_note"]] = "failed", "No scale.", "the slide could not be measured"
    text = page_text(report_of(tmp_path, slides) / "index.html")
    assert "No scale." in text
    assert "No scale.;" not in text


def test_a_licence_that_does_not_say_is_not_called_free(tmp_path):
    card = made_up.PROVENANCE["models"]["cells"] | {"commercial_use": None, "measured": {}}
    text = page_text(
        report_of(tmp_path, made_up.slide_table(1), models={"tissue": card, "cells": card}) / "index.html"
    )
    assert "do not say whether commercial use is allowed" in text
    assert "no measured accuracy" in text


def test_overlays_share_the_budget_and_the_pdf_says_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "BUDGET_BYTES", 600_000)
    out = report_of(tmp_path, made_up.slide_table(260))
    page = (out / "index.html").read_text(encoding="utf-8")
    found = re.findall(r'alt="Overlay of [^"]+" src="data:image/jpeg;base64,([^"]+)', page)
    jpegs = [base64.b64decode(one) for one in found]
    assert len(jpegs) == 260
    assert 300_000 < sum(map(len, jpegs)) <= 600_000
    width, height = Image.open(io.BytesIO(jpegs[0])).size
    assert width / height == pytest.approx(4 / 3, abs=0.03)
    assert "The first 250 of 260 rows" in pdf_text(out / "report.pdf")
    assert len(printed_table(out / "tables/slides.csv")) == 260


def test_results_of_another_format_are_refused(tmp_path):
    with pytest.raises(HistosurvError, match=r"provenance\.json has format 2"):
        report_of(tmp_path, made_up.slide_table(1), format=2)


def test_users_text_stays_text_in_the_pdf(hostile):
    text = pdf_text(hostile / "report/report.pdf")
    for words in (made_up.MARKER, *made_up.LEVELS, "=1+1", "Präparat {{1}}", "<b>", "[U+75C5][U+7406]"):
        assert words in text


def test_users_text_stays_text_in_figures_and_file_names(hostile):
    figures = hostile / "report/figures/overall"
    legend = [text for text, _, _ in svg_labels(figures / "covariate-curves.svg")]
    assert {"=1+1", *made_up.LEVELS} <= set(legend)
    assert any(
        text.startswith("../$\\frac$ <script>") for text, _, _ in svg_labels(figures / "forest-markers.svg")
    )
    assert all(re.fullmatch(r"[a-z0-9-]+(\.[a-z]+)?", path.name) for path in (hostile / "report").rglob("*"))


def test_no_cell_of_a_csv_file_is_a_formula(hostile):
    tables = [printed_table(path) for path in (hostile / "report/tables").rglob("*.csv")]
    cells = {cell for table in tables for cell in (*table.columns, *table.to_numpy().ravel())}
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]


def test_two_endpoints_keep_their_own_files_and_links_survive_a_rename(project, tmp_path):
    results = shutil.copytree(project, tmp_path / "results", ignore=shutil.ignore_patterns("report"))
    made_up.analyse(
        made_up.patient_table(12), results / "survival/relapse", "relapse", markers=["til_density"]
    )
    write_report(results, ["overall", "relapse"], tmp_path / "staged/elsewhere")
    out = (tmp_path / "staged/elsewhere").rename(results / "report")
    flows = [printed_table(out / "tables" / name / "flow.csv") for name in ("overall", "relapse")]
    assert [flow["Remaining"].iloc[-1] for flow in flows] == ["150", "12"]
    text = page_text(out / "index.html")
    assert re.search(r"Endpoint overall\. 150 of .*Endpoint relapse\. 12 of .*too few events", text)
    assert "For the endpoint relapse: Survival was estimated" in text
    links = re.findall(r'href="([^"]+)">full size', (out / "index.html").read_text(encoding="utf-8"))
    assert [(out / link).is_file() for link in links] == [True] * 10


def test_a_report_of_immunostains_and_a_microarray_claims_no_til_score(tmp_path):
    rng = np.random.default_rng(0)
    slides = pd.DataFrame(
        {
            "slide_id": ["array", "whole"],
            "patient_id": ["", "P0"],
            "stain": ["CD3", "$Ki<67$"],
            "tma_map": ["map.csv", ""],
            "cores": [8, None],
            "dab_share": [None, 0.125],
            "ratios_note": [BY_CORE, why_not("ratios", "CD3", ["ratios"])],
            "ihc_note": [BY_CORE, ""],
        }
    ).assign(status="ok", pooled=True, overlay="dab", tissue_mm2=5, measured_mm2=4, mpp=0.5)
    cores = pd.DataFrame({name: rng.random(10) for name in [*RATIOS, "dab_share", "measured_mm2"]}).assign(
        slide_id="array",
        stain="CD3",
        patient_id=[f"P{n}" for n in range(10)],
        status=["ok"] * 8 + ["missing", "too little tissue"],
    )
    card = made_up.PROVENANCE["models"]["tissue"] | {"name": "mine", "task": "patches"}
    card |= {"classes": ["tumor", "immune"], "measured": {"own": {"accuracy": 0.9, "recall_immune": 0.75}}}
    out = report_of(
        tmp_path,
        slides,
        cores=cores,
        config=made_up.PROVENANCE["config"] | {"analyses": ["ratios"]},
        models={"patches.CD3": card},
        roles={"CD3": {"patches": "patches.CD3"}, "$Ki<67$": {}},
    )
    for text in (page_text(out / "index.html"), pdf_text(out / "report.pdf")):
        assert "Tissue ratios and immunostaining" in text
        assert "1 slide and 1 microarray of 10 patients" in text
        assert "8 of 10 cores measured; 1 missing and 1 with too little tissue." in text
        assert re.search(r"No ratios for \$Ki<67\$: .*histosurv train ihc-tissue", text)
        assert "DAB optical density of 0.2" in text
        assert "DAB area 12%" in text
        assert "Each slide's field of 250 µm with most DAB" in text
        assert "“mine” (CC BY-NC 4.0) are for non-commercial use only" in text
        assert not re.search("TIL|ymphocytes", text)
    assert "$Ki<67$" in [text for text, _, _ in svg_labels(out / "figures/dab.svg")]
    by_class = printed_table(out / "tables/accuracy-patches-cd3-1-classes-1.csv").set_index("Class")
    assert float(by_class.loc["immune", "Recall"]) == 0.75
    spread = printed_table(out / "tables/ratios.csv").set_index("Measure")
    assert float(spread.loc["Immune / tumour", "Median"]) == pytest.approx(
        cores["ratio_immune_tumor"].median(), abs=1e-3
    )


def test_a_ratio_has_its_cut_and_both_curves_at_that_cut(tmp_path):
    table = made_up.patient_table(60).rename(columns={"til_density": "ratio_immune_tumor_cd3"})
    files = EndpointFiles(made_up.analyse(table, tmp_path / "overall", markers=["ratio_*"]))
    markers.chapter(files, FigureFolder(tmp_path))
    assert len(list(tmp_path.glob("marker-1-ratio-*-cut.svg"))) == 1
    labels = " ".join(text for text, _, _ in svg_labels(next(tmp_path.glob("*-curves-best.svg"))))
    assert re.search("corrected p.*Cumulative hazard", labels)
