import datetime

import numpy as np
import pytest

from histosurv.errors import HistosurvError

DAYS = list(range(31, 3000, 37))
MONTHS = [round(days / 30.4, 2) for days in DAYS]
START = datetime.date(2006, 3, 1)


def table(header, cells):
    return f"id,dead,{header}|" + "|".join(f"p{n},{n % 2},{cell}" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("header", "times", "code"),
    [
        ("days", DAYS, 9999),
        ("days", DAYS, 999),
        ("days", DAYS, 8888),
        ("days", DAYS, 99999),
        ("days", DAYS, 10000),
        ("days", [*DAYS, 9000], "9999.0"),
        ("months", MONTHS, 999),
        ("months", MONTHS, 998),
        ("months", MONTHS, 999.9),
        ("months", MONTHS, 99),
        ("years", [days / 1000 + 0.0001 for days in DAYS], 88),
    ],
)
def test_a_code_for_missing_is_no_time(read, header, times, code):
    text = table(header, [code] * 4 + times)
    with pytest.raises(HistosurvError, match=rf"rows 2 \('{code}'\), 3 .* 5 \('{code}'\): like a code"):
        read(text, time=header)
    endpoint = read(text, time=header, missing_values={header: code}).endpoints["overall"]
    assert endpoint.left_out == {"no follow-up time": ["p0", "p1", "p2", "p3"]}


def test_a_confirmed_value_is_a_time(read):
    clinical = read(table("days", [9999, *DAYS]), real_values={"days": 9999})
    assert clinical.endpoints["overall"].outcomes["time_days"].tolist() == [9999, *DAYS]


@pytest.mark.parametrize(("odd", "message"), [(999, r"row 2 \('999'\)"), (450, "looks like months")])
def test_one_large_value_does_not_turn_months_into_days(read, odd, message):
    with pytest.raises(HistosurvError, match=message):
        read(table("time", [odd, *MONTHS]), time="time")


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("days", [999, 888, *DAYS]),
        ("months", list(range(3, 150, 3)) * 8),
        ("months", [*range(1, 28), *[60] * 50]),
        ("days", np.random.default_rng(0).exponential(900, 5000).round().tolist()),
    ],
)
def test_real_times_that_look_like_codes_are_read(read, header, times):
    assert len(read(table(header, times), time=header).endpoints["overall"].outcomes) == len(times)


def dates(first_two):
    days = [START + datetime.timedelta(each) for each in DAYS]
    return table("from,to", [first_two] * 2 + [f"{day},{day + datetime.timedelta(400)}" for day in days])


@pytest.mark.parametrize(
    ("column", "placeholder"),
    [
        *(("to", each) for each in ("2099-12-31", "31.12.2099", "2100-01-01", "9999-12-31", "2080-01-01")),
        *(("to", each) for each in ("1900-01-01", "0000-00-00", "1899-12-30")),
        *(("from", each) for each in ("1900-01-01", "1970-01-01", "1960-01-01", "1999-09-09")),
    ],
)
def test_a_placeholder_is_no_date(read, column, placeholder):
    text = dates(f"{START},{placeholder}" if column == "to" else f"{placeholder},{START}")
    settings = {"start": "from", "time": "to"}
    with pytest.raises(HistosurvError, match=rf"'{column}', rows 2 \('{placeholder}'\), 3 .*missing_values"):
        read(text, **settings)
    endpoint = read(text, missing_values={column: placeholder}, **settings).endpoints["overall"]
    assert endpoint.left_out == {"no follow-up time": ["p0", "p1"]}
    assert set(endpoint.outcomes["time_days"]) == {400}


def test_a_date_in_yaml_can_be_listed_as_missing(read):
    codes = {"to": datetime.date(2099, 12, 31)}
    clinical = read(dates(f"{START},2099-12-31"), start="from", time="to", missing_values=codes)
    assert len(clinical.endpoints["overall"].outcomes) == len(DAYS)


@pytest.mark.parametrize("code", [999, 888, 9999, -1, -9, -99])
def test_a_code_for_missing_is_no_age(read, code):
    text = table("days,age", [f"500,{age}" for age in [code, *range(40, 95), 99]])
    with pytest.raises(HistosurvError, match=rf"row 2 \('{code}'\): like a code"):
        read(text, columns=["age"])
    ages = read(text, columns=["age"], missing_values={"age": code}).variables["age"]
    assert (ages.isna().sum(), ages.min(), ages.max()) == (1, 40, 99)


@pytest.mark.parametrize("form", ["({})", "{}-", "<{}"])
def test_numbers_in_an_unknown_form_do_not_become_levels(read, form):
    text = table("days,change", [f"500,{form.format(number)}" for number in range(12)] * 3)
    with pytest.raises(HistosurvError, match="plain numbers"):
        read(text, columns=["change"])


@pytest.mark.parametrize("error", ["#N/A", "#NV", "#BEZUG!", "#Н/Д", "#¡VALOR!", "#DIV/0!", "Err:502"])
def test_a_spreadsheet_error_is_a_missing_value_and_no_id(read, error):
    ages = read(f"id,days,dead,age|a,5,1,{error}|b,6,0,61.5", columns=["age"]).variables["age"]
    assert ages.isna().tolist() == [True, False]
    with pytest.raises(HistosurvError, match=r"rows 2, 4: .* is a spreadsheet's error"):
        read(f"id,days,dead|{error},5,1|b,6,0|{error},5,1")
