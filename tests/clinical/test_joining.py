import pandas as pd
import pytest

from histosurv.clinical.cohort import match_ids, read_clinical
from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError

OUTCOMES = "id,days,dead|007,5,1|NA,6,0|p3,7,0"


def test_files_join_on_the_id_each_with_its_own_decimal_mark(read):
    clinical = read(OUTCOMES, "ID;x|P3;1,5|007;2.000|p4;3", columns=["x"])
    assert clinical.variables["x"].fillna(-1).to_dict() == {"007": 2000, "NA": -1, "p3": 1.5, "p4": 3}
    assert clinical.endpoints["overall"].left_out == {"no event status": ["p4"]}


def test_files_with_the_same_columns_stack(read):
    assert len(read(OUTCOMES, "id,dead,days|q1,1,9").endpoints["overall"].outcomes) == 4


def test_repeated_rows_count_once(read):
    clinical = read("id,days,dead,drug,x|a,5,Dead,one,|a,5.0,dead,two,3|b,6,alive,one,4", columns=["x"])
    assert clinical.variables["x"].to_dict() == {"a": 3, "b": 4}
    assert clinical.endpoints["overall"].outcomes["time_days"].to_dict() == {"a": 5, "b": 6}


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([OUTCOMES + "|007,8,1"], r"rows 2 \('5'\), 5 \('8'\): rows of one patient disagree \('007'\)"),
        ([OUTCOMES, "id,dead|p3,1"], r"table1.csv.*row 4.*table2.csv.*row 2.*disagree"),
        ([OUTCOMES, "id,x|7,1|p3,2"], "'7' and '007'"),
        ([OUTCOMES, "id,x|q1,1"], "shares no patient"),
        ([OUTCOMES, "case,x|p3,1"], "`other_ids`"),
        ([OUTCOMES + "|,8,1"], "row 5: values but no patient id"),
        ([OUTCOMES + "|#p4,8,1"], "row 5: the id starts with '#'"),
        (["id,days,dead"], "no patients"),
    ],
)
def test_what_cannot_be_joined_is_named(read, texts, message):
    with pytest.raises(HistosurvError, match=message):
        read(*texts)


def test_ids_that_only_resemble_footers_or_floats(read):
    assert list(read("id,days,dead|Ann,5,1|Max,6,0").variables.index) == ["Ann", "Max"]
    assert list(read("id,days,dead|1.0,5,1|2.0,6,0").variables.index) == ["1", "2"]


def test_the_filter_chooses_rows_and_so_patients(read):
    samples = "id,type,x|007,Primary,1|007,metastasis,2|NA,metastasis,3|p3,primary,4"
    clinical = read(OUTCOMES, samples, columns=["x"], filter={"type": "primary"})
    assert clinical.variables["x"].to_dict() == {"007": 1, "p3": 4}
    assert "The row filter (type: primary) kept 2 of 3 patients." in clinical.notes
    with pytest.raises(HistosurvError, match="no row has 'primry'"):
        read(OUTCOMES, samples, filter={"type": ["metastasis", "primry"]})


def test_sheets_of_one_workbook_join(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"patient_id": [1, 2], "days": 5, "dead": [True, False]}).to_excel(book, sheet_name="os")
        pd.DataFrame({"patient_id": [2, 1], "age": [60, 70]}).to_excel(book, sheet_name="baseline")
    settings = ClinicalSettings(path="a.xlsx", sheet=["os", "baseline"], time="days", event="dead")
    clinical = read_clinical(settings, tmp_path, ["age"])
    assert clinical.variables["age"].to_dict() == {"1": 70, "2": 60}
    assert clinical.endpoints["overall"].outcomes["event"].to_dict() == {"1": True, "2": False}


def test_ids_match_across_case_and_spaces_only():
    assert match_ids(["p1 ", "007", "7", "1-11", "x"], ["P1", "007", "11-1"]) == {"p1 ": "P1", "007": "007"}


@pytest.mark.parametrize(
    ("ids", "clinical"),
    [(["007"], ["7"]), (["7"], ["7.0"]), (["P_01"], ["p-1"]), (["a", "A"], ["a"]), (["Ab"], ["ab", "AB"])],
)
def test_near_misses_of_ids_are_refused(ids, clinical):
    with pytest.raises(HistosurvError, match="nearly match"):
        match_ids(ids, clinical)
