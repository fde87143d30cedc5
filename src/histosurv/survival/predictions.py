"""Each patient's risk and survival under a fitted pipeline, with what was filled in."""

import numpy as np
import pandas as pd

from histosurv.survival.nomogram import points_scale
from histosurv.survival.pipeline import ModelName, Pipeline
from histosurv.survival.terms import LevelsTerm
from histosurv.survival.wording import listed


def has_score(table: pd.DataFrame, scores: list[str]) -> np.ndarray:
    """Who has a marker or feature value. Filling in all of them would make up a patient's result."""
    return table[scores].notna().to_numpy().any(1) if scores else np.ones(len(table), dtype=bool)


def prediction_table(
    pipeline: Pipeline, table: pd.DataFrame, horizons: list[float], primary: ModelName | None
) -> pd.DataFrame:
    """A row for each patient and model, the primary model first. Only that one has a nomogram's points."""
    parts, risks = [], pipeline.risks(table)
    for name in sorted(risks, key=lambda name: name != primary):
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
            "total_points": (risk - lowest) / risk_per_point if name == primary else np.nan,
            **{f"survival_{y:g}y": model.survival(risk, y) if model.reaches(y) else np.nan for y in horizons},
            "imputed": np.where(known, _names_where(table[inputs.names].isna()), ""),
            "note": np.where(known, notes, f"no value for {listed(inputs.scores or inputs.names)}"),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _names_where(flags: pd.DataFrame) -> list[str]:
    names = flags.columns.to_numpy()
    return [", ".join(names[row]) for row in flags.to_numpy(bool)]
