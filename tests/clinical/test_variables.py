import pandas as pd
import pytest

from histosurv.clinical.cohort import read_variables
from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError


def variable(read, values, **settings):
    rows = "|".join(f"p{number},9,{number % 2},{value}" for number, value in enumerate(values))
    return read(f"id,days,dead,x|{rows}", columns=["x"], **settings).variables["x"]


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", "[Not Available]", "'--", "NA", "#DIV/0!"], [1.5, None, None, None, None]),
        ([0, 1] * 4, [0.0, 1.0] * 4),
        (["G1", "GX", "G2"], ["G1", None, "G2"]),
        (["pT2", "pTx"], ["pT2", None]),
        (["Tx", "placebo"], ["Tx", "placebo"]),
        (["None", "Radiation", "Unknown"], ["None", "Radiation", None]),
        (["+", "-", ""], ["+", "-", None]),
        (["-", "1+", "3+"], ["-", "1+", "3+"]),
        (["pos", "neg", "n.d.", "Not done"], ["pos", "neg", None, None]),
        ([1, 5, 10, 30, 60] * 2, [1, 5, 10, 30, 60] * 2),
        (["2%", "3%", "7%"] * 2, [2, 3, 7] * 2),
        (["Male", "male ", "Male", "Fe\u0301minin"], ["Male", "Male", "Male", "Féminin"]),
        (["<script>", "=1+1"], ["<script>", "=1+1"]),
    ],
)
def test_cells_keep_their_meaning(read, values, expected):
    assert cells(variable(read, values)) == expected


def test_the_reference_level_comes_first(read):
    assert list(variable(read, ["T10", "T2", "T1"]).cat.categories) == ["T1", "T2", "T10"]
    assert list(variable(read, ["no", "Yes"], reference_levels={"X": True}).cat.categories) == ["Yes", "no"]
    with pytest.raises(HistosurvError, match="no level 'T3'"):
        variable(read, ["T1", "T2"], reference_levels={"x": "T3"})


def test_levels_merge(read):
    merges = {"x": {"early": [1, 2], "late": [3, "4a", "4b"]}}
    column = variable(read, ["1.0", 2, 3, "4A", 0], merge_levels=merges, reference_levels={"x": "late"})
    assert cells(column) == ["early", "early", "late", "late", "0"]
    assert column.cat.categories[0] == "late"
    with pytest.raises(HistosurvError, match="no level 'II'"):
        variable(read, [1, 2], merge_levels={"x": {"early": "II"}})


@pytest.mark.parametrize(
    ("values", "message", "settings", "expected"),
    [
        ([1, 2, 3] * 2, "may be codes", {"column_types": {"x": "numeric"}}, [1, 2, 3] * 2),
        ([1, 2, 3] * 2, "may be codes", {"column_types": {"*": "categorical"}}, ["1", "2", "3"] * 2),
        ([10, 20, 30] * 2, "may be codes", {"column_types": {"x": "numeric"}}, [10, 20, 30] * 2),
        ([1, 2, "4a"], r"row 4 \('4a'\)", {"column_types": {"x": "categorical"}}, ["1", "2", "4a"]),
        ([61, 48, 999], r"row 4 \('999'\)", {"missing_values": {"x": 999}}, [61, 48, None]),
    ],
)
def test_a_doubtful_column_is_refused_until_the_settings_say(read, values, message, settings, expected):
    with pytest.raises(HistosurvError, match=message):
        variable(read, values)
    assert cells(variable(read, values, **settings)) == expected


def test_numbers_with_a_unit_are_not_taken_for_levels(read):
    with pytest.raises(HistosurvError, match="numbers with a unit"):
        variable(read, [f"{age} y" for age in range(50, 62)])


def test_a_pattern_takes_features_but_no_outcome(read):
    rows = "|".join(f"p{number},9,1,{number % 3},0.5,?!" for number in range(6))
    variables = read(f"id,days,dead,d1,D2 [mm],junk|{rows}", columns=["d*"]).variables
    assert variables.dtypes.to_dict() == {"d1": "float64", "D2 [mm]": "float64"}


def test_every_problem_is_listed_at_once(read):
    with pytest.raises(HistosurvError) as error:
        read("id,days,dead,age|a,x,1,5|b,4,2,6", columns=["aeg", "z*"], reference_levels={"sex": "f"})
    parts = ["either could be the event", "row 2 ('x')", "no column 'sex'", "matches 'z*'", "mean 'age'"]
    assert all(part in line for part, line in zip(parts, str(error.value).splitlines(), strict=True))


def test_new_patients_need_no_outcome_and_not_every_level(tmp_path):
    (tmp_path / "new.csv").write_text("patient_id,Stage,nodes\n007,IV,2\n")
    settings = ClinicalSettings(
        path="new.csv",
        reference_levels={"stage": "early"},
        merge_levels={"stage": {"early": ["I", "II"], "late": ["III", "IV"]}},
    )
    variables = read_variables(settings, tmp_path, ["stage", "nodes"])
    assert variables.to_dict("index") == {"007": {"stage": "late", "nodes": 2.0}}
