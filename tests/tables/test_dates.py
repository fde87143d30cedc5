from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histosurv.tables.dates import looks_half_converted, read_dates

SPELLINGS = {
    "%Y-%m-%d": None,
    "%Y/%m/%d 08:30:00": None,
    "%Y%m%d": None,
    "%d %b %Y": None,
    "%d%b%Y": None,
    "%B %d, %Y": None,
    "%d.%m.%Y": None,
    "%d/%m/%Y": "dmy",
    "%m/%d/%Y": "mdy",
    "%m/%d/%y": "mdy",
    "%y-%m-%d": "ymd",
}


@given(st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=5))
def test_a_date_in_any_spelling_is_right_or_asked_about(dates):
    expected = np.array([day.toordinal() for day in dates])
    for spelling, order in SPELLINGS.items():
        cells = [day.strftime(spelling) for day in dates]
        days, ambiguous = read_dates(cells)
        assert ((days == expected) | ambiguous).all()
        assert (read_dates(cells, order)[0] == expected).all()


def test_one_day_above_twelve_settles_the_order():
    assert read_dates(["01/02/2024", "03/03/2024"])[1].tolist() == [True, False]
    assert read_dates(["01/02/2024", "13/02/2024"])[0][0] == date(2024, 2, 1).toordinal()


def test_a_spreadsheet_serial_is_a_date():
    assert read_dates(["43831"])[0][0] == date(2020, 1, 1).toordinal()


@pytest.mark.parametrize("cell", ["", "2020", "2020-03", "March 2020", "2023-02-29", "412", "1/1/202"])
def test_a_partial_or_impossible_date_is_not_completed(cell):
    assert np.isnan(read_dates([cell])[0][0])


def test_dates_that_a_spreadsheet_half_converted_are_noticed():
    left = ["25/04/2020", "13/01/2019", "30/11/2021"]
    assert looks_half_converted(["2020-03-04", "2019-12-01", "2021-07-11", *left])
    assert not looks_half_converted(["2020-03-24", "2019-12-01", "2021-07-11", *left])
