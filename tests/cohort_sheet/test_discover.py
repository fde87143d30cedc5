import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histosurv.cohort_sheet.discover import discover
from histosurv.cohort_sheet.sheet import read_sheet
from histosurv.errors import HistosurvError
from histosurv.tables.write import write_csv


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def ids_by_file(folder):
    return {row.path.removeprefix(f"{folder}/"): row.slide_id for row in discover(folder).itertuples()}


def test_every_slide_gets_its_own_id(tmp_path):
    expected = {
        "a.1.svs": "a.1_svs",
        "a.1.tif": "a.1_tif",
        "a.2.svs": "a.2",
        "my slide (2).svs": "my slide (2)",
        "Präparat {1}.SVS": "Präparat {1}",
        "007.ome.tiff": "007",
        "one/he.ndpi": "one_he",
        "two/HE.ndpi": "two_HE",
        "m.mrxs": "m",
    }
    others = ["._a.svs", ".trash/b.svs", "m/preview.jpg", "notes.txt"]
    project = ["run/config.yaml", "run/slides.csv", "run/results/slides/a/overlay.jpg"]
    make(tmp_path, *expected, *others, *project)
    (tmp_path / "one/loop").symlink_to(tmp_path)
    (tmp_path / "z.svs").symlink_to(tmp_path / "a.2.svs")
    assert ids_by_file(tmp_path) == expected


def test_a_tcga_barcode_gives_patient_specimen_and_preparation(tmp_path):
    make(
        tmp_path,
        "TCGA-AB-1234-01Z-00-DX1.0A1B.svs",
        "TCGA-AB-1234-11A-01-BSA.svs",
        "tcga-cd-5678-06a-01-ts1.svs",
    )
    assert discover(tmp_path)[["patient_id", "specimen", "preparation"]].to_numpy().tolist() == [
        ["TCGA-AB-1234", "primary", "diagnostic"],
        ["TCGA-AB-1234", "normal", "frozen"],
        ["TCGA-CD-5678", "metastasis", "frozen"],
    ]


def test_a_pattern_reads_names_or_folders(tmp_path):
    make(tmp_path, "case1/P01_A.svs", "case2/P02_B.svs")
    sheet = discover(tmp_path, r"(?P<patient_id>P\d+)_(?P<slide_id>.)$")
    assert sheet[["patient_id", "slide_id"]].to_numpy().tolist() == [["P01", "A"], ["P02", "B"]]
    assert discover(tmp_path, r"(?P<patient_id>\w+)/")["patient_id"].tolist() == ["case1", "case2"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", "no regular expression"), ("(?P<id>.)", "needs the group"), ("(?P<patient_id>P1)", "'P2.svs'")],
)
def test_a_pattern_that_does_not_fit_is_refused(tmp_path, pattern, message):
    with pytest.raises(HistosurvError, match=message):
        discover(make(tmp_path, "P1.svs", "P2.svs"), pattern)


def test_a_folder_without_slides_is_refused(tmp_path):
    with pytest.raises(HistosurvError, match="holds no slide"):
        discover(tmp_path)
    with pytest.raises(HistosurvError, match="cannot be searched"):
        discover(tmp_path / "absent")


def test_annotations_beside_a_slide_are_found(tmp_path):
    make(tmp_path, "a.svs", "a.GeoJSON", "a.xml", "b.svs", "b.1.xml")
    assert discover(tmp_path)["annotations"].tolist() == [str(tmp_path / "a.GeoJSON"), ""]


def test_a_dicom_series_is_one_slide(tmp_path):
    series = {"scan/0.dcm": "1.1", "scan/1.dcm": "1.1", "a0.dcm": "1.2", "a1.dcm": "1.2", "b0.dcm": "1.3"}
    make(tmp_path, *series, "broken.dcm")
    for name, uid in series.items():
        header = pydicom.Dataset()
        header.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
        header.SOPInstanceUID, header.SeriesInstanceUID = "1.9", uid
        header.save_as(tmp_path / name, implicit_vr=True, enforce_file_format=True)
    assert ids_by_file(tmp_path) == {
        "a0.dcm": "a0",
        "b0.dcm": "b0",
        "broken.dcm": "broken",
        "scan/0.dcm": "scan",
    }


NAMES = st.tuples(
    st.sampled_from(["", "a/", "A/"]),
    st.sampled_from("aA#=' ä"),
    st.text('a_2. ,;"\\\u0308\t', max_size=2),
    st.sampled_from([".svs", ".SVS", ".tif"]),
).map("".join)


@given(st.sets(NAMES, min_size=1, max_size=10))
def test_what_is_discovered_is_a_valid_sheet(tmp_path_factory, names):
    folder = make(tmp_path_factory.mktemp("slides"), *names)
    sheet = discover(folder)
    write_csv(sheet, folder / "slides.csv")
    rows = read_sheet(folder / "slides.csv")
    assert sorted(row.path for row in rows) == sorted(folder.rglob("*.[sSt][vVi][sSf]"))
    assert [row.slide_id for row in rows] == sheet["slide_id"].tolist()
