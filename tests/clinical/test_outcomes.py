import pytest
from pydantic import ValidationError

from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError


def outcomes(clinical, name="overall"):
    return {row.Index: (row.time_days, row.event) for row in clinical.endpoints[name].outcomes.itertuples()}


def events(read, values, event="dead", **settings):
    rows = "|".join(f"p{number},9,{value}" for number, value in enumerate(values))
    return [dead for _, dead in outcomes(read(f"id,days,{event}|{rows}", event=event, **settings)).values()]


@pytest.mark.parametrize(
    "values",
    [
        ("1:DECEASED", "0:LIVING"),
        ("1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"),
        ("2: dead", "1: alive"),
        ("Dead", "alive."),
        ("yes", "No"),
        ("TRUE", "FALSE"),
        ("1.0", "0"),
    ],
)
def test_plain_events_are_understood(read, values):
    assert events(read, values) == [True, False]


@pytest.mark.parametrize(
    ("values", "settings", "expected"),
    [
        ([2, 1], {"event_values": 2}, [True, False]),
        ([2, 1], {"event_values": 1}, [False, True]),
        ([0, 1, 2], {"event_values": 2, "censored_values": [0, 1]}, [False, False, True]),
        (["DOD", "alive", "censored"], {"event_values": "dod"}, [True, False, False]),
        (["yes", "", ""], {"censored_values": [""]}, [True, False, False]),
        (["yes", "no"], {"event": "alive", "event_values": False}, [False, True]),
        ([1, 0], {"event": "censored", "event_values": 0}, [False, True]),
        ([1, 0], {"event": "status (1=alive)", "event_values": 0}, [False, True]),
        (["dead", "relapse", "alive"], {"event_values": ["dead", "relapse"]}, [True, True, False]),
    ],
)
def test_ambiguous_events_are_refused_until_the_settings_say(read, values, settings, expected):
    with pytest.raises(HistosurvError, match="censored_values"):
        events(read, values, settings.get("event", "dead"))
    assert events(read, values, **settings) == expected


@pytest.mark.parametrize(
    "values", [(1, 0), ("Yes", "No"), ("TRUE", "FALSE"), ("ja", "nein"), ("1: yes", "0: no")]
)
@pytest.mark.parametrize(
    "header",
    [
        *("Survival", "overall_survival", "vital_status", "survival status", "outcome", "cens", "5-year OS"),
        *("lebt", "Überleben", "vivant", "vivo", "żyje", "生存", "x"),
        *("no_event", "event-free", "Event Free Survival", "not dead", "dead or alive", "dead/alive"),
        *("freedom from relapse", "without recurrence", "death censored", "noRecurrence", "dead=0"),
        *("status (0=dead)", "dead (1=no; 0=yes)", "status (alive=1)", "event (1=vivant)"),
    ],
)
def test_yes_and_no_are_asked_about_unless_the_header_names_the_event(read, header, values):
    with pytest.raises(HistosurvError, match=r"leaves open.*`event_values`"):
        events(read, values, header)
    assert events(read, values, header, event_values=values[1]) == [False, True]


@pytest.mark.parametrize(
    "header",
    [
        *("Death", "isDead", "died of disease", "OS_event", "overall_survival_event", "Dead (yes/no)"),
        *("Local recurrence", "death at 5 years", "verstorben", "Décès", "dead (1=yes; 0=no)"),
    ],
)
def test_yes_is_the_event_under_a_header_that_names_one(read, header):
    assert events(read, ["yes", "no"], header) == events(read, [1, 0], header) == [True, False]


@pytest.mark.parametrize("header", ["status", "OS", "OS_STATUS", "PFI", "vital status (0=alive; 1=dead)"])
def test_a_convention_or_a_legend_settles_digits_but_not_yes_and_no(read, header):
    assert events(read, [1, 0], header) == [True, False]
    with pytest.raises(HistosurvError, match="leaves open"):
        events(read, ["yes", "no"], header)


def test_a_legend_below_the_header_counts(read):
    with pytest.raises(HistosurvError, match="leaves open"):
        read("id,days,status|,(d),(0=dead)|a,5,0|b,9,1", event="status")


@pytest.mark.parametrize(
    "values",
    [("0 - died of disease", "1 - alive and well"), ("0=DOD", "1=NED"), ("0: zmarł", "1: żyje")],
)
def test_a_digit_with_an_unknown_label_is_asked_about(read, values):
    with pytest.raises(HistosurvError, match="is this an event"):
        events(read, values, "event")
    assert events(read, values, "event", event_values=values[0]) == [True, False]


def test_a_known_label_outranks_its_digit_and_needs_no_header(read):
    assert events(read, ["0 (dead)", "1 (alive)"], "lebt") == [True, False]


def test_a_mistyped_event_is_not_taken_as_censored(read):
    with pytest.raises(HistosurvError, match=r"row 4 \('daed'\)"):
        events(read, ["dead", "alive", "daed"], event_values="dead")
    with pytest.raises(HistosurvError, match="none of `event_values`"):
        events(read, ["dead", "alive"], event_values=1)


@pytest.mark.parametrize(
    ("name", "value", "unit", "days"),
    [
        ("OS_MONTHS", 24, None, 730.5),
        ("followUpYears", 2, None, 730.5),
        ("time (y)", 2, None, 730.5),
        ("days_to_death", 24, None, 24),
        ("5-year OS", 900, None, 900),
        ("time", 3, "weeks", 21),
    ],
)
def test_times_become_days(read, name, value, unit, days):
    assert outcomes(read(f"id,{name},dead|a,{value},1", time=name, time_unit=unit)) == {"a": (days, True)}


@pytest.mark.parametrize(
    ("name", "value", "unit", "message"),
    [
        ("OS_MONTHS", 24, "days", "says months"),
        ("time", 60, None, "looks like months or years"),
        ("time", 2400, "months", "over 100 years"),
        ("time", 43831, None, "set `start`"),
        ("time", "2020-01-01", None, "Set `start`"),
        ("days", "about 12", None, r"table1.csv, column 'days', row 2 \('about 12'\)"),
        ("days", '"1,234"', None, "`decimal`"),
        ("days", "", None, "No patient has both"),
    ],
)
def test_doubtful_times_are_refused(read, name, value, unit, message):
    with pytest.raises(HistosurvError, match=message):
        read(f"id,{name},dead|a,{value},1", time=name, time_unit=unit)


def test_a_row_of_units_gives_the_unit_and_totals_are_no_patient(read):
    text = "id,time,dead|,months,|1,480,1|2,12,0|Total,492,1|Source: our own registry,,"
    assert outcomes(read(text, time="time")) == {"1": (14610, True), "2": (365.25, False)}


def test_unusable_times_are_left_out_and_counted(read):
    endpoint = read("id,days,dead|a,5,1|b,0,1|c,-3,0|d,[Not Available],0|e,7,'--|f,8,0").endpoints["overall"]
    assert list(endpoint.outcomes.index) == ["a", "b", "f"]
    assert (endpoint.patients_read, len(endpoint.with_event)) == (6, 2)
    assert endpoint.left_out == {
        "no event status": ["e"],
        "no follow-up time": ["d"],
        "negative follow-up time": ["c"],
    }


def test_a_time_of_zero_is_kept_unless_no_event_has_another(read):
    text = "id,months,dead|a,0,1|b,0,1|c,0,1|d,7,0|e,8,0"
    found = outcomes(read(text + "|f,12,1|g,0,0", time="months"))
    assert [found[one] for one in "afg"] == [(0, True), (365.25, True), (0, False)]
    with pytest.raises(HistosurvError, match="3 of 3 patients with an event"):
        read(text, time="months")


def test_time_runs_between_two_dates(read):
    text, settings = "id,from,to,dead|a,01/02/2020,01/03/2020,1", {"start": "from", "time": "to"}
    with pytest.raises(HistosurvError, match="`date_order`"):
        read(text, **settings)
    assert outcomes(read(text, date_order="dmy", **settings)) == {"a": (29, True)}
    assert outcomes(read(text + "|b,01/02/2020,01/31/2020,0", **settings)) == {
        "a": (1, True),
        "b": (29, False),
    }


@pytest.mark.parametrize("time", [["death_days", "contact_days"], ["contact_days", "death_days"]])
def test_time_may_be_split_over_two_columns(read, time):
    clinical = read("id,death_days,contact_days,dead|a,50,20,1|b,,70,0|c,90,30,0|d,,40,1", time=time)
    assert outcomes(clinical) == {"a": (50, True), "b": (70, False), "c": (90, False)}
    assert clinical.endpoints["overall"].left_out == {"no follow-up time": ["d"]}


@pytest.mark.parametrize("absent", ["'--", "0"])
def test_follow_up_missing_for_the_living_is_refused_until_its_table_is_added(read, absent):
    text = f"id,days,dead|a,50,Dead|b,{absent},Alive|c,{absent},Alive|d,{absent},Alive"
    with pytest.raises(HistosurvError, match=r"3 of 3 censored patients.*follow-up table"):
        read(text)
    visits = "case,seen|a,20|b,10|b,80|c,60|d,70|d,5"
    settings = {"time": ["days", "seen"], "other_ids": "case"}
    with pytest.raises(HistosurvError, match="follow_up_rows: visits"):
        read(text, visits, **settings)
    clinical = read(text, visits, follow_up_rows="visits", **settings)
    assert outcomes(clinical) == {"a": (50, True), "b": (80, False), "c": (60, False), "d": (70, False)}


def test_among_visits_the_first_event_counts(read):
    clinical = read("id,days,dead|a,10,0|a,30,1|a,20,1|a,40,0|b,5,0|b,9,0", follow_up_rows="visits")
    assert outcomes(clinical) == {"a": (20, True), "b": (9, False)}


def test_each_endpoint_has_its_own_columns_and_unit(read):
    endpoints = {"relapse": {"time": "dfs_years", "event": "dfs", "event_values": 2}}
    clinical = read("id,days,dead,dfs_years,dfs|a,900,0,2,2|b,50,1,,1", endpoints=endpoints)
    assert outcomes(clinical) == {"a": (900, False), "b": (50, True)}
    assert outcomes(clinical, "relapse") == {"a": (730.5, True)}


@pytest.mark.parametrize(
    "settings",
    [
        {"time": "t"},
        {"time": "t", "event": "t"},
        {"endpoints": {"../up": {"time": "t", "event": "e"}}},
        {"endpoints": {"os": {}}},
        {"time": "t", "event": "e", "endpoints": {"Overall": {"time": "t", "event": "e"}}},
    ],
)
def test_incomplete_or_unsafe_endpoints_are_refused(settings):
    with pytest.raises(ValidationError):
        ClinicalSettings(**settings)


def test_over_visits_the_first_of_two_kinds_of_event_counts(read):
    text = "id,days,dead|a,400,0|a,500,1|a,900,2|b,600,2|b,800,1|c,700,0|d,450,2"
    outcomes = read(text, competing_values=2, follow_up_rows="visits").endpoints["overall"].outcomes
    assert outcomes.to_numpy().tolist() == [[500, 1, 0], [600, 0, 1], [700, 0, 0], [450, 0, 1]]


def test_a_competing_event_takes_the_time_of_either_column(read):
    text = "id,days,seen,dead|a,500,400,1|b,600,900,2|c,,700,2|d,,800,0"
    outcomes = read(text, time=["days", "seen"], competing_values=2).endpoints["overall"].outcomes
    assert outcomes["time_days"].tolist() == [500, 600, 700, 800]
