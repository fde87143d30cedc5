from pathlib import Path

import pytest

from histosurv.cohort_sheet.pooling import choose_pooled, is_frozen
from histosurv.cohort_sheet.row import SlideRow
from histosurv.cohort_sheet.sheet import read_sheet
from histosurv.errors import HistosurvError


def read(tmp_path, rows, more=""):
    (tmp_path / "slides.csv").write_text(f"slide_id,patient_id,path{more}\n{rows}", encoding="utf-8")
    return read_sheet(tmp_path / "slides.csv")


def test_awkward_ids_stay_intact(tmp_path):
    ids = ["a.1", "a.2", "my slide (2)", "Präparat {1}", "007", "NA", "<script>", "=1+1", "$(x)"]
    rows = read(tmp_path, "\n".join(f"{one},{one},{one}.svs" for one in ids))
    assert rows == [SlideRow(one, one, tmp_path / f"{one}.svs") for one in ids]


def test_a_sheet_from_a_german_spreadsheet(tmp_path):
    (tmp_path / "slides.csv").write_text(
        "Slide ID;Patient ID;Path;Include;Stain;MPP;annotations;comment\n"
        "a;1;scans\\a.svs;;H & E;1,008;a.xml;fine\n"
        "../b;;;nein;;;;\n"
        "c;1;/data/c.svs;WAHR;CD8;;;\n"
        "d;1;/data/d.svs;1;cd8;NA;;\n"
    )
    assert read_sheet(tmp_path / "slides.csv") == [
        SlideRow("a", "1", tmp_path / "scans/a.svs", "HE", 1.008, annotations=tmp_path / "a.xml"),
        SlideRow("c", "1", Path("/data/c.svs"), "CD8"),
        SlideRow("d", "1", Path("/data/d.svs"), "CD8"),
    ]


@pytest.mark.parametrize(
    ("typed", "stain"), [("h&e", "HE"), ("Haematoxylin and eosin", "HE"), ("HER2", "HER2"), ("HES", "HES")]
)
def test_spellings_of_the_stain(tmp_path, typed, stain):
    assert read(tmp_path, f"a,p,a.svs,{typed}", ",stain")[0].stain == stain


@pytest.mark.parametrize("slide_id", ["..", "../a", "a/b", "a\\b", ".a", "#a", "a\tb", "a\u202eb", "ä" * 101])
def test_an_id_that_is_no_folder_name_is_refused(tmp_path, slide_id):
    with pytest.raises(HistosurvError, match="row 2: `slide_id`"):
        read(tmp_path, f"{slide_id},p,a.svs")


@pytest.mark.parametrize(
    ("rows", "more", "message"),
    [
        ("a,p,1.svs\nA,p,2.svs", "", "rows 2, 3: the same `slide_id`"),
        ("ä,p,1.svs\na\u0308,p,2.svs", "", "rows 2, 3: the same `slide_id`"),
        ("a,p,1.svs\nb,q,x/../1.svs", "", "rows 2, 3: the same file"),
        ("a,p,1.svs\nb,P,2.svs", "", "more than one way"),
        ("a,,1.svs", "", "`patient_id` is empty"),
        ("a,p,C:\\scans\\1.svs", "", "no path on this machine"),
        ("a,p,1.svs,#REF!", ",stain", "`stain` '#REF!' is a spreadsheet's error"),
        ("a,p,#N/A", "", "`path` '#N/A' is a spreadsheet's error"),
        ("a,p,1.svs,40", ",mpp", "micrometres per pixel"),
        ("a,p,1.svs,maybe", ",include", "yes or no"),
        ("a,p,1.svs,no", ",include", "includes no slide"),
        ("a,p,1.svs,no", ",included", "meant as `include`"),
        ("a,p,1.svs,yes", ",Exclude", "meant as `include`"),
        ("a,p,1.svs,0.5", ",mpp (µm)", "meant as `mpp`"),
        ("a,p,1.svs,map.csv", ",tma_map", "empty `patient_id`"),
        ("a,p,1.svs,top-left", ",tma_orientation", "fill in `tma_map`"),
        ("a,,1.svs,map.csv,90", ",tma_map,tma_orientation", "top-left, top-right"),
    ],
)
def test_faults_are_named(tmp_path, rows, more, message):
    with pytest.raises(HistosurvError, match=message):
        read(tmp_path, rows, more)


@pytest.mark.parametrize(
    "patient",
    [
        *("#N/A", "#NV", "#REF!", "#WERT!", "#Н/Д", "#SPILL!", "Err:502", "####", "1.23457E+11"),
        *("N/A", "NA", "nan", "NULL", "None", "-", "?", "unknown"),
    ],
)
def test_slides_are_not_pooled_under_what_stands_for_no_id(tmp_path, patient):
    with pytest.raises(HistosurvError, match=r"rows? 2\b.*`patient_id`"):
        read(tmp_path, f"a,{patient},a.svs\nb,{patient},b.svs\nc,p,c.svs")


def test_rows_that_name_no_slide_are_skipped(tmp_path):
    rows = read(tmp_path, ",,,,µm/px\na,#7,a.svs,yes,0.5\n,,,yes,\nTotal,,,,0.5", ",include,mpp")
    assert rows == [SlideRow("a", "#7", tmp_path / "a.svs", mpp=0.5)]


def test_all_faults_come_in_one_error(tmp_path):
    with pytest.raises(HistosurvError) as error:
        read(tmp_path, "a,,1.svs\nb,p,2.svs\nb,p,3.svs\n.c,p,4.svs")
    assert len(str(error.value).splitlines()) == 3


@pytest.mark.parametrize(
    ("usable", "pooled"),
    [
        ("dx plain frozen node cd8 other", "dx plain cd8 other"),
        ("frozen node", "frozen"),
        ("node", ""),
    ],
)
def test_a_patient_pools_primary_tumour_of_the_best_usable_preparation(usable, pooled):
    rows = [
        SlideRow("dx", "p", Path(), specimen="Primary Tumour", preparation="FFPE"),
        SlideRow("plain", "p", Path()),
        SlideRow("frozen", "p", Path(), preparation="frozen"),
        SlideRow("node", "p", Path(), specimen="metastasis", preparation="diagnostic"),
        SlideRow("cd8", "p", Path(), stain="CD8", preparation="frozen"),
        SlideRow("other", "q", Path(), preparation="frozen"),
    ]
    reasons = choose_pooled(rows, usable.split())
    assert [row.slide_id for row in rows if not reasons[row.slide_id]] == pooled.split()


def test_a_microarray_has_a_map_instead_of_a_patient(tmp_path):
    rows = "a,,1.svs,m.xlsx,Bottom right,e.csv\nb,b,2.svs,m.xlsx,,\nc,p,3.svs,,,"
    a, b, c = read(tmp_path, rows, ",tma_map,tma_orientation,tma_edits")
    assert (a.tma_map, a.tma_edits) == (tmp_path / "m.xlsx", tmp_path / "e.csv")
    assert [row.tma_orientation for row in (a, b, c)] == ["bottom-right", "", ""]
    assert [row.patient_id for row in (a, b, c)] == ["", "", "p"]


def test_frozen_sections_are_known_by_many_names():
    frozen = ["Frozen", "fresh-frozen", "Snap frozen tissue", "cryosection", "FF", "TS1", "Gefrierschnitt"]
    others = ["", "FFPE", "non-frozen", "not frozen", "decalcified"]
    assert [
        name for name in frozen + others if is_frozen(SlideRow("a", "p", Path(), preparation=name))
    ] == frozen
