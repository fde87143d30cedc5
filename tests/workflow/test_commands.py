"""`init`, `check` and `status`, and what they say about mistakes."""

import re
import resource
import shutil

import huggingface_hub
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import (
    add_slide,
    configure,
    histosurv,
    make_project,
    run_here,
    set_row,
    slide_table,
    write_outline,
)
from slide_files import section, write_tiff
from typer.testing import CliRunner

from histosurv import bundled
from histosurv.cli import app
from histosurv.config import Config, read_config
from histosurv.config_reference import reference
from histosurv.errors import HistosurvError
from histosurv.plan import share_evenly
from histosurv.runs import resources
from histosurv.runs.progress import progress_line
from histosurv.runs.scheduling import Schedule


def say(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output


def test_awkward_names_stay_distinct_and_never_reach_a_shell(tmp_path):
    names = ["a.1.svs", "a.2.svs", "a.1.tif", "my slide (2).svs", "Präparat {1}.SVS", "007.tif", "NA.tif"]
    names += ["$(touch escaped).tif", "=1+1.tif", "-rf.tif", "x::y.tif"]
    scans, project = tmp_path / "scans {a}", tmp_path / "my project's {folder}"
    scans.mkdir()
    for name in [*names, "._a.svs"]:
        write_tiff(scans / name, section(256, 256).pixels)
    say("init", project, "--slides", scans)
    finished = histosurv("run", project)
    assert finished.returncode == 0, finished.stderr
    table = slide_table(project)
    assert len(table) == len(names)
    assert {"007", "NA", "=1+1", "Präparat {1}", "my slide (2)", "a.2"} < set(table.index)
    assert set(table["status"]) == {"ok"}
    assert all((project / "results" / "slides" / name / "overlay.jpg").exists() for name in table.index)
    assert not list(tmp_path.rglob("escaped"))


def test_init_fills_in_plain_columns_and_overwrites_nothing(tmp_path):
    add_slide(tmp_path / "in", "a", 0)
    (tmp_path / "follow: up.csv").write_text("Patient ID;OS_MONTHS;OS_STATUS\na;12,5;1:DECEASED\n")
    words = ["init", tmp_path, "--slides", tmp_path / "in", "--clinical", tmp_path / "follow: up.csv"]
    say(*words)
    config = read_config(tmp_path)
    assert config.clinical.path == ["follow: up.csv"]
    assert (config.clinical.id, config.clinical.time, config.clinical.event) == (
        "Patient ID",
        ["OS_MONTHS"],
        "OS_STATUS",
    )
    assert config.model_copy(update={"clinical": Config().clinical}) == Config()
    assert "No problems found" in say("check", tmp_path)
    with pytest.raises(HistosurvError, match="exists already"):
        say(*words)


@pytest.mark.parametrize("room", [0, 500])
@pytest.mark.parametrize("where", ["new/study", "."])
def test_a_full_disk_at_init_leaves_nothing_behind(tmp_path, where, room):
    """With 500 bytes for each file, the sheet fits and the config does not."""
    add_slide(tmp_path / "in", "a", 0)
    before, words = set(tmp_path.rglob("*")), ["init", tmp_path / where, "--slides", tmp_path / "in"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(HistosurvError, match="cannot be written: File too large"):
            say(*words)
        with pytest.raises(HistosurvError, match="cannot be written: File too large"):
            say("demo", tmp_path / "demo", "--patients", 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert set(tmp_path.rglob("*")) == before
    assert "1 slides" in say(*words)


def test_version():
    assert re.fullmatch(r"histosurv \d+\.\d+\.\d+\n", say("--version"))


def test_init_leaves_the_choice_of_a_sheet_to_the_config(tmp_path):
    add_slide(tmp_path / "in", "a", 0)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"note": ["Ask"], "whom": ["registry"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"case": ["a"], "days": [90], "dead": [1]}).to_excel(
            book, sheet_name="Data", index=False
        )
    words = ["init", tmp_path, "--slides", tmp_path / "in", "--clinical"]
    with pytest.raises(HistosurvError, match="cannot be opened"):
        say(*words, tmp_path / "absent.xlsx")
    assert "'Notes', 'Data'" in say(*words, tmp_path / "book.xlsx")
    configure(tmp_path, clinical={"path": "book.xlsx", "id": "case", "time": "days", "event": "dead"})
    assert "No problems found" in say("check", tmp_path)


def test_check_lists_every_problem_at_once(tmp_path):
    make_project(tmp_path, "abc")
    (tmp_path / "scans" / "a.tif").unlink()
    write_tiff(tmp_path / "scans" / "b.tif", section().pixels, None)
    set_row(tmp_path, "c", annotations="gone.geojson")
    (tmp_path / "clinical.csv").write_text("patient_id,days,dead\np-b,400,1\np-c,900,2\n")
    configure(
        tmp_path,
        models={"cells": "tissue"},
        clinical={"path": "clinical.csv", "time": "days", "event": "dead"},
    )
    with pytest.raises(HistosurvError) as raised:
        say("check", tmp_path)
    for cause in ("slide `a`", "`b` would fail", "gone.geojson", "models.cells", "event_values"):
        assert cause in str(raised.value)
    assert not (tmp_path / "results").exists()


def test_check_finds_an_outline_of_another_slide(tmp_path):
    set_row(make_project(tmp_path, "a"), "a", annotations="a.geojson")
    write_outline(tmp_path / "a.geojson", 500, 440, 900, 900)
    assert "No problems found" in say("check", tmp_path)
    write_outline(tmp_path / "a.geojson", 0, 490, 400, 900)
    with pytest.raises(HistosurvError, match=r"`a` would fail: .* lies off the slide"):
        say("check", tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("til:\n  margin: 100", "did you mean `margin_um`"),
        ("til:\n  margin_um: -1", "til.margin_um"),
        ("til: {margin_um: 1}\ntil: {margin_um: 2}", "`til` is set twice"),
        ("qc: {exclude: [smudge]}", "qc.exclude"),
        ("clinical: {path: a.csv}", "clinical.time"),
        ("til: [", "not valid YAML"),
        ("format: 2", "format"),
    ],
)
def test_a_mistake_in_the_config_is_named(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(HistosurvError, match=message):
        read_config(tmp_path)


def test_config_as_people_type_it(tmp_path):
    (tmp_path / "config.yaml").write_bytes(
        b"\xef\xbb\xbftil:\r\nqc:\r\n  exclude: [Folds, ink]\r\n  trust_stain: [007]\r\n"
    )
    config = read_config(tmp_path, {"til": {"margin_um": 100}})
    assert (config.qc.exclude, config.qc.trust_stain, config.til.margin_um) == (["fold", "ink"], ["007"], 100)


def test_status_says_what_is_out_of_date_and_why(tmp_path):
    make_project(tmp_path, "abcd")
    (tmp_path / "scans" / "d.tif").write_text("text")
    run_here(tmp_path)
    assert "3 done, 1 failed\n  failed: d: The file cannot be read" in say("status", tmp_path)
    add_slide(tmp_path, "a", 9)
    set_row(tmp_path, "c", include="no")
    shutil.rmtree(tmp_path / "results" / "predictions" / "d")
    configure(tmp_path, til={"margin_um": 100})
    said = say("status", tmp_path)
    for line in (
        "to tile (changed: slide file): a",
        "to measure (changed: til): b",
        "to infer (not made yet): d",
        "results/tiles/c",
    ):
        assert line in said


def test_a_dry_run_writes_no_result(tmp_path):
    make_project(tmp_path, "a")
    listed = histosurv("run", tmp_path, "-n")
    assert listed.returncode == 0
    assert "rule infer" in listed.stdout + listed.stderr
    assert not (tmp_path / "results").exists()


def test_a_retry_asks_for_more(tmp_path):
    plan = Schedule(make_project(tmp_path, "a"), {}, True).plan
    for stage in ("tile", "infer", "measure", "report"):
        for need in (resources.memory_mb, resources.minutes):
            assert need(plan, stage, 0, 2, 1) == 2 * need(plan, stage, 0, 1, 1) > 0


@given(st.lists(st.floats(0, 5000), max_size=40), st.integers(1, 9))
def test_shards_are_even_and_hold_each_slide_once(sizes, shards):
    shares = share_evenly(dict(enumerate(sizes)), shards)
    assert sorted(index for share in shares for index in share) == list(range(len(sizes)))
    assert len(shares) == min(shards, len(sizes))
    assert all(shares)
    totals = [sum(sizes[index] for index in share) for share in shares] or [0]
    assert max(totals) - min(totals) <= max(sizes, default=0) + 1e-6


def test_progress_has_a_rate_and_a_time_left():
    assert (
        progress_line("infer", 100, 2000, 600) == "infer: 100 of 2000 slides, 10.0 a minute, about 3.2 h left"
    )


def test_the_config_reference_is_current():
    assert (bundled.ROOT / "docs" / "config.md").read_text() == reference()


def test_a_rerun_loses_no_file_of_the_users(tmp_path):
    make_project(tmp_path, "a")
    results = tmp_path / "results"
    (results / "report").mkdir(parents=True)
    (results / "report" / "draft.docx").write_text("from before histosurv")
    run_here(tmp_path)
    exported = results / "slides" / "a" / "qupath.geojson"
    edited = exported.read_text().replace("1", "2")
    exported.write_text(edited)
    configure(tmp_path, til={"margin_um": 100})
    run_here(tmp_path)
    kept = {path.name: path.read_text() for path in (results / "kept").rglob("*") if path.is_file()}
    assert kept == {"draft.docx": "from before histosurv", "qupath.geojson": edited}

    set_row(tmp_path, "a", annotations="results/slides/a/qupath.geojson")
    with pytest.raises(SystemExit, match="Copy it elsewhere"):
        run_here(tmp_path)


def test_a_named_model_is_fetched_once_before_any_job(tmp_path, monkeypatch):
    asked = []

    def download(repository, file, revision, local_dir):
        asked.append((repository, revision))
        local_dir.mkdir(exist_ok=True)
        shutil.copy(bundled.MODELS / "cells" / file, local_dir)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    configure(make_project(tmp_path, "a"), models={"cells": "hf:lab/nuclei@v2"})
    fetched_by_then = []
    run_here(tmp_path, lambda stage: fetched_by_then.append(len(asked)))
    assert run_here(tmp_path) == []
    assert asked == [("lab/nuclei", "v2")] * fetched_by_then[0]
    assert slide_table(tmp_path)["til_score"].notna().all()
