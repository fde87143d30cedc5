"""Clinical tables in, typed variables and endpoints out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from histosurv.clinical.ids import match_ids
from histosurv.clinical.outcomes import Endpoint, read_endpoint
from histosurv.clinical.records import Records
from histosurv.clinical.settings import ClinicalSettings
from histosurv.clinical.variables import read_variable
from histosurv.errors import HistosurvError
from histosurv.tables.names import is_pattern, matches, name_key, suggest
from histosurv.tables.problems import Problems, quote

__all__ = ["Clinical", "Endpoint", "column_names", "match_ids", "read_clinical", "read_variables"]


@dataclass(frozen=True)
class Clinical:
    variables: pd.DataFrame
    """Indexed by `patient_id`, every patient read: float64, or Categorical with the reference level first."""
    endpoints: dict[str, Endpoint]
    notes: list[str]
    """What was decided while reading, for the report."""


def read_clinical(settings: ClinicalSettings, root: Path, columns: Sequence[str] = ()) -> Clinical:
    """Read the endpoints, and `columns` (names or patterns) under the names asked for.

    Other columns are never interpreted. Relative paths start at `root`. One error lists every problem.
    """
    records = _open(settings, root, columns)
    problems = Problems()
    if not settings.endpoint_names():
        problems.add("No outcome is named. Set `clinical.time` and `clinical.event`.")
    endpoints = {}
    for name, endpoint in settings.all_endpoints().items():
        try:
            endpoints[name] = read_endpoint(name, endpoint, records)
        except HistosurvError as error:
            for line in str(error).splitlines():
                problems.add(f"Endpoint `{name}`: {line}" if settings.endpoints else line)
    for setting in ("column_types", "reference_levels", "merge_levels", "missing_values", "real_values"):
        for name in getattr(settings, setting):
            if not is_pattern(name):
                with problems.gather():
                    records.require(name, setting)
    variables = _variables(records, columns, problems, fitting=True)
    problems.raise_any()
    return Clinical(variables, endpoints, records.notes)


def read_variables(settings: ClinicalSettings, root: Path, columns: Sequence[str]) -> pd.DataFrame:
    """The variables alone, of patients that a fitted model is applied to.

    The model knows its columns' types, so whole numbers are numeric here unless `column_types` differs.
    """
    problems = Problems()
    variables = _variables(_open(settings, root, columns), columns, problems, fitting=False)
    problems.raise_any()
    return variables


def column_names(settings: ClinicalSettings, root: Path) -> list[str]:
    """The names of all columns but the id."""
    return _open(settings, root, ()).names()


def _outcome_columns(settings: ClinicalSettings) -> list[str]:
    return [name for endpoint in settings.all_endpoints().values() for name in endpoint.columns()]


def _open(settings: ClinicalSettings, root: Path, columns: Sequence[str]) -> Records:
    return Records(settings, root, [*_outcome_columns(settings), *columns])


def _variables(records: Records, columns: Sequence[str], problems: Problems, fitting: bool) -> pd.DataFrame:
    names: list[str] = []
    for name in columns:
        with problems.gather():
            names += _expand(records, name)
    typed, named = {}, set(columns)
    for name in dict.fromkeys(names):
        with problems.gather():
            typed[name] = read_variable(records, name, feature=name not in named, fitting=fitting)
    return pd.DataFrame(typed, index=records.patient_ids)


def _expand(records: Records, name: str) -> list[str]:
    """The columns that a name or pattern stands for. A pattern never takes in an outcome: that would leak."""
    if records.has(name) or not is_pattern(name):
        return [name]
    outcomes = set(map(name_key, _outcome_columns(records.settings)))
    found = [each for each in records.names() if matches(each, name) and name_key(each) not in outcomes]
    if not found:
        raise HistosurvError(f"No clinical column matches {quote(name)}. {suggest(name, records.names())}")
    return found
