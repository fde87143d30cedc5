"""The `clinical:` section of the config."""

import re
from datetime import date
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, field_validator, model_validator

from histosurv.settings import Section

DEFAULT_ENDPOINT = "overall"


def _as_text(value: Any) -> Any:
    """YAML reads `2`, `no` and `2099-12-31` as a number, a boolean and a date; in a table they are text."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value) if isinstance(value, int | float | date | PurePath) else value


def as_list(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
TimeUnit = Literal["days", "weeks", "months", "years"]
ColumnType = Literal["numeric", "categorical"]


class EndpointSettings(Section):
    """The columns that make one outcome."""

    time: Texts = []
    """The column with the time to the event or to the last follow-up. Where these are in two columns, list
    both, the event's first."""
    event: Text | None = None
    """The column that says whether the event happened."""
    time_unit: TimeUnit | None = None
    """The unit of `time`. If unset, the one that the column's name gives, or else days."""
    start: Text | None = None
    """The column with the date on which follow-up starts. If set, `time` holds dates too."""
    entry: Text | None = None
    """The column with the time at which a patient came under observation, if that was after the origin of
    `time` (delayed entry). It is measured like `time`."""
    event_values: Texts = []
    """The values of `event` that mean the event happened. Needed where the values and the header leave it
    open, as for 1/2, or for yes/no under `survival`."""
    censored_values: Texts = []
    """The values of `event` that mean it did not. List `""` if an empty cell means that."""
    competing_values: Texts = []
    """The values of `event` for another event that rules this one out, such as death from another cause."""

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if bool(self.time) != bool(self.event):
            raise ValueError("`time` and `event` go together: set both")
        if len(self.time) > 2:
            raise ValueError("`time` takes one column, or two: the event's and the last follow-up's")
        if self.event in self.time:
            raise ValueError("`time` and `event` name the same column")
        if self.entry in [*self.time, self.event or "", self.start or ""]:
            raise ValueError("`entry` needs a column of its own, which is not in `time`, `event` or `start`")
        return self

    def columns(self) -> list[str]:
        return [name for name in (*self.time, self.event, self.start, self.entry) if name]


class ClinicalSettings(EndpointSettings):
    """Where the clinical table is and how to read it."""

    path: Texts = []
    """The table (CSV, TSV, Excel or Parquet), or several that are joined on the id."""
    id: Text = "patient_id"
    """The column of patient ids."""
    other_ids: Texts = []
    """The name of the id column in those files that have no column `id`."""
    endpoints: dict[Text, EndpointSettings] = {}
    """Further outcomes by name, each with its own `time` and `event`. They inherit `time_unit`, `start`
    and `entry`. The outcome of the plain `time` and `event` is called `overall`."""
    sheet: Texts = []
    """The sheet of a workbook, or several to join. If unset, the one that has the columns."""
    filter: dict[Text, Texts] = {}
    """Read only the rows that have one of these values in each of these columns: `{type: HNSC}`."""
    follow_up_rows: Literal["agree", "visits"] = "agree"
    """What several rows of one patient are. `agree`: repeats, which must agree. `visits`: the first event
    counts, or else the longest follow-up."""
    column_types: dict[Text, ColumnType] = {}
    """`numeric` or `categorical`, by column name or pattern, where the values leave it open."""
    reference_levels: dict[Text, Text] = {}
    """The level that a column's other levels are compared with. If unset, the first in natural order,
    unless that has no event."""
    merge_levels: dict[Text, dict[Text, Texts]] = {}
    """New levels made of old ones: `{stage: {early: [I, II], late: [III, IV]}}`."""
    missing_values: dict[Text, Texts] = {}
    """Further values that mean missing, by column name or pattern: `{age: [999]}`."""
    real_values: dict[Text, Texts] = {}
    """Values that look like a code for missing and are none, by column name or pattern: `{days: [999]}`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as `1,234` that the rest of the table does not settle."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, for dates such as `01/02/2024` that the others do not settle."""

    @field_validator("endpoints")
    @classmethod
    def _check_endpoints(cls, endpoints: dict[str, EndpointSettings]) -> dict[str, EndpointSettings]:
        for name, endpoint in endpoints.items():
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
                raise ValueError(f"{name!r} becomes a folder name: use up to 64 letters, digits, `_` and `-`")
            if not endpoint.time:
                raise ValueError(f"`{name}` needs `time` and `event`")
        return endpoints

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = [name.lower() for name in self.endpoints] + [DEFAULT_ENDPOINT] * bool(self.time)
        if len(set(names)) < len(names):
            raise ValueError(
                "two endpoints have the same name, letter case aside "
                f"(the plain `time` and `event` are called `{DEFAULT_ENDPOINT}`)"
            )
        if not self.time and (self.event_values or self.censored_values or self.competing_values):
            raise ValueError(
                "`event_values`, `censored_values` and `competing_values` belong beside their `event`"
            )
        for name, endpoint in self.endpoints.items():
            other_clock = endpoint.start not in (None, self.start) or endpoint.time_unit not in (
                None,
                self.time_unit,
            )
            if self.entry and other_clock and not endpoint.entry:
                raise ValueError(
                    f"`{name}` has its own `start` or `time_unit`, so it cannot inherit `entry`: set `entry` "
                    "in each endpoint that has one"
                )
        return self

    def all_endpoints(self) -> dict[str, EndpointSettings]:
        """Every outcome by name, with what it inherits filled in."""
        endpoints: dict[str, EndpointSettings] = {DEFAULT_ENDPOINT: self} if self.time else {}
        for name, endpoint in self.endpoints.items():
            # An endpoint with a unit of its own holds durations, whatever the others hold.
            start = endpoint.start or (None if endpoint.time_unit else self.start)
            inherited = {
                "time_unit": endpoint.time_unit or self.time_unit,
                "start": start,
                "entry": endpoint.entry or self.entry,
            }
            endpoints[name] = endpoint.model_copy(update=inherited)
        return endpoints

    def endpoint_names(self) -> list[str]:
        return list(self.all_endpoints())
