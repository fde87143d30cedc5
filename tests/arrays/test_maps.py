import openpyxl
import pytest

from histosurv.arrays.core_map import read_map
from histosurv.arrays.patients import cohort_patients
from histosurv.cohort_sheet.row import SlideRow
from histosurv.errors import HistosurvError

PLAIN = {"A1": "007", "A2": "012", "A3": "", "B1": "031", "B3": "044"}


def read(folder, text):
    (folder / "map.csv").write_text(text, "utf-8")
    return read_map(folder / "map.csv")


def by_label(core_map):
    return core_map.positions.set_index("core")["patient_id"].to_dict()


@pytest.mark.parametrize(
    "text",
    [
        "007,012,liver\n031,,044",
        "\ufeff007;012;Control 1\r\n031;empty;044\r\n;;\r\n",
        ",1,2,3\nA,007,012,CTRL\nB,031,-,044",
        ",A,B,C\n1,007,031,\n2,012,,\n3,x,044,",
        ",3,2,1\nB,044,,031\nA,tonsil,012,007",
        "Lung cohort 2,,,\n,,,\nRow,Col 1,Col 2,Col 3\nA,007,012,liver\nB,031,,044\n,,,\nCut in May,,,",
        "TMA 12\n\n007,012,liver\n031,,044",
        ",,,,\n,,1,2,3\n,A,007,012,liver\n,B,031,,044",
        "1,2,3\n007,012,liver\n031,,044",
        "A,007,012,liver\nB,031,,044",
        "row,column,patient_id\n1,1,007\n1,2,012\n1,3,liver\n2,1,031\n2,2,\n2,3,044",
        "Cores\nPatient;Col;Row\n007;0;0\n012;1;0\nNA;2;0\n031;0;1\n044;2;1",
        "Position,Case ID\nA1,007\nA-2,012\na03,marker\nB1,031\nB3,044",
        "Core,Position,Patient\n1,A1,007\n1,A2,012\n1,A3,#REF!\n2,B1,031\n3,B3,044",
        "row,column,patient\n1,A,007\n2,A,012\n3,A,liver\n1,B,031\n3,B,044",
        ",1.0,2.0,3.0\nA,007,012,liver\nB,031,,044",
        ",0,1,2\n0,007,012,missing\n1,031,,044",
        ",1,#REF!,3\nA,007,012,#DIV/0!\nB,031,,044",
        ",1,2,3\nA,007,012,liver\nB,031,,044\nTotal,002,001,001",
        "007,012,liver,Remarks\n031,,044,checked",
        "core,Case ID\n-,-\n1-1,007\n1-2,012\n1-3,liver\n2-1,031\n2-3,044\nTotal,4\nCut in May,",
        "Position,PatientID\n1A,007\n2A,012\n3A,liver\n1B,031\n3B,044",
    ],
)
def test_one_map_in_many_forms(tmp_path, text):
    assert by_label(read(tmp_path, text)) == PLAIN


def test_whole_numbers_lose_the_point_that_a_program_gave_them(tmp_path):
    for text in ("1001,1002.0\n1003,", "core,patient\nA1,1001.0\nA2,1002.0\nB1,1003.0\nB2,"):
        assert by_label(read(tmp_path, text)) == {"A1": "1001", "A2": "1002", "B1": "1003"}
    assert by_label(read(tmp_path, "12.0,12.1")) == {"A1": "12.0", "A2": "12.1"}


# A core without an id, a place without either, and a patient's core that QuPath did not find.
QUPATH = [(0, 0, "007", True), (0, 1, "012", True), (0, 2, "", True)]
QUPATH += [(1, 0, "031", False), (1, 1, "", False), (1, 2, "044", True)]
TABLES = {
    "export.qptma": (
        "file:/a.svs\na.svs\n\nTMA grid width: 3\nTMA grid height: 2\n"
        "Core name,X,Y,Width,Height,Present,Case ID",
        "{name},{x},{y},90,90,{present},{id}",
    ),
    "results.txt": (
        "Image,Object ID,Object type,Name,Classification,Missing core,Case ID,Centroid X µm,Centroid Y µm",
        "a.svs,{x}{y},TMA core,{name},,{missing},{id},{x}.5,{y}.5",
    ),
    "measurements.tsv": ("Image,Name,Missing,Unique ID", "a.svs,{name},{missing},{id}"),
}


def qupath_table(folder, file, label="{letter}-{across}", cores=QUPATH):
    header, line = TABLES[file]
    lines = [header]
    for row, column, patient, found in cores:
        name = label.format(letter="AB"[row], across=column + 1, down=row + 1, column="ABC"[column])
        place = {"x": 100 * column + row, "y": 100 * row + column}
        lines.append(
            line.format(name=name, id=patient, present=str(found).lower(), missing=not found, **place)
        )
    (folder / file).write_text("\n".join(lines).replace(",", "\t"), "utf-8")
    return read_map(folder / file)


def by_place(core_map):
    return {(row, column): patient for row, column, patient in core_map.positions.to_numpy()[:, 2:5]}


PLACED = {(1, 1): "007", (1, 2): "012", (1, 3): "", (2, 1): "031", (2, 3): "044"}


@pytest.mark.parametrize("file", TABLES)
@pytest.mark.parametrize(
    "label",
    ["{letter}-{across}", "{across}-{letter}", "{column}-{down}", "{down}-{across}", "{across}-{down}"],
)
def test_qupaths_tables_are_maps_however_their_cores_are_labelled(tmp_path, file, label):
    core_map = qupath_table(tmp_path, file, label)
    assert (by_place(core_map), core_map.sure_of_rows) == (PLACED, True)


def test_in_a_sorted_qupath_table_only_the_centres_tell_rows_from_columns(tmp_path):
    by_name = sorted(QUPATH, key=lambda core: core[1])
    assert by_place(qupath_table(tmp_path, "results.txt", "{column}-{down}", by_name)) == PLACED
    shuffled = [QUPATH[number] for number in (0, 4, 2, 3, 1, 5)]
    assert not qupath_table(tmp_path, "measurements.tsv", cores=shuffled).sure_of_rows


def test_a_qupath_table_of_several_arrays_needs_the_image(tmp_path):
    with pytest.raises(HistosurvError, match=r"several arrays \('a.svs', 'b.svs'\).*tma_sheet"):
        read(tmp_path, "Image,Name,Missing,Case ID\na.svs,A-1,False,p\nb.svs,A-1,False,q")
    assert by_label(read_map(tmp_path / "map.csv", "B.svs")) == {"A1": "q"}


def test_a_sheet_of_notes_is_no_map(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Punched in May"])
    book.create_sheet("Map").append(["p1", "p2"])
    book.save(tmp_path / "maps.xlsx")
    assert by_label(read_map(tmp_path / "maps.xlsx")) == {"A1": "p1", "A2": "p2"}


def test_a_list_keeps_its_own_labels(tmp_path):
    assert by_label(read(tmp_path, "core,patient\nA0,p\nA1,q\nB0,r")) == {"A0": "p", "A1": "q", "B0": "r"}


def test_headings_may_start_anywhere(tmp_path):
    core_map = read(tmp_path, ",7,8,9\nG,1,2,3\nH,4,,\nJ,,,5")
    assert by_label(core_map) == {"G7": "1", "G8": "2", "G9": "3", "H7": "4", "J9": "5"}
    numbered = read(tmp_path, "A,11,12,13\nB,14,15,16\nC,17,18,19\nD,20,21,22")
    assert numbered.positions["patient_id"].tolist() == list(map(str, range(11, 23)))


def test_patients_numbered_from_one_are_no_headings(tmp_path):
    for text in ("1,2,3\n4,5,6", "1,3,5\n2,4,6"):
        assert "".join(read(tmp_path, text).positions["patient_id"]) == text.replace(",", "").replace(
            "\n", ""
        )
    with pytest.raises(HistosurvError, match="headings or patients"):
        read(tmp_path, "1,2,3\n17,58,9")


def test_blocks_with_their_own_titles_and_headings(tmp_path):
    text = (
        "Left,,,,Right,,\n,1,2,,,1,2\nA,p1,p2,,A,p3,p4\nB,p5,p6,,B,p7,p8\nBelow,,,,,,\n,1,2,,,,\nA,p9,p10,,,,"
    )
    core_map = read(tmp_path, text)
    labels = ["1:A1", "1:A2", "2:A1", "2:A2", "1:B1", "1:B2", "2:B1", "2:B2", "3:A1", "3:A2"]
    assert by_label(core_map) == {label: f"p{number}" for number, label in enumerate(labels, 1)}
    assert core_map.positions["block"].tolist() == [1, 1, 2, 2, 1, 1, 2, 2, 3, 3]


def test_a_lone_marker_core_is_no_title(tmp_path):
    assert by_label(read(tmp_path, "liver,,\n,,\np1,p2,p3")) == {"A1": "", "C1": "p1", "C2": "p2", "C3": "p3"}


def test_a_workbook_of_several_maps_needs_the_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["p1", "p2"])
    second = book.create_sheet("Block 2")
    for row in (["Second block"], [None, 1, 2], ["A", "007", 1234], ["B", None, 56]):
        second.append(row)
    second.merge_cells("A1:C1")
    book.save(tmp_path / "maps.xlsx")
    assert by_label(read_map(tmp_path / "maps.xlsx", "block 2")) == {"A1": "007", "A2": "1234", "B2": "56"}
    row = SlideRow("a", "", tmp_path / "a.svs", tma_map=tmp_path / "maps.xlsx", tma_sheet="Block 2")
    assert cohort_patients([row]) == ["007", "1234", "56"]
    with pytest.raises(HistosurvError, match=r"Block 2.*tma_sheet"):
        read_map(tmp_path / "maps.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no patient"),
        ("liver,tonsil", "names no patient"),
        ("Image,Name,Missing\na.svs,A-1,False", "give each core its Case ID"),
        ("Spot,Lost,Who\nA-1,False,p1\nA-2,False,p2", "'False' where a patient should be"),
        ("row,column,patient", "names no patient"),
        ("row,column,age\n1,1,50", "no column `patient_id`"),
        ("row,column,patient\n1,1,a\n1,1,b", "rows 2, 3: one position has several patients"),
        ("Position,Sample\nA1,p1\nA2,p2", "If it is a list, name its columns"),
        ("row,column,patient\n1,900,a", "row 2: '1 900' is no position"),
        ("p1,p2\n" * 201, "limit of 200"),
    ],
)
def test_bad_maps_are_refused(tmp_path, text, message):
    with pytest.raises(HistosurvError, match=message):
        read(tmp_path, text)


def test_a_spreadsheets_error_or_rounded_id_never_pools_cores(tmp_path):
    array = SlideRow("array", "", tmp_path / "a.svs", tma_map=tmp_path / "map.csv")
    read(tmp_path, "p1,#N/A,#¡VALOR!\np2,#Н/Д,p1")
    assert cohort_patients([array]) == ["p1", "p2"]
    read(tmp_path, "p1,1.2E+11,p3\np2,1.2E+11,p1")
    with pytest.raises(HistosurvError, match="a spreadsheet has rounded"):
        cohort_patients([array])


def test_a_cohorts_patients_come_from_the_sheet_and_the_maps(tmp_path):
    read(tmp_path, "p1,p2,liver\np2,p3,p1")
    array = SlideRow("array", "", tmp_path / "a.svs", tma_map=tmp_path / "map.csv")
    assert cohort_patients([SlideRow("s", "p3", tmp_path / "s.svs"), array]) == ["p3", "p1", "p2"]
    with pytest.raises(HistosurvError, match=r"'P3' in the slide sheet and 'p3' in map\.csv"):
        cohort_patients([SlideRow("s", "P3", tmp_path / "s.svs"), array])
