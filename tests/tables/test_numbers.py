import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histosurv.tables.numbers import NumberReader
from histosurv.tables.read import read_table


def read(cells, separator=",", beside="", decimal=None):
    table = pd.DataFrame({"x": cells, "other": beside}, dtype=object)
    table.attrs["separator"] = separator
    values, ambiguous = NumberReader(table, decimal).read(table["x"].to_numpy())
    return "ambiguous" if ambiguous.any() else values.tolist()


@pytest.mark.parametrize(
    ("cells", "context", "expected"),
    [
        (["1,5", "2.5", "−3", "１２", "1e3", ",5"], {}, [1.5, 2.5, -3, 12, 1000, 0.5]),
        (["1,234.5", "1.234,5", "1\u202f234,5", "1'234.5"], {}, [1234.5] * 4),
        (["12%", "7.5 %"], {}, [12, 7.5]),
        (["1.545", "412"], {}, [1.545, 412]),
        (["1.545", "412"], {"decimal": ","}, [1.545, 412]),
        (["1.545", "412"], {"beside": "71,5"}, [1545, 412]),
        (["1.545", "412"], {"separator": ";"}, "ambiguous"),
        (["1.545", "412"], {"separator": "\t"}, "ambiguous"),
        (["1.545", "2.001"], {"separator": "\t"}, [1.545, 2.001]),
        (["1.545", "412"], {"separator": ";", "beside": "71,5"}, [1545, 412]),
        (["1.545", "412"], {"separator": ";", "beside": "71.5"}, [1.545, 412]),
        (["1.545", "412"], {"separator": ";", "beside": "71.5", "decimal": ","}, [1545, 412]),
        (["1,545", "0,545"], {}, [1.545, 0.545]),
        (["1,545", "412"], {}, "ambiguous"),
        (["1,545", "412"], {"decimal": "."}, [1545, 412]),
        (["1,545", "2,5", "2.5"], {}, "ambiguous"),
    ],
)
def test_the_decimal_mark_is_shown_or_asked_for(cells, context, expected):
    assert read(cells, **context) == expected


@pytest.mark.parametrize(
    "cell", ["", "inf", "1e999", "1_000", "<5", "12²", "1.2.3", "12,34,5", "1 2", "e", "-"]
)
def test_what_is_no_number_is_nan(cell):
    assert np.isnan(read([cell, "1"])[0])


def test_a_workbook_keeps_true_numbers_apart_from_typed_ones(tmp_path):
    book = openpyxl.Workbook()
    for row in [["stored", "typed"], [1.545, "1.545"], [412, "412"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    german = NumberReader(table, ",")
    assert german.read(table["stored"].to_numpy())[0].tolist() == [1.545, 412]
    assert german.read(table["typed"].to_numpy())[0].tolist() == [1545, 412]
    assert NumberReader(table).read(table["typed"].to_numpy())[1].tolist() == [True, False]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_come_back_to_the_last_bit(values):
    assert read([repr(value) for value in values]) == values


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([("", ","), ("", "."), (".", ","), (",", "."), ("\xa0", ",")]),
)
def test_a_number_in_any_locale_is_right_or_asked_about(integers, places, marks):
    values = [integer / 10**places for integer in integers]
    cells = [f"{value:,.{places}f}".translate({ord(","): marks[0], ord("."): marks[1]}) for value in values]
    assert read(cells, ";") in (values, "ambiguous")
    assert read(cells, ";", decimal=marks[1]) == values
