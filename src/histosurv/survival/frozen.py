"""`model.json`: a pipeline that is applied to new patients with nothing refitted."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import ValidationError

from histosurv.clinical.cohort import read_variables
from histosurv.clinical.settings import ClinicalSettings
from histosurv.clinical.values import value_key
from histosurv.errors import HistosurvError
from histosurv.settings import Section, explain
from histosurv.survival.nomogram import points_scale
from histosurv.survival.pipeline import Pipeline
from histosurv.survival.results import listed
from histosurv.survival.terms import LevelsTerm
from histosurv.tables.problems import Problems


class Reading(Section):
    """The clinical settings that shaped the model's columns."""

    id: str
    merge_levels: dict[str, dict[str, list[str]]] = {}
    missing_values: dict[str, list[str]] = {}


class FrozenModel(Section):
    format: Literal[1]
    histosurv: str
    endpoint: str
    patients: int
    events: int
    horizons_years: list[float]
    reading: Reading
    origin: dict[str, Any] | None
    pipeline: Pipeline

    def check_origin(self, origin: dict[str, Any] | None) -> None:
        if self.origin is None or origin is None:
            return
        if changed := _differences(self.origin, json.loads(json.dumps(origin))):
            raise HistosurvError(
                "survival.validate: the model learned from measures made with other networks or settings, "
                f"so it does not apply to these. Use the same as it did: {'; '.join(changed)}."
            )

    def read_inputs(self, clinical: ClinicalSettings, root: Path, names: list[str]) -> pd.DataFrame:
        """These columns of a clinical table, read as in development unless the settings say otherwise."""
        kinds = {t.name: "categorical" for t in self.pipeline.terms() if isinstance(t, LevelsTerm)}
        alike = {
            "column_types": dict.fromkeys(names, "numeric") | kinds,
            "merge_levels": self.reading.merge_levels | clinical.merge_levels,
            "missing_values": self.reading.missing_values | clinical.missing_values,
        }
        return read_variables(clinical.model_copy(update=alike), root, names)

    def conform(self, table: pd.DataFrame) -> pd.DataFrame:
        """The inputs with levels spelled as in the model. Refuses values that it cannot take."""
        inputs, problems = self.pipeline.inputs(), Problems()
        table = table[inputs.names].copy()
        for term in inputs.terms:
            column = table[term.name]
            if isinstance(term, LevelsTerm):
                known = {value_key(level): level for level in term.levels}
                cells = column.dropna().astype(str)
                if unseen := sorted(cell for cell in set(cells) if value_key(cell) not in known):
                    problems.add(
                        f"`{term.name}` has levels that the model never saw: {listed(unseen)}. It knows "
                        f"{listed(term.levels, 12)}. Map them with `merge_levels`, list them in "
                        "`missing_values`, or leave those patients out with `filter`."
                    )
                levels = cells.map(value_key).map(known).reindex(table.index)
                table[term.name] = pd.Categorical(levels, term.levels)
            elif term.log2_offset is not None and (column < 0).any():
                ids = listed(table.index[column < 0].tolist())
                problems.add(f"The model takes the logarithm of `{term.name}`, which is negative for {ids}.")
        problems.raise_any()
        return table


def _differences(then: Any, now: Any, where: str = "") -> list[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        keys = dict.fromkeys([*then, *now])
        return [line for key in keys for line in _differences(then.get(key), now.get(key), f"{where}{key}.")]
    return [] if then == now else [f"{where.rstrip('.')} was {json.dumps(then)} and is {json.dumps(now)}"]


def read_frozen(path: Path) -> FrozenModel:
    try:
        model = FrozenModel.model_validate_json(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise HistosurvError(f"{path} is no file. Name the model.json of an earlier analysis.") from None
    except ValidationError as error:
        cause = explain(error).splitlines()[0][:200]
        raise HistosurvError(
            f"{path} is not a survival model that this histosurv can read ({cause})."
        ) from None
    if model.pipeline.primary() is None:
        raise HistosurvError(
            f"{path} predicts nothing: its analysis found no signature and had no covariate."
        )
    return model


def has_score(table: pd.DataFrame, scores: list[str]) -> np.ndarray:
    """Who has a marker or feature value. Filling in all of them would make up a patient's result."""
    return table[scores].notna().to_numpy().any(1) if scores else np.ones(len(table), dtype=bool)


def prediction_table(pipeline: Pipeline, table: pd.DataFrame, horizons: list[float]) -> pd.DataFrame:
    """A row for each patient and model, the primary model first."""
    parts, risks = [], pipeline.risks(table)
    for name in sorted(risks, key=lambda name: name != pipeline.primary()):
        model, inputs = pipeline.models[name], pipeline.inputs(name)
        if not model.terms:
            continue
        known = has_score(table, inputs.scores or inputs.names)
        risk = np.where(known, risks[name], np.nan)
        lowest, risk_per_point = points_scale(model)
        outside = {
            term.name: (table[term.name] < term.low) | (table[term.name] > term.high)
            for term in inputs.terms
            if not isinstance(term, LevelsTerm)
        }
        beyond = _names_where(pd.DataFrame(outside, table.index, dtype=bool))
        notes = [
            f"outside the range that the model learned from: {names}" if names else "" for names in beyond
        ]
        columns = {
            "patient_id": table.index,
            "model": name,
            "risk": risk,
            "risk_group": np.where(known, np.where(risk > model.cut, "high", "low"), ""),
            "total_points": (risk - lowest) / risk_per_point if name == pipeline.primary() else np.nan,
            **{f"survival_{y:g}y": model.survival(risk, y) if model.reaches(y) else np.nan for y in horizons},
            "imputed": np.where(known, _names_where(table[inputs.names].isna()), ""),
            "note": np.where(known, notes, f"no value for {listed(inputs.scores or inputs.names)}"),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _names_where(flags: pd.DataFrame) -> list[str]:
    names = flags.columns.to_numpy()
    return [", ".join(names[row]) for row in flags.to_numpy(bool)]
